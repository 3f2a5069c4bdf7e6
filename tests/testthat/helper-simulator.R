# A plain simulator of ranks that send, receive and meet in barriers. It shares no code with the
# detector, and knows which ranks are stuck by running the programs to their end.
#
# Rank r is at index r + 1. With a master, a slave is idle until a command starts its program, and
# replies when that ends. Rank 0's engine coordinates barriers, whatever its program does.

command_tag <- 100
reply_tag <- 101

pick <- function(choices, size = 1) choices[sample.int(length(choices), size)]

# Steps that would run through if they were taken in the order made, and then a few slips.
random_programs <- function(size, has_master) {
  ranks <- seq_len(size) - 1
  programs <- rep(list(list()), size)
  add <- function(rank, ...) programs[[rank + 1]] <<- c(programs[[rank + 1]], list(list(...)))
  for (event in seq_len(pick(2:7))) {
    to <- pick(ranks)
    from <- pick(ranks[ranks != to], min(pick(c(1, 1, 2)), size - 1))
    tag <- pick(1:2)
    if (runif(1) < 0.25) {
      for (rank in ranks) add(rank, op = "barrier")
      next
    }
    for (rank in from) add(rank, op = "send", to = to, tag = tag)
    if (length(from) == 1 && runif(1) < 0.3) from <- any_source
    add(to, op = "receive", from = from, tag = tag, quorum = pick(c("all", "any")))
  }
  for (i in pick(seq_len(size), pick(0:2))) programs[[i]] <- slip(programs[[i]])
  if (has_master) with_commands(programs) else programs
}

slip <- function(program) {
  if (length(program) == 0) {
    return(program)
  }
  at <- pick(seq_along(program))
  switch(pick(c("drop", "shuffle", "retag")),
    drop = program[-at],
    shuffle = pick(program, length(program)),
    retag = replace(program, at, list(utils::modifyList(program[[at]], list(tag = 3))))
  )
}

with_commands <- function(programs) {
  slaves <- seq_along(programs)[-1] - 1
  commanded <- slaves[runif(length(slaves)) < 0.9]
  commands <- lapply(commanded, function(to) list(op = "send", to = to, tag = command_tag))
  results <- list(op = "receive", from = commanded, tag = reply_tag, quorum = "all")
  idle <- list(op = "receive", from = 0, tag = command_tag, quorum = "all")
  reply <- list(op = "send", to = 0, tag = reply_tag)
  c(
    list(c(commands, programs[[1]], if (length(commanded) > 0) list(results))),
    lapply(programs[-1], function(program) c(list(idle), program, list(reply, idle)))
  )
}

new_world <- function(size, has_master) {
  list(
    size = size, has_master = has_master, programs = random_programs(size, has_master),
    at = rep(1, size), entered = rep(FALSE, size), needs = vector("list", size),
    unread = rep(list(list()), size), arrivals = 0,
    # A failed collective leaves each rank with a round of its own.
    round = if (runif(1) < 0.5) rep(size, size) else sample.int(size), last_round = size,
    wire = list(), sent = matrix(0, size, size), received = matrix(0, size, size)
  )
}

current_step <- function(world, i) {
  if (world$at[[i]] <= length(world$programs[[i]])) world$programs[[i]][[world$at[[i]]]]
}

advance <- function(world, i) {
  world$at[[i]] <- world$at[[i]] + 1
  world$entered[[i]] <- FALSE
  world
}

post <- function(world, from, to, kind, tag = NA) {
  message <- list(from = from, to = to, kind = kind, tag = tag)
  if (from == to) {
    return(take_in(world, message))
  }
  world$sent[from, to] <- world$sent[from, to] + 1
  world$wire <- c(world$wire, list(message))
  world
}

take_in <- function(world, message) {
  i <- message$to
  if (message$kind == "go") {
    world$round[[i]] <- message$tag
    return(advance(world, i))
  }
  if (message$kind == "data") {
    world$unread[[i]] <- c(world$unread[[i]], list(message))
    return(match_unread(world, i))
  }
  world$arrivals <- (world$arrivals + 1) %% world$size
  if (world$arrivals == 0) {
    world$last_round <- world$last_round + 1
    for (to in seq_len(world$size)) world <- post(world, 1, to, "go", world$last_round)
  }
  world
}

match_unread <- function(world, i) {
  step <- current_step(world, i)
  if (!world$entered[[i]] || step$op != "receive") {
    return(world)
  }
  for (from in world$needs[[i]]) {
    fits <- function(message) message$tag == step$tag && from %in% c(any_source, message$from - 1)
    found <- Position(fits, world$unread[[i]])
    if (is.na(found)) next
    world$unread[[i]][[found]] <- NULL
    world$needs[[i]] <- setdiff(world$needs[[i]], from)
    if (step$quorum == "any" || length(world$needs[[i]]) == 0) {
      return(advance(world, i))
    }
  }
  world
}

# Either a rank begins its next step, or the oldest message of a channel arrives. NULL at the end.
tick <- function(world) {
  ready <- which(!world$entered & world$at <= lengths(world$programs))
  choices <- length(ready) + length(world$wire)
  if (choices == 0) {
    return(NULL)
  }
  choice <- sample.int(choices, 1)
  if (choice <= length(ready)) {
    return(begin_step(world, ready[[choice]]))
  }
  one <- world$wire[[choice - length(ready)]]
  oldest <- Position(function(other) other$from == one$from && other$to == one$to, world$wire)
  message <- world$wire[[oldest]]
  world$wire[[oldest]] <- NULL
  world$received[one$from, one$to] <- world$received[one$from, one$to] + 1
  take_in(world, message)
}

begin_step <- function(world, i) {
  step <- current_step(world, i)
  world$entered[[i]] <- TRUE
  world$needs[i] <- list(step$from)
  switch(step$op,
    send = advance(post(world, i, step$to + 1, "data", step$tag), i),
    receive = match_unread(world, i),
    barrier = post(world, i, 1, "arrive")
  )
}

# Every moment of one random run.
simulate <- function(world) {
  history <- list()
  while (!is.null(world)) {
    history[[length(history) + 1]] <- world
    world <- tick(world)
  }
  history
}

simulated_state <- function(world, i) {
  step <- current_step(world, i)
  state <- if (is.null(step)) {
    in_state("finished")
  } else if (!world$entered[[i]]) {
    in_state("running")
  } else if (step$op == "barrier") {
    collecting()
  } else if (step$tag == command_tag) {
    in_state("idle")
  } else if (step$tag == reply_tag) {
    awaiting_replies(world$needs[[i]])
  } else {
    receiving(world$needs[[i]], step$tag, step$quorum)
  }
  peers <- which(world$sent[i, ] > 0 | world$received[, i] > 0)
  state$channels <- lapply(peers, function(j) {
    list(peer = j - 1, sent = world$sent[i, j], received = world$received[j, i])
  })
  state$rounds <- list(list(number = world$round[[i]]))
  state
}

# The verdict when rank i's state is taken at `moments[i]`, or not at all for NA.
judge_at <- function(history, moments) {
  states <- lapply(seq_along(moments), function(i) {
    if (is.na(moments[[i]])) list() else simulated_state(history[[moments[[i]]]], i)
  })
  stuck_in(states = states, has_master = history[[1]]$has_master)
}
