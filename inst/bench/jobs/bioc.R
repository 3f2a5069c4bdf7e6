# BiocParallel on two workers that are running: rmpipp's slaves, or SnowParam's sockets.
source("measure.R")
suppressMessages(library(BiocParallel))

options(socketOptions = "no-delay")
is_ours <- setting("contender") == "rmpipp"
param <- bpstart(if (is_ours) rmpipp::RmpippParam(2) else SnowParam(2))

time_lapply <- function(x, f, ...) {
  measure(function() bplapply(x, f, ..., BPPARAM = param), equals(lapply(x, f, ...)))
}

measure_all(list(
  bplapply = function() time_lapply(seq_len(scaled(2000)), function(i) i + 1L),
  bpmatrix = function() {
    time_lapply(1:20, function(i, m) sum(m[, i]), m = matrix(runif(scaled(2^17) * 64), ncol = 64))
  },
  deseq = function() {
    set.seed(1)
    counts <- suppressMessages(DESeq2::makeExampleDESeqDataSet(max(300, scaled(5000)), m = 12))
    fit <- function(...) {
      as.data.frame(DESeq2::results(DESeq2::DESeq(counts, quiet = TRUE, ...)))
    }
    measure(function() fit(parallel = TRUE, BPPARAM = param), function(got) all.equal(got, fit()))
  }
))
bpstop(param)
