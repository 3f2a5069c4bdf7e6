#pragma once

#include <stdexcept>
#include <string>

namespace rmpipp {

// Something that a user can act on. The text names the cause and the fix, and reaches R as an
// `rmpipp_error`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Bytes from another process that do not have the form they should.
class Malformed : public Error {
 public:
  explicit Malformed(const std::string& what) : Error("a damaged message arrived: " + what) {}
  Malformed(const Malformed& damage, int sender)
      : Error("From rank " + std::to_string(sender) + ", " + damage.what() + ".") {}
};

}  // namespace rmpipp
