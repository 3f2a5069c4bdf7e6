# A prerequisite is what many stand-ins need and what never changes: a class's rule, or a compiled
# library. It is an environment, so a message holds it once. A master sends it to its slaves ahead
# of the first command that needs it, as a shipment, which crosses to a host once and outlives a
# restart. From then on commands and replies hold only its key.

# `sent` has keys by the pool's id, and `at_hand` those that a slave that is fetching has already.
prerequisites <- list2env(list(by_key = list(), sent = list(), from_master = character()))

new_prerequisite <- function(key, fields) {
  prerequisites$by_key[[key]] <- list2env(c(list(key = key), fields), parent = emptyenv())
}

# What a message on `comm` has to hold of the prerequisite `item`.
refer_to <- function(item, comm) {
  if (!is.na(comm) && !is.null(pool_id(comm))) {
    send_ahead(item, comm)
    return(item$key)
  }
  is_there <- item$key %in% if (is.na(comm)) prerequisites$at_hand else prerequisites$from_master
  if (is_there) item$key else item
}

# A slave that fetches is busy, and takes no shipment until it is done. So the libraries in `value`
# go now. Gives the keys that all slaves will have.
send_libraries_ahead <- function(value, comm) {
  if (any(startsWith(names(getLoadedDLLs()), "sourceCpp_"))) quietly(cpp_pack(value, "value", comm))
  prerequisites$sent[[as.character(pool_id(comm))]]
}

# The prerequisite, given what refer_to() gave.
prerequisite_for <- function(reference) {
  key <- if (is.character(reference)) reference else reference$key
  if (is.null(prerequisites$by_key[[key]])) {
    if (is.character(reference)) stop("its code has not arrived, after an earlier error.")
    prerequisites$by_key[[key]] <- reference
  }
  prerequisites$by_key[[key]]
}

send_ahead <- function(item, comm) {
  pool <- as.character(pool_id(comm))
  if (item$key %in% prerequisites$sent[[pool]]) {
    return()
  }
  prerequisites$sent[[pool]] <- c(prerequisites$sent[[pool]], item$key)
  on.exit(prerequisites$sent[[pool]] <- setdiff(prerequisites$sent[[pool]], item$key))
  call <- if (is.null(item$class)) "sourceCpp" else "mpi_register_class"
  name <- sprintf("%s(): %s", call, item$key)
  failures <- cpp_ship(comm, integer(), name, list(item), call, "take_prerequisite")
  if (length(failures) > 0L) raise_reply_errors(lapply(failures, open_reply))
  on.exit()
}

# The handler on the slave.
take_prerequisite <- function(item) {
  item <- prerequisite_for(item)
  prerequisites$from_master <- c(prerequisites$from_master, item$key)
  if (!is.null(item$class)) follow_rule(item)
  NULL
}
