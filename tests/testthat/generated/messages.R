# Steps of point-to-point calls. See program.R for what a step is.

send_datum <- function(datum, to, tag, comm, request = NULL) {
  value <- value_of(datum)
  if (is.null(request)) {
    if (datum$type == 0) mpi.send.Robj(value, to, tag, comm)
    if (datum$type != 0) mpi.send(value, datum$type, to, tag, comm)
  } else {
    if (datum$type == 0) mpi.isend.Robj(value, to, tag, comm, request)
    if (datum$type != 0) mpi.isend(value, datum$type, to, tag, comm, request)
  }
}

receive_datum <- function(datum, from, tag, comm) {
  if (datum$type == 0) {
    return(mpi.recv.Robj(from, tag, comm))
  }
  mpi.recv(blank_for(datum), datum$type, from, tag, comm)
}

poll_until <- function(is_done) while (!is_done()) Sys.sleep(0.001)

# Ways to complete requests 0 to count - 1.
completions <- list(
  wait = function(count) for (request in rev(seq_len(count))) mpi.wait(request - 1),
  waitall = function(count) mpi.waitall(count),
  waitany = function(count) for (i in seq_len(count)) mpi.waitany(count),
  waitsome = function(count) while (mpi.waitsome(count)$count > 0) next,
  test = function(count) for (i in seq_len(count)) poll_until(function() mpi.test(i - 1)),
  testall = function(count) poll_until(function() mpi.testall(count)),
  testany = function(count) replicate(count, poll_until(function() mpi.testany(count)$flag)),
  testsome = function(count) poll_until(function() mpi.testsome(count)$count < 0)
)

# Ways to receive a list of messages. Each gives their values.
receptions <- list(
  `in order` = function(mail, comm) {
    lapply(mail, function(one) receive_datum(one$datum, one$from, one$tag, comm))
  },
  `last tag first` = function(mail, comm) {
    turns <- order(-vapply(mail, `[[`, 0, "tag"))
    receptions$`in order`(mail[turns], comm)[order(turns)]
  },
  `with any tag` = function(mail, comm) {
    lapply(mail, function(one) receive_datum(one$datum, one$from, mpi.any.tag(), comm))
  },
  `after a probe` = function(mail, comm) {
    lapply(mail, function(one) {
      mpi.probe(one$from, mpi.any.tag(), comm)
      if (one$datum$type != 0) one$datum$length <- mpi.get.count(one$datum$type)
      receive_datum(one$datum, one$from, mpi.get.sourcetag()[[2]], comm)
    })
  },
  `after polls` = function(mail, comm) {
    lapply(mail, function(one) {
      poll_until(function() mpi.iprobe(one$from, one$tag, comm))
      receive_datum(one$datum, one$from, one$tag, comm)
    })
  }
)

# Messages between random ranks, some with the same tag.
new_mail <- function(comm, types = c(0, 1, 2, 4)) {
  lapply(seq_len(pick(1:8)), function(i) {
    ends <- sample.int(comm$size, 2, replace = comm$size == 1) - 1L
    list(from = ends[[1]], to = ends[[2]], tag = pick(c(1, 2, 3)), datum = new_datum(pick(types)))
  })
}

mail_from <- function(mail, rank) Filter(function(one) one$from == rank, mail)
mail_to <- function(mail, rank) Filter(function(one) one$to == rank, mail)
values_to <- function(mail, rank) lapply(mail_to(mail, rank), function(one) value_of(one$datum))

# All ranks go through one list, so each send meets its receive.
step_in_turns <- function(comm, ...) {
  mail <- new_mail(comm)
  new_step("blocking messages in turns", comm, function(rank) {
    got <- list()
    for (one in mail) {
      if (one$from == rank) send_datum(one$datum, one$to, one$tag, comm$number)
      if (one$to == rank) got <- c(got, receptions$`in order`(list(one), comm$number))
    }
    got
  }, function(rank) values_to(mail, rank))
}

# The messages are under way during `meanwhile`. Blocking sends may make the budget give way.
step_send_first <- function(comm, meanwhile) {
  mail <- new_mail(comm)
  blocks <- pick(c(TRUE, FALSE, FALSE))
  reception <- pick(names(receptions))
  completion <- pick(names(completions))
  sends <- if (blocks) "blocking sends" else paste("isends with", completion)
  name <- sprintf("%s, then %s, received %s", sends, meanwhile$name, reception)
  new_step(name, NULL, function(rank) {
    own <- mail_from(mail, rank)
    for (i in seq_along(own)) {
      send_datum(own[[i]]$datum, own[[i]]$to, own[[i]]$tag, comm$number, if (!blocks) i - 1)
    }
    between <- meanwhile$run(rank)
    got <- receptions[[reception]](mail_to(mail, rank), comm$number)
    if (!blocks && length(own) > 0) completions[[completion]](length(own))
    list(between, got)
  }, function(rank) list(meanwhile$want(rank), values_to(mail, rank)))
}

step_receive_first <- function(comm, meanwhile) {
  mail <- new_mail(comm, types = c(1, 2, 4))
  completion <- pick(names(completions))
  new_step(sprintf("irecvs, then %s, with %s", meanwhile$name, completion), NULL, function(rank) {
    coming <- mail_to(mail, rank)
    got <- lapply(coming, function(one) blank_for(one$datum))
    for (i in seq_along(coming)) {
      one <- coming[[i]]
      mpi.irecv(got[[i]], one$datum$type, one$from, one$tag, comm$number, i - 1)
    }
    between <- meanwhile$run(rank)
    for (one in mail_from(mail, rank)) send_datum(one$datum, one$to, one$tag, comm$number)
    if (length(coming) > 0) completions[[completion]](length(coming))
    list(between, got)
  }, function(rank) list(meanwhile$want(rank), values_to(mail, rank)))
}

# The barrier keeps later steps' messages from the wildcards.
step_any_source <- function(comm, ...) {
  root <- pick(seq_len(comm$size)) - 1L
  senders <- setdiff(seq_len(comm$size) - 1L, root)
  data <- lapply(senders, function(rank) new_datum(0))
  tag <- pick(c(7L, mpi.any.tag()))
  new_step(sprintf("receives from any source with tag %d", tag), comm, function(rank) {
    got <- vector("list", length(senders))
    if (rank != root) send_datum(data[[match(rank, senders)]], root, 7, comm$number)
    for (i in seq_along(senders)[rank == root]) {
      value <- mpi.recv.Robj(mpi.any.source(), tag, comm$number)
      got[[match(mpi.get.sourcetag()[[1]], senders)]] <- value
    }
    mpi.barrier(comm$number)
    if (rank == root) got
  }, function(rank) if (rank == root) lapply(data, value_of))
}

step_ring <- function(comm, ...) {
  type <- pick(c(1, 2, 4))
  data <- lapply(seq_len(comm$size), function(i) new_datum(type))
  left_of <- function(rank) (rank - 1) %% comm$size
  new_step("mpi.sendrecv() round a ring", comm, function(rank) {
    mpi.sendrecv(
      value_of(data[[rank + 1]]), type, (rank + 1) %% comm$size, 5,
      blank_for(data[[left_of(rank) + 1]]), type, left_of(rank), 5, comm$number
    )
  }, function(rank) value_of(data[[left_of(rank) + 1]]))
}

message_steps <- list(
  step_in_turns, step_send_first, step_send_first, step_send_first, step_receive_first,
  step_any_source, step_ring
)
