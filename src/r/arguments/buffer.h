// A receive buffer. Rmpi writes into the buffer's memory, and so into every variable that shares
// it. Here the result is a new vector, assigned to the variable or element that the caller named.
// Only a vector that nothing else refers to, such as `double(n)`, is written into.
#pragma once

#include <Rcpp/Lightest>
#include <vector>

#include "base/payload.h"
#include "protocol/fingerprint.h"

namespace rmpipp::calls {

// The variable or element that `code` stands for, as `x` in `(x)` or `x <- double(n)`, or NULL.
SEXP place_in(SEXP code);

class Buffer {
 public:
  // `described` is what with_buffer() gives in R, and has to be kept alive. Throws if its value is
  // not of `type`.
  Buffer(SEXP described, Format type, const char* name);

  static SEXP value_of(SEXP described) {
    return TYPEOF(described) == VECSXP ? VECTOR_ELT(described, 0) : described;
  }

  [[nodiscard]] SEXP described() const { return described_; }
  [[nodiscard]] Format type() const { return type_; }
  [[nodiscard]] SEXP value() const { return value_; }
  // In elements. Text needs no room.
  [[nodiscard]] Count capacity() const;
  // True if the caller wrote a variable's name, but that variable is not in the caller's sight.
  [[nodiscard]] bool is_astray() const { return place_ != R_NilValue && home_ == R_NilValue; }

  // The buffer with `payloads` at its start, which is also assigned. Unprotected.
  SEXP fill(const std::vector<Payload>& payloads) const;
  void assign(SEXP result) const;

 private:
  [[nodiscard]] bool fill_in_place(const std::vector<Payload>& payloads) const;

  SEXP described_;
  SEXP value_;
  SEXP place_;
  Format type_;
  // The environment that has the variable. The caller's frame keeps it alive.
  SEXP home_ = R_NilValue;
  SEXP variable_ = R_NilValue;
};

}  // namespace rmpipp::calls
