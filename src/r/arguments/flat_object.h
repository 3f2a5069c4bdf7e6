// The numbers of a nested list as one vector of doubles, and back.
#pragma once

#include <Rinternals.h>

#include <string>
#include <vector>

#include "base/payload.h"
#include "protocol/fingerprint.h"

namespace rmpipp::calls {

// Throws Error if the vector's class keeps something other than its numbers in it.
void refuse_packed_numbers(SEXP vector, const std::string& path);

// Whether a short vector is of integers may differ between ranks, as when one has summed nothing.
// So it is followed by one more number, from which the reduction tells if it was on all of them.
class FlatObject {
 public:
  // `object` must outlive this. Throws Error, with the path, at a part that is not numbers.
  FlatObject(SEXP object, Reduction reduction);

  [[nodiscard]] Count count() const { return count_; }
  std::string take_layout() { return std::move(layout_); }
  [[nodiscard]] Payload numbers() const;
  // A new object like the first, with these numbers. Unprotected.
  [[nodiscard]] SEXP rebuild(const std::vector<Payload>& reduced) const;

 private:
  void describe(SEXP part, int depth);
  void describe_attributes(SEXP part);
  void pack(SEXP part, double*& next) const;
  SEXP unpack(SEXP part, const double*& next) const;

  SEXP object_;
  // What marks integers and doubles. The reduction leaves the first only if all ranks gave it.
  double integer_mark_;
  double real_mark_;
  Count count_ = 0;
  std::string layout_;
  std::string path_ = "x";
  std::vector<std::pair<SEXP, SEXP>> attributes_;
};

}  // namespace rmpipp::calls
