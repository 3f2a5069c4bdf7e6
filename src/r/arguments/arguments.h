// Checks of the arguments that Rmpi's calls share. They are made here and not in R, because a
// check in R takes longer than a small message does. Each throws an Error that names the argument.
#pragma once

#include <Rinternals.h>

#include <string>

#include "protocol/request.h"

namespace rmpipp::calls {

[[noreturn]] void refuse(const char* name, const std::string& wanted, SEXP value);

// The number of a communicator, request or status.
std::int32_t check_number(SEXP value, const char* name);

CommNumber check_comm(SEXP value, const char* name = "comm");
// Rmpi's types 1 to 4 as Format::integer, real, text and raw.
Format check_type(SEXP value, const char* name = "type");

Tag check_send_tag(SEXP value, const char* name = "tag");
Tag check_receive_tag(SEXP value, const char* name = "tag");

// True if `value` is this one whole number.
bool equals(SEXP value, std::int32_t number);

// The ranks that can be named on a communicator that is in use.
class Peers {
 public:
  explicit Peers(SEXP comm);

  [[nodiscard]] CommNumber number() const { return number_; }
  [[nodiscard]] bool plain() const { return plain_; }
  [[nodiscard]] Rank count() const { return count_; }
  [[nodiscard]] bool is_root(Rank root) const { return root == (inter_ ? kThisRoot : rank_); }

  [[nodiscard]] Rank check_destination(SEXP value) const;
  [[nodiscard]] Rank check_source(SEXP value) const;
  [[nodiscard]] Rank check_root(SEXP value, const char* name) const;

 private:
  Rank check_rank(SEXP value, const char* name) const;

  CommNumber number_;
  Rank rank_ = 0;
  Rank count_ = 0;
  bool plain_ = false;
  bool inter_ = false;
};

}  // namespace rmpipp::calls
