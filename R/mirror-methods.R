# The script's S4 and reference classes, its S4 methods, and the S3 methods that it has registered.
# R finds these in tables of its own, so no variable is read that could fetch them.

# `s4` are variables of the global environment, and `s3` lists of methods by the namespace whose
# table has them. NULL if the script has none.
describe_methods <- function() {
  global <- globalenv()
  names <- names(global)
  meta <- names[startsWith(names, ".__")]
  meta <- sort(meta[is_s4_metadata(meta)], method = "radix")
  s4 <- NULL
  if (length(meta) > 0L) {
    generics <- sub("^[.]__T__(.*):[^:]*$", "\\1", meta[startsWith(meta, ".__T__")])
    generics <- generics[cpp_value_addresses(generics, global) > 0]
    generics <- Filter(function(name) isS4(global[[name]]), generics)
    s4 <- mget(c(meta, generics, intersect(".requireCachedGenerics", names)), global)
    s4 <- travelling(s4)
  }
  homes <- c(global_place, sort(loadedNamespaces(), method = "radix"))
  tables <- lapply(homes, s3_table)
  registered <- cpp_scripts_methods(tables)
  has_any <- lengths(registered) > 0L
  s3 <- lapply(Map(mget, registered[has_any], tables[has_any]), travelling)
  if (length(s4) + length(s3) > 0L) list(s4 = s4, s3 = stats::setNames(s3, homes[has_any]))
}

is_s4_metadata <- function(names) startsWith(names, ".__C__") | startsWith(names, ".__T__")

# A class with a connection in its prototype must not stop the maps that have no use for it.
travelling <- function(values) {
  doubtful <- cpp_references(values)$has_pointer
  if (!any(doubtful) || can_travel(values[doubtful])) values else Filter(can_travel, values)
}

s3_table <- function(home) {
  (if (home == global_place) globalenv() else .getNamespace(home))$.__S3MethodsTable__.
}

# On a slave.

mirror_methods <- function(digest) {
  if (identical(digest, mirrored$methods)) {
    return()
  }
  unbind_globals()
  unmirror_methods()
  if (!is.null(digest)) {
    methods <- cpp_fetch(mirrored$map, "session", "methods")
    if (length(methods$s4) > 0L) mirror_s4(methods$s4)
    for (home in names(methods$s3)) mirror_s3(home, methods$s3[[home]])
  }
  mirrored$methods <- digest
}

unmirror_methods <- function() {
  mirrored$methods <- NULL
  undo("methods")
}

mirror_s4 <- function(values) {
  global <- globalenv()
  own <- intersect(names(values), names(global))
  # The slave's own classes stay, and its own methods join the master's.
  tables <- own[startsWith(own, ".__T__")]
  for (name in tables) list2env(as.list(global[[name]], all.names = TRUE), values[[name]])
  values <- values[!names(values) %in% setdiff(own, tables)]
  has_own <- any(is_s4_metadata(names(global)))
  undo_later("methods", function() if (has_own) methods::cacheMetaData(global))
  set_aside(tables, "methods")
  lend_globals(values, "methods")
  undo_later("methods", function() methods::cacheMetaData(global, attach = FALSE))
  or_lack(
    "define the script's S4 classes and methods",
    suppressWarnings(suppressMessages(methods::cacheMetaData(global)))
  )
}

mirror_s3 <- function(home, methods) {
  if (home == global_place && is.null(s3_table(home))) {
    global <- globalenv()
    global$.__S3MethodsTable__. <- new.env(parent = baseenv())
    undo_later("methods", function() rm(".__S3MethodsTable__.", envir = global))
  }
  table <- s3_table(home)
  if (is.null(table)) {
    return()
  }
  methods <- methods[!names(methods) %in% cpp_scripts_methods(list(table))[[1L]]]
  replaced <- mget(intersect(names(methods), names(table)), table)
  list2env(methods, table)
  undo_later("methods", function() {
    rm(list = names(methods), envir = table)
    list2env(replaced, table)
  })
}
