# How xml2's objects travel. A node goes as its number among the nodes of its kind, and its tree: an
# object of our own that is packed as the document's text, once for all the nodes of a value.

# The root comes first, so that a whole document needs no list of its nodes.
xml_kinds <- c("/*", "//*", "//text()", "//@*", "//comment()", "//processing-instruction()", "/")

address_text <- function(pointers) as.character(pointers)

find_xml <- function(document, path) {
  if (is.null(document$node)) list() else xml2::xml_find_all(document, path, ns = character())
}

new_xml_tree <- function(document) {
  list2env(list(document = document, nodes = list(), places = utils::hashtab()))
}

nodes_of_kind <- function(tree, kind) {
  if (is.null(tree$nodes[[kind]])) tree$nodes[[kind]] <- unclass(find_xml(tree$document, kind))
  tree$nodes[[kind]]
}

xml_tree_of <- function(object, parcel) {
  key <- paste("xml", address_text(list(object$doc)))
  if (is.null(parcel[[key]])) {
    root <- xml2::xml_root(object)
    tree <- new_xml_tree(if (inherits(root, "xml_missing")) object["doc"] else root)
    parcel[[key]] <- structure(tree, class = "rmpipp_xml_tree")
  }
  parcel[[key]]
}

# NULL for a node that has been removed. That may have been freed too, so only its address is used.
xml_place <- function(node, tree) {
  address <- address_text(list(node))
  for (kind in xml_kinds) {
    if (is.null(tree$nodes[[kind]])) {
      addresses <- address_text(lapply(nodes_of_kind(tree, kind), .subset2, "node"))
      count <- length(addresses)
      for (i in seq_len(count)) {
        if (is.null(tree$places[[addresses[[i]]]])) {
          tree$places[[addresses[[i]]]] <- list(kind = kind, number = i, count = count)
        }
      }
    }
    place <- tree$places[[address]]
    if (!is.null(place)) break
  }
  place
}

xml_node_rule <- list(
  applies = function(object, parcel) {
    is.list(object) && cpp_is_live_pointer(object$doc) &&
      (is.null(object$node) || !is.null(xml_place(object$node, xml_tree_of(object, parcel))))
  },
  pack = function(object, parcel) {
    tree <- xml_tree_of(object, parcel)
    place <- if (!is.null(object$node)) xml_place(object$node, tree)
    object[names(object) %in% c("node", "doc")] <- list(NULL)
    list(tree = tree, place = place, shell = unclass(object), class = class(object))
  },
  unpack = function(data) {
    object <- data$shell
    object$doc <- data$tree$document$doc
    if (!is.null(data$place)) {
      nodes <- nodes_of_kind(data$tree, data$place$kind)
      if (length(nodes) != data$place$count) {
        stop("its document has other nodes when it is read again. Send the document instead.")
      }
      object$node <- nodes[[data$place$number]]$node
    }
    structure(object, class = data$class)
  }
)

# Writing HTML adds a <meta> with the encoding to the document, or changes the one that it has.
meta_contents <- function(document) {
  vapply(find_xml(document, "//meta[@http-equiv]"), xml2::xml_attr, "", "content")
}

restore_meta <- function(document, contents) {
  metas <- unclass(find_xml(document, "//meta[@http-equiv]"))
  if (length(metas) > length(contents)) {
    xml2::xml_remove(metas[[1L]])
    metas <- metas[-1L]
  }
  for (i in which(!is.na(contents))) xml2::xml_set_attr(metas[[i]], "content", contents[[i]])
}

pack_xml_tree <- function(tree, parcel) {
  document <- tree$document
  if (is.null(document$node)) {
    return(NULL)
  }
  is_html <- xml2::xml_type(find_xml(document, "/")[[1L]]) == "html_document"
  metas <- if (is_html) meta_contents(document)
  if (is_html) on.exit(restore_meta(document, metas))
  text <- charToRaw(as.character(document, options = character()))
  list(text = text, is_html = is_html, metas = metas, url = xml2::xml_url(document))
}

unpack_xml_tree <- function(data) {
  if (is.null(data)) {
    return(new_xml_tree(xml2::xml_new_document()))
  }
  # The sender has had the parser's warnings.
  document <- suppressWarnings(xml2::read_xml(
    data$text, "UTF-8",
    base_url = if (is.na(data$url)) "" else data$url, as_html = data$is_html,
    options = c("HUGE", "NONET", if (data$is_html) c("RECOVER", "NOERROR", "IGNORE_ENC"))
  ))
  if (data$is_html) restore_meta(document, data$metas)
  new_xml_tree(document)
}

xml_rules <- list(
  xml_document = xml_node_rule,
  xml_node = xml_node_rule,
  rmpipp_xml_tree = list(
    applies = function(object, parcel) TRUE, pack = pack_xml_tree, unpack = unpack_xml_tree
  )
)
