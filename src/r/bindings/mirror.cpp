// Bindings by which slaves mirror their master's session: see R/mirror.R. Those that go through
// all variables or methods are here because every map calls them.
#include <unistd.h>

#include <Rcpp/Lightest>
#include <unordered_map>
#include <utility>

#include "r/api/pin.h"
#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/arguments/arguments.h"
#include "r/codec/codec.h"
#include "r/codec/text.h"
#include "r/session/backend.h"
#include "r/session/session.h"
#include "r/session/shipments.h"
#include "r/session/slave_loop.h"
#include "r/session/supplies.h"

using namespace rmpipp;

namespace {

std::size_t fetched_bytes = 0;

ValueName value_name(SEXP place, SEXP name) {
  return {codec::portable_name(STRING_ELT(place, 0)), codec::portable_name(STRING_ELT(name, 0))};
}

SEXP reader_symbol() {
  static SEXP symbol = Rf_install("read_from_master");
  return symbol;
}

// R only adds to a table of S3 methods, so its symbols stay the same while its length does.
const std::vector<SEXP>& symbols_in(SEXP table) {
  struct Listing {
    Pin table;  // else another could get its address
    std::vector<SEXP> symbols;
  };
  // Never freed, since R may be gone by then.
  static auto* const listings = new std::unordered_map<SEXP, Listing>;
  const auto [known, is_new] = listings->try_emplace(table);
  if (is_new) known->second.table.hold(table);
  std::vector<SEXP>& symbols = known->second.symbols;
  if (static_cast<R_xlen_t>(symbols.size()) == Rf_xlength(table)) return symbols;
  symbols.clear();
  SEXP names = PROTECT(R_lsInternal3(table, TRUE, FALSE));
  for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
    symbols.push_back(Rf_installTrChar(STRING_ELT(names, i)));
  }
  UNPROTECT(1);
  return symbols;
}

// A package's own methods wait as promises, or are in its namespace by the name that they have
// here.
bool is_scripts_method(SEXP symbol, SEXP table) {
  const Binding binding = binding_of(symbol, table);
  if (binding.state != Binding::State::value || Rf_isFunction(binding.value) == FALSE) return false;
  if (TYPEOF(binding.value) != CLOSXP) return true;
  SEXP home = environment_of(binding.value);
  if (R_IsNamespaceEnv(home) != FALSE) {
    return R_existsVarInFrame(home, symbol) == FALSE && home != package_namespace();
  }
  return Rf_topenv(R_NilValue, home) == R_GlobalEnv;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_digest(SEXP value) {
  return session::digest_to_r(digest_of(codec::encode(value, Format::tree, "value")));
}

// Gives the value's digest. `name` starts the path in complaints.
// [[Rcpp::export(rng = false)]]
SEXP cpp_supply(SEXP comm, SEXP want, SEXP value, std::string name, std::string call) {
  Reader reader(reinterpret_cast<const std::byte*>(RAW(want)), XLENGTH(want));
  Payload payload = codec::encode(value, Format::tree, name);
  const Digest digest = digest_of(payload);
  session::perform(call.c_str(), Supply{calls::check_comm(comm), reader.get<Want>(), digest},
                   {std::move(payload)});
  return session::digest_to_r(digest);
}

// [[Rcpp::export(rng = false)]]
void cpp_discard(SEXP comm, SEXP place, SEXP name, std::string call) {
  session::perform(call.c_str(), Discard{calls::check_comm(comm), value_name(place, name)});
}

// "forked" or "idle" if this R cannot fetch now, and else "".
// [[Rcpp::export(rng = false)]]
std::string cpp_fetch_obstacle() {
  if (session::is_forked()) return "forked";
  return session::slave_stage() == session::SlaveStage::between ? "idle" : "";
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_fetch(double map, SEXP place, SEXP name) {
  const Items items =
      session::perform("fetch", Fetch{session::map_from_r(map), value_name(place, name)});
  if (!items.at(0).problem.empty()) throw Error(items[0].problem);
  fetched_bytes += items[0].payload.size();
  return codec::decode(items[0].payload);
}

// R has let go of all that it has fetched.
// [[Rcpp::export(rng = false)]]
void cpp_drop_fetched() { session::note_dropped(std::exchange(fetched_bytes, 0)); }

// Makes each of `names` in `environment` a promise of read(name).
// [[Rcpp::export(rng = false)]]
void cpp_bind_lazily(SEXP names, SEXP environment, SEXP read) {
  with_r([&] {
    // A promise holds its code, which may be shipped, so that names the function.
    SEXP reader = reader_symbol();
    SEXP frame = PROTECT(R_NewEnv(R_BaseEnv, FALSE, 0));
    Rf_defineVar(reader, read, frame);
    SEXP assign = PROTECT(Rf_eval(Rf_install("delayedAssign"), R_BaseEnv));
    SEXP call = PROTECT(Rf_lang5(assign, R_NilValue, R_NilValue, frame, environment));
    for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
      SEXP name = SETCADR(call, Rf_ScalarString(STRING_ELT(names, i)));
      SETCADDR(call, Rf_lang2(reader, name));
      Rf_eval(call, R_BaseEnv);
    }
    UNPROTECT(3);
  });
}

// Where the value of each variable lies, which tells whether it has been assigned since, and does
// not keep it alive. 0 for one that has no value yet.
// [[Rcpp::export(rng = false)]]
SEXP cpp_value_addresses(SEXP names, SEXP environment) {
  return with_r([&] {
    SEXP addresses = PROTECT(Rf_allocVector(REALSXP, XLENGTH(names)));
    for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
      SEXP value = binding_of(Rf_installTrChar(STRING_ELT(names, i)), environment).value;
      REAL(addresses)[i] = static_cast<double>(reinterpret_cast<std::uintptr_t>(value));
    }
    UNPROTECT(1);
    return addresses;
  });
}

// For each of these tables of S3 methods, the names of those that no package has registered.
// [[Rcpp::export(rng = false)]]
SEXP cpp_scripts_methods(SEXP tables) {
  std::vector<SEXP> found;
  return with_r([&] {
    SEXP result = PROTECT(Rf_allocVector(VECSXP, XLENGTH(tables)));
    for (R_xlen_t table = 0; table < XLENGTH(tables); ++table, found.clear()) {
      SEXP methods = VECTOR_ELT(tables, table);
      if (TYPEOF(methods) != ENVSXP) continue;
      for (SEXP symbol : symbols_in(methods)) {
        if (is_scripts_method(symbol, methods)) found.push_back(PRINTNAME(symbol));
      }
      const auto count = static_cast<R_xlen_t>(found.size());
      SEXP own = SET_VECTOR_ELT(result, table, Rf_allocVector(STRSXP, count));
      for (R_xlen_t i = 0; i < count; ++i) SET_STRING_ELT(own, i, found[i]);
    }
    UNPROTECT(1);
    return result;
  });
}

// Whether each element of one list differs from that of the other.
// [[Rcpp::export(rng = false)]]
std::vector<bool> cpp_differ(SEXP one, SEXP other) {
  constexpr int kAsIdenticalDoes = 16;
  std::vector<bool> differ(std::min(Rf_xlength(one), Rf_xlength(other)));
  with_r([&] {
    for (R_xlen_t i = 0; i < static_cast<R_xlen_t>(differ.size()); ++i) {
      differ[i] =
          R_compute_identical(VECTOR_ELT(one, i), VECTOR_ELT(other, i), kAsIdenticalDoes) == FALSE;
    }
  });
  return differ;
}

// Whether each of `names` is still a promise that cpp_bind_lazily() has made, and nobody has read.
// [[Rcpp::export(rng = false)]]
std::vector<bool> cpp_is_unread(SEXP names, SEXP environment) {
  std::vector<bool> is_unread(XLENGTH(names));
  with_r([&] {
    for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
      const Binding binding = binding_of(Rf_installTrChar(STRING_ELT(names, i)), environment);
      is_unread[i] = binding.state == Binding::State::delayed && TYPEOF(binding.code) == LANGSXP &&
                     CAR(binding.code) == reader_symbol();
    }
  });
  return is_unread;
}

// As Sys.getenv(), which takes a millisecond and fails on bytes that are no text in this locale.
// [[Rcpp::export(rng = false)]]
SEXP cpp_environment_variables() {
  R_xlen_t count = 0;
  while (environ[count] != nullptr) ++count;
  return with_r([&] {
    SEXP values = PROTECT(Rf_allocVector(VECSXP, count));
    SEXP names = PROTECT(Rf_allocVector(STRSXP, count));
    for (R_xlen_t i = 0; i < count; ++i) {
      const std::string_view entry = environ[i];
      const std::size_t end = std::min(entry.find('='), entry.size());
      SET_STRING_ELT(names, i, Rf_mkCharLen(entry.data(), static_cast<int>(end)));
      SET_VECTOR_ELT(values, i, Rf_mkString(environ[i] + std::min(end + 1, entry.size())));
    }
    Rf_setAttrib(values, R_NamesSymbol, names);
    UNPROTECT(2);
    return values;
  });
}
