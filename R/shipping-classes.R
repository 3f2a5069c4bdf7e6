#' Say how objects of a class travel
#'
#' An external pointer means nothing in another process. `mpi_register_class()` gives a class two
#' functions: `pack` turns an object into plain data before it leaves, and `unpack` makes an object
#' of those data where it arrives. Call it once on the master, before or after the slaves start.
#'
#' That holds wherever an object is sent, in both directions and after a restart, and at any depth:
#' in lists, attributes, S4 slots, environments and the variables of a function. An object that
#' occurs twice in a value is packed once. The sender's value stays as it is. Subclasses follow
#' their nearest registered class, and a later call for a class replaces the earlier one. Without a
#' master, a rank knows a class once it has registered it or received one of its objects.
#'
#' `pack` and `unpack` take along the functions, compiled or not, and the variables that they name.
#' Variables keep the values that they have at this call, and functions follow their latest
#' definition. A variable that cannot travel, such as a connection, is looked up where they run.
#'
#' @section What travels without it:
#' * **Functions from [Rcpp::sourceCpp()] and [Rcpp::cppFunction()]**, and symbols of other
#'   libraries that the script has loaded with [dyn.load()]. The compiled library goes to each host
#'   once, which needs no compiler and no shared folder, but does need the same kind of processor
#'   and the system libraries that it links to. Only [mpi.send.Robj()] and the collectives put it
#'   into every message. Its C++ variables start afresh in each process. Rcpp modules do not travel.
#' * **terra's `SpatRaster`, `SpatVector` and `SpatExtent`**, as `terra::wrap()` packs them. A
#'   raster that is too large for memory goes as the path of its file, which the receiver must see.
#' * **xml2's documents, nodes and node sets.** A node takes its whole document along, and the nodes
#'   of one value share one copy. A node that has been removed from its document does not travel.
#'
#' Any other external pointer arrives as a null pointer, with one warning for each call.
#'
#' @section Errors:
#' An error in `pack` or `unpack` is an `rmpipp_unshippable` error that names the class. After one
#' in `pack`, nothing has been sent. After one in `unpack` in this process, the error's `$data` is
#' what `pack` gave, and `$value` is all that arrived, with an environment in the object's place
#' that holds the same `data`. In [mpi_map()], a result that cannot be packed or unpacked fails only
#' its own element.
#'
#' @param class A string: the name of an S3, S4, R6 or reference class.
#' @param pack A function of an object. It gives any value that can travel, which may hold objects
#'   of other registered classes.
#' @param unpack A function of what `pack` gave. It gives the object.
#' @return `NULL`, invisibly.
#' @examples
#' \donttest{
#' open_log <- function(path) structure(list(path = path, con = file(path, "a")), class = "log")
#' mpi_register_class("log", pack = function(log) log$path, unpack = open_log)
#'
#' mpi.spawn.Rslaves(nslaves = 2, quiet = TRUE, needlog = FALSE)
#' journal <- open_log(tempfile())
#' mpi.bcast.Robj2slave(journal)
#' mpi.remote.exec(isOpen(journal$con))
#' mpi.close.Rslaves()
#' close(journal$con)
#' }
#' @export
mpi_register_class <- function(class, pack, unpack) {
  if (missing(class) || missing(pack) || missing(unpack)) {
    abort("Give all of `class`, `pack` and `unpack`.")
  }
  if (check_string(class) %in% c("", "rmpipp_packed")) refuse("class", "a class's name", class)
  register_class(class, list(pack = check_unary(pack), unpack = check_unary(unpack)))
  invisible()
}

check_unary <- function(fun, name = deparse(substitute(fun))) {
  if (!is.function(fun)) refuse(name, "a function", fun)
  if (!is.primitive(fun) && length(formals(fun)) == 0L) {
    abort(sprintf("`%s` must take an argument, and this function takes none.", name))
  }
  fun
}

# `rules` has a prerequisite (shipping-prerequisites.R) for each class, with its `pack` and `unpack`
# in a form that can travel. `own` has what was registered in this process, by the key of its rule.
classes <- list2env(list(rules = list(), own = list()))

register_class <- function(class, functions) {
  portable <- self_contained(functions, class)
  key <- sprintf("%s %d %.6f", Sys.info()[["nodename"]], Sys.getpid(), as.double(Sys.time()))
  rule <- new_prerequisite(key, c(list(class = class), portable$functions))
  classes$own[[key]] <- c(functions, list(helpers = portable$helpers))
  follow_rule(rule)
  for (comm in open_pool_comms()) send_ahead(rule, comm)
}

follow_rule <- function(rule) {
  classes$rules[[rule$class]] <- rule
  announce_classes()
}

announce_classes <- function() {
  cpp_set_packed_classes(names(built_in_rules()), enc2native(as.character(names(classes$rules))))
}

# New slaves have to know how to pack what they make.
send_rules <- function(comm) {
  for (rule in classes$rules) send_ahead(rule, comm)
}

# After sourceCpp() has run again, the slaves must not make objects with the old code.
renew_rules <- function() {
  for (rule in classes$rules) {
    own <- classes$own[[rule$key]]
    if (have_changed(own$helpers)) register_class(rule$class, own[c("pack", "unpack")])
  }
}

functions_of <- function(rule) {
  own <- classes$own[[rule$key]]
  if (is.null(own)) rule else own
}

# `applies` and `pack` also get the parcel.
built_in_rules <- function() c(compiled_code_rules, terra_rules, xml_rules)

# What follows is the R side of src/r/codec/packing.h.

# Lasts while the objects of one value are packed. `comm` is NA unless that is a command or a reply.
new_parcel <- function(comm) list2env(list(comm = comm, is_first = TRUE))

nearest_class <- function(object, rules) {
  Find(function(name) name %in% names(rules), .class2(object))
}

# NULL if no built-in rule applies.
built_in_class <- function(object, parcel) {
  rules <- built_in_rules()
  class <- Find(function(name) name %in% names(rules), oldClass(object))
  if (!is.null(class) && rules[[class]]$applies(object, parcel)) class
}

can_pack <- function(object, parcel) {
  !is.null(nearest_class(object, classes$rules)) || !is.null(built_in_class(object, parcel))
}

# The stand-in for `object`, or NULL. `name` and `steps` say where it is (shipping-checks.R).
pack_object <- function(object, parcel, name, steps) {
  if (parcel$is_first) renew_rules()
  parcel$is_first <- FALSE
  class <- nearest_class(object, classes$rules)
  rule <- if (!is.null(class)) classes$rules[[class]]
  if (is.null(class)) class <- built_in_class(object, parcel)
  if (is.null(class)) {
    return(NULL)
  }
  stand_in <- list2env(list(class = class, rule = NULL), parent = emptyenv())
  withCallingHandlers(
    if (is.null(rule)) {
      stand_in$data <- built_in_rules()[[class]]$pack(object, parcel)
    } else {
      put_data(stand_in, functions_of(rule)$pack(object))
    },
    # What sending a library raises, such as a slave's death, keeps its class.
    error = function(e) {
      if (!is.null(rule) || !inherits(e, "rmpipp_error")) refuse_packing(name, steps, class, e)
    }
  )
  if (!is.null(rule)) stand_in$rule <- refer_to(rule, parcel$comm)
  structure(stand_in, class = "rmpipp_packed")
}

# Data that still have the class travel without it, or they would be packed again.
put_data <- function(stand_in, data) {
  if (is.object(data) && identical(nearest_class(data, classes$rules), stand_in$class)) {
    if (typeof(data) %in% c("environment", "externalptr")) {
      stop("`pack` gave an object of that very class. Let it give a list of what `unpack` needs.")
    }
    stand_in$data_class <- oldClass(data)
    attr(data, "class") <- NULL
  }
  stand_in$data <- data
}

# A list of the object, or the error.
unpack_object <- function(stand_in) {
  data <- stand_in$data
  if (!is.null(stand_in$data_class)) attr(data, "class") <- stand_in$data_class
  tryCatch(list(unpacker_of(stand_in)(data)), error = function(error) {
    new_error(
      sprintf(
        "An object of class %s arrived, but could not be unpacked: %s",
        encodeString(stand_in$class, quote = "\""), conditionMessage(error)
      ),
      "rmpipp_unshippable",
      data = data
    )
  })
}

unpacker_of <- function(stand_in) {
  if (is.null(stand_in$rule)) {
    return(built_in_rules()[[stand_in$class]]$unpack)
  }
  rule <- prerequisite_for(stand_in$rule)
  if (is.null(classes$rules[[rule$class]])) follow_rule(rule)
  functions_of(rule)$unpack
}

# Raises the error of unpack_object(). The restart takes a value to go on with.
refuse_packed <- function(error, value) {
  error["value"] <- list(value)
  withRestarts(stop(error), rmpipp_use_value = identity)
}
