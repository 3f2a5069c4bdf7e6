// The one place where R's longjmp becomes a C++ exception, and the one owner of R objects.
#pragma once

#include <Rinternals.h>

#include <exception>
#include <initializer_list>

namespace rmpipp {

SEXP run_protected(SEXP (*body)(void*), void* data);

// Runs `body`, which may call R's API and may throw. An R jump skips the destructors of `body`'s
// own locals, so state that needs one belongs outside it.
template <class Body>
SEXP with_r(Body&& body) {
  struct Frame {
    Body& body;
    std::exception_ptr thrown;
  } frame{body, nullptr};
  SEXP result = run_protected(
      [](void* data) -> SEXP {
        auto& current = *static_cast<Frame*>(data);
        try {
          return current.body();
        } catch (...) {
          current.thrown = std::current_exception();
          return R_NilValue;
        }
      },
      &frame);
  if (frame.thrown) std::rethrow_exception(frame.thrown);
  return result;
}

// Calls a function of the package's namespace. The arguments are passed as values, even if they
// are calls, and must be protected by the caller.
SEXP call_package(const char* function, std::initializer_list<SEXP> arguments = {});

}  // namespace rmpipp
