# Runs lintr on the files named, prints one line a finding, and fails if there is any.
options(lintr.linter_file = normalizePath(".lintr"))

# Lets lintr see the package's functions without a build.
sources <- attach(NULL, name = "sources")
for (file in Sys.glob("R/*.R")) try(sys.source(file, sources), silent = TRUE)

findings_in <- function(file) {
  found <- as.data.frame(lintr::lint(file))
  # Tests, examples and tools use names that exist only in a running job or in a helper file.
  if (!startsWith(file, "R/")) found <- found[found$linter != "object_usage_linter", ]
  sprintf("%s:%d: %s [%s]", file, found$line_number, found$message, found$linter)
}

# R keeps the last of two definitions without a word.
defined_twice <- function() {
  lines <- unlist(lapply(Sys.glob("R/*.R"), readLines))
  names <- sub(" <- .*", "", grep("^[[:alnum:]._]+ <- ", lines, value = TRUE))
  sprintf("R/: %s is defined more than once", names[duplicated(names)])
}

files <- commandArgs(trailingOnly = TRUE)
findings <- unlist(parallel::mclapply(files, findings_in, mc.cores = parallel::detectCores()))
findings <- c(findings, defined_twice())
writeLines(unique(findings))
quit(status = length(findings) > 0)
