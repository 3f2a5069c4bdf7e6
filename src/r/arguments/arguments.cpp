#include "r/arguments/arguments.h"

#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "r/api/r_call.h"
#include "r/session/session.h"

namespace rmpipp::calls {
namespace {

constexpr std::int32_t kLargest = std::numeric_limits<std::int32_t>::max();

std::optional<std::int32_t> as_whole(SEXP value) {
  const int type = TYPEOF(value);
  if (type == INTSXP && XLENGTH(value) == 1) {
    const int number = INTEGER_ELT(value, 0);
    if (number != NA_INTEGER) return number;
  } else if (type == REALSXP && XLENGTH(value) == 1) {
    const double number = REAL_ELT(value, 0);
    if (std::abs(number) <= kLargest && number == static_cast<std::int32_t>(number)) {
      return static_cast<std::int32_t>(number);
    }
  }
  return std::nullopt;
}

}  // namespace

void refuse(const char* name, const std::string& wanted, SEXP value) {
  const std::string given = CHAR(STRING_ELT(call_package("describe_value", {value}), 0));
  throw Error("`" + std::string(name) + "` must be " + wanted + ", not " + given + ".");
}

bool equals(SEXP value, std::int32_t number) { return as_whole(value) == number; }

std::int32_t check_number(SEXP value, const char* name) {
  const std::int32_t number = as_whole(value).value_or(-1);
  if (number < 0) refuse(name, "a whole number from 0 upwards", value);
  return number;
}

CommNumber check_comm(SEXP value, const char* name) {
  return static_cast<CommNumber>(check_number(value, name));
}

Format check_type(SEXP value, const char* name) {
  constexpr std::array kTypes{Format::integer, Format::real, Format::text, Format::raw};
  const std::int32_t code = as_whole(value).value_or(0);
  if (code < 1 || code > 4) {
    refuse(name, "1 (integer), 2 (double), 3 (character) or 4 (raw)", value);
  }
  return kTypes[code - 1];
}

Tag check_send_tag(SEXP value, const char* name) { return check_number(value, name); }

Tag check_receive_tag(SEXP value, const char* name) {
  const auto tag = as_whole(value);
  if (!tag || *tag < kAnyTag) refuse(name, "a whole number from 0 upwards or mpi.any.tag()", value);
  return *tag;
}

Peers::Peers(SEXP comm) : number_(check_comm(comm)) {
  const CommInfo& info = session::comm_info(number_);
  rank_ = info.rank;
  plain_ = info.plain;
  inter_ = info.remote_size > 0;
  count_ = inter_ ? info.remote_size : info.size;
}

Rank Peers::check_rank(SEXP value, const char* name) const {
  const Rank rank = as_whole(value).value_or(-1);
  if (rank < 0 || rank >= count_) {
    refuse(name,
           "a rank of communicator " + std::to_string(static_cast<std::int32_t>(number_)) +
               ", from 0 to " + std::to_string(count_ - 1),
           value);
  }
  return rank;
}

Rank Peers::check_destination(SEXP value) const {
  return equals(value, kNoRank) ? kNoRank : check_rank(value, "dest");
}

Rank Peers::check_source(SEXP value) const {
  if (equals(value, kAnySource)) return kAnySource;
  return equals(value, kNoRank) ? kNoRank : check_rank(value, "source");
}

Rank Peers::check_root(SEXP value, const char* name) const {
  if (inter_ && equals(value, kThisRoot)) return kThisRoot;
  return inter_ && equals(value, kNoRank) ? kNoRank : check_rank(value, name);
}

}  // namespace rmpipp::calls
