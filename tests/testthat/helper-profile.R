# A column of a profile's `calls` for one function, summed for each rank.
per_rank <- function(profile, call, column = "count") {
  calls <- profile$calls[profile$calls$call == call, ]
  unname(vapply(split(calls[[column]], factor(calls$rank, profile$ranks$rank)), sum, 0))
}

# Writes a profile file from lines whose fields have " | " between them, and gives its folder.
write_profile_file <- function(lines, name = "rank-0-1.rmpipp", dir = new_job_dir()) {
  writeLines(gsub(" | ", "\t", c("rmpipp-profile | 1", lines), fixed = TRUE), file.path(dir, name))
  dir
}
