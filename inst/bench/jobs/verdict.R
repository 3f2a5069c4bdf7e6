# The hang detector's verdict over made-up ranks, as tests/cpp/time_verdict.cpp measures it.
source("measure.R")

output <- processx::run("make", c("-s", "-C", Sys.getenv("CPP_TESTS"), "time-verdict"))$stdout
times <- utils::read.delim(text = output, header = FALSE, col.names = c("shape", "seconds"))
report(paste("10,000 ranks:", times$shape), times$seconds)
