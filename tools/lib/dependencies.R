# Rscript dependencies.R list|install FIELD...
# Lists the packages in these fields of DESCRIPTION that are missing or too old, as "name version",
# or installs them from CRAN into the first library.
arguments <- commandArgs(trailingOnly = TRUE)
fields <- read.dcf("DESCRIPTION", arguments[-1])
entries <- trimws(unlist(strsplit(fields[!is.na(fields)], ",")))
packages <- sub("[ (].*", "", entries)
versions <- ifelse(grepl(">=", entries), gsub(".*>=|[ )]", "", entries), "0.0")
unwanted <- strsplit(Sys.getenv("RMPIPP_WITHOUT"), " ")[[1]]

is_missing <- function(package, version) {
  !package %in% unwanted &&
    (!nzchar(system.file(package = package)) || packageVersion(package) < version)
}
find_missing <- function() mapply(is_missing, packages, versions)

absent <- find_missing()
if (arguments[[1]] == "list") {
  writeLines(paste(packages, versions)[absent])
} else if (any(absent)) {
  if (identical(unname(getOption("repos")), "@CRAN@")) chooseCRANmirror(ind = 1, local.only = TRUE)
  install.packages(unique(packages[absent]), Ncpus = parallel::detectCores())
  absent <- find_missing()
  if (any(absent)) stop("could not install ", toString(packages[absent]), call. = FALSE)
}
