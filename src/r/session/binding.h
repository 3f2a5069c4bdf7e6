// tools/generate puts every binding between BEGIN_BINDING and END_BINDING, so that an Error reaches
// R as an `rmpipp_error`.
#pragma once

#include <Rinternals.h>

#include <new>
#include <string>

#include "base/error.h"

#define BEGIN_BINDING BEGIN_RCPP return rmpipp::session::guarded([&]() -> SEXP {
#define END_BINDING \
  });               \
  END_RCPP

namespace rmpipp::session {

[[noreturn]] void raise_error(const std::string& problem);
[[noreturn]] void raise_out_of_memory();

template <class Body>
auto guarded(Body&& body) -> decltype(body()) {
  std::string problem;
  try {
    return body();
  } catch (const Error& error) {
    problem = error.what();
  } catch (const std::bad_alloc&) {
    raise_out_of_memory();
  }
  raise_error(problem);
}

}  // namespace rmpipp::session
