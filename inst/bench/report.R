# Figures as tables in Markdown, and as a plot.

format_figure <- function(value, unit) {
  if (is.na(value)) {
    return("")
  }
  if (unit == "s") {
    step <- findInterval(value, c(1e-3, 1)) + 1
    value <- value * c(1e6, 1e3, 1)[[step]]
    unit <- c("\u00b5s", "ms", "s")[[step]]
  }
  trimws(paste(format(signif(value, 3), scientific = FALSE), unit))
}

# A matrix of workloads by contenders, with C last.
spread <- function(figures) {
  in_order <- function(x) factor(x, unique(x))
  keys <- list(in_order(figures$workload), in_order(figures$contender))
  values <- tapply(figures$value, keys, identity)
  values[, order(colnames(values) == "C"), drop = FALSE]
}

label_of <- function(names) {
  ifelse(names %in% rownames(workloads), workloads$label[match(names, rownames(workloads))], names)
}

section_table <- function(section, figures) {
  values <- spread(figures)
  units <- figures$unit[match(rownames(values), figures$workload)]
  cells <- rbind(
    c("", colnames(values)),
    cbind(label_of(rownames(values)), matrix(mapply(format_figure, values, units), nrow(values)))
  )
  if (!is.null(section$ratio)) {
    ratios <- vapply(section$ratio(values), format_figure, "", unit = "")
    cells <- cbind(cells, c(section$ratio_name, ratios))
  }
  widths <- pmax(3, apply(nchar(cells), 2, max))
  cells <- rbind(cells[1, ], paste0(strrep("-", widths - 1), ":"), cells[-1, , drop = FALSE])
  cells[2, 1] <- strrep("-", widths[[1]])
  for (j in seq_along(widths)) {
    cells[, j] <- format(cells[, j], width = widths[[j]], justify = if (j == 1) "left" else "right")
  }
  rows <- paste("|", apply(cells, 1, paste, collapse = " | "), "|")
  c(paste("###", section$title), "", rows, "")
}

describe_machine <- function() {
  first_value <- function(path, field) {
    sub("^[^:]*:\\s*", "", grep(paste0("^", field), readLines(path), value = TRUE)[1])
  }
  packages <- c("rmpipp", "Rmpi", "mirai", "clustermq", "pbdMPI", "doParallel", "future")
  packages <- c(packages, "BiocParallel", "DESeq2")
  packages <- packages[nzchar(vapply(packages, function(x) system.file(package = x), ""))]
  versions <- vapply(packages, utils::packageDescription, "", fields = "Version")
  machine <- sprintf(
    "Measured on one host with %d cores (%s) and %.0f GiB, under %s, with R %s, %s %s, %s.",
    parallel::detectCores(), first_value("/proc/cpuinfo", "model name"),
    as.double(sub(" kB", "", first_value("/proc/meminfo", "MemTotal"))) / 2^20, utils::osVersion,
    getRversion(), rmpipp:::cpp_mpi_library()$name, format(mpirun$version),
    toString(paste(packages, versions))
  )
  load <- scan("/proc/loadavg", n = 1, quiet = TRUE)
  busy <- if (load > parallel::detectCores()) "**The host was busy, so the times are unreliable.**"
  c(machine, sprintf("The load average was %.1f at the start.", load), busy, "")
}

plot_peers <- function(figures, path) {
  times <- spread(figures)
  relative <- times / least_of(times, "rmpipp")
  colours <- c(
    rmpipp = "#0072B2", Rmpi = "#D55E00", sockets = "#009E73", mirai = "#CC79A7",
    pbdMPI = "#E69F00", clustermq = "#56B4E9", `blocking Rmpi` = "#D55E00", C = "grey40"
  )
  symbols <- stats::setNames(c(16, 17, 15, 18, 25, 8, 2, 4), names(colours))
  shown <- colnames(times)
  rows <- rev(seq_len(nrow(times)))

  grDevices::png(path, width = 1400, height = 260 + 50 * nrow(times), res = 170)
  on.exit(grDevices::dev.off())
  graphics::par(mar = c(4, 12.5, 3.5, 1))
  graphics::plot(
    range(relative, na.rm = TRUE), range(rows) + c(-0.3, 0.3),
    type = "n", log = "x", axes = FALSE, xlab = "Time, as a multiple of rmpipp's", ylab = ""
  )
  ticks <- 10^(-3:6)
  graphics::abline(h = rows, v = ticks, col = "grey90")
  graphics::axis(1, ticks, formatC(ticks, format = "fg", big.mark = ","))
  graphics::axis(2, rows, label_of(rownames(times)), las = 1, tick = FALSE, cex.axis = 0.9)
  graphics::matpoints(relative, rows, pch = symbols[shown], col = colours[shown], cex = 1.3)
  graphics::legend(
    "bottom", shown,
    pch = symbols[shown], col = colours[shown], ncol = 4, bty = "n", inset = 1, xpd = TRUE
  )
}

report_path <- function(dir, extension) file.path(dir, paste0("performance.", extension))

# A report names one machine and one set of versions for all its figures.
is_from_elsewhere <- function(dir, machine) {
  tables <- report_path(dir, "md")
  file.exists(tables) && !identical(readLines(tables, n = 1), machine[[1]])
}

# New figures replace those of the same section and workload. The rest stay if they are from here.
write_report <- function(figures, machine, dir) {
  dir.create(dir, showWarnings = FALSE, recursive = TRUE)
  path <- function(extension) report_path(dir, extension)
  if (is_from_elsewhere(dir, machine)) unlink(path(c("csv", "png")))
  if (file.exists(path("csv"))) {
    earlier <- utils::read.csv(path("csv"), colClasses = c(contender = "character"))
    key <- function(x) paste(x$section, x$workload)
    figures <- rbind(earlier[!key(earlier) %in% key(figures), ], figures)
  }
  figures <- figures[figures$section %in% names(sections), ]
  figures <- figures[order(match(figures$workload, rownames(workloads))), ]
  utils::write.csv(figures, path("csv"), row.names = FALSE)
  tables <- lapply(intersect(names(sections), figures$section), function(name) {
    section_table(sections[[name]], figures[figures$section == name, ])
  })
  writeLines(c(machine, unlist(tables)), path("md"))
  peers <- figures[figures$section %in% pair_sections, ]
  if ("rmpipp" %in% peers$contender) plot_peers(peers, path("png"))
}
