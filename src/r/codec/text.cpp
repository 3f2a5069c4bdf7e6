#include "r/codec/text.h"

#include <langinfo.h>

#include <algorithm>

#include "r/api/r_call.h"

namespace rmpipp::codec {
namespace {

// Ends a name that is mere bytes. UTF-8 never has it.
constexpr char kNotUtf8 = '\xFF';

}  // namespace

std::string_view native_encoding() { return nl_langinfo(CODESET); }

bool is_c_locale() { return native_encoding() == "ANSI_X3.4-1968" || native_encoding() == "ASCII"; }

bool depends_on_locale(SEXP string) {
  const char* text = R_CHAR(string);
  const auto is_beyond_ascii = [](unsigned char byte) { return byte >= 0x80U; };
  return std::any_of(text, text + LENGTH(string), is_beyond_ascii) &&
         Rf_getCharCE(string) == CE_NATIVE;
}

SEXP to_utf8(SEXP string) {
  if (Rf_getCharCE(string) != CE_LATIN1 && !depends_on_locale(string)) return string;
  SEXP converted = call_package("as_utf8", {PROTECT(Rf_ScalarString(string))});
  UNPROTECT(1);
  return STRING_ELT(converted, 0);
}

std::string portable_name(SEXP string) {
  SEXP converted = with_r([&] { return to_utf8(string); });
  std::string name = R_CHAR(converted);
  return depends_on_locale(converted) ? name + kNotUtf8 : name;
}

SEXP symbol_named(std::string_view name) {
  const bool is_utf8 = name.empty() || name.back() != kNotUtf8;
  const int size = static_cast<int>(name.size()) - (is_utf8 ? 0 : 1);
  SEXP string = PROTECT(Rf_mkCharLenCE(name.data(), size, is_utf8 ? CE_UTF8 : CE_NATIVE));
  SEXP symbol = Rf_installTrChar(string);
  UNPROTECT(1);
  return symbol;
}

}  // namespace rmpipp::codec
