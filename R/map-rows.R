#' Run a function for each row of a grid
#'
#' `mpi_pmap()` is [mpi_map()] for a grid of scenarios: each row is an element, and each column an
#' argument of `FUN`.
#'
#' A row's values keep their column's class, so factors keep their levels and dates stay dates. A
#' list column gives its entry, and a matrix or data frame in a column gives its row.
#'
#' @param grid A data frame, or a list of vectors and lists of one length. In a list, one of length
#'   1 goes to every row, and one without a name is matched by position.
#' @param FUN A function, or its name as a string.
#' @param ... Further arguments, the same for every row.
#' @inheritParams mpi_map
#' @return What [mpi_map()] gives, with an element for each row. The names are the row names of a
#'   data frame that has any, or those of a list's first vector.
#' @export
#' @examples
#' \donttest{
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' grid <- expand.grid(n = c(10, 100), sd = 1:2)
#' grid$error <- unlist(mpi_pmap(grid, function(n, sd) abs(mean(rnorm(n, sd = sd))), .seed = 1))
#' grid
#' mpi.close.Rslaves()
#' }
mpi_pmap <- function(grid, FUN, ..., .seed = NULL, .retries = 2, .timeout = Inf,
                     .on_error = c("stop", "collect"), .progress = interactive(), .globals = TRUE,
                     .packages = NULL, .noexport = NULL, .checkpoint = NULL,
                     .if_changed = c("stop", "keep", "restart"), .reduce = NULL, .init,
                     .on_result = NULL) {
  fun <- match.fun(FUN)
  rows <- rows_of_grid(grid)
  args <- dots_values(...)
  columns <- if (is.null(names(grid))) character(length(grid)) else names(grid)
  run_map("mpi_pmap", rows, fun, args, map_settings(environment(), parent.frame()), columns)
}

rows_of_grid <- function(grid) {
  if (!is.list(grid) || (is.object(grid) && !is.data.frame(grid))) {
    refuse("grid", "a data frame or a list of vectors", grid)
  }
  columns <- lapply(unname(as.list(grid)), entries_of_column)
  sizes <- lengths(columns)
  count <- if (is.data.frame(grid)) nrow(grid) else c(sizes[sizes != 1L], sizes, 0L)[[1L]]
  if (any(is_odd <- sizes != count & sizes != 1L)) {
    odd <- which(is_odd)[[1L]]
    label <- if (isTRUE(nzchar(names(grid)[odd]))) sprintf("`%s`", names(grid)[[odd]]) else odd
    abort(
      sprintf("Column %s of `grid` has %d values, for %d rows.", label, sizes[[odd]], count),
      details = "Give all columns one length, or use expand.grid() for every combination."
    )
  }
  is_empty <- count == 0L || length(columns) == 0L
  rows <- if (is_empty) rep(list(list()), count) else .mapply(list, columns, NULL)
  if (!is.data.frame(grid)) {
    if (isTRUE(sizes[1L] == count)) names(rows) <- names(columns[[1L]])
  } else if (is.character(attr(grid, "row.names"))) {
    names(rows) <- row.names(grid)
  }
  rows
}

entries_of_column <- function(column) {
  if (is.data.frame(column) || is.matrix(column)) {
    return(lapply(seq_len(nrow(column)), function(i) column[i, , drop = is.matrix(column)]))
  }
  if (!is.null(column) && !is.atomic(column) && !is.list(column) && !is.expression(column)) {
    return(list(column))
  }
  if (inherits(column, "AsIs")) class(column) <- setdiff(class(column), "AsIs")
  if (!is.atomic(column) || !is.object(column)) {
    return(as_elements(column))
  }
  # `[[` would drop the units of a difftime.
  stats::setNames(lapply(seq_along(column), function(i) unname(column[i])), names(column))
}
