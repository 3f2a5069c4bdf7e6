# The workloads of a master and its slaves.
source("measure.R")
source("pools.R")

contender <- setting("contender")
pool <- start_pool(contender, as.integer(setting("slaves", 1)))
add_one <- function(i) i + 1L

collect_garbage <- function() {
  pool$evaluate(quote(length(gc())))
  gc()
}

time_tasks <- function(apply, count) {
  x <- seq_len(scaled(count))
  wanted <- lapply(x, add_one)
  measure(function() apply(x, add_one), equals(wanted)) / length(x)
}

# The clock stops when the slaves have answered `probe` about what they got.
time_shipping <- function(x, probe) {
  wanted <- eval(probe)
  ship <- function() {
    pool$ship(x)
    pool$evaluate(probe)
  }
  measure(ship, equals(wanted), collect_garbage)
}

time_shipping_whole <- function(x) {
  seconds <- time_shipping(x, quote(NROW(x)))
  stopifnot(identical(pool$evaluate(quote(x)), x))
  seconds
}

doubles <- bquote(seq_len(.(2^25 * scale)) / 2)
# Those that hand out one element at a time reach their steady pace with far fewer.
elements <- switch(contender,
  rmpipp = ,
  clustermq = 2e4,
  `blocking Rmpi` = 50,
  1000
)

measure_all(list(
  call = function() measure(pool$empty, equals(0L)),
  task = function() time_tasks(pool$balance, min(1000, elements)),
  map = function() time_tasks(pool$map, elements),
  chunk = function() time_tasks(pool$chunk, 1e5),
  ship = function() time_shipping(eval(doubles), quote(sum(x[seq.int(1, length(x), by = 512)]))),
  fetch = function() {
    pool$evaluate(bquote(length(assign("made", .(doubles), globalenv()))))
    wanted <- eval(doubles)
    fetch <- function() pool$evaluate(quote(made))
    measure(fetch, equals(wanted), collect_garbage)
  },
  frame = function() {
    set.seed(1)
    rows <- 1e6 * scale
    time_shipping_whole(data.frame(
      double = runif(rows), integer = sample(rows), factor = factor(sample(letters, rows, TRUE)),
      string = sample(sprintf("name-%d", seq_len(rows / 20)), rows, TRUE)
    ))
  },
  lists = function() {
    time_shipping_whole(lapply(seq_len(1e5 * scale), function(i) {
      list(id = i, weight = i / 2, label = letters[[i %% 26 + 1]])
    }))
  }
))
if (!is.null(setting("memory"))) report("memory", proc_mib("/proc/self/status", "VmHWM"), "MiB")
pool$close()
