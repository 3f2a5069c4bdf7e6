# The hang detector's verdict over simulated ranks.
source("measure.R")

for (shape in c("ring", "any source", "collective")) {
  verdicts <- replicate(7, rmpipp:::cpp_time_verdict(10000, shape), simplify = FALSE)
  stopifnot(vapply(verdicts, `[[`, 0L, "stuck") == 10000)
  report(paste("10,000 ranks:", shape), median(vapply(verdicts, `[[`, 0, "seconds")))
}
