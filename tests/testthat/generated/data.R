# The data of a generated program. A datum is a recipe, so that any rank can work out its value.

pick <- function(choices, count = 1) choices[sample.int(length(choices), count, replace = TRUE)]

# Bytes on both sides of each size at which rmpipp or Open MPI takes another path.
pick_bytes <- function() {
  chunk <- as.double(Sys.getenv("RMPIPP_CHUNK_SIZE", 2^20))
  limits <- c(2048, 4096, 8192, 30 * 1024, 64 * 1024, chunk)
  near_limit <- pick(limits) + pick(c(-64, -8, 0, 8, 64))
  pick(c(0, 8, pick(1:500), pick(1:40000), near_limit, near_limit, near_limit, 2.5 * chunk))
}

# Rmpi's types: 1 is integer, 2 double and 4 raw. Type 0 stands for an R object.
new_datum <- function(type = pick(c(0, 1, 2, 4)), length = pick_length(type)) {
  list(type = type, length = length, salt = pick(1:10000))
}

pick_length <- function(type) pick_bytes() %/% c(8, 4, 8, NA, 1)[[type + 1]]

# The period is a prime, so a chunk in the wrong place shows. Sums of these numbers are exact.
value_of <- function(datum) {
  numbers <- rep_len(((datum$salt + 1:1009) * (1L + datum$salt %% 997L)) %% 1009L, datum$length)
  numbers <- numbers + seq_len(datum$length) %/% 1009L
  switch(as.character(datum$type),
    "0" = list(salt = as.character(datum$salt), numbers = numbers / 4),
    "1" = numbers,
    "2" = numbers / 4,
    "4" = as.raw(numbers %% 256L)
  )
}

blank <- function(type, length) vector(c("integer", "double", NA, "raw")[[type]], length)

blank_for <- function(datum) blank(datum$type, datum$length)

joined <- function(data) do.call(c, lapply(data, value_of))
