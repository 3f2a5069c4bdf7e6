# Kills slaves at random moments, and compares every result with that of an undisturbed run.
#
#   mpirun -n 1 Rscript chaos.R KILLS SEED
#
# With more ranks, those become the slaves. The seed fixes the work, the victims and the delays.
library(rmpipp)

arguments <- commandArgs()
script <- sub("^--file=", "", grep("^--file=", arguments, value = TRUE))
wanted_kills <- as.integer(commandArgs(TRUE)[[1]])
set.seed(as.integer(commandArgs(TRUE)[[2]]))
slaves <- 3
large <- 2^17

# Longer than any step here takes, so it turns a hang into an error that can be counted.
options(rmpipp.timeout = 60)
mpi.spawn.Rslaves(nslaves = slaves, quiet = TRUE)
source(file.path(dirname(script), "collectives-under-test.R"))
mpi.bcast.Robj2slave(collectives)
mpi.bcast.Robj2slave(repeat_collective)
mpi_setup(prepared <- mpi.comm.rank())
bulk <- as.double(seq_len(8 * large))
mpi.bcast.Robj2slave(bulk)

on_slaves <- function(code) {
  unname(eval(bquote(mpi.remote.exec(.(substitute(code)), simplify = FALSE))))
}
supervisors <- unlist(on_slaves(scan("/proc/self/stat", "", quiet = TRUE)[[4]]))

# For each line "supervisor delay...", waits out each delay and kills whichever R is then there.
killer <- processx::process$new("bash", stdin = "|", stdout = "|", c("-c", '
  while read -r parent delays; do
    for delay in $delays; do
      sleep "$delay"
      until read -r child _ <"/proc/$parent/task/$parent/children"; [ "${child:-$last}" != "$last" ]
      do sleep 0.001; done
      kill -KILL "$child"
      last=$child
    done
    echo done
  done'))
kills <- 0
pending <- FALSE

arrange_death <- function(victim, times = 1) {
  delays <- sprintf("%.4f", runif(times, 0, c(0.04, 0.3)))
  killer$write_input(paste(supervisors[[victim]], paste(delays, collapse = " "), "\n"))
  kills <<- kills + times
  pending <<- TRUE
}

killer_is_done <- function(wait = 0) {
  if (pending && killer$poll_io(wait)[["output"]] == "ready") {
    pending <<- length(killer$read_output_lines()) == 0
  }
  !pending
}

# The value of `code`, or NULL if a death of the victim interrupted it.
unless_died <- function(code, victim) {
  tryCatch(code, rmpipp_slave_died = function(error) {
    stopifnot(identical(as.integer(error$ranks), victim))
    NULL
  })
}

# Repeats `step`, which gives whether its result was right, until it meets the death.
until_death <- function(step, times = 1) {
  function(victim) {
    arrange_death(victim, times)
    deadline <- Sys.time() + 60
    repeat {
      right <- unless_died(step(), victim)
      if (!isTRUE(right) || Sys.time() > deadline) break
    }
    is.null(right)
  }
}

in_collective <- function(name) {
  force(name)
  function(victim) {
    size <- sample(c(1, large), 1)
    root <- sample(0:slaves, 1)
    eval(bquote(mpi.bcast.cmd(outcome <- repeat_collective(.(name), .(size), .(root)))))
    arrange_death(victim)
    outcome <- repeat_collective(name, size, root)
    others <- on_slaves(get0("outcome"))[-victim]
    outcome$wrong == 0 && outcome$ending == "rmpipp_slave_died" &&
      all(vapply(others, identical, NA, outcome))
  }
}

all_are <- function(values, wanted) identical(values, rep(list(wanted), slaves))
draw <- function(i) {
  Sys.sleep(0.002)
  runif(1) + i
}
undisturbed <- mpi_map(1:60, draw, .seed = 1, .progress = FALSE)

scenes <- c(lapply(setNames(nm = names(collectives)), in_collective), list(
  idle = function(victim) {
    arrange_death(victim)
    killer_is_done(wait = 60000)
    is.null(unless_died(on_slaves(1), victim))
  },
  computing = until_death(function() all_are(on_slaves(sum(sqrt(bulk))), sum(sqrt(bulk)))),
  sending = until_death(function() all_are(on_slaves(bulk), bulk)),
  receiving = until_death(function() {
    bulk <<- bulk + 1
    mpi.bcast.Robj2slave(bulk)
    all_are(on_slaves(sum(bulk)), sum(bulk))
  }),
  exchanging = until_death(function() {
    all(unlist(on_slaves({
      me <- mpi.comm.rank()
      n <- mpi.comm.size() - 1
      before <- (me - 2) %% n + 1
      got <- mpi.sendrecv(bulk + me, 2, me %% n + 1, 0, double(length(bulk)), 2, before, 0)
      identical(got, bulk + before)
    })))
  }),
  restarting = until_death(function() all_are(on_slaves(1), 1), times = 2),
  mapping = function(victim) {
    arrange_death(victim)
    repeat {
      result <- suppressWarnings(mpi_map(1:60, draw, .seed = 1, .progress = FALSE))
      if (!identical(result, undisturbed) || killer_is_done()) break
    }
    identical(result, undisturbed)
  }
))

# A second kill, or one at the end of a map, may still have to be reported.
is_restored <- function(victim) {
  stopifnot(killer_is_done(wait = 60000))
  for (report in 1:3) {
    state <- unless_died(on_slaves(prepared == mpi.comm.rank()), victim)
    if (!is.null(state)) break
  }
  all_are(state, TRUE) && all_are(on_slaves(bulk), bulk)
}

verdicts <- character()
while (kills < wanted_kills) {
  for (scene in sample(names(scenes))) {
    if (kills >= wanted_kills) break
    victim <- sample(slaves, 1)
    verdict <- tryCatch(
      if (scenes[[scene]](victim) & is_restored(victim)) "right" else "wrong",
      error = function(error) {
        message(conditionMessage(error))
        if (inherits(error, "rmpipp_hang")) "hang" else "wrong"
      }
    )
    if (verdict != "right") cat("kill", kills, "of slave", victim, "in", scene, verdict, "\n")
    verdicts <- c(verdicts, verdict)
  }
}

cat(sprintf(
  "%d kills, %d restarts, %d wrong results, %d hangs\n",
  kills, sum(mpi_status()$restarts), sum(verdicts == "wrong"), sum(verdicts == "hang")
))
stopifnot(all(verdicts == "right"))
mpi.quit()
