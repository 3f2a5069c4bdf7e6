# Variables that code may need, but is not sure to. A wrong guess must cost little and break
# nothing, so one that is large or cannot travel stays behind, and reading it is an error.

most_guessed_bytes <- 2^25

# Queues `names` for after all that is certain. What they lead to is shipped if it is at most
# `bytes` large. With `hidden`, only functions count.
add_guesses <- function(needs, names, env, bytes, bound = NULL, hidden = FALSE) {
  if (length(names) == 0L) {
    return()
  }
  names <- setdiff(names, c(bound, needs$ignore))
  bytes <- min(bytes, needs$bytes)
  for (name in names[vapply(names, exists, NA, envir = env)]) {
    guess <- list(name = name, env = env, bytes = bytes, hidden = hidden)
    if (is.null(needs$seen[[guess]])) {
      needs$seen[[guess]] <- TRUE
      needs$guesses[[length(needs$guesses) + 1L]] <- guess
    }
  }
}

follow_guesses <- function(needs, on_local) {
  guesses <- needs$guesses
  needs$guesses <- NULL
  # Code is read once, so the most generous limit has to reach it first.
  for (guess in guesses[order(-vapply(guesses, `[[`, 0, "bytes"))]) {
    needs$bytes <- guess$bytes
    if (guess$name == "...") {
      need_value(needs, available_dots(guess$env))
    } else {
      need_name(needs, guess$name, guess$env, on_local, guess$hidden)
    }
    read_pending(needs, on_local)
  }
  needs$bytes <- NULL
}

available_dots <- function(env) {
  attempt <- function(code) tryCatch(eval(code, env), error = function(e) NULL)
  lapply(seq_len(sum(attempt(quote(...length())))), function(i) attempt(call("...elt", i)))
}

# `needs$bytes` is set only while a guess is followed.
is_worth_shipping <- function(needs, value) {
  if (is.null(needs$bytes)) {
    return(TRUE)
  }
  if (needs$bytes == Inf) {
    return(is.null(shipping_problem(value, "x")))
  }
  no <- function(complaint) FALSE
  is_smaller(value, needs$bytes) &&
    tryCatch(is.null(cpp_survey(value, "x")), error = no, warning = no)
}

# Without this, the code would quietly go on to another variable of that name.
bind_withheld <- function(name, env) {
  force(name)
  force(env)
  makeActiveBinding(name, env = env, function(value) {
    if (missing(value)) {
      abort(
        sprintf("`%s` was not shipped: it is large or cannot travel, and seemed unused.", name),
        details = "Name it in `.globals` (for foreach, `.export`), or create it with mpi_setup().",
        call = NULL
      )
    }
    rm(list = name, envir = env)
    env[[name]] <- value
  })
}

# Many functions take the name of another, as in aggregate(x, by, "mine").
guess_named_functions <- function(needs, strings) {
  global <- globalenv()
  for (name in strings) {
    if (is.character(name) && nzchar(name) && exists(name, global, inherits = FALSE)) {
      add_guesses(needs, name, global, most_guessed_bytes, hidden = TRUE)
    }
  }
}

# No code names an S3 method, and without it a slave would quietly run the default one.
guess_methods <- function(needs) {
  env <- needs$home
  while (!identical(env, emptyenv()) && !identical(env, topenv(env))) {
    guess_methods_in(needs, env)
    env <- parent.env(env)
  }
  guess_methods_in(needs, globalenv())
}

guess_methods_in <- function(needs, env) {
  for (name in grep("[^.][.].", names(env), value = TRUE)) {
    dots <- setdiff(gregexpr(".", name, fixed = TRUE)[[1L]], 1L)
    generics <- substring(name, 1L, dots - 1L)
    classes <- substring(name, dots + 1L)
    if (any(c(generics, classes) %in% needs$words) &&
      any(mapply(is_s3_method, generics, classes, MoreArgs = list(env)))) {
      add_guesses(needs, name, env, Inf)
    }
  }
}

is_s3_method <- function(generic, class, env) {
  isTRUE(tryCatch(
    exists(paste0(generic, ".", class), env, mode = "function", inherits = FALSE) &&
      utils::isS3method(f = generic, class = class, envir = env),
    condition = function(problem) FALSE
  ))
}
