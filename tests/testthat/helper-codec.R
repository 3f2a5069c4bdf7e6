# The codec without MPI: its sources and programs/codec.cpp, built at the first use.

build_codec <- function() {
  tests <- testthat::test_path()
  # R CMD check runs a copy of the tests, and unpacks the sources beside it.
  places <- file.path(normalizePath(tests), "../..", c("src", "00_pkg_src/rmpipp/src"))
  src <- Find(dir.exists, places)
  if (is.null(src)) stop("These tests need the package's sources, in a checkout or R CMD check.")
  folders <- dir(file.path(src, "r", c("api", "codec")), "\\.cpp$", full.names = TRUE)
  sources <- c(
    normalizePath(file.path(tests, "programs", "codec.cpp")), file.path(src, "base/payload.cpp"),
    folders[basename(folders) != "threshold.cpp"]
  )

  withr::local_dir(withr::local_tempdir())
  writeLines(sprintf("#include \"%s\"", sources), "codec.cpp")
  headers <- paste0("-I", shQuote(c(src, system.file("include", package = "Rcpp"))), collapse = " ")
  writeLines(con = "Makevars", c(
    "CXX_STD = CXX17",
    paste("PKG_CPPFLAGS = -DR_NO_REMAP= -DSTRICT_R_HEADERS", headers),
    # Optimising would take far longer than the tests do. Without it, _FORTIFY_SOURCE warns.
    "all: $(SHLIB)",
    "codec.o: CXX17FLAGS += -O0 -Wno-error"
  ))
  processx::run(
    file.path(R.home("bin"), "R"), c("CMD", "SHLIB", "codec.cpp"),
    env = c("current", R_TESTS = "", LD_PRELOAD = "")
  )
  dyn.load("codec.so")
}

codec_routine <- local({
  built <- NULL
  function(name) {
    if (is.null(built)) built <<- build_codec()
    getNativeSymbolInfo(name, built)
  }
})

encode <- function(value, tree, name) .Call(codec_routine("encode_value"), value, tree, name)
decode <- function(payload, landing) .Call(codec_routine("decode_payload"), payload, landing)
decode_parts <- function(parts, tree) .Call(codec_routine("decode_parts"), parts, tree)
mapped_bytes <- function() .Call(codec_routine("count_mapped"))
can_allocate <- function(bytes) .Call(codec_routine("can_allocate"), bytes)

round_trip <- function(value, tree = TRUE, landing = "vector", name = "value") {
  decode(encode(value, tree, name), landing)
}

encoded_parts <- function(value, tree = TRUE) {
  .Call(codec_routine("list_parts"), encode(value, tree, "value"))
}

local_segment_threshold <- function(bytes, frame = parent.frame()) {
  old <- .Call(codec_routine("swap_threshold"), bytes)
  withr::defer(.Call(codec_routine("swap_threshold"), old), frame)
}
