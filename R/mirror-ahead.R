# The variables that a map's code names (src/r/bindings/named_variables.cpp). The slaves get them
# before the first element.

# Below this, a value costs less as a part of the job than a fetch does.
most_riding_bytes <- 2^14

# Gives what mirror-variables.R takes. `code` is a list of all that the job holds, and `elements`
# are searched too. Without `is_lazy`, the slaves get only the mirror's given values.
plan_variables <- function(mirror, code, elements, home, ignored = character(), is_lazy = TRUE) {
  ignored <- c(setdiff(ignored, names(mirror$given)), unmirrored_variables)
  places <- c(mirror$places, mirror$frames)
  found <- list(name = character(), place = integer(), use = character())
  if (is_lazy) {
    found <- cpp_named_variables(list(code, mirror$given, elements), home, places, ignored)
  }
  is_local <- found$place > length(mirror$places)
  locals <- lapply(found, `[`, is_local)
  locals$env <- places[locals$place]
  found <- lapply(found, `[`, !is_local & !found$name %in% names(mirror$given))
  given <- as.character(names(mirror$given))
  named <- list(
    name = c(given, found$name),
    place = c(rep(global_place, length(given)), names(places)[found$place]),
    use = c(rep("read", length(given)), found$use)
  )
  # A promise that has failed, or an active binding, is left for a slave to ask for.
  is_at_hand <- as.logical(Map(has_value, found$name, places[found$place]))
  has_value <- c(rep(TRUE, length(given)), is_at_hand)
  values <- lapply(seq_along(has_value), function(i) {
    if (has_value[[i]]) value_in(mirror, named$place[[i]], named$name[[i]])
  })
  names(values) <- named$name
  list(
    named = named, values = values, has_value = has_value, ignored = ignored, is_lazy = is_lazy,
    locals = locals, read = c(named$name[named$use == "read"], locals$name[locals$use == "read"])
  )
}

has_value <- function(name, env) cpp_value_addresses(name, env) > 0

# Decides how each named variable travels: in the `job`, `tied` to others with which it shares an
# environment, or `alone`. Hosts keep the last two. `code` is what else the job holds.
route_variables <- function(mirror, plan, code) {
  values <- plan$values
  via <- rep("alone", length(values))
  if (length(values) > 0L) {
    held <- cpp_references(values, code)
    can_ride <- plan$has_value & !held$has_pointer
    if (!is_smaller(values[can_ride], most_riding_bytes)) {
      can_ride[can_ride] <- vapply(values[can_ride], is_smaller, NA, most_riding_bytes)
    }
    via[can_ride] <- "job"
    is_tied <- held$group == 0L | held$group %in% held$group[duplicated(held$group)]
    doubtful <- is_tied & held$has_pointer
    is_tied[doubtful] <- vapply(values[doubtful], can_travel, NA)
    in_job <- held$group == 0L | !held$group %in% held$group[!can_ride]
    via[is_tied] <- ifelse(in_job[is_tied], "job", "tied")
  }
  for (i in which(via != "alone")) {
    note_read(mirror, plan$named$place[[i]], plan$named$name[[i]], values[[i]])
  }
  if (any(via == "tied")) mirror$parts$tied <- values[via == "tied"]
  list(
    routes = c(plan$named, list(via = via), plan[c("ignored", "is_lazy", "read")]),
    values = values[via == "job"]
  )
}

can_travel <- function(value) is.null(shipping_problem(value, "x"))

# For the pass, which follows the functions among them.
available_dots <- function(env) {
  attempt <- function(code) tryCatch(eval(code, env), error = function(e) NULL)
  lapply(seq_len(sum(attempt(quote(...length())))), function(i) attempt(call("...elt", i)))
}
