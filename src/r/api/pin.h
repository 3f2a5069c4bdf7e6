#pragma once

#include <Rinternals.h>

namespace rmpipp {

// Keeps an R object alive, and makes R copy it before a change. Unlike R_ReleaseObject(), letting
// go takes constant time. Making a pin allocates, so it belongs inside with_r().
class Pin {
 public:
  Pin() = default;
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();

  // Once only.
  void hold(SEXP object);
  [[nodiscard]] SEXP get() const { return TAG(cell_); }

 private:
  SEXP cell_ = nullptr;
};

}  // namespace rmpipp
