// How vectors of one type travel in a collective. Text has no counts to agree on, except on a plain
// communicator, where it is the bytes of one string, as a C program would see them.
#pragma once

#include <vector>

#include "r/arguments/arguments.h"
#include "r/arguments/buffer.h"

namespace rmpipp::calls {

class TypedVector {
 public:
  TypedVector() = default;
  TypedVector(Format type, const Peers& peers) : type_(type), plain_(peers.plain()) {}

  [[nodiscard]] Format type() const { return type_; }
  [[nodiscard]] Format wire_type() const { return is_bare_text() ? Format::raw : type_; }
  [[nodiscard]] bool is_counted() const { return type_ != Format::text || plain_; }

  // Converts `x` if need be.
  [[nodiscard]] Payload pack(SEXP x) const;
  // Both give kAnyCount unless the typed is counted.
  [[nodiscard]] Count count(const Payload& payload) const;
  [[nodiscard]] Count room(SEXP buffer) const;
  // The start of `x` in pieces of these lengths.
  [[nodiscard]] std::vector<Payload> cut(SEXP x, const std::vector<Count>& counts) const;
  // The length of each of `ranks` equal pieces of the text `x`.
  static Count equal_share(SEXP x, Rank ranks);

  // Unprotected. The shape of `buffer` says whether single strings are pasted.
  [[nodiscard]] SEXP unpack(const std::vector<Payload>& payloads, SEXP buffer = R_NilValue) const;
  [[nodiscard]] SEXP fill(const Buffer& buffer, const std::vector<Payload>& payloads) const;

 private:
  [[nodiscard]] bool is_bare_text() const { return type_ == Format::text && plain_; }

  Format type_ = Format::raw;
  bool plain_ = false;
};

// One whole number from 0 for each rank.
std::vector<Count> check_counts(SEXP value, const Peers& peers, const char* name);

}  // namespace rmpipp::calls
