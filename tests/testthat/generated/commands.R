# Steps that a master takes alone, while its slaves may still be at earlier ones.

masters_step <- function(name, run, want) c(new_step(name, NULL, run, want), is_masters = TRUE)

slaves_values <- function(code) {
  unname(eval(bquote(mpi.remote.exec(.(substitute(code)), simplify = FALSE))))
}

# Shipments and commands queue up in turns, and each command has to see the shipment before it.
step_queue <- function(slaves) {
  data <- lapply(seq_len(pick(1:4)), function(i) list(shipped = new_datum(), given = new_datum()))
  masters_step("shipments and commands in a queue", function(rank) {
    mpi.bcast.cmd(seen <- list())
    for (pair in data) {
      shipped <- value_of(pair$shipped)
      mpi.bcast.Robj2slave(shipped)
      mpi.bcast.cmd(keep_with_shipped, value_of(pair$given))
    }
    slaves_values(seen)
  }, function(rank) rep(list(lapply(data, lapply, value_of)), slaves))
}

keep_with_shipped <- function(given) {
  global <- globalenv()
  global$seen <- c(global$seen, list(list(shipped = global$shipped, given = given)))
}

step_pieces <- function(slaves) {
  data <- lapply(seq_len(slaves), function(i) new_datum())
  masters_step("mpi.scatter.Robj2slave()", function(rank) {
    piece <- lapply(data, value_of)
    mpi.scatter.Robj2slave(piece)
    slaves_values(piece)
  }, function(rank) lapply(data, value_of))
}

step_apply <- function(slaves) {
  data <- lapply(seq_len(pick(1:9)), function(i) new_datum())
  masters_step(
    "mpi.applyLB()", function(rank) mpi.applyLB(lapply(data, value_of), rev),
    function(rank) lapply(data, function(datum) rev(value_of(datum)))
  )
}

command_steps <- list(step_queue, step_queue, step_pieces, step_apply)
