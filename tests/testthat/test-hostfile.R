hosts_in <- function(text) {
  path <- withr::local_tempfile()
  writeBin(if (is.raw(text)) text else charToRaw(text), path)
  read_hostfile(path)
}

test_that("every way to write a count is read", {
  hosts <- hosts_in(paste(
    "a", "b:4", "c slots=2", "d slots = 3 max-slots=9", "me@e.example.org cpu=5", "10.1.2.3 : 6",
    "g max_slots=7 SLOTS=07",
    sep = "\n"
  ))
  expect_identical(hosts$host, c("a", "b", "c", "d", "me@e.example.org", "10.1.2.3", "g"))
  expect_identical(hosts$slots, c(NA, 4, 2, 3, 5, 6, 7))
  expect_identical(hosts$max_slots, c(NA, NA, NA, 9, NA, NA, 7))
})

test_that("repeated hosts add up, in order of first mention", {
  hosts <- hosts_in("z\ny:2\nz\nx\nY slots=3\nz:4\n")
  expect_identical(hosts$host, c("z", "y", "x"))
  expect_identical(hosts$slots, c(6, 5, NA))
})

test_that("comments, blanks, line ends and encodings make no difference", {
  expected <- hosts_in("a slots=2\nb\n")
  for (text in c(
    "\xef\xbb\xbfa slots=2\r\nb\r\n", "a slots=2\rb", "\n\n  a\tslots=2  \n\n b # last\n\x0c",
    "# n\xc5\x93uds\na\xc2\xa0slots=2#two\nb", "# caf\xe9\na slots=2\nb"
  )) {
    expect_identical(hosts_in(text), expected)
  }
})

test_that("a line that cannot be read is refused with its number", {
  for (line in c(
    "-oProxyCommand=x", "a b", "'a'", "a;b", "$(a)", "a,b", "node[1-4]", "a:", "a:x", "a:0", "a:-1",
    "a slots=1.5", "a slots=", "a:2 slots=2", "a slots=3 max_slots=2", "a slots=99999999999",
    "slots=2", "me@-a", "n\xc5\x93ud", strrep("a", 300)
  )) {
    error <- expect_error(hosts_in(paste0("# hosts\r\ngood\r\n\r\n", line)), "Line 4 of")
    expect_s3_class(error, "rmpipp_bad_hostfile")
    expect_identical(error$line, 4L)
  }
})

test_that("a file that is no host file is refused", {
  expect_error(hosts_in(""), "names no host")
  expect_error(hosts_in("# none\n"), "names no host")
  expect_error(hosts_in(iconv("a\n", "UTF-8", "UTF-16", toRaw = TRUE)[[1]]), "save it as UTF-8")
  expect_error(hosts_in(strrep("a\n", 2^21 + 1)), "larger than 4 MiB")
  expect_error(read_hostfile(tempdir()), "no readable host file")
  expect_error(read_hostfile("no such file"), "no readable host file")
})

test_that("what is written for mpirun reads back the same", {
  hosts <- hosts_in("a\nb:100000\nc slots=1 max_slots=2\n")
  written <- write_hostfile(hosts, withr::local_tempfile(), mpirun_row$counts)
  if (!is_open_mpi) hosts$max_slots <- NA_real_
  expect_identical(read_hostfile(written), hosts)
})

test_that("lists of hosts are short and complete", {
  expect_identical(host_list(paste0("node", c(7, 1:3, 9, 10))), "node[1-3,7,9-10]")
  expect_identical(host_list(c("n08", "n09", "n10", "n", "a1", "a2")), "n[08-10], n, a1, a2")
})

test_that("`hosts` may be the lines of a host file, and a count is a number of turns", {
  expect_identical(check_hosts(c("b", "a", "b")), c("b", "a", "b"))
  lines <- c("\ufeff# nodes", "a slots=3\r", "", " b:2 ", "c")
  expect_identical(check_hosts(lines), c("a", "b", "c", "a", "b", "a"))
  for (bad in c("a,b", "a b", "node[1-4]", "-oProxyCommand=x", "a:0")) {
    expect_error(check_hosts(c("good", bad)), bad, fixed = TRUE, class = "rmpipp_error")
  }
  expect_error(check_hosts(c("", "# none")), "names no host")
  expect_error(check_hosts(c("a", NA)), "`hosts` must be")
})
