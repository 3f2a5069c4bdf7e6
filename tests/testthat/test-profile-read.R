sound_lines <- c(
  "process | 0 | rank | node1 | 10 | 1700000000000000000 | node1-10",
  "site | 0 | mpi.send | job.R:3",
  "event | 0 | 0 | 1 | 1000000 | 3000000 | 1000000 | 80",
  "event | 0 | 0 | 1 | 5000000 | 1000000 | 0 | 80",
  "total | 0 | 7 | 560 | 0 | 4000000 | 2000000 | 80 | ",
  "end | 10000000 | 1"
)

test_that("a file that is cut off anywhere is read as far as it goes", {
  path <- dir(write_profile_file(sound_lines), full.names = TRUE)
  bytes <- readBin(path, "raw", 1e4)
  line_ends <- which(bytes == charToRaw("\n"))
  counts <- c(NA, NA, 0, 0, 1, 2, 7)
  for (size in unique(c(0, 5, line_ends[-7], line_ends - 1, line_ends - 4))) {
    writeBin(bytes[seq_len(size)], path)
    count <- counts[[sum(line_ends <= size) + 1]]
    if (is.na(count)) {
      expect_error(mpi_read_profile(path), "cut off before", class = "rmpipp_error")
    } else {
      expect_warning(profile <- mpi_read_profile(path), basename(path), class = "rmpipp_warning")
      expect_identical(per_rank(profile, "mpi.send"), count)
      expect_output(print(summary(profile)), "has no end")
    }
  }
})

test_that("a second copy of a file does not count", {
  dir <- write_profile_file(sub("| 0 | rank", "| 1 | rank", sound_lines, fixed = TRUE))
  path <- dir(dir, full.names = TRUE)
  expected <- mpi_read_profile(path)
  file.copy(path, file.path(dir, "copy.rmpipp"))
  writeLines(sub("^end.*", "end\t7000000\t0", readLines(path)), file.path(dir, "an-early.rmpipp"))
  expect_warning(profile <- mpi_read_profile(dir), "no file for rank 0")
  expect_identical(profile$ranks, expected$ranks)
  expect_identical(profile$calls, expected$calls)
})

test_that("damage at random gives a warning, a refusal or a profile, and nothing else", {
  withr::local_seed(8)
  path <- dir(write_profile_file(sound_lines), full.names = TRUE)
  bytes <- readBin(path, "raw", 1e4)
  for (i in 1:60) {
    writeBin(replace(bytes, sample(length(bytes), 1), as.raw(sample(c(0:57, 200:210), 1))), path)
    outcome <- tryCatch(
      withCallingHandlers(
        mpi_read_profile(path),
        rmpipp_warning = function(w) invokeRestart("muffleWarning")
      ),
      condition = identity
    )
    expect_s3_class(outcome, c("rmpipp_profile", "rmpipp_error"))
  }
})

test_that("a foreign file, another version and a wrong folder are refused by name", {
  dir <- write_profile_file(sound_lines)
  writeLines("not a profile either", file.path(dir, "notes.txt"))
  expect_silent(mpi_read_profile(dir))
  expect_error(mpi_read_profile(file.path(dir, "notes.txt")), "notes.txt' is not an rmpipp profile")

  saveRDS(1, file.path(dir, "other.rmpipp"))
  expect_error(mpi_read_profile(dir), "other.rmpipp' is not an rmpipp", class = "rmpipp_error")
  writeLines("rmpipp-profile\t3", file.path(dir, "other.rmpipp"))
  expect_error(mpi_read_profile(dir), "other.rmpipp' is in a profile format other than versions")
  writeLines("rmpipp-profile\tnotes", file.path(dir, "other.rmpipp"))
  expect_error(mpi_read_profile(dir), "other.rmpipp' is not an rmpipp")

  expect_error(mpi_read_profile(file.path(dir, "nowhere")), "nowhere' does not exist")
  expect_error(mpi_read_profile(new_job_dir()), "holds no profile", class = "rmpipp_error")
  expect_error(mpi_read_profile(NA), "`dir` must be a single string")
})

test_that("other line ends do no harm", {
  path <- dir(write_profile_file(sound_lines), full.names = TRUE)
  lines <- readLines(path)
  wanted <- mpi_read_profile(path)
  for (end in c("\r\n", "\r")) {
    writeLines(lines, path, sep = end)
    expect_identical(expect_silent(mpi_read_profile(path)), wanted)
  }
})

test_that("a rank without a file is named", {
  dir <- write_profile_file(append(sound_lines, "sent | 0 | 2 | 80", after = 5))
  expect_warning(mpi_read_profile(dir), "no file for rank 1", class = "rmpipp_warning")
})

# A process that starts `at` seconds after some moment, by its own clock, and runs for 5.
add_process <- function(dir, rank, at, lines = NULL, host = "node1", role = "rank", run = "") {
  started <- sprintf("%.0f", (1.7e9 + at) * 1e9)
  process <- paste("process", rank, role, host, 10, started, run, sep = " | ")
  name <- sprintf("rank-%d-%s.rmpipp", rank, started)
  write_profile_file(c(process, lines, "end | 5000000000 | 1"), name, dir)
}

test_that("the latest of several runs is read, and a restarted slave is one rank", {
  dir <- new_job_dir()
  for (rank in 0:2) add_process(dir, rank, at = rank / 10)
  add_process(dir, 0, at = 6)
  add_process(dir, 1, at = 5.9, role = "slave")
  add_process(dir, 1, at = 10.95, role = "slave")
  expect_message(profile <- mpi_read_profile(dir), "holds 2 runs")
  expect_identical(profile$ranks$seconds, c(5, 10))
  expect_identical(profile$processes$role, c("master", "slave", "slave"))
})

test_that("runs that overlap in one folder stay apart, and so do their wrong clocks", {
  dir <- new_job_dir()
  add_process(dir, 0, at = 0, run = "first")
  add_process(dir, 1, at = 2, run = "first")
  add_process(dir, 0, at = 1, run = "second")
  add_process(dir, 1, at = -3600, run = "second", host = "behind")
  expect_message(profile <- mpi_read_profile(dir), "holds 2 runs")
  expect_identical(profile$processes$host, c("node1", "behind"))
})

test_that("the findings name a busy master, and no straggler that costs next to nothing", {
  idle_for <- function(seconds) {
    total <- sprintf("total | 0 | 1 | 9 | 0 | 0 | %.0f | 9 | ", seconds * 1e9)
    c("site | 0 | (slave loop) | ", total)
  }
  dir <- new_job_dir()
  add_process(dir, 0, at = 0)
  add_process(dir, 1, at = 0, idle_for(4.99), role = "slave")
  add_process(dir, 2, at = 0, idle_for(4.95), role = "slave")
  expect_identical(capture.output(print(mpi_read_profile(dir)))[c(3, 4, 6)], c(
    "  Straggler: none; the imbalance is 67%, or 20 ms",
    "  Master:    computed for 100% of the time, and no slave for more than 1%",
    "  Largest:   9 B from rank 1, as a result"
  ))
})

test_that("a host's clock is corrected only if the meetings show that it is wrong", {
  barrier <- function(from, to) {
    c(
      "site | 0 | mpi.barrier | ",
      sprintf("meeting | collective 1 | %.0f | %.0f", from * 1e9, to * 1e9),
      sprintf("event | 0 | 0 | 1 | %.0f | %.0f | 0 | 0", from * 1e9, (to - from) * 1e9)
    )
  }
  dir <- new_job_dir()
  add_process(dir, 0, at = 0, barrier(1, 2))
  add_process(dir, 1, at = 3600.5, barrier(1.4, 1.5), host = "ahead")
  add_process(dir, 2, at = -59.5, barrier(0, 1.5), host = "behind")
  add_process(dir, 3, at = 0.25, barrier(1, 1.75), host = "right")
  add_process(dir, 4, at = 3601, host = "ahead")
  profile <- mpi_read_profile(dir)
  expect_equal(profile$processes$clock_offset, c(0, 3600, -60, 0, 3600))
  expect_equal(profile$processes$start, c(0, 0.5, 0.5, 0.25, 1), tolerance = 1e-5)
  expect_equal(profile$events$start + profile$events$seconds, rep(2, 4), tolerance = 1e-5)
})

test_that("the trace has a process for each rank, and any text stays text", {
  awkward <- "site | 0 | a\"b\\c | d%C3%A9j%E0 %25%09%0A.R:3"
  dir <- write_profile_file(replace(sound_lines, 2, awkward))
  add_process(dir, 1, at = 0, host = "n\"2")
  path <- file.path(dir, "a \"trace\".json")
  withr::with_locale(c(LC_CTYPE = "C"), mpi_write_trace(mpi_read_profile(dir), path))

  events <- jsonlite::read_json(path, simplifyVector = TRUE)$traceEvents
  expect_identical(events$pid[events$ph == "M"], 0:1)
  expect_identical(events$args$name[[2]], "rank 1 (on n\"2)")
  slices <- events[events$ph == "X", ]
  expect_identical(slices$name, rep("a\"b\\c", 2))
  expect_identical(slices$args$site, rep("d\u00e9j<e0> %\t\n.R:3", 2))
  expect_equal(c(slices$ts, slices$dur), c(1000, 5000, 3000, 1000))
})

test_that("the trace marks where a timeline stops, and keeps microseconds after hours", {
  late <- "event | 0 | 0 | 1 | 36000000001000 | 2000 | 0 | 123456789012"
  dir <- write_profile_file(c(sound_lines[1:2], late, "stopped | 7000", sound_lines[5:6]))
  path <- mpi_write_trace(mpi_read_profile(dir), file.path(dir, "trace.json"))
  events <- jsonlite::read_json(path, simplifyVector = TRUE)$traceEvents
  expect_identical(events$ph, c("M", "i", "X"))
  expect_identical(events$ts[2:3], c(7, 36000000001))
  expect_identical(events$args$bytes[[3]], 123456789012)
})

test_that("bad arguments are refused", {
  profile <- mpi_read_profile(write_profile_file(sound_lines))
  expect_error(mpi_write_trace(list(), "x"), "`profile` must be a profile")
  expect_error(mpi_write_trace(profile, tempdir()), "writable folder", class = "rmpipp_error")
  expect_error(plot(profile, "pie"), "`which` must be")
  expect_error(plot(profile, xlim = c(2, 1)), "`xlim` must be")
  expect_error(summary(profile, top = 0), "`top` must be")
})

test_that("the timeline shares out each slice of time", {
  profile <- mpi_read_profile(write_profile_file(sound_lines))
  shares <- activity_shares(profile$events, profile$processes, edges = c(0, 2, 4, 8, 12) / 1000)
  expect_equal(shares[, 1], c(0.5, 0, 0.75, 0.5))
  expect_equal(shares[, 3], c(0, 1, 0.25, 0))
  expect_equal(shares[, 4], c(0.5, 0, 0, 0))
})

test_that("plots of one idle rank and of many ranks draw, and leave the device as it was", {
  withr::local_pdf(NULL)
  before <- graphics::par(c("mar", "mfrow", "las"))
  dir <- new_job_dir()
  add_process(dir, 0, at = 0)
  expect_silent(plot(mpi_read_profile(dir)))
  expect_output(print(summary(mpi_read_profile(dir))), "No MPI calls")
  for (rank in 1:69) add_process(dir, rank, at = 0, "sent | 0 | 70 | 5000")
  profile <- mpi_read_profile(dir)
  expect_silent(plot(profile))
  expect_output(print(summary(profile)), "the 8 of 70 that computed most")
  expect_identical(graphics::par(c("mar", "mfrow", "las")), before)
})

test_that("the stored sample of version 1 reads as it always has", {
  profile <- expect_silent(mpi_read_profile(system.file("extdata/profile-v1", package = "rmpipp")))
  expect_identical(profile$ranks$rank, 0:3)
  expect_identical(per_rank(profile, "(slave loop)"), c(0, 4, 4, 4))
  expect_identical(unname(profile$traffic[, 1]), c(0, 242, 242, 602))
  expect_equal(profile$ranks$waiting[[4]], 0.103284771)
  expect_identical(capture.output(print(profile))[c(1, 3, 4)], c(
    "Profile of 4 ranks on 1 host, 3.14 s",
    "  Straggler: rank 3 on vm computed for 1.69 s, the mean is 1.08 s: an imbalance of 57%",
    "  Costliest: mpi.apply at uneven-bootstrap.R:11, 1.69 s in 1 call (19% of all time)"
  ))
  expect_output(print(profile), "`incomes`, 1.6 MB from rank 0", fixed = TRUE)
})

test_that("the vignette shows what the stored sample prints", {
  places <- c(test_path("../../vignettes"), system.file("doc", package = "rmpipp"))
  vignette <- Filter(file.exists, file.path(places, "profiling.Rmd"))
  skip_if(length(vignette) == 0, "The vignettes are not installed.")
  withr::local_options(width = 100)
  profile <- mpi_read_profile(system.file("extdata/profile-v1", package = "rmpipp"))
  printed <- trimws(paste("#>", capture.output(summary(profile))))
  lines <- readLines(vignette[[1]])
  expect_identical(lines[match("summary(profile)", lines) + seq_along(printed)], printed)
})

test_that("a profile of format 2 opens whole, and one of format 1 has no elements", {
  sample <- function(name) mpi_read_profile(system.file("extdata", name, package = "rmpipp"))
  work <- expect_silent(sample("profile-v2"))$work
  expect_identical(work$activity, c("loading", rep("elements", 3)))
  expect_identical(work$first, c(NA, 1, 2, 3))
  expect_identical(round(work$seconds[-1], 1), c(0.1, 0.3, 0.1))
  expect_identical(nrow(sample("profile-v1")$work), 0L)
})
