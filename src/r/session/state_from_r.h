// Reads the detector's structs from R lists with the same field names. A field that is left out
// keeps its default, and an enum is given by the name that reports use.
#pragma once

#include <Rcpp/Lightest>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include "diagnose/wording.h"

namespace rmpipp {

// In the order of each struct's RMPIPP_FIELDS.
inline const char* field_names(const Group& /*unused*/) { return "first size"; }
inline const char* field_names(const Need& /*unused*/) { return "from tag comm group is_moving"; }
inline const char* field_names(const Channel& /*unused*/) { return "peer sent received"; }
inline const char* field_names(const Round& /*unused*/) { return "comm number"; }
inline const char* field_names(const Unread& /*unused*/) { return "from tag comm bytes"; }
inline const char* field_names(const PastOperation& /*unused*/) { return "call detail ago failed"; }
inline const char* field_names(const Whereabouts& /*unused*/) { return "site code stack age"; }
inline const char* field_names(const SlaveError& /*unused*/) {
  return "command_id replied message traceback";
}
inline const char* field_names(const Wait& /*unused*/) {
  return "id kind quorum needs comm group fingerprint deed";
}
inline const char* field_names(const Fingerprint& /*unused*/) {
  return "operation root type count reduction algorithm shape counts own_count";
}
inline const char* field_names(const Death& /*unused*/) {
  return "rank incarnation kind host pid signal exit_status rss call command_id element log_path "
         "log_tail";
}
inline const char* field_names(const RankState& /*unused*/) {
  return "rank answered supervised activity host pid call seconds cpu without_cpu rss restarts "
         "command_id "
         "wait polled held_back channels rounds unread error death where recent log_path log_tail";
}

class FromR {
 public:
  template <class T>
  static T get(SEXP value) {
    T result{};
    read(value, result);
    return result;
  }

 private:
  static void read(SEXP value, std::string& into) { into = Rcpp::as<std::string>(value); }

  template <class T>
  static void read(SEXP value, std::optional<T>& into) {
    read(value, into.emplace());
  }

  template <class T>
  static void read(SEXP value, std::vector<T>& into) {
    for (SEXP item : Rcpp::List(value)) read(item, into.emplace_back());
  }

  template <class T>
  static void read(SEXP value, T& into) {
    if constexpr (has_last_value<T>) {
      const auto name = get<std::string>(value);
      for (int code = 0; code <= static_cast<int>(last_of(T{})); ++code) {
        into = static_cast<T>(code);
        if (name == name_of(into)) return;
      }
      throw Error("\"" + name + "\" is not a value of this field.");
    } else if constexpr (is_scalar<T>) {
      into = static_cast<T>(Rcpp::as<std::conditional_t<std::is_enum_v<T>, int, double>>(value));
    } else {
      read_fields(value, into);
    }
  }

  template <class T>
  static void read_fields(const Rcpp::List& list, T& into) {
    std::istringstream names(field_names(into));
    const auto read_next = [&](auto& field) {
      std::string name;
      if (!(names >> name)) throw Error("A field of the state has no name.");
      if (!list.containsElementNamed(name.c_str())) return;
      if (SEXP value = list[name]; !Rf_isNull(value)) read(value, field);
    };
    std::apply([&](auto&... field) { (read_next(field), ...); }, into.fields());
  }
};

}  // namespace rmpipp
