# Runs lintr on the files named, prints one line a finding, and fails if there is any.
options(lintr.linter_file = normalizePath(".lintr"))

# Lets lintr see the package's functions without a build.
sources <- attach(NULL, name = "sources")
for (file in Sys.glob("R/*.R")) try(sys.source(file, sources), silent = TRUE)
# Loading the library defines one of these for each binding.
for (name in ls(sources, pattern = "^cpp_")) sources[[paste0("_rmpipp_", name)]] <- NA

linters <- eval(str2lang(read.dcf(".lintr")[, "linters"]), asNamespace("lintr"))
is_usage <- vapply(linters, attr, "", "name") == "object_usage_linter"

# A file that has passed is not read again until it changes, or something else that decides its
# findings does. lintr's own cache would miss that a function in another file has gone.
passed <- tools::R_user_dir("rmpipp-lint", "cache")
dir.create(passed, showWarnings = FALSE, recursive = TRUE)
rules <- list(
  R.version.string, packageVersion("lintr"),
  tools::md5sum(c(".lintr", "tools/lib/lint.R", "NAMESPACE"))
)
definitions <- mget(ls(sources, all.names = TRUE), sources)
signatures <- lapply(definitions, function(value) if (is.function(value)) names(formals(value)))

findings_in <- function(file) {
  # Tests, examples and tools use names that exist only in a running job or in a helper file.
  in_package <- startsWith(file, "R/")
  mark <- file.path(passed, digest::digest(list(
    tools::md5sum(file), rules, if (in_package) signatures
  )))
  if (file.exists(mark)) {
    return(character())
  }
  found <- as.data.frame(lintr::lint(file, linters = linters[in_package | !is_usage]))
  if (nrow(found) == 0L) file.create(mark, showWarnings = FALSE)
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
