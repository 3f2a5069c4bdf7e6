#include "session/limits.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "codec/r_call.h"

namespace rmpipp::session {
namespace {

struct Limit {
  const char* option;
  std::string_view assignment;
  Seconds Limits::*field;
};

constexpr std::array<Limit, 5> kLimits{{
    {"rmpipp.timeout", "RMPIPP_TIMEOUT=", &Limits::timeout},
    {"rmpipp.report_after", "RMPIPP_REPORT_AFTER=", &Limits::report_after},
    {"rmpipp.silence", "RMPIPP_SILENCE=", &Limits::silence},
    {"rmpipp.grace", "RMPIPP_GRACE=", &Limits::grace},
    {"rmpipp.spawn_timeout", "RMPIPP_SPAWN_TIMEOUT=", &Limits::spawn_timeout},
}};
using Twins = std::array<const char*, kLimits.size()>;

// One pass over the environment, and one over the options, since this runs before every message.
Twins find_twins() {
  Twins twins{};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if ((*entry)[0] != 'R' || (*entry)[1] != 'M') continue;
    for (std::size_t i = 0; i < kLimits.size(); ++i) {
      const std::string_view start = kLimits[i].assignment;
      if (std::strncmp(*entry, start.data(), start.size()) == 0) twins[i] = *entry + start.size();
    }
  }
  return twins;
}

[[noreturn]] void refuse(const std::string& setting) {
  throw Error(setting + " must be a positive number of seconds, or Inf.");
}

Seconds from_option(const Limit& limit, SEXP value) {
  const bool is_number = (TYPEOF(value) == REALSXP || Rf_isInteger(value)) && XLENGTH(value) == 1;
  const Seconds seconds = is_number ? Rf_asReal(value) : 0;
  if (!(seconds > 0)) refuse(std::string("Option ") + limit.option);
  return seconds;
}

Seconds from_twin(const Limit& limit, const char* text) {
  char* end = nullptr;
  const Seconds seconds = std::strtod(text, &end);
  if (!(seconds > 0) || end[std::strspn(end, " \t\r\n")] != '\0') {
    refuse(std::string(limit.assignment.substr(0, limit.assignment.size() - 1)) + " is \"" + text +
           "\", but");
  }
  return seconds;
}

}  // namespace

Limits read_limits() {
  static const auto symbols = [] {
    std::array<SEXP, kLimits.size()> all{};
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = Rf_install(kLimits[i].option);
    return all;
  }();
  static SEXP options_symbol = Rf_install(".Options");
  Limits limits;
  Twins twins = find_twins();
  for (SEXP cell = Rf_eval(options_symbol, R_BaseEnv); cell != R_NilValue; cell = CDR(cell)) {
    SEXP tag = TAG(cell);
    for (std::size_t i = 0; i < kLimits.size(); ++i) {
      if (tag != symbols[i] || CAR(cell) == R_NilValue) continue;
      limits.*kLimits[i].field = from_option(kLimits[i], CAR(cell));
      twins[i] = nullptr;
    }
  }
  for (std::size_t i = 0; i < kLimits.size(); ++i) {
    if (twins[i] != nullptr && *twins[i] != '\0') {
      limits.*kLimits[i].field = from_twin(kLimits[i], twins[i]);
    }
  }
  return limits;
}

void follow_limits(const Limits& masters) {
  static Limits followed = read_limits();
  for (const Limit& limit : kLimits) {
    if (masters.*limit.field == followed.*limit.field) continue;
    followed.*limit.field = masters.*limit.field;
    with_r([&] {
      SEXP call = PROTECT(Rf_lang2(Rf_install("options"), Rf_ScalarReal(masters.*limit.field)));
      SET_TAG(CDR(call), Rf_install(limit.option));
      Rf_eval(call, R_BaseEnv);
      UNPROTECT(1);
      return R_NilValue;
    });
  }
}

SEXP limits_to_r(const Limits& limits) {
  return with_r([&] {
    SEXP values = PROTECT(Rf_allocVector(REALSXP, kLimits.size()));
    SEXP names = PROTECT(Rf_allocVector(STRSXP, kLimits.size()));
    for (std::size_t i = 0; i < kLimits.size(); ++i) {
      REAL(values)[i] = limits.*kLimits[i].field;
      SET_STRING_ELT(names, static_cast<R_xlen_t>(i), Rf_mkChar(kLimits[i].option));
    }
    Rf_setAttrib(values, R_NamesSymbol, names);
    UNPROTECT(2);
    return values;
  });
}

}  // namespace rmpipp::session
