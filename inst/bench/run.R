# Measures the installed rmpipp beside its peers. See vignette("performance", "rmpipp").
#
#   Rscript run.R [SECTION...] [WORKLOAD...] [--rounds=N] [--out=FOLDER | --quick]

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
home <- dirname(normalizePath(gsub("~+~", " ", script, fixed = TRUE)))
for (file in c("sections.R", "launch.R", "report.R")) source(file.path(home, file))

arguments <- commandArgs(TRUE)
flag <- function(name) {
  given <- grep(sprintf("^--%s=.", name), arguments, value = TRUE)
  if (length(given) > 0) sub("^[^=]*=", "", given[[length(given)]])
}

choices <- rownames(workloads)[!is.na(workloads$script)]
words <- grep("^--(rounds=[1-9][0-9]*|out=.+|quick)$", arguments, value = TRUE, invert = TRUE)
unknown <- setdiff(words, c(names(sections), "peers", choices))
if (length(unknown) > 0) {
  stop(
    "Unknown argument: ", toString(unknown),
    "\nUsage: Rscript run.R [SECTION...] [WORKLOAD...] [--rounds=N] [--out=FOLDER | --quick]",
    "\nSections: ", toString(c(names(sections), "peers")), "\nWorkloads: ", toString(choices),
    call. = FALSE
  )
}
is_quick <- "--quick" %in% arguments
if (is_quick && !is.null(flag("out"))) {
  stop("The figures of --quick mean nothing, so it does not go with --out.", call. = FALSE)
}
rounds <- c(flag("rounds"), if (is_quick) 1)
chosen <- intersect(words, choices)
wanted <- intersect(c(if ("peers" %in% words) pair_sections, words), names(sections))
if (length(wanted) == 0) {
  wanted <- if (length(chosen) > 0) {
    c(pair_sections, "skewed", "pool", "frontends", "checkpoint")
  } else {
    names(Filter(function(section) is.null(section$only_by_name), sections))
  }
}

machine <- describe_machine()
if (length(words) > 0 && !is.null(flag("out")) && is_from_elsewhere(flag("out"), machine)) {
  stop(
    "The figures in ", flag("out"), " are from another machine or other versions. ",
    "Measure everything again, by naming no section or workload, or choose another folder.",
    call. = FALSE
  )
}
writeLines(machine)
if (is_quick) writeLines(c("**A quick run: the sizes are far below what the tables say.**", ""))
failures <- 0
for (name in wanted) {
  section <- sections[[name]]
  started <- Sys.time()
  result <- run_section(section, chosen, as.integer(c(rounds, section$rounds)[[1]]), is_quick, home)
  failures <- failures + result$failures
  if (nrow(result$figures) == 0) next
  writeLines(section_table(section, result$figures))
  seconds <- difftime(Sys.time(), started, units = "secs")
  message(sprintf("The section %s took %.0f s.\n", name, seconds))
  if (is.null(flag("out"))) next
  write_report(cbind(section = name, result$figures), machine, flag("out"))
}
if (failures > 0) stop(failures, " of the jobs failed; see above.", call. = FALSE)
