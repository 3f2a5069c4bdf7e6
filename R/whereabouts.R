# Where this R is, in terms of the user's own code. All of it may run inside an interrupt or error
# handler, so it forces no promise, signals nothing and never looks at the data inside a call.

# `calls` are the live stack or its outer part. Gives `site`, `code` and `stack`.
whereabouts <- function(calls = sys.calls(), command = running_command()) {
  calls <- as.list(calls)
  frames <- visible_frames(calls)
  shown <- frames$number
  place <- list(site = "", code = "", stack = vapply(calls[shown], call_label, ""))
  if (frames$skipped > 0L) {
    gap <- sprintf("(%d more frames)", frames$skipped)
    place$stack <- append(place$stack, gap, after = sum(shown <= outer_frames))
  }

  written <- rev(shown[frames$written_by_user])
  for (frame in written[seq_len(min(length(written), 10L))]) {
    place$site <- call_site(calls[[frame]], calls[seq_len(frame - 1L)], command)
    if (nzchar(place$site)) {
      place$code <- call_label(calls[[frame]])
      return(place)
    }
  }
  if (length(shown) > 0L) place$code <- call_label(calls[[c(written, rev(shown))[[1L]]]])
  place
}

# Of a deeper stack, only this many frames at each end are looked at.
outer_frames <- 50L
inner_frames <- 50L

visible_frames <- function(calls) {
  parents <- sys.parents()
  depth <- min(length(calls), length(parents))
  numbers <- seq_len(depth)
  numbers <- numbers[numbers <= outer_frames | numbers > depth - inner_frames]
  author <- callee <- character(length(numbers))
  for (i in seq_along(numbers)) {
    frame <- numbers[[i]]
    # A frame is its own parent if it was called from an environment that is not on the stack.
    author[[i]] <- if (parents[[frame]] < frame) owner_of(sys.frame(parents[[frame]])) else "user"
    callee[[i]] <- role_of(sys.function(frame), calls[[frame]], author[[i]])
  }
  is_shown <- callee %in% c("user", "library", "export") |
    (callee == "base" & author %in% c("user", "library"))
  list(
    number = numbers[is_shown], written_by_user = author[is_shown] == "user",
    skipped = depth - length(numbers)
  )
}

owner_of <- function(env) {
  top <- topenv(env, NULL)
  if (identical(top, environment(owner_of))) {
    "rmpipp"
  } else if (identical(top, .BaseNamespaceEnv)) {
    "base"
  } else if (isNamespace(top)) {
    "library"
  } else {
    "user"
  }
}

role_of <- function(fun, call, author) {
  if (function_name(call) %in% c(".handleSimpleError", ".signalSimpleWarning")) {
    return("plumbing")
  }
  owner <- if (is.primitive(fun)) "base" else owner_of(environment(fun))
  if (owner == "rmpipp" && author != "rmpipp" && is_exported(fun)) "export" else owner
}

is_exported <- function(fun) any(vapply(package_exports(), identical, NA, fun))

# A call on one line of at most `width` characters.
call_label <- function(call, width = 80L) {
  lines <- deparse(sketch_code(call), 500L, backtick = FALSE, control = NULL, nlines = 12L)
  join_code(iconv(enc2utf8(lines), "UTF-8", "UTF-8", sub = "byte"), width)
}

# A copy of `code` of bounded size, in which data such as do.call() inlines is only named.
sketch_code <- function(code) {
  budget <- 60L
  sketch <- function(code) {
    if (!is.call(code)) {
      return(sketch_value(code))
    }
    if (budget <= 0L) {
      return(quote(...))
    }
    if (identical(code[[1L]], quote(`function`)) && length(code) >= 3L) {
      budget <<- budget - 1L
      formals <- rep(alist(, )[1L], length(code[[2L]]))
      names(formals) <- names(code[[2L]])
      return(call("function", as.pairlist(formals), sketch(code[[3L]])))
    }
    # Operators keep their operands, whatever is left.
    size <- min(length(code), max(budget, 4L))
    budget <<- budget - size
    parts <- vector("list", size)
    for (i in seq_len(size)) {
      parts[i] <- switch(typeof(code[[i]]),
        symbol = list(code[[i]]),
        promise = list(as.name("<promise>")),
        list(sketch(code[[i]]))
      )
    }
    names(parts) <- names(code)[seq_len(size)]
    as.call(c(parts, if (size < length(code)) quote(...)))
  }
  sketch(code)
}

sketch_value <- function(value) {
  if (is.name(value) || is.null(value)) {
    return(value)
  }
  if (is.object(value) || !(is.atomic(value) || is.list(value))) {
    return(as.name(paste0("<", class(value)[[1L]], ">")))
  }
  is_small <- is.atomic(value) && length(value) <= 5L &&
    (!is.character(value) || sum(nchar(value, "bytes", keepNA = FALSE)) <= 200L)
  if (is_small) as.vector(value) else as.name(sprintf("<%s[%.0f]>", typeof(value), length(value)))
}
