#include "r/codec/vectors.h"

#include <cstring>
#include <new>
#include <utility>

#include "r/api/pin.h"
#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/codec.h"

namespace rmpipp::codec {
namespace {

struct BorrowedVector final : Storage {
  Pin vector;
  Pin backing;  // an ALTREP wrapper may swap the vector that it wraps
};

struct FreshVector final : Storage {
  Pin vector;
  bool handed_out = false;
};

std::byte* bytes_of(SEXP vector) {
  return static_cast<std::byte*>(const_cast<void*>(DATAPTR_RO(vector)));
}

std::size_t byte_size(SEXP vector) {
  return static_cast<std::size_t>(XLENGTH(vector)) * size_of(element_of(TYPEOF(vector)));
}

SEXP new_vector(Element element, std::size_t size) {
  SEXP vector = Rf_allocVector(type_of(element), static_cast<R_xlen_t>(size / size_of(element)));
  prefer_huge_pages(bytes_of(vector), size);
  return vector;
}

void check_whole_elements(Element element, std::size_t size) {
  if (size % size_of(element) != 0) throw Malformed("a vector ends inside an element");
}

SEXP leave_silently(SEXP /*condition*/, void* /*unused*/) {
  SEXP call = PROTECT(Rf_lang2(Rf_install("invokeRestart"), PROTECT(Rf_mkString("abort"))));
  Rf_eval(call, R_BaseEnv);
  UNPROTECT(2);
  return R_NilValue;
}

// As run_aside(), and an error is not printed.
template <class Body>
bool run_isolated(Body body) {
  return run_aside([&body] {
    R_withCallingErrorHandler([](void* inner) { return (*static_cast<Body*>(inner))(); }, &body,
                              leave_silently, nullptr);
  });
}

}  // namespace

SEXPTYPE type_of(Element element) {
  for (const SEXPTYPE type : {REALSXP, INTSXP, LGLSXP, CPLXSXP}) {
    if (element_of(static_cast<int>(type)) == element) return type;
  }
  return RAWSXP;
}

SEXP copy_to_vector(Element element, const std::byte* data, std::size_t size) {
  SEXP vector = new_vector(element, size);
  if (size > 0) std::memcpy(bytes_of(vector), data, size);
  return vector;
}

void borrow_into(Part& part, SEXP vector) {
  part.element = element_of(TYPEOF(vector));
  if (part.element == Element::bytes) {
    throw Error(std::string("A value of type ") + Rf_type2char(TYPEOF(vector)) +
                " cannot be sent as plain numbers or bytes.");
  }
  part.data = bytes_of(vector);
  part.size = byte_size(vector);
  part.storage = std::make_shared<BorrowedVector>();
  auto& storage = static_cast<BorrowedVector&>(*part.storage);
  storage.vector.hold(vector);
  if (ALTREP(vector) != 0) storage.backing.hold(R_altrep_data1(vector));
}

SEXP vector_from(const Part& part) {
  check_whole_elements(part.element, part.size);
  auto* fresh = dynamic_cast<FreshVector*>(part.storage.get());
  if (fresh != nullptr && !fresh->handed_out) {
    SEXP vector = fresh->vector.get();
    if (static_cast<SEXPTYPE>(TYPEOF(vector)) == type_of(part.element) &&
        byte_size(vector) == part.size) {
      fresh->handed_out = true;
      return vector;
    }
  }
  SEXP mapped = map_vector(part);
  return mapped != nullptr ? mapped : copy_to_vector(part.element, part.data, part.size);
}

Part allocate_vector(Element element, std::size_t size) {
  check_whole_elements(element, size);
  if (size / size_of(element) > static_cast<std::size_t>(R_XLEN_T_MAX)) throw std::bad_alloc();
  auto storage = std::make_shared<FreshVector>();
  const bool allocated = run_isolated([&] {
    storage->vector.hold(new_vector(element, size));
    return R_NilValue;
  });
  if (!allocated) throw std::bad_alloc();
  std::byte* data = bytes_of(storage->vector.get());
  return {element, data, size, std::move(storage)};
}

Part borrow_vector(SEXP vector) {
  Part part;
  with_r([&] { borrow_into(part, vector); });
  return part;
}

SEXP to_vector(const Part& part) {
  return with_r([&] { return vector_from(part); });
}

}  // namespace rmpipp::codec
