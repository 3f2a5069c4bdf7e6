# How many of a host's slaves get work when memory is short there. The supervisors enforce the limit
# (src/supervisor/memory_watch.h), and a run learns from them. It has no `crowding` until it must.

# By host, `fits` has how many batches like each of the last few have room together, and `parked`
# the slaves that wait for room. `company` is that number for each element that has been stopped.
crowding_of <- function(run) {
  if (is.null(run$crowding)) {
    hosts <- cpp_comm_hosts(run$comm)[1L + seq_len(run$slaves)]
    run$crowding <- list2env(list(
      hosts = hosts, ranks = split(seq_along(hosts), hosts), fits = list(), parked = list(),
      company = double()
    ))
  }
  run$crowding
}

busy_beside <- function(run, rank) {
  ranks <- run$crowding$ranks[[run$crowding$hosts[[rank]]]]
  ranks[!is.na(run$roster$commands[ranks])]
}

note_fit <- function(run, rank, fits) {
  if (fits >= run$slaves && is.null(run$crowding)) {
    return()
  }
  crowding <- crowding_of(run)
  host <- crowding$hosts[[rank]]
  remembered <- 2L * length(crowding$ranks[[host]])
  crowding$fits[[host]] <- utils::tail(c(crowding$fits[[host]], floor(fits)), remembered)
}

# Whether the idle slave `rank` may begin `index`. If not, it waits until another there is done.
is_admitted <- function(run, rank, index) {
  crowding <- run$crowding
  host <- crowding$hosts[[rank]]
  busy <- busy_beside(run, rank)
  elements <- c(index, unlist(run$roster$batches[busy]))
  company <- crowding$company[as.integer(names(crowding$company)) %in% elements]
  has_room <- length(busy) == 0L || length(busy) < min(Inf, crowding$fits[[host]], company)
  if (!has_room) crowding$parked[[host]] <- c(crowding$parked[[host]], rank)
  has_room
}

# The slave `rank` has ended a batch.
unpark_beside <- function(run, rank) {
  crowding <- run$crowding
  host <- crowding$hosts[[rank]]
  for (parked in crowding$parked[[host]]) run$roster$line_up(parked)
  crowding$parked[[host]] <- NULL
}

take_refusal_for_memory <- function(run, rank) {
  crowding_of(run)
  note_fit(run, rank, length(busy_beside(run, rank)))
  run$plan$give_back(run$roster$batches[[rank]], rank)
  run$roster$set_has_job(rank, FALSE)
}

# Each time, the element gets less company. It fails once it has had the host to itself.
take_eviction <- function(run, index, reply) {
  crowding <- crowding_of(run)
  rank <- reply$rank
  host <- crowding$hosts[[rank]]
  over <- reply$overflow
  element <- c(guilty_element(index, reply), index)[[1L]]
  key <- as.character(element)
  before <- min(Inf, crowding$company[key], na.rm = TRUE)
  busy <- busy_beside(run, rank)
  run$roster$set_has_job(rank, run$is_shipped)
  give_back_around(run, index, element, rank)
  count_loss(run, "evicted", element)
  if (before == 1) {
    return(give_up_element(run, element, rank, too_large_error(over, rank, host)))
  }
  company <- max(1, min(before - 1, length(busy), floor(over$capacity / over$growth)))
  crowding$company[[key]] <- company
  note_fit(run, rank, company)
  run$plan$give_back(element, rank)
  # What they have returned may still lie in their memory.
  idle <- setdiff(crowding$ranks[[host]], c(busy, rank, run$dead))
  if (length(idle) > 0L) pool_post(run$comm, idle, "collect_garbage", NULL, run$call)
  if (is.null(crowding$has_told)) warn_of_eviction(crowding, element, rank, over)
}

collect_garbage <- function(nothing) invisible(gc(verbose = FALSE))

warn_of_eviction <- function(crowding, element, rank, over) {
  crowding$has_told <- TRUE
  warn(
    sprintf(
      "The slaves on %s have reached their %s of memory, so fewer elements run at once.",
      crowding$hosts[[rank]], format_size(over$limit)
    ),
    "rmpipp_slave_warning",
    c(
      sprintf("Element %d was stopped, and runs again. Slave %d gets a new R.", element, rank),
      after_restart
    ),
    index = element, ranks = rank
  )
}

too_large_error <- function(over, rank, host) {
  new_error(
    sprintf(
      "This element does not fit in memory even alone: it was stopped when it had taken %s.",
      format_size(over$growth)
    ),
    details = c(
      sprintf(
        "The slaves on %s may use %s together, of which %s are left for elements.",
        host, format_size(over$limit), format_size(max(0, over$capacity))
      ),
      "Give the job more memory or fewer slaves on each host, or raise options(rmpipp.memory)."
    ),
    ranks = rank, size = over$growth, limit = over$limit, call = NULL
  )
}
