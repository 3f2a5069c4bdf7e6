# The master's variables on a slave. Each is a promise, which fetches the value when it is read.

# quit() in a task would run .Last(). mirror-methods.R has the tables of methods and classes.
unmirrored_variables <- c(".Random.seed", ".Last", ".__S3MethodsTable__.")

# `variables` and `globals` come from route_variables().
bind_variables <- function(variables, globals) {
  global <- globalenv()
  description <- mirrored$description
  present <- variables_in(global, mirrored$unread)
  leftovers <- unchanged_leftovers()
  own <- c(if (length(leftovers)) setdiff(present, leftovers) else present, own_attached_names())
  mirrored$received <- list()
  mirrored$read <- variables$read
  mirrored$own <- own
  undo_later("map", function() {
    mirrored$received <- mirrored$hidden <- NULL
    cpp_drop_fetched()
  })

  contested <- which(variables$name %in% own)
  stays <- vapply(contested, function(i) keeps_own(variables$place[[i]], variables$name[[i]]), NA)
  yielding <- unique(variables$name[contested[!stays]])
  mirrored$hidden <- mget(yielding, global, inherits = TRUE)
  left_out <- c(variables$ignored, if (length(yielding)) setdiff(own, yielding) else own)
  offered <- if (variables$is_lazy) description$names else list()
  given <- given_names(variables)
  offered[[global_place]] <- c(offered[[global_place]], without(given, offered[[global_place]]))
  offered <- lapply(offered, function(names) names[!names %in% left_out])

  shadowed <- setdiff(left_out, c(variables$ignored, variables$name))
  mirrored$shadowed <- if (variables$is_lazy) {
    shadowed[shadowed %in% description$names[[global_place]]]
  }
  mirrored$named <- variables$name
  in_the_way <- c(yielding, leftovers[leftovers %in% unlist(offered, use.names = FALSE)])
  in_the_way <- in_the_way[in_the_way %in% present]
  set_aside(in_the_way, "map")
  bind_globals(as.character(offered[[global_place]]), present, in_the_way)
  attach_lists(offered[names(offered) != global_place], description$search)
  receive_ahead(variables, globals, left_out)
}

# A name that is marked as UTF-8 would not lead back to its variable once the locale has changed.
variables_in <- function(env, except = NULL) `Encoding<-`(without(names(env), except), "unknown")

without <- function(names, others) if (length(others) > 0L) names[!names %in% others] else names

given_names <- function(variables) variables$name[variables$place == global_place]

# The promises that no task has read stay for the next map, since a session can have thousands.
# Those in the place of a variable that is `aside` never do.
bind_globals <- function(names, present, aside) {
  global <- globalenv()
  kept <- mirrored$unread
  mirrored$unread <- NULL
  undo_later("map", function() {
    is_unread <- cpp_is_unread(names, global)
    is_unread[match(aside, names, 0L)] <- FALSE
    mirrored$unread <- names[is_unread]
    now <- variables_in(global, mirrored$unread)
    is_spent <- now %in% names[!is_unread]
    rm(list = now[is_spent], envir = global)
    note_leftovers(setdiff(now[!is_spent], present))
  })
  if (!identical(names, kept)) {
    rm(list = as.character(without(kept, names)), envir = global)
    bind_lazily(without(names, kept), global, global_place)
  }
}

unbind_globals <- function() {
  rm(list = as.character(mirrored$unread), envir = globalenv())
  mirrored$unread <- NULL
}

bind_lazily <- function(names, env, place) {
  force(place)
  cpp_bind_lazily(names, env, function(name) {
    # R would warn at the next reading of a promise that has failed.
    on.exit(bind_lazily(name, env, place))
    value <- masters_value(place, name)
    on.exit()
    value
  })
}

# A global variable that a task has made stays, but is not the slave's own until it is assigned.
note_leftovers <- function(names) {
  if (length(names) > 0L) mirrored$leftovers[names] <- cpp_value_addresses(names, globalenv())
}

unchanged_leftovers <- function() {
  known <- mirrored$leftovers
  if (length(known) > 0L) {
    mirrored$leftovers <- known[known == cpp_value_addresses(names(known), globalenv())]
  }
  as.character(names(mirrored$leftovers))
}

own_attached_names <- function() {
  labels <- search()
  positions <- which(!startsWith(labels, "package:") & !labels %in% c(".GlobalEnv", "Autoloads"))
  unlist(lapply(positions, function(position) variables_in(as.environment(position))))
}

# Takes the slave's own global variables away until `layer` is undone.
set_aside <- function(names, layer) {
  global <- globalenv()
  lapply(names, function(name) {
    is_active <- bindingIsActive(name, global)
    is_locked <- bindingIsLocked(name, global)
    held <- if (is_active) activeBindingFunction(name, global) else global[[name]]
    rm(list = name, envir = global)
    undo_later(layer, function() {
      if (exists(name, global, inherits = FALSE)) rm(list = name, envir = global)
      if (is_active) makeActiveBinding(name, held, global) else global[[name]] <- held
      if (is_locked) lockBinding(name, global)
    })
  })
}

# Makes `values` global variables until `layer` is undone.
lend_globals <- function(values, layer) {
  global <- globalenv()
  list2env(values, global)
  undo_later(layer, function() rm(list = intersect(names(values), names(global)), envir = global))
}

# A connection or pointer that works here is not replaced by one that cannot.
keeps_own <- function(place, name) {
  own <- get(name, globalenv())
  yes <- function(complaint) TRUE
  cpp_references(list(own))$has_pointer &&
    tryCatch(!is.null(cpp_inspect(own, name)), error = yes, warning = yes) &&
    isTRUE(cpp_fetch(mirrored$map, paste("pointer in", place), name))
}

# Each list goes where it is on the master's path, whose entries are `order`.
attach_lists <- function(lists, order) {
  for (place in rev(names(lists))) {
    below <- match(list_label(order[-seq_len(match(place, order))]), search())
    position <- min(below, match(order[-seq_len(match(place, order))], search()), na.rm = TRUE)
    bind_lazily(lists[[place]], attach_for_map(list_label(place), position), place)
  }
  masks <- mirrored$masks
  for (place in names(lists)) {
    is_below <- paste0("package:", masks) %in% order[-seq_len(match(place, order))]
    masks <- masks[!(is_below & names(masks) %in% lists[[place]])]
  }
  if (length(masks) > 0L) {
    read <- function(name) getExportedValue(masks[[name]], name)
    cpp_bind_lazily(names(masks), attach_for_map("rmpipp:masks", 2L), read)
  }
}

# R would take the list for an installed package.
list_label <- function(place) sub("^package:", "master:", place)

attach_for_map <- function(label, position) {
  env <- base::attach(NULL, position, label, warn.conflicts = FALSE)
  undo_later("map", function() {
    position <- Position(function(at) identical(as.environment(at), env), seq_along(search()))
    # detach() reads some variables, such as these.
    rm(list = variables_in(env), envir = env)
    if (!is.na(position)) detach(pos = position)
  })
  env
}

receive_ahead <- function(variables, globals, left_out) {
  keep_all <- function(via, values) {
    places <- variables$place[variables$via == via]
    for (place in unique(places)) list2env(values[places == place], received_in(place))
  }
  keep_all("job", globals)
  if ("tied" %in% variables$via) keep_all("tied", cpp_fetch(mirrored$map, "session", "tied"))
  is_due <- variables$via == "alone" & variables$use != "implied" & !variables$name %in% left_out
  for (i in which(is_due)) receive(variables$place[[i]], variables$name[[i]])
}

received_in <- function(place) {
  if (is.null(mirrored$received[[place]])) {
    mirrored$received[[place]] <- new.env(parent = emptyenv())
  }
  mirrored$received[[place]]
}

# The value or its stand-in, which is fetched once in a map.
receive <- function(place, name) {
  received <- received_in(place)
  if (!exists(name, received, inherits = FALSE)) {
    obstacle <- if (is.null(mirrored$map)) "idle" else cpp_fetch_obstacle()
    if (nzchar(obstacle)) refuse_fetch(name, obstacle)
    received[[name]] <- cpp_fetch(mirrored$map, place, name)
  }
  received[[name]]
}

refuse_fetch <- function(name, obstacle) {
  if (obstacle == "idle") {
    abort(sprintf("`%s` is the master's, and can be read only by a map's task.", name), call = NULL)
  }
  abort(
    sprintf("A forked process, such as mclapply() makes, cannot fetch `%s` from the master.", name),
    details = "Name it in `.globals` (for foreach, `.export`), or read it before the fork.",
    call = NULL
  )
}

masters_value <- function(place, name) {
  # A result has taken the promise to the master.
  if (is.null(mirrored$description)) {
    return(get(name, globalenv()))
  }
  value <- receive(place, name)
  if (!identical(oldClass(value), "rmpipp_stand_in")) {
    return(if (name %in% mirrored$named) value else beside_own(value))
  }
  if (!is.null(value$same_as)) {
    return(masters_value(value$same_as[[1L]], value$same_as[[2L]]))
  }
  if (!is.null(value$local_function)) {
    return(`environment<-`(value$local_function, mirrored$locals))
  }
  if (inherits(value$error, "rmpipp_unshippable")) {
    if (name %in% mirrored$own) {
      is_hidden <- name %in% names(mirrored$hidden)
      return(if (is_hidden) mirrored$hidden[[name]] else get(name, globalenv()))
    }
    # With a connection called `log`, R reads that on its way to the function log().
    if (!name %in% mirrored$read && exists(name, parent.env(globalenv()), mode = "function")) {
      return(value)
    }
    # A task that caught the error would give what lapply() does not.
    mirrored$refusal <- value$error
  }
  stop(value$error)
}

# A function of the master's gets the master's values of what it names, however it was reached. The
# slave's own code goes on seeing its own.
beside_own <- function(value) {
  global <- globalenv()
  if (typeof(value) != "closure" || isS4(value) || !identical(environment(value), global)) {
    return(value)
  }
  names <- intersect(mirrored$shadowed, all.names(body(value)))
  names <- names[!vapply(names, keeps_own, NA, place = global_place)]
  if (length(names) > 0L) {
    environment(value) <- new.env(parent = global)
    bind_lazily(names, environment(value), global_place)
  }
  value
}

# The variables around a foreach loop that its code does not name. The results may hold `locals`,
# and must not take promises along. Gives a function that ends the batch.
bind_locals <- function(names, locals) {
  mirrored$locals <- locals
  names <- setdiff(names, names(locals))
  bind_lazily(names, locals, "local")
  function() {
    unread <- names[cpp_value_addresses(names, locals) == 0]
    rm(list = intersect(unread, names(locals)), envir = locals)
    mirrored$locals <- NULL
  }
}
