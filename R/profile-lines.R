# The PMPI library names a site as "/path/of/program+0x12ab". This gives "pi.c:31" where the program
# has debugging information and is still as it was, and else "program+0x12ab".
name_addresses <- function(sites, recorded_at) {
  pattern <- "^(/.*)[+](0x[0-9a-f]+)$"
  addresses <- unique(sites[grepl(pattern, sites)])
  binaries <- sub(pattern, "\\1", addresses)
  names <- sub("^.*/", "", addresses)
  for (binary in unique(binaries)) {
    here <- binaries == binary
    lines <- source_lines(binary, sub(pattern, "\\2", addresses[here]), recorded_at)
    names[here] <- ifelse(is.na(lines), names[here], lines)
  }
  found <- match(sites, addresses)
  ifelse(is.na(found), sites, names[found])
}

source_lines <- function(binary, offsets, recorded_at) {
  unknown <- rep(NA_character_, length(offsets))
  # The path is bytes from another process, whatever this one's locale makes of them.
  Encoding(binary) <- "unknown"
  unchanged <- utils::file_test("-f", binary) && file.size(binary) > 0 &&
    as.double(file.mtime(binary)) <= recorded_at
  if (!unchanged || !nzchar(Sys.which("addr2line"))) {
    return(unknown)
  }
  found <- run_process(
    "addr2line", c("--basenames", "--exe", binary, offsets),
    env = c("current", DEBUGINFOD_URLS = ""), error_on_status = FALSE, timeout = 30,
    encoding = "UTF-8"
  )
  lines <- sub(" [(]discriminator.*", "", strsplit(found$stdout, "\n", fixed = TRUE)[[1L]])
  if (length(lines) != length(offsets)) {
    return(unknown)
  }
  ifelse(grepl("^[^?].*:[1-9][0-9]*$", lines), lines, NA_character_)
}
