# What tasks print is shown where somebody is looking, and else kept.

# `told` is the file that the user has last been told of.
printed <- new.env(parent = emptyenv())

take_printed <- function(run, rank, text) {
  if (interactive()) {
    return(cat(text))
  }
  path <- file.path(cpp_claim_run_folder(job_directory()), "printed.log")
  index <- run$roster$batches[[rank]]
  heading <- sprintf(
    "== %s of %s, on slave %d", number_list("element", index), call_name(run$call), rank
  )
  text <- paste0(heading, "\n", text, if (!endsWith(text, "\n")) "\n")
  if (is.null(quietly(c(cat(text, file = path, append = TRUE), TRUE)))) {
    cat(text, file = stderr())
  } else if (!identical(printed$told, path)) {
    printed$told <- path
    cat(sprintf("rmpipp: what tasks print goes to %s\n", short_path(path)), file = stderr())
  }
}
