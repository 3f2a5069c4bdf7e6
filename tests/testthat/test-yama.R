yama <- preloading("yama.c")
# MPICH and UCX look up the scope in /proc, where the stand-in cannot tell them.
told <- if (!is_open_mpi) c(MPIR_CVAR_CH4_CMA_ENABLE = "0", UCX_TLS = "^cma")
under_yama <- function(scope) c(yama, told, YAMA_SCOPE = scope, YAMA_DIR = new_job_dir())

starts <- list(
  "spawned under mpirun" = list(ranks = 1), "spawned without mpirun" = list(ranks = 0),
  "adopted" = list(mode = "adopted")
)
for (start in names(starts)) {
  test_that(paste("under Yama, the job alone reads its memory, with slaves that are", start), {
    code <- quote({
      large <- runif(2^22)
      mpi.bcast.Robj2slave(large)
      expect_true(identical(on_slaves(large), list(large, large)))
      mpi.bcast.cmd(me <- mpi.comm.rank())
      mpi.bcast.cmd(mpi.send.Robj(mpi.recv.Robj(me - 1, 1), (me + 1) %% 3, 1))
      mpi.send.Robj(large, 1, 1)
      expect_true(identical(mpi.recv.Robj(2, 1), large))

      noted <- function(kind, pid = "*") {
        files <- Sys.glob(file.path(Sys.getenv("YAMA_DIR"), paste0(kind, "-", pid)))
        as.integer(unlist(lapply(files, readLines)))
      }
      expect_identical(noted("refused"), integer())
      expect_length(noted("read"), 5)
      owner <- if (rmpipp:::is_unlaunched()) Sys.getpid() else ps::ps_ppid()
      expect_identical(noted("reader", c(Sys.getpid(), on_slaves(ps::ps_ppid()))), rep(owner, 3))
      expect_identical(noted("reader", mpi_status()$pid), rep(Sys.getpid(), 2))
    })
    do.call(expect_in_job, c(list(code, slaves = 2, env = under_yama("1")), starts[[start]]))
  })
}

test_that("mpi_doctor() says where no process may read another", {
  job <- run_rmpipp("doctor", env = under_yama("2"))
  expect_exit(job, 0)
  expect_prints(job, paste("SLOW on", Sys.info()[["nodename"]]), "ptrace_scope", "A job can start")
})
