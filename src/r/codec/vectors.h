// Atomic vectors as parts and back, for callers that are already inside with_r().
#pragma once

#include <Rinternals.h>

#include <vector>

#include "base/payload.h"

namespace rmpipp::codec {

// Element::bytes for a type that no part can hold.
constexpr Element element_of(int type) {
  switch (type) {
    case RAWSXP:
      return Element::raw;
    case LGLSXP:
      return Element::logical;
    case INTSXP:
      return Element::integer;
    case REALSXP:
      return Element::real;
    case CPLXSXP:
      return Element::complex;
    default:
      return Element::bytes;
  }
}

SEXPTYPE type_of(Element element);

// A new vector, on huge pages if it is large, with a copy of `size` bytes.
SEXP copy_to_vector(Element element, const std::byte* data, std::size_t size);

// Fills `part`, which must outlive an R jump, with a view of `vector`.
void borrow_into(Part& part, SEXP vector);

SEXP vector_from(const Part& part);

// An ALTREP vector over a copy-on-write part, or null if the part has to be copied.
SEXP map_vector(const Part& part);

}  // namespace rmpipp::codec
