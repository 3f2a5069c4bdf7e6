#include <Rcpp/Lightest>
#include <array>
#include <cstdlib>
#include <cstring>

#include "diagnose/wording.h"
#include "os/environment.h"
#include "r/api/r_call.h"
#include "r/session/limits.h"

namespace rmpipp::session {
namespace {

struct Limit {
  const char* option;
  const char* twin;
  double Limits::*field;
  const char* unit = "seconds";
};

constexpr std::array<Limit, 7> kLimits{{
    {"rmpipp.timeout", "RMPIPP_TIMEOUT", &Limits::timeout},
    {"rmpipp.report_after", "RMPIPP_REPORT_AFTER", &Limits::report_after},
    {"rmpipp.silence", "RMPIPP_SILENCE", &Limits::silence},
    {"rmpipp.grace", "RMPIPP_GRACE", &Limits::grace},
    {"rmpipp.spawn_timeout", "RMPIPP_SPAWN_TIMEOUT", &Limits::spawn_timeout},
    {"rmpipp.buffer", "RMPIPP_BUFFER", &Limits::buffer, "bytes"},
    {"rmpipp.memory", "RMPIPP_MEMORY", &Limits::memory, "bytes"},
}};
constexpr const char* kAllreduceOption = "rmpipp.allreduce";
using Twins = WatchedVariables<kLimits.size()>;

Twins::Strings find_twins() {
  static Twins twins = [] {
    Twins::Strings names{};
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = kLimits[i].twin;
    return Twins(names);
  }();
  return twins.values();
}

double from_option(const Limit& limit, SEXP value) {
  const bool is_time = std::strcmp(limit.unit, "seconds") == 0;
  if (is_time && Rf_isObject(value)) value = call_package("as_seconds", {value});
  const bool is_number = (TYPEOF(value) == REALSXP || Rf_isInteger(value)) && XLENGTH(value) == 1 &&
                         (!Rf_isObject(value) || Rf_inherits(value, "object_size"));
  const double amount = is_number ? Rf_asReal(value) : 0;
  if (!(amount > 0)) {
    throw Error(std::string("Option ") + limit.option + " must be a positive number of " +
                limit.unit + (is_time ? " or difftime" : "") + ", or Inf.");
  }
  return amount;
}

double from_twin(const Limit& limit, const char* text) {
  char* end = nullptr;
  const double amount = std::strtod(text, &end);
  if (!(amount > 0) || end[std::strspn(end, " \t\r\n")] != '\0') {
    throw Error(std::string(limit.twin) + " is \"" + text +
                "\", but must be a positive number of " + limit.unit + ", or Inf.");
  }
  return amount;
}

void set_option(const char* name, const Rcpp::RObject& value) {
  call_package("options", {Rcpp::List::create(Rcpp::Named(name) = value)});
}

}  // namespace

std::optional<Algorithm> algorithm_named(SEXP name) {
  if (TYPEOF(name) != STRSXP || XLENGTH(name) != 1) return std::nullopt;
  for (std::uint8_t i = 0; i <= static_cast<std::uint8_t>(last_of(Algorithm{})); ++i) {
    if (std::strcmp(CHAR(STRING_ELT(name, 0)), name_of(Algorithm{i})) == 0) return Algorithm{i};
  }
  return std::nullopt;
}

Limits read_limits() {
  static const auto symbols = [] {
    std::array<SEXP, kLimits.size() + 1> all{};
    for (std::size_t i = 0; i < kLimits.size(); ++i) all[i] = Rf_install(kLimits[i].option);
    all.back() = Rf_install(kAllreduceOption);
    return all;
  }();
  Limits limits;
  limits.allreduce = algorithm_named(Rf_GetOption1(symbols.back()));
  const Twins::Strings twins = find_twins();
  for (std::size_t i = 0; i < kLimits.size(); ++i) {
    if (SEXP value = Rf_GetOption1(symbols[i]); value != R_NilValue) {
      limits.*kLimits[i].field = from_option(kLimits[i], value);
    } else if (twins[i] != nullptr && *twins[i] != '\0') {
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
    set_option(limit.option, Rcpp::wrap(masters.*limit.field));
  }
  if (masters.allreduce == followed.allreduce) return;
  followed.allreduce = masters.allreduce;
  set_option(kAllreduceOption,
             masters.allreduce ? Rcpp::wrap(name_of(*masters.allreduce)) : R_NilValue);
}

SEXP limits_to_r(const Limits& limits) {
  Rcpp::NumericVector values;
  for (const Limit& limit : kLimits) values.push_back(limits.*limit.field, limit.option);
  return values;
}

}  // namespace rmpipp::session
