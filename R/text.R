# Text between processes whose locales may differ: the R side of src/r/codec/text.h.

# Unlike enc2utf8(), it leaves bytes that mean nothing in this locale as they are.
as_utf8 <- function(text) {
  is_latin1 <- Encoding(text) == "latin1"
  text[is_latin1] <- enc2utf8(text[is_latin1])
  unmarked_as_utf8(text, "")
}

# Translates those unmarked strings that are valid in the encoding `from`.
unmarked_as_utf8 <- function(text, from) {
  unmarked <- which(Encoding(text) == "unknown")
  converted <- iconv(text[unmarked], from, "UTF-8")
  text[unmarked[!is.na(converted)]] <- converted[!is.na(converted)]
  text
}

# For a marked string. It stays UTF-8 if this locale cannot hold it.
as_native <- function(string) {
  string <- enc2utf8(string)
  native <- iconv(string, "UTF-8", "")
  if (is.na(native)) string else native
}
