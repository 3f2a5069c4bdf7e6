#include "r/codec/closures.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "r/api/r_api.h"
#include "r/codec/nesting.h"

namespace rmpipp::codec {
namespace {

// The formals of the functions around some code, innermost first.
struct Scope {
  SEXP formals;
  const Scope* outer;
};

bool is_argument(SEXP symbol, const Scope* scope) {
  for (; scope != nullptr; scope = scope->outer) {
    for (SEXP cell = scope->formals; TYPEOF(cell) == LISTSXP; cell = CDR(cell)) {
      if (TAG(cell) == symbol) return true;
    }
  }
  return false;
}

bool reads_dots(std::string_view name) {
  return name == "...elt" || (name.size() > 2 && name.substr(0, 2) == ".." &&
                              name.find_first_not_of("0123456789", 2) == std::string_view::npos);
}

// f(g(x)) <- value calls `f<-` and `g<-`.
void add_replacements(SEXP target, std::vector<SEXP>& mentions) {
  for (; TYPEOF(target) == LANGSXP && TYPEOF(CAR(target)) == SYMSXP; target = CADR(target)) {
    std::array<char, 256> name{};
    std::snprintf(name.data(), name.size(), "%s<-", R_CHAR(PRINTNAME(CAR(target))));
    mentions.push_back(Rf_install(name.data()));
  }
}

// As in get("a") and sapply(x, "f").
bool is_name_for(SEXP head, SEXP argument) {
  constexpr int kLongestName = 256;
  if (TYPEOF(head) != SYMSXP || TYPEOF(argument) != STRSXP || XLENGTH(argument) != 1) return false;
  SEXP text = STRING_ELT(argument, 0);
  return LENGTH(text) > 0 && LENGTH(text) <= kLongestName && Rf_getCharCE(text) != CE_BYTES &&
         (looks_up_names(head) || std::strstr(R_CHAR(PRINTNAME(head)), "apply") != nullptr);
}

void add_mentions(SEXP code, const Scope* scope, std::vector<SEXP>& mentions, int depth) {
  static SEXP function = Rf_install("function");
  static SEXP at = Rf_install("@");
  static SEXP arrow = Rf_install("<-");
  static SEXP equals = Rf_install("=");
  check_depth(depth);
  if (TYPEOF(code) == SYMSXP && code != R_MissingArg) {
    SEXP symbol = reads_dots(R_CHAR(PRINTNAME(code))) ? R_DotsSymbol : code;
    if (!is_argument(symbol, scope)) mentions.push_back(symbol);
  }
  if (TYPEOF(code) != LANGSXP && TYPEOF(code) != LISTSXP) return;
  SEXP head = TYPEOF(code) == LANGSXP ? CAR(code) : R_NilValue;
  if (head == R_DoubleColonSymbol || head == R_TripleColonSymbol) return;
  if (head == R_DollarSymbol || head == at) {
    return add_mentions(CADR(code), scope, mentions, depth + 1);
  }
  if (head == arrow || head == equals) add_replacements(CADR(code), mentions);
  const Scope inner{head == function ? CADR(code) : R_NilValue, scope};
  for (SEXP cell = code; TYPEOF(cell) == LANGSXP || TYPEOF(cell) == LISTSXP; cell = CDR(cell)) {
    if (is_name_for(head, CAR(cell)))
      mentions.push_back(Rf_installTrChar(STRING_ELT(CAR(cell), 0)));
    add_mentions(CAR(cell), head == function ? &inner : scope, mentions, depth + 1);
  }
}

}  // namespace

bool travels_by_name(SEXP environment) {
  return environment == R_GlobalEnv || environment == R_BaseEnv || environment == R_EmptyEnv ||
         R_IsNamespaceEnv(environment) || R_IsPackageEnv(environment);
}

SEXP dot_symbol() {
  static SEXP symbol = Rf_install("dot");
  return symbol;
}

SEXP frame_for(SEXP promise) {
  SEXP frame = PROTECT(R_NewEnv(R_EmptyEnv, FALSE, 0));
  Rf_defineVar(dot_symbol(), promise, frame);
  UNPROTECT(1);
  return frame;
}

void find_mentions(SEXP closure, std::vector<SEXP>& mentions) {
  const Scope scope{formals_of(closure), nullptr};
  add_mentions(scope.formals, &scope, mentions, 0);
  add_mentions(R_ClosureExpr(closure), &scope, mentions, 0);
}

void find_terms(SEXP formula, std::vector<SEXP>& mentions) {
  add_mentions(formula, nullptr, mentions, 0);
}

bool looks_up_names(SEXP symbol) {
  static const std::vector<SEXP> look_ups = [] {
    std::vector<SEXP> symbols;
    for (const char* name : {"get", "get0", "mget", "do.call", "match.fun", "eval", "with",
                             "environment", "as.formula", "formula", "reformulate"}) {
      symbols.push_back(Rf_install(name));
    }
    return symbols;
  }();
  return std::find(look_ups.begin(), look_ups.end(), symbol) != look_ups.end();
}

void find_quoted_mentions(SEXP environment, std::size_t first, std::vector<SEXP>& mentions) {
  static SEXP eval = Rf_install("eval");
  const auto own = mentions.begin() + static_cast<std::ptrdiff_t>(first);
  if (std::find(own, mentions.end(), eval) == mentions.end()) return;
  for (const std::size_t end = mentions.size(); first < end; ++first) {
    const Binding binding = binding_of(mentions[first], environment);
    if (binding.state == Binding::State::value && TYPEOF(binding.value) == LANGSXP) {
      add_mentions(binding.value, nullptr, mentions, 0);
    }
  }
}

void find_aliases(SEXP environment, std::vector<SEXP>& mentions) {
  SEXP names = PROTECT(R_lsInternal3(environment, TRUE, FALSE));
  for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
    SEXP symbol = Rf_installTrChar(STRING_ELT(names, i));
    const Binding binding = binding_of(symbol, environment);
    // A default depends on the function's own variables, which may yet change.
    if (binding.state == Binding::State::delayed && TYPEOF(binding.code) == SYMSXP &&
        binding.environment != environment) {
      mentions.push_back(symbol);
    }
  }
  UNPROTECT(1);
}

}  // namespace rmpipp::codec
