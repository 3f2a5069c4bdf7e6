# Rscript mutate.R TARGET SECONDS SEED FOLDER
# Feeds a parser mutations of sound input. It must give a result or an error of the package's own.
# The input in hand is always in FOLDER, so it is there after a failure or a crash.
arguments <- commandArgs(trailingOnly = TRUE)
set.seed(as.integer(arguments[[3]]))
input <- file.path(arguments[[4]], paste0(arguments[[1]], ".rmpipp"))
internal <- asNamespace("rmpipp")
helpers <- new.env(parent = internal)
for (file in c("helper-values.R", "helper-codec.R")) {
  sys.source(file.path("tests/testthat", file), helpers)
}
grDevices::pdf(NULL)

pick <- function(choices) choices[[sample.int(length(choices), 1)]]

tokens <- c(
  lapply(c(
    "0", "-1", "NA", "1e999", "0.5", "2147483648", "99999999999999999999", " ", "\t", "\n", "\r",
    "=", ":", "#", "@", "-", "\"", "\\", "%s", "slots=", "\xef\xbb\xbf", "\xff\xff\xff\x7f"
  ), charToRaw),
  list(raw(1), raw(4))
)

mutate <- function(bytes) {
  if (length(bytes) == 0) {
    return(pick(tokens))
  }
  at <- sample.int(length(bytes), 1)
  span <- at:min(length(bytes), at + pick(c(0, 0, 1, 3, 7, 40)))
  token <- pick(tokens)
  switch(sample.int(7, 1),
    replace(bytes, at, as.raw(sample(0:255, 1))),
    replace(bytes, at, xor(bytes[[at]], as.raw(2^sample(0:7, 1)))),
    replace(bytes, at + seq_along(token) - 1, token),
    append(bytes, token, at),
    append(bytes[-span], token, at - 1),
    append(bytes, bytes[span], sample.int(length(bytes), 1)),
    bytes[-span]
  )
}

bytes_of <- function(path) readBin(path, "raw", file.size(path))
sample_path <- function(...) system.file("extdata", ..., package = "rmpipp", mustWork = TRUE)

# A target for one file of a folder, whose other files stay sound.
file_in <- function(sample, name, read) {
  folder <- paste0(input, ".d")
  list(sound = function() bytes_of(file.path(sample, name)), parse = function(bytes) {
    dir.create(folder, showWarnings = FALSE)
    file.copy(dir(sample, full.names = TRUE), folder, overwrite = TRUE)
    writeBin(bytes, file.path(folder, name))
    read(folder)
  })
}

sound_checkpoint <- rmpipp::mpi_read_checkpoint(sample_path("checkpoint-v1"))

targets <- list(
  manifests = file_in(sample_path("checkpoint-v1"), "manifest.json", rmpipp::mpi_read_checkpoint),
  # Damage may lose results, but never changes one.
  journals = file_in(sample_path("checkpoint-v1"), "journal", function(folder) {
    saved <- rmpipp::mpi_read_checkpoint(folder)
    kept <- saved$finished
    stopifnot(identical(unname(saved$results[kept]), unname(sound_checkpoint$results[kept])))
  }),
  statuses = file_in(sample_path("status-v1"), "status.json", function(folder) {
    status <- internal$read_job_status(folder)
    shown <- internal$status_screen(status, folder, with_stacks = TRUE)
    stopifnot(!grepl("[\001-\037]", shown, useBytes = TRUE))
  }),
  # A replay file holds code, which is not run here. Its fields change, or else its bytes.
  replays = list(
    sound = function() bytes_of(sample_path("replay-v1.rds")),
    parse = function(bytes) {
      if (counts[["read"]] > 0 && runif(1) < 0.5) {
        fields <- readRDS(sample_path("replay-v1.rds"))
        fields[pick(names(fields))] <- list(pick(list(NULL, NA, -1, 1e10, "a", list(), sum, 1:7)))
        saveRDS(fields, input)
      }
      replay <- internal$read_replay(input)
      internal$element_call(replay$columns)
      internal$dots_frame(replay$args, globalenv())
      if (!is.null(replay$seed)) internal$cpp_stream_of(replay$seed, replay$index)
      stopifnot(is.function(replay$FUN), length(replay$X) == 1)
    }
  ),
  hostfiles = list(
    sound = function() charToRaw("# a\na slots=2 max_slots=4\r\nb:4 # b\n\nme@c.d\n a\n10.0.0.1"),
    parse = function(bytes) {
      hosts <- internal$read_hostfile(input)
      counts <- internal$cpp_launchers()[[1]]$counts
      again <- internal$read_hostfile(internal$write_hostfile(hosts, paste0(input, "2"), counts))
      stopifnot(identical(hosts, again), !grepl("^-|[ \"'$;]", hosts$host))
    }
  ),
  profiles = list(
    sound = function() {
      lines <- c(
        "rmpipp-profile|1", "process|0|rank|node1|41|1700000000000000000|run",
        "site|0|mpi.send|a.R:3", "site|1|mpi.bcast|a.R:4", "meeting|world|10|20",
        "event|0|5|1|100|50|10|64",
        "event|1|0|2|200|70|30|8", "total|0|1|64|5|35|10|64|x", "total|1|2|8|0|40|30|4|",
        "sent|0|1|64", "end|900|1"
      )
      charToRaw(paste0(chartr("|", "\t", lines), "\n", collapse = ""))
    },
    parse = function(bytes) {
      profile <- rmpipp::mpi_read_profile(input)
      utils::capture.output(print(profile), print(summary(profile)))
      trace <- paste0(input, ".json")
      rmpipp::mpi_write_trace(profile, trace)
      jsonlite::read_json(trace)
      plot(profile)
    }
  ),
  # R's own reader gets what passes the package's check of a stream, and may still refuse it.
  objects = list(
    sound = function() serialize(helpers$random_value(), NULL, xdr = runif(1) < 0.5),
    parse = function(bytes) {
      refusal <- function(error) {
        if (grepl("allocate", conditionMessage(error), useBytes = TRUE)) stop(format(error))
        internal$abort("refused")
      }
      tryCatch(suppressWarnings(helpers$decode_parts(list(bytes), FALSE)), error = refusal)
    }
  )
)

target <- targets[[arguments[[1]]]]
is_read <- function(bytes) {
  writeBin(bytes, input)
  tryCatch(
    {
      suppressWarnings(target$parse(bytes), "rmpipp_warning")
      TRUE
    },
    rmpipp_error = function(error) FALSE
  )
}

options(warn = 2)
counts <- c(read = 0, refused = 0)
stopifnot(is_read(target$sound()))
deadline <- Sys.time() + as.double(arguments[[2]])
while (Sys.time() < deadline) {
  bytes <- target$sound()
  for (i in seq_len(pick(c(1, 1, 2, 4)))) bytes <- mutate(bytes)
  outcome <- if (is_read(bytes)) "read" else "refused"
  counts[[outcome]] <- counts[[outcome]] + 1
}
cat(sprintf("%.0f inputs: %.0f read, %.0f refused\n", sum(counts), counts[[1]], counts[[2]]))
