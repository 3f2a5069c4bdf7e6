// Text that keeps its meaning in a process with another locale. to_utf8() and symbol_named() are
// for use inside with_r().
#pragma once

#include <Rinternals.h>

#include <string>
#include <string_view>

namespace rmpipp::codec {

// What unmarked strings are in, by iconv's name for it.
std::string_view native_encoding();

// True in the C locale, where bytes beyond ASCII have no meaning and are best left as they are.
bool is_c_locale();

// True for an unmarked string that is more than ASCII.
bool depends_on_locale(SEXP string);

// The string in UTF-8, or itself if its bytes mean nothing in this locale. Unprotected.
SEXP to_utf8(SEXP string);

// A variable's name as another process gets it, and the symbol there. That is the one which the
// name becomes in shipped code.
std::string portable_name(SEXP string);
SEXP symbol_named(std::string_view name);

}  // namespace rmpipp::codec
