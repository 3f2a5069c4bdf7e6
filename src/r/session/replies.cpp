#include "r/session/replies.h"

#include <Rcpp/Lightest>
#include <array>

#include "diagnose/wording.h"
#include "r/api/r_call.h"
#include "r/codec/codec.h"
#include "r/session/fault_value.h"

namespace rmpipp::session {
namespace {

// A reply this small holds plain data, whose decoding raises no R error.
constexpr std::size_t kSurelyPlain = 96;

const char* name_of(Outcome outcome) {
  return choose_name(outcome, "value", "error", "cancelled", "timed_out", "evicted", "died",
                     "overdue", "interim");
}

// An R error on the way is raised again with the slave's rank in it.
SEXP decode_naming_rank(const Payload& payload, Rank rank) {
  struct Attempt {
    const Payload& payload;
    std::exception_ptr thrown;
  } attempt{payload, nullptr};
  const auto decode = [](void* data) -> SEXP {
    auto& current = *static_cast<Attempt*>(data);
    try {
      return codec::decode(current.payload);
    } catch (...) {
      current.thrown = std::current_exception();
      return R_NilValue;
    }
  };
  const auto blame = [](SEXP error, void* data) {
    SEXP slave = PROTECT(Rf_ScalarInteger(*static_cast<Rank*>(data)));
    SEXP call = PROTECT(Rf_lang3(Rf_install("blame_result"), error, slave));
    return Rf_eval(call, package_namespace());
  };
  SEXP value = with_r([&] { return R_withCallingErrorHandler(decode, &attempt, blame, &rank); });
  if (attempt.thrown) std::rethrow_exception(attempt.thrown);
  return value;
}

// NULL, with `problem` set, if it cannot be read.
SEXP decode_body(SlaveReply& item) {
  if (!item.problem.empty() || item.payload.parts.empty()) return R_NilValue;
  const Payload payload = std::exchange(item.payload, {});
  item.decoded_bytes = payload.size();
  const auto blame = [&item](const std::string& cause) {
    item.problem = "The master could not take in the result of slave " + std::to_string(item.from) +
                   ": " + cause;
    return R_NilValue;
  };
  try {
    if (item.decoded_bytes <= kSurelyPlain) return codec::decode(payload);
    return decode_naming_rank(payload, item.from);
  } catch (const Error& error) {
    return blame(error.what());
  } catch (const std::bad_alloc&) {
    return blame("it is out of memory.");
  }
}

SEXP reply_to_r(const SlaveReply& item, SEXP body) {
  using Rcpp::Named;
  const Rcpp::Shield<SEXP> death(item.death ? fault_to_r(*item.death) : R_NilValue);
  const bool started = !item.death || item.death->deaths.front().command_id == item.command_id;
  Rcpp::RObject overflow;
  if (const std::optional<Overflow>& over = item.overflow) {
    overflow = Rcpp::List::create(Named("growth") = over->growth,
                                  Named("capacity") = over->capacity, Named("limit") = over->limit);
  }
  return Rcpp::List::create(
      Named("rank") = item.from, Named("command_id") = static_cast<double>(item.command_id),
      Named("outcome") = name_of(item.outcome),
      Named("element") = static_cast<double>(item.element), Named("started") = started,
      Named("body") = body, Named("bytes") = static_cast<double>(item.decoded_bytes),
      Named("problem") = item.problem, Named("death") = static_cast<SEXP>(death),
      Named("overflow") = overflow);
}

bool has_names_at_most(SEXP value) {
  static SEXP attributes = Rf_install("attributes");
  const Rcpp::Shield<SEXP> call(Rf_lang2(attributes, value));
  const R_xlen_t count = Rf_xlength(Rf_eval(call, R_BaseEnv));
  return count == 0 || (count == 1 && Rf_getAttrib(value, R_NamesSymbol) != R_NilValue);
}

bool are_columns(SEXP values) {
  SEXP first = VECTOR_ELT(values, 0);
  const int type = TYPEOF(first);
  if (type != INTSXP && type != REALSXP && type != RAWSXP) return false;
  for (R_xlen_t i = 0; i < XLENGTH(values); ++i) {
    SEXP value = VECTOR_ELT(values, i);
    if (TYPEOF(value) != type || XLENGTH(value) != XLENGTH(first) || !has_names_at_most(value)) {
      return false;
    }
  }
  return XLENGTH(first) > 0 && XLENGTH(first) <= INT_MAX;
}

}  // namespace

SEXP replies_to_r(SlaveReplies& items) {
  Rcpp::List replies(items.size());
  R_xlen_t next = 0;
  for (SlaveReply& item : items) {
    const Rcpp::Shield<SEXP> body(decode_body(item));
    replies[next++] = reply_to_r(item, body);
  }
  return replies;
}

SEXP values_of(SlaveReplies& items) {
  const auto count = static_cast<R_xlen_t>(items.size());
  const Rcpp::Shield<SEXP> values(Rf_allocVector(VECSXP, count));
  bool are_clean = true;
  for (R_xlen_t i = 0; i < count; ++i) {
    SEXP body = SET_VECTOR_ELT(values, i, decode_body(items[i]));
    are_clean = are_clean && items[i].outcome == Outcome::value && TYPEOF(body) == VECSXP &&
                XLENGTH(body) == 1;
  }
  for (R_xlen_t i = 0; i < count; ++i) {
    SEXP body = VECTOR_ELT(values, i);
    SET_VECTOR_ELT(values, i, are_clean ? VECTOR_ELT(body, 0) : reply_to_r(items[i], body));
    if (are_clean) SET_VECTOR_ELT(body, 0, R_NilValue);
  }
  return are_clean ? static_cast<SEXP>(values) : call_package("settle_replies", {values});
}

SEXP shape_values(SEXP values, bool simplify) {
  return with_r([&] {
    const bool is_frame = simplify && XLENGTH(values) > 0 && are_columns(values);
    SEXP names = PROTECT(Rf_allocVector(STRSXP, XLENGTH(values)));
    std::array<char, 32> name{};
    for (R_xlen_t i = 0; i < XLENGTH(values); ++i) {
      std::snprintf(name.data(), name.size(), is_frame ? "X%d" : "slave%d",
                    static_cast<int>(i + 1));
      SET_STRING_ELT(names, i, Rf_mkChar(name.data()));
      if (is_frame) Rf_setAttrib(VECTOR_ELT(values, i), R_NamesSymbol, R_NilValue);
    }
    Rf_setAttrib(values, R_NamesSymbol, names);
    if (is_frame) {
      SEXP rows = PROTECT(Rf_allocVector(INTSXP, 2));
      INTEGER(rows)[0] = NA_INTEGER;
      INTEGER(rows)[1] = -static_cast<int>(XLENGTH(VECTOR_ELT(values, 0)));
      Rf_setAttrib(values, R_ClassSymbol, PROTECT(Rf_mkString("data.frame")));
      Rf_setAttrib(values, R_RowNamesSymbol, rows);
      UNPROTECT(2);
    }
    UNPROTECT(1);
    return values;
  });
}

}  // namespace rmpipp::session
