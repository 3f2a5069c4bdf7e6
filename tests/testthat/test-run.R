test_that("arguments stay text, output is passed on, and the status comes back", {
  words <- c("two words", "it's", "\"quoted\"", "$HOME `id`;", ":", "--mca", "-n", "", "a\nb", "*")
  dir <- dir_with(
    "-my script.R" = c(
      "saveRDS(commandArgs(TRUE), 'args.rds')",
      "cat('out\\n'); cat('no line end', file = stderr())",
      "quit(status = 7)"
    ),
    "my hosts" = "localhost:2 # here\r"
  )
  job <- run_rmpipp(c("run", "--hostfile=my hosts", "--", "-my script.R", words), dir)
  expect_exit(job, 7)
  expect_identical(readRDS(file.path(dir, "args.rds")), words)
  expect_prints(job, "out", "no line end")
})

test_that("any program runs on n ranks, and only its own bytes come out", {
  dir <- dir_with(hosts = "localhost slots=3")
  rank <- mpirun_row$rank[[1]]
  program <- paste0("printf '%s\\377\\0\\n' \"$", rank, "$GIVEN$RMPIPP_TIMEOUT\" >&2")
  giving <- if (is_open_mpi) c("-x", "GIVEN=g") else c("-genv", "GIVEN", "g")
  flags <- c(rbind("--mpirun", giving), "--mpirun=--bind-to", "--mpirun=none")
  job <- run_rmpipp(
    c("run", "-n", "3", "--hostfile", "hosts", flags, "sh", "-c", program), dir,
    env = c(RMPIPP_TIMEOUT = "9")
  )
  expect_exit(job, 0)
  expect_setequal(lapply(job$output, charToRaw), lapply(paste0(0:2, "g9\xff"), charToRaw))
})

test_that("only rank 0 reads the input, and the others find its end", {
  dir <- dir_with(input = as.character(1:5), hosts = "localhost slots=2")
  words <- c("run", "-n", "2", "--hostfile", "hosts", "wc", "-l")
  job <- run_rmpipp(words, dir, stdin = file.path(dir, "input"))
  expect_identical(sort(job$output), c("0", "5"))
  if (is_open_mpi) {
    words <- append(words, c("--mpirun=--stdin", "--mpirun=1"), 1)
    expect_true("5" %in% run_rmpipp(words, dir, stdin = file.path(dir, "input"))$output)
  }
})

test_that("the universe holds all ranks, and has the size that the user has given it", {
  tell <- dir_with(tell.R = "writeLines(format(rmpipp::mpi.universe.size()))")
  if (is_open_mpi) {
    job <- run_rmpipp(c("run", "--mpirun=--host", "--mpirun=localhost:3", "tell.R"), tell)
  } else {
    few <- c(MPIEXEC_UNIVERSE_SIZE = "2")
    expect_identical(run_rmpipp(c("run", "-n", "3", "tell.R"), tell, env = few)$output, rep("3", 3))
    job <- run_rmpipp(c("run", "tell.R"), tell, env = c(MPIEXEC_UNIVERSE_SIZE = "3"))
  }
  expect_identical(job$output, "3")
})

test_that("variables that the user has exported reach the script as they are", {
  env <- c(rank = "a", size = "b", input = "c", home = "d", supervisor = "e")
  env <- c(env, mark = "f", go = "g", status = "h", self = "i", count = "j", word = "k")
  job <- run_rmpipp(c("run", "printenv", names(env)), env = env)
  expect_identical(job$output, unname(env))
})

test_that("a slow script is not a stall, and the caller's random numbers are untouched", {
  job <- run_script(ranks = 0, script({
    set.seed(1)
    before <- .Random.seed
    status <- mpi_run("sh", c("-c", "echo begun; sleep 4"), timeout = 3)
    stopifnot(identical(status, 0L), identical(before, .Random.seed))
  }))
  expect_identical(job[c("status", "output")], list(status = 0L, output = "begun"))
})

test_that("a launch whose reports get lost is tried again, and the script starts once", {
  skip_if_not(is_open_mpi, "only Open MPI has a second way to launch")
  dir <- dir_with(input = as.character(1:20000), mpirun = mpirun_stand_in(
    "case $* in *no_tree_spawn*) exec \"$real\" \"$@\" ;; esac", "exec \"$real\" \"$@\" 2>lost"
  ))
  words <- c("run", "--timeout", "3", "sh", "-c", "echo begun >>starts; cat >read")
  job <- run_rmpipp(words, dir, stdin = file.path(dir, "input"))
  expect_exit(job, 0)
  expect_prints(job, "has not begun after 3 s", no_tree_setting)
  expect_match(readLines(file.path(dir, "lost")), "ready", all = FALSE)
  expect_identical(readLines(file.path(dir, "starts")), "begun")
  expect_identical(readLines(file.path(dir, "read")), as.character(1:20000))
})

test_that("rank 0 gets a long input, however late it reads", {
  dir <- dir_with(input = as.character(1:200000))
  words <- c("run", "sh", "-c", "sleep 1; cat >read")
  job <- run_rmpipp(words, dir, stdin = file.path(dir, "input"))
  expect_exit(job, 0)
  expect_identical(readLines(file.path(dir, "read")), as.character(1:200000))
})

test_that("a launch that stalls in every way is an error that names the host", {
  dir <- dir_with(
    hosts = "far", agent = c("#!/bin/sh", "echo 'No route to host' >&2; exit 255"),
    mpirun = mpirun_stand_in("echo tried >>tries", "exec sleep 60")
  )
  job <- run_rmpipp(
    c("run", "--hostfile", "hosts", "--timeout", "0.5", "true"), dir,
    env = through_agent(file.path(dir, "agent"))
  )
  expect_exit(job, 125)
  expect_prints(job, "far: No route to host", if (is_open_mpi) "without the tree launch too")
  expect_length(readLines(file.path(dir, "tries")), 1 + is_open_mpi)
})

relays_user_signals <- "trap 'kill -USR1 $!' USR1; trap 'kill -USR2 $!' USR2"

test_that("an mpirun that hangs after the job is ended, and the status is the script's", {
  dir <- dir_with(mpirun = mpirun_stand_in(
    "\"$real\" \"$@\" &", relays_user_signals, "wait; wait; exec sleep 60"
  ))
  job <- run_rmpipp(c("run", "sh", "-c", "exit 4"), dir)
  expect_exit(job, 4)
  # Hydra is not expected to end a failed job.
  if (!is_open_mpi) job <- run_rmpipp(c("run", "true"), dir)
  expect_prints(job, "The job is over, but mpirun still ran")
})

test_that("neither an mpirun that crashes late nor one that gives up with 0 falsifies the status", {
  dir <- dir_with(mpirun = mpirun_stand_in(
    "\"$real\" \"$@\" &", relays_user_signals, "wait; wait; kill -KILL $$"
  ))
  expect_exit(run_rmpipp(c("run", "true"), dir), 0)
  job <- run_rmpipp(c("run", "true"), dir_with(mpirun = mpirun_stand_in("exit 0")))
  expect_exit(job, 1)
  expect_prints(job, "the script has not run to its end")
})

test_that("signals reach the script, and the job ends with its launcher", {
  waiter <- c("#!/bin/sh", "trap 'touch usr1' USR1", "touch begun", "while :; do sleep 0.1; done")
  for (signal in c(tools::SIGTERM, tools::SIGINT, tools::SIGKILL)) {
    job <- start_rmpipp(c("run", "./waiter"), dir_with(waiter = waiter))
    appears <- function(name) wait_until(function() file.exists(file.path(job$dir, name)))
    expect_true(appears("begun"))
    send_signal(job$process, tools::SIGUSR1)
    expect_true(appears("usr1"))
    send_signal(job$process, signal)
    expect_identical(finish_job(job)$status, if (signal == tools::SIGKILL) -9L else 128L + signal)
  }
})

test_that("bad arguments are refused before anything starts", {
  expect_error(mpi_run("no such script.R"), "no script or program \"no such script.R\"")
  expect_error(mpi_run(tempdir()), "no script or program")
  expect_error(mpi_run("true", n = 0), "`n` must be")
  expect_error(mpi_run("true", args = NA), "`args` must be")
  expect_error(mpi_run("true", timeout = -1), "`timeout` must be")
  expect_error(mpi_run("true", np = 2), "no argument `np`")
  expect_error(mpi_run("true", NULL, 1, NULL, 5, "-np", "2"), "cannot pass \"-np\"")
  expect_error(mpi_run("true", strrep("x", 2e5)), "longer than 100 kB")
  withr::local_envvar(PATH = dir_with(true = "#!/bin/sh"))
  expect_error(suppressWarnings(mpi_run("true")), paste("no", mpirun_name, "on the PATH"))
})

test_that("the command explains its own use", {
  expect_output(expect_identical(run_command_line("--help"), 0L), "Usage: rmpipp run")
  expect_error(run_command_line(character()), "say run, doctor, status or top")
  expect_error(run_command_line("run"), "which script")
  expect_error(run_command_line(c("run", "--fast", "x")), "no option \"--fast\"")
  expect_error(run_command_line(c("run", "-n")), "-n needs a value")
  expect_error(run_command_line(c("run", "-n", "many", "true")), "not \"many\"")
  expect_error(run_command_line(c("run", "--spawn", "maybe", "true")), "takes yes or no")
  expect_error(run_command_line(c("doctor", "hosts")), "does not take \"hosts\"")
})
