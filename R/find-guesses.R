# Variables that code may need, but is not sure to. A wrong guess must cost little and break
# nothing, so one that is large or cannot travel stays behind, and reading it is an error.

most_guessed_bytes <- 2^25

# From `evaluated` on, nothing large is shipped and nothing lazy is read. What is only `possible`
# also yields to a slave's own variable. `quoted` is one of those two, by whether code calls eval().
doubts <- list(none = 0L, likely = 1L, evaluated = 2L, quoted = 3L, possible = 4L)

# Queues `names` for after all that is certain. What they lead to is in as much `doubt`. With
# `hidden`, only functions count.
add_guesses <- function(needs, names, env, doubt, bound = NULL, hidden = FALSE) {
  if (length(names) == 0L) {
    return()
  }
  names <- setdiff(names, c(bound, needs$ignore))
  doubt <- max(doubt, needs$doubt)
  for (name in names[vapply(names, exists, NA, envir = env)]) {
    guess <- list(name = name, env = env, doubt = doubt, hidden = hidden)
    if (is.null(needs$seen[[guess]])) {
      needs$seen[[guess]] <- TRUE
      needs$guesses[[length(needs$guesses) + 1L]] <- guess
    }
  }
}

follow_guesses <- function(needs, on_local) {
  guesses <- needs$guesses
  needs$guesses <- NULL
  for (guess in guesses[order(vapply(guesses, `[[`, 0L, "doubt"))]) {
    needs$doubt <- guess$doubt
    if (guess$doubt == doubts$quoted) {
      evaluates <- any(c("eval", "eval.parent", "eval_tidy") %in% needs$words)
      needs$doubt <- if (evaluates) doubts$evaluated else doubts$possible
    }
    if (guess$name != "...") {
      need_name(needs, guess$name, guess$env, on_local, guess$hidden)
    } else if (needs$doubt == doubts$likely) {
      need_value(needs, available_dots(guess$env))
    }
    read_pending(needs, on_local)
  }
  needs$doubt <- doubts$none
}

# A lazy variable of a closure travels with it, and its code may then need globals.
leave_unread <- function(needs, name, env) {
  if (is_on_search_path(env)) {
    needs$withheld <- union(needs$withheld, name)
  } else if (!bindingIsActive(name, env)) {
    need_value(needs, do.call(substitute, list(as.name(name), env)))
  }
  if (identical(environment_of(name, needs$home), env) && !is_on_search_path(env)) {
    needs$withheld_locals <- union(needs$withheld_locals, name)
  }
}

available_dots <- function(env) {
  attempt <- function(code) tryCatch(eval(code, env), error = function(e) NULL)
  lapply(seq_len(sum(attempt(quote(...length())))), function(i) attempt(call("...elt", i)))
}

# Says whether to ship a variable, and if not, adds its name to the `field` of `needs`.
admit_guess <- function(needs, name, value, field) {
  if (needs$doubt == doubts$none) {
    return(TRUE)
  }
  # bind_withheld() would also stop calls of a function of that name, such as t() or data().
  is_passed_over <- !is.function(value) && name %in% needs$called
  no <- function(complaint) FALSE
  admitted <- if (needs$doubt == doubts$likely) {
    is.null(shipping_problem(value, "x"))
  } else {
    (is_passed_over || is_smaller(value, most_guessed_bytes)) &&
      tryCatch(is.null(cpp_inspect(value, "x")), error = no, warning = no)
  }
  if (!admitted && !is_passed_over) needs[[field]] <- union(needs[[field]], name)
  admitted
}

# Without this, the code would quietly go on to another variable of that name.
bind_withheld <- function(name, env) {
  force(name)
  force(env)
  makeActiveBinding(name, env = env, function(value) {
    if (missing(value)) {
      abort(
        sprintf("`%s` was not shipped: it seemed unused, and is large, lazy or unshippable.", name),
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
      add_guesses(needs, name, global, doubts$possible, hidden = TRUE)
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
  names <- grep("[^.][.].", names(env), value = TRUE, useBytes = TRUE)
  for (name in names[validEnc(names)]) {
    dots <- setdiff(gregexpr(".", name, fixed = TRUE)[[1L]], 1L)
    generics <- substring(name, 1L, dots - 1L)
    classes <- substring(name, dots + 1L)
    if (any(c(generics, classes) %in% needs$words) && !cpp_is_lazy(as.name(name), env) &&
      any(mapply(is_s3_method, generics, classes, MoreArgs = list(env)))) {
      add_guesses(needs, name, env, doubts$likely)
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
