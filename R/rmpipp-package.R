#' @keywords internal
#' @useDynLib rmpipp, .registration = TRUE
#' @importFrom Rcpp sourceCpp
"_PACKAGE"
