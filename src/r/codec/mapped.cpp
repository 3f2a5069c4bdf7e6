// ALTREP vectors over copy-on-write memory. R reads and writes the mapping in place, and the
// kernel copies the pages that are written.
#include <Rinternals.h>
// Needs Rinternals.h first.
#include <R_ext/Altrep.h>

#include <array>
#include <cstdint>
#include <unordered_map>

#include "r/codec/codec.h"
#include "r/codec/vectors.h"

namespace rmpipp::codec {
namespace {

struct MappedVector {
  Part part;
  R_xlen_t length = 0;
};

// By address. Never destroyed, since R's vectors may be read until the process ends.
auto& mappings() {
  static auto* const all = new std::unordered_map<const std::byte*, MappedVector>;
  return *all;
}

std::size_t total_bytes = 0;

// A vector that was released early is empty.
const MappedVector& mapping_of(SEXP vector) {
  static const MappedVector none;
  const auto* mapping = static_cast<MappedVector*>(R_ExternalPtrAddr(R_altrep_data1(vector)));
  return mapping != nullptr ? *mapping : none;
}

void release(SEXP handle) {
  const auto* mapping = static_cast<MappedVector*>(R_ExternalPtrAddr(handle));
  if (mapping == nullptr) return;
  R_ClearExternalPtr(handle);
  total_bytes -= mapping->part.size;
  const std::byte* address = mapping->part.data;
  mappings().erase(address);
}

template <class T>
T element_at(SEXP vector, R_xlen_t index) {
  return reinterpret_cast<const T*>(mapping_of(vector).part.data)[index];
}

// No DLL is named, so the methods outlive an unloaded namespace, as the shared object does.
template <class Make, class SetElement, class Get>
R_altrep_class_t make_class(const char* name, Make make, SetElement set_element, Get get) {
  const R_altrep_class_t type = make(name, "rmpipp", nullptr);
  R_set_altrep_Length_method(type, [](SEXP vector) { return mapping_of(vector).length; });
  R_set_altvec_Dataptr_method(type, [](SEXP vector, Rboolean /*writable*/) -> void* {
    return mapping_of(vector).part.data;
  });
  R_set_altvec_Dataptr_or_null_method(
      type, [](SEXP vector) -> const void* { return mapping_of(vector).part.data; });
  set_element(type, get);
  return type;
}

R_altrep_class_t new_class(Element element) {
  switch (element) {
    case Element::real:
      return make_class("mapped_real", R_make_altreal_class, R_set_altreal_Elt_method,
                        element_at<double>);
    case Element::integer:
      return make_class("mapped_integer", R_make_altinteger_class, R_set_altinteger_Elt_method,
                        element_at<int>);
    case Element::logical:
      return make_class("mapped_logical", R_make_altlogical_class, R_set_altlogical_Elt_method,
                        element_at<int>);
    case Element::complex:
      return make_class("mapped_complex", R_make_altcomplex_class, R_set_altcomplex_Elt_method,
                        element_at<Rcomplex>);
    default:
      return make_class("mapped_raw", R_make_altraw_class, R_set_altraw_Elt_method,
                        element_at<Rbyte>);
  }
}

R_altrep_class_t class_for(Element element) {
  static std::array<R_altrep_class_t, static_cast<std::size_t>(last_of(Element{})) + 1> classes{};
  R_altrep_class_t& type = classes.at(static_cast<std::size_t>(element));
  if (R_SEXP(type) == nullptr) type = new_class(element);
  return type;
}

bool can_map(const Part& part) {
  // Automatic row names are two integers, which R 4.6 takes for the names themselves if ALTREP.
  if (part.size <= 2 * sizeof(int)) return false;
  const std::size_t alignment = std::min(size_of(part.element), alignof(double));
  return part.storage && part.storage->copy_on_write() && part.element != Element::bytes &&
         reinterpret_cast<std::uintptr_t>(part.data) % alignment == 0 &&
         mappings().count(part.data) == 0;  // two vectors would see each other's writes
}

// For a value that at most its one parent refers to.
void release_within(SEXP value, int depth) {
  constexpr int kDeepest = 8;
  if (ALTREP(value) != 0) {
    const Element element = element_of(TYPEOF(value));
    if (element != Element::bytes && R_altrep_inherits(value, class_for(element)) == TRUE) {
      release(R_altrep_data1(value));
    }
  } else if (TYPEOF(value) == VECSXP && depth < kDeepest) {
    for (R_xlen_t i = 0; i < XLENGTH(value); ++i) {
      if (!MAYBE_SHARED(VECTOR_ELT(value, i))) release_within(VECTOR_ELT(value, i), depth + 1);
    }
  }
}

}  // namespace

SEXP map_vector(const Part& part) {
  if (!can_map(part)) return nullptr;
  SEXP handle = PROTECT(R_MakeExternalPtr(nullptr, R_NilValue, R_NilValue));
  R_RegisterCFinalizerEx(handle, release, FALSE);
  MappedVector& mapping = mappings()[part.data];
  mapping = {part, static_cast<R_xlen_t>(part.size / size_of(part.element))};
  total_bytes += part.size;
  R_SetExternalPtrAddr(handle, &mapping);
  SEXP vector = R_new_altrep(class_for(part.element), handle, R_NilValue);
  UNPROTECT(1);
  return vector;
}

std::size_t mapped_bytes() { return total_bytes; }

std::size_t unmap_unreferenced(SEXP value) {
  const std::size_t before = total_bytes;
  if (before > 0 && NO_REFERENCES(value)) release_within(value, 0);
  return before - total_bytes;
}

}  // namespace rmpipp::codec
