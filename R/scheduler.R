# The master's side of the one scheduler behind the apply family, mpi_map() and foreach.
#
# A job is what every element needs. A plan (scheduler-plans.R) says which elements go to which
# slave next. A run is the state of one call, and its roster (scheduler-roster.R) that of each
# slave. The slaves' side is in scheduler-slave.R.

scheduler <- new.env(parent = emptyenv())
scheduler$jobs <- 0

# The global variable in which slaves hold a large job.
shipped_job <- ".rmpipp_job"

# `args` come from dots_values(). `seed` is a .Random.seed from which element i gets stream i, and
# `generator` else the RNGkind() to use. `limit` is the seconds an element may take. A job with
# `variables` (mirror-ahead.R) is a map: messages are relayed too, and a result that cannot travel
# fails only its element. With `columns`, an element is a list of the arguments of these names.
new_job <- function(fun, args = list(), variables = NULL, seed = NULL, generator = NULL,
                    limit = Inf, stop_on_error = FALSE, columns = NULL) {
  list(
    FUN = fun, `...` = args, variables = variables$routes, globals = variables$values, seed = seed,
    generator = generator, limit = limit, is_map = !is.null(variables),
    stop_on_error = stop_on_error, columns = columns
  )
}

# list(...), except that an empty argument, as in lapply(x, "[", , 1), stays empty.
dots_values <- function(...) {
  values <- as.list(substitute(list(...)))[-1L]
  for (i in seq_along(values)) {
    if (!is_empty_argument(values[i])) values[i] <- list(...elt(i))
  }
  values
}

is_empty_argument <- function(one) is.symbol(one[[1L]]) && !nzchar(one[[1L]])

# The elements that lapply() would see.
as_elements <- function(x) {
  if (!is.vector(x) || is.object(x)) x <- as.list(x)
  if (length(x) > .Machine$integer.max) {
    abort("`X` has more than 2^31 - 1 elements.", details = "Let each element stand for a block.")
  }
  # as.list() leaves some lists their class, and lapply() then calls their `[[` method.
  if (is.object(x)) lapply(x, identity) else x
}

# In a run, `values` are the results, `ranks` says who made each (0 if unfinished), `order` lists
# the finished elements and `failed` those that are errors. With `retries = NULL` a death is raised.
# `stints` and `warned` are for map-account.R.
# A map has a `mirror` (mirror.R) and an `outlet` (scheduler-outlet.R). A loop has a `feed` too,
# which adds its elements as they are needed.
new_run <- function(job, elements, plan, comm, call, slaves = pool_size(comm), retries = NULL,
                    mirror = NULL, outlet = NULL) {
  values <- vector("list", length(elements))
  names(values) <- names(elements)
  ranks <- order <- integer(length(elements))
  failed <- integer()
  finished <- 0L
  stints <- double()
  warned <- integer()
  # `<<-` changes these in place, whereas run$values[index] <- ... would copy them each time.
  record <- function(rank, index, new_values, new_failed) {
    values[index] <<- new_values
    ranks[index] <<- rank
    order[finished + seq_along(index)] <<- index
    finished <<- finished + length(index)
    failed[length(failed) + seq_along(new_failed)] <<- new_failed
    if (!is.null(outlet$checkpoint) && rank != restored_rank) {
      inputs <- if (!is.null(feed)) elements[index]
      save_results(outlet$checkpoint, index, new_values, new_failed, inputs)
    }
    if (!is.null(feed)) elements[index] <<- list(NULL)
  }
  feed <- NULL
  if (length(elements) > 2 * slaves) job$FUN <- compiled_once(job$FUN)
  job$id <- scheduler$jobs <- scheduler$jobs + 1
  list2env(envir = environment(), list(
    record = record,
    put = function(index, new_values) values[index] <<- new_values,
    add = function(more) elements[length(elements) + seq_along(more)] <<- more,
    count = function() length(elements),
    note_stints = function(more) stints[length(stints) + seq_along(more)] <<- more,
    note_warned = function(index) warned[length(warned) + seq_along(index)] <<- index,
    began = cpp_steady_seconds(),
    roster = new_roster(slaves), is_shipped = FALSE, losses = integer(),
    late_losses = list(), dead = integer(), strays = character()
  ))
}

# R compiles a function at its second call, so every slave would, and load the compiler to do it.
compiled_once <- function(fun) {
  if (typeof(fun) != "closure" || isS4(fun) || cpp_is_compiled(fun) ||
    compiler::enableJIT(-1L) == 0L) {
    return(fun)
  }
  tryCatch(compiler::cmpfun(fun, list(suppressAll = TRUE)), error = function(e) fun)
}

run_job <- function(...) finish_run(new_run(...))

# `on_progress` is called with the number of finished elements.
finish_run <- function(run, on_progress = NULL) {
  force(run)
  on.exit(end_run(run))
  withCallingHandlers(
    work_through(run, on_progress),
    rmpipp_hang = function(error) stop(with_earlier_failure(error, run)),
    rmpipp_unshippable = function(error) stop(with_users_path(error, run)),
    rmpipp_stray_pointer = function(stray) {
      if (!is.null(stray$rank)) stray$index <- run$roster$batches[[stray$rank]]
      stray <- with_users_path(stray, run)
      # A small job is sent, and so complained of, once for each slave.
      is_news <- !stray$path %in% run$strays
      run$strays <- c(run$strays, stray$path[is_news])
      if (is_news) warning(stray)
      invokeRestart("muffleWarning")
    }
  )
  run
}

work_through <- function(run, on_progress) {
  if (!is.null(run$mirror)) open_mirror(run)
  take_stock(run)
  if (run$plan$has_more(1L)) share_job(run)
  signals <- NULL
  repeat {
    # `on_result` may yet make room.
    if (is_held_back(run)) take_stock(run)
    hand_out(run)
    # While the slaves work.
    take_stock(run)
    if (run$roster$busy == 0L) break
    take_replies(run)
    if (!is.null(on_progress)) on_progress(count_finished(run))
    if (!is.null(run$outlet)) signals <- cpp_take_signals()
    if (is_stopping(run) || length(signals) > 0L) {
      wind_down(run)
      take_stock(run)
      break
    }
  }
  if (!is.null(run$outlet) && !is_stopping(run)) check_time_limit(run, signals)
}

take_stock <- function(run) {
  if (!is.null(run$outlet)) {
    pass_on(run)
    note_progress(run)
  }
}

is_stopping <- function(run) run$job$stop_on_error && length(run$failed) > 0L

end_run <- function(run) {
  pool_cancel(run$comm, running_commands(run$roster))
  mirror <- run$mirror
  if (!is.null(mirror)) close_mirror(run)
  # Until its death has been told, a slave takes shipments but no commands.
  if (run$is_shipped && length(run$dead) > 0L) {
    pool_ship(run$comm, shipped_job, NULL, run$call, to = run$dead)
  }
  if (run$is_shipped || isTRUE(mirror$has_supplied)) {
    pool_post(run$comm, seq_len(run$slaves), "forget_job", NULL, run$call)
  }
}

# A small job rides along with each slave's first batch. Of a large one a host holds one copy, which
# is shipped by name, or for a map fetched once the slave has the master's packages.
share_job <- function(run) {
  if (is_smaller(run$job, max(2^13, 2^18 / run$slaves))) {
    return()
  }
  if (run$job$is_map) {
    run$mirror$parts$job <- run$job
    run$mirror$prerequisites <- send_libraries_ahead(run$job, run$comm)
    run$job[c("FUN", "...", "variables", "globals", "locals")] <- NULL
  } else {
    pool_ship(run$comm, shipped_job, run$job, run$call, to = seq_len(run$slaves))
    run$is_shipped <- TRUE
    run$roster$set_has_job(seq_len(run$slaves), TRUE)
  }
}

is_smaller <- function(value, bytes) {
  tryCatch(is.null(cpp_assert_smaller(value, bytes)), error = function(e) FALSE)
}

hand_out <- function(run) {
  roster <- run$roster
  while (roster$idle > 0L && !is_held_back(run) && run$plan$has_more(roster$first_idle())) {
    rank <- roster$next_idle()
    index <- run$plan$take(rank)
    # The rest is meant for other slaves.
    if (length(index) == 0L) next
    if (!is.null(run$crowding) && !is_admitted(run, rank, index)) {
      run$plan$give_back(index, rank)
      next
    }
    batch <- list(
      id = run$job$id, index = index, X = run$elements[index],
      budget = run$plan$budget(rank, length(index)), job = if (!roster$has_job[[rank]]) run$job
    )
    run$in_transit <- index
    roster$set_batch(rank, index)
    sent_at <- cpp_steady_seconds()
    command <- pool_submit(
      run$comm, rank, "run_batch", batch, run$call,
      queue = run$job$id, description = run$mirror$digest
    )
    roster$begin(rank, command, sent_at)
  }
}

take_replies <- function(run, patience = Inf) {
  replies <- pool_await(run$comm, double(), run$call, patience, queue = run$job$id)
  run$replies <- replies
  # A condition can end the run, so all replies are booked before the first is signalled.
  for (reply in replies) {
    if (reply$outcome == "overdue") take_overdue(run, reply$rank, reply$element)
    if (reply$outcome == "overdue" || reply$outcome == "interim") next
    run$roster$end(reply$rank)
    if (!is.null(run$crowding)) unpark_beside(run, reply$rank)
    if (reply$outcome == "value") take_values(run, reply)
    if (reply$outcome == "died") run$dead <- union(run$dead, reply$rank)
  }
  for (reply in replies) {
    switch(reply$outcome,
      overdue = NULL,
      interim = relay_conditions(list(reply$value), reply$rank),
      evicted = take_eviction(run, run$roster$batches[[reply$rank]], reply),
      value = relay_result(run, reply$rank, reply$value),
      take_loss(run, run$roster$batches[[reply$rank]], reply)
    )
  }
}

relay_result <- function(run, rank, result) {
  if (!is.null(result$lacks)) warn_of_lacks(run$comm, rank, result$lacks)
  if (isTRUE(nzchar(result$printed))) take_printed(run, rank, result$printed)
  relay_conditions(result$conditions, rank)
  if (!is.null(result$refusal)) stop(result$refusal)
}

# The slave is still on `element`, and will not begin those behind it.
take_overdue <- function(run, rank, element) {
  if (is.na(run$roster$commands[[rank]])) {
    return()
  }
  shorten_batch(run, rank, match(element, run$roster$batches[[rank]]))
}

# Leaves the slave the first `count` elements of its batch, and gives those.
shorten_batch <- function(run, rank, count) {
  index <- run$roster$batches[[rank]]
  if (count < length(index)) {
    run$plan$give_back(index[(count + 1L):length(index)], rank)
    index <- index[seq_len(count)]
    run$roster$set_batch(rank, index)
  }
  index
}

take_values <- function(run, reply, result = reply$value) {
  rank <- reply$rank
  if (!is.null(result$refusal)) {
    return()
  }
  if (!is.null(result$is_host_full)) {
    return(take_refusal_for_memory(run, rank))
  }
  count <- length(result$values)
  index <- shorten_batch(run, rank, count)
  if (count == 0L) {
    # The slave has been restarted, or has served another job in the meantime.
    run$roster$set_has_job(rank, FALSE)
    return()
  }
  trip <- cpp_steady_seconds() - run$roster$sent_at[[rank]]
  most <- weigh_batch(run, index, result$values, reply$bytes)
  run$plan$observe(rank, count, result$seconds, trip, most)
  run$record(rank, index, result$values, result$failed)
  if (run$job$is_map) {
    run$note_stints(result$stints)
    if (!is.null(result$warned)) run$note_warned(result$warned)
    note_fit(run, rank, result$fits)
  }
}

# After the error that stops a job, work that is nearly done is still worth having.
wind_down <- function(run, patience = 0.5) {
  deadline <- cpp_steady_seconds() + patience
  while (run$roster$busy > 0L && (left <- deadline - cpp_steady_seconds()) > 0) {
    take_replies(run, left)
  }
}

warn_of_run <- function(run) {
  if (length(run$failed) > 0L) {
    failed <- sort(run$failed)
    warn_of_failures(run$values[failed], run$ranks[failed], failed)
  }
}
