#include "r/session/fault_value.h"

#include <functional>
#include <string>
#include <type_traits>

#include "diagnose/explain.h"
#include "diagnose/wording.h"
#include "r/api/r_call.h"
#include "r/codec/text.h"

namespace rmpipp {
namespace {

// Measurements that use a value of their own for "unknown".
struct Measured {
  double value;
  bool known;
};

SEXP utf8_element(const std::string& text) {
  return Rf_mkCharCE(valid_utf8(text).c_str(), codec::is_c_locale() ? CE_NATIVE : CE_UTF8);
}

SEXP to_r(SEXP value) { return value; }
SEXP to_r(const std::string& text) { return Rf_ScalarString(utf8_element(text)); }
SEXP to_r(std::int32_t number) { return Rf_ScalarInteger(number); }

// A vector with `get(row)` for each row, of the type that suits what that gives.
template <class Row, class Get>
SEXP column(const std::vector<Row>& rows, Get get) {
  using Value = std::decay_t<std::invoke_result_t<Get, const Row&>>;
  constexpr bool is_list = std::is_same_v<Value, SEXP>;
  constexpr bool is_text = std::is_convertible_v<Value, std::string>;
  constexpr bool is_whole = std::is_integral_v<Value>;
  constexpr SEXPTYPE type = is_list ? VECSXP : (is_text ? STRSXP : (is_whole ? INTSXP : REALSXP));

  const auto size = static_cast<R_xlen_t>(rows.size());
  SEXP values = PROTECT(Rf_allocVector(type, size));
  for (R_xlen_t i = 0; i < size; ++i) {
    const Value& value = std::invoke(get, rows[i]);
    if constexpr (is_list) {
      SET_VECTOR_ELT(values, i, value);
    } else if constexpr (is_text) {
      SET_STRING_ELT(values, i, utf8_element(value));
    } else if constexpr (is_whole) {
      INTEGER(values)[i] = static_cast<int>(value);
    } else if constexpr (std::is_same_v<Value, Measured>) {
      REAL(values)[i] = value.known ? value.value : NA_REAL;
    } else {
      REAL(values)[i] = value;
    }
  }
  UNPROTECT(1);
  return values;
}

template <class T>
SEXP to_r(const std::vector<T>& values) {
  return column(values, [](const T& value) -> const T& { return value; });
}

// A named list, protected from its construction until done(). Names end with "".
class Record {
 public:
  explicit Record(std::vector<const char*> names)
      : list_(PROTECT(Rf_mkNamed(VECSXP, names.data()))) {}

  template <class T>
  Record& add(const T& value) {
    SET_VECTOR_ELT(list_, filled_++, to_r(value));
    return *this;
  }
  SEXP done() {
    UNPROTECT(1);
    return list_;
  }
  SEXP done_as_frame(std::size_t rows) {
    SEXP row_names = PROTECT(Rf_allocVector(INTSXP, 2));
    INTEGER(row_names)[0] = NA_INTEGER;
    INTEGER(row_names)[1] = -static_cast<int>(rows);
    Rf_setAttrib(list_, R_RowNamesSymbol, row_names);
    Rf_setAttrib(list_, R_ClassSymbol, PROTECT(Rf_mkString("data.frame")));
    UNPROTECT(2);
    return done();
  }

 private:
  SEXP list_;
  R_xlen_t filled_ = 0;
};

Measured bytes_if_known(std::uint64_t bytes) { return {static_cast<double>(bytes), bytes > 0}; }

SEXP status_frame(const std::vector<StatusRow>& rows) {
  using Row = const StatusRow&;
  Record frame({"rank", "host", "pid", "state", "call", "waiting_for", "seconds", "cpu", "rss",
                "restarts", "element", ""});
  frame.add(column(rows, &StatusRow::rank));
  frame.add(column(rows, &StatusRow::host));
  frame.add(column(rows, [](Row row) { return row.pid > 0 ? row.pid : NA_INTEGER; }));
  frame.add(column(rows, [](Row row) { return name_of(row.activity); }));
  frame.add(column(rows, &StatusRow::call));
  frame.add(column(rows, &StatusRow::waiting_for));
  frame.add(column(rows, &StatusRow::seconds));
  frame.add(column(rows, [](Row row) { return Measured{row.cpu, row.cpu >= 0}; }));
  frame.add(column(rows, [](Row row) { return bytes_if_known(row.rss); }));
  frame.add(column(rows, &StatusRow::restarts));
  frame.add(column(rows, [](Row row) {
    return Measured{static_cast<double>(row.element), row.element > 0};
  }));
  return frame.done_as_frame(rows.size());
}

SEXP deaths_frame(const std::vector<Death>& deaths) {
  using Row = const Death&;
  Record frame({"rank", "kind", "host", "pid", "signal", "exit_status", "rss", "call", "element",
                "log", "log_tail", "account", ""});
  frame.add(column(deaths, &Death::rank));
  frame.add(column(deaths, [](Row row) { return name_of(row.kind); }));
  frame.add(column(deaths, &Death::host));
  frame.add(column(deaths, &Death::pid));
  frame.add(column(deaths, [](Row row) { return row.signal != 0 ? row.signal : NA_INTEGER; }));
  frame.add(column(deaths, [](Row row) { return row.signal == 0 ? row.exit_status : NA_INTEGER; }));
  frame.add(column(deaths, [](Row row) { return bytes_if_known(row.rss); }));
  frame.add(column(deaths, &Death::call));
  frame.add(column(deaths, [](Row row) {
    return Measured{static_cast<double>(row.element), row.element > 0};
  }));
  frame.add(column(deaths, &Death::log_path));
  frame.add(column(deaths, [](Row row) { return to_r(row.log_tail); }));
  frame.add(column(deaths, account_of));
  return frame.done_as_frame(deaths.size());
}

std::string kind_name(FaultKind kind) {
  return choose_name(kind, "usage", "spawn", "slave_error", "slave_died", "deadlock", "mismatch",
                     "timeout", "interrupted");
}

std::string kind_name(NoticeKind kind) {
  return choose_name(kind, "error", "warning", "shipment_failed", "replaced", "died", "unreceived");
}

SEXP notice_record(const Notice& notice) {
  Record record({"kind", "rank", "call", "message", "traceback", ""});
  record.add(kind_name(notice.kind)).add(notice.rank).add(notice.call).add(notice.message);
  return record.add(notice.traceback).done();
}

}  // namespace

SEXP fault_to_r(const Fault& fault) {
  const std::vector<Rank> ranks = fault.ranks.list();
  return with_r([&] {
    Record record({"kind", "headline", "details", "ranks", "status", "log", "deaths", "path", ""});
    record.add(kind_name(fault.kind)).add(fault.headline).add(fault.details);
    record.add(ranks).add(status_frame(fault.status));
    record.add(Rf_mkString(fault.log.c_str()));  // a path keeps its bytes
    return record.add(deaths_frame(fault.deaths)).add(fault.path).done();
  });
}

SEXP status_to_r(const std::vector<StatusRow>& rows) {
  return with_r([&] { return status_frame(rows); });
}

SEXP notices_to_r(const std::vector<Notice>& notices) {
  return with_r([&] { return column(notices, notice_record); });
}

}  // namespace rmpipp
