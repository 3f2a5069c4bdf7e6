// A walk that puts other objects in the place of some within a value. For use inside with_r().
#pragma once

#include <Rinternals.h>

#include <cstdint>

namespace rmpipp::codec {

class Rewriter {
 public:
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;

 protected:
  // What happens to a list, a call or the owner of an attribute when a part of it changes.
  enum class Change : std::uint8_t { in_place, in_copy };

  explicit Rewriter(Change change) : change_(change) {}
  virtual ~Rewriter() = default;

  // Each of these gives `value` itself or, unprotected, what is to take its place.
  virtual SEXP rewrite(SEXP value) = 0;
  // For an environment or a hash table. These may form cycles, so the walk stops at them.
  virtual SEXP rewrite_reference(SEXP value) = 0;
  SEXP rewrite_parts(SEXP value);

  // Rewrites what a reference holds, but for an environment's parent, and says whether any of it
  // changes. `into` gets the result: it is `from` itself, an empty one of its kind, or null.
  bool rewrite_contents(SEXP from, SEXP into);

  // Lists that wrap the same hash table have the same identity.
  static SEXP identity_of(SEXP reference);

 private:
  SEXP writable(SEXP current, SEXP original) const;
  SEXP rewrite_list(SEXP list);
  SEXP rewrite_cells(SEXP first);
  SEXP rewrite_closure(SEXP closure);
  SEXP rewrite_promise(SEXP promise);
  SEXP rewrite_attributes(SEXP current, SEXP original);
  bool rewrite_variable(SEXP symbol, SEXP from, SEXP into);
  bool rewrite_entries(SEXP from, SEXP into);

  Change change_;
};

}  // namespace rmpipp::codec
