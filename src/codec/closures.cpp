#include "codec/closures.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "codec/nesting.h"
#include "codec/r_api.h"
#include "codec/stream.h"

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

// Keeps the first environment in CAR(found), and stops R from looking into any.
SEXP note_environment(SEXP object, SEXP found) {
  if (CAR(found) == R_NilValue && TYPEOF(object) == ENVSXP) SETCAR(found, object);
  return Rf_mkString("");
}

}  // namespace

bool travels_by_name(SEXP environment) {
  return environment == R_GlobalEnv || environment == R_BaseEnv || environment == R_EmptyEnv ||
         R_IsNamespaceEnv(environment) || R_IsPackageEnv(environment);
}

SEXP stored_binding(SEXP environment, SEXP symbol) {
  if (!R_existsVarInFrame(environment, symbol) || R_BindingIsActive(symbol, environment)) {
    return nullptr;
  }
  return Rf_findVarInFrame(environment, symbol);
}

SEXP code_of_promise(SEXP symbol, SEXP environment) {
  SEXP call = PROTECT(Rf_lang3(Rf_install("substitute"), symbol, environment));
  SEXP code = Rf_eval(call, R_BaseEnv);
  UNPROTECT(1);
  return code;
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
    SEXP value = stored_binding(environment, mentions[first]);
    if (value != nullptr && TYPEOF(value) == LANGSXP) add_mentions(value, nullptr, mentions, 0);
  }
}

void find_aliases(SEXP environment, std::vector<SEXP>& mentions) {
  SEXP names = PROTECT(R_lsInternal3(environment, TRUE, FALSE));
  for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
    SEXP symbol = Rf_installTrChar(STRING_ELT(names, i));
    SEXP value = stored_binding(environment, symbol);
    if (value == nullptr || TYPEOF(value) != PROMSXP) continue;
    if (TYPEOF(code_of_promise(symbol, environment)) == SYMSXP) {
      // A default depends on the function's own variables, which may yet change.
      const PromiseState state = inspect_promise(value);
      if (!state.forced && state.environment != environment) mentions.push_back(symbol);
    }
  }
  UNPROTECT(1);
}

// R's interface has no way to ask a promise, but its serialized form tells: a promise drops its
// environment when it is forced, and the flags that follow the header say whether it has one.
PromiseState inspect_promise(SEXP promise) {
  constexpr std::size_t kEncodingLengthAt = 14;
  constexpr std::uint32_t kHasEnvironment = 1U << 10U;
  constexpr std::uint32_t kSeenShift = 12;
  constexpr std::uint32_t kBaseEnvironment = 241;
  constexpr std::uint32_t kNoValue = 252;
  std::array<std::byte, 128> start{};
  std::size_t filled = 0;
  SEXP found = PROTECT(Rf_cons(R_NilValue, R_NilValue));
  serialize_to(
      [&](const std::byte* data, std::size_t size) {
        const std::size_t piece = std::min(size, start.size() - filled);
        std::copy_n(data, piece, start.data() + filled);
        filled += piece;
      },
      promise, note_environment, found);
  SEXP environment = CAR(found);
  SETCAR(found, R_NilValue);
  UNPROTECT(1);

  Reader reader(start.data(), filled);
  reader.take(kEncodingLengthAt);
  reader.take(reader.get<std::uint32_t>());
  const auto flags = reader.get<std::uint32_t>();
  if ((flags & kHasEnvironment) == 0) return {true, false, nullptr};
  // R's reader gives a forced promise the base environment, so there its value has to tell.
  if (reader.get<std::uint32_t>() == kBaseEnvironment && reader.get<std::uint32_t>() != kNoValue) {
    return {true, false, nullptr};
  }
  return {false, (flags >> kSeenShift) != 0, environment == R_NilValue ? nullptr : environment};
}

bool try_to_force(SEXP promise) {
  bool forced = true;
  R_tryCatchError(
      [](void* data) {
        Rf_eval(static_cast<SEXP>(data), R_BaseEnv);
        return R_NilValue;
      },
      promise,
      [](SEXP /*condition*/, void* flag) {
        *static_cast<bool*>(flag) = false;
        return R_NilValue;
      },
      &forced);
  return forced;
}

}  // namespace rmpipp::codec
