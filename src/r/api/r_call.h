// The one place where R's longjmp becomes a C++ exception.
#pragma once

#include <Rinternals.h>

#include <exception>
#include <initializer_list>
#include <type_traits>

namespace rmpipp {

SEXP run_protected(SEXP (*body)(void*), void* data);

// How many objects are on R's protection stack.
inline int protection_depth() {
  PROTECT_INDEX depth = 0;
  R_ProtectWithIndex(R_NilValue, &depth);
  UNPROTECT(1);
  return depth;
}

// Runs `body`, which may call R's API and may throw, also between PROTECT and UNPROTECT. An R jump
// skips the destructors of `body`'s own locals, so state that needs one belongs outside it.
// Gives its value, or R's NULL if it has none.
template <class Body>
SEXP with_r(Body&& body) {
  struct Invocation {
    Body& body;
    SEXP result;  // not returned through R, which would count that as a reference for good
    std::exception_ptr thrown;
  } invocation{body, R_NilValue, nullptr};
  run_protected(
      [](void* data) -> SEXP {
        auto& current = *static_cast<Invocation*>(data);
        const int depth = protection_depth();
        try {
          if constexpr (std::is_void_v<decltype(current.body())>) {
            current.body();
          } else {
            current.result = current.body();
          }
        } catch (...) {
          current.thrown = std::current_exception();
          UNPROTECT(protection_depth() - depth);
        }
        return R_NilValue;
      },
      &invocation);
  if (invocation.thrown) std::rethrow_exception(invocation.thrown);
  return invocation.result;
}

// It can jump, like R's own functions.
SEXP package_namespace();

// Calls a function of the package's namespace. The arguments are passed as values, even if they
// are calls, and must be protected by the caller.
SEXP call_package(const char* function, std::initializer_list<SEXP> arguments = {});

}  // namespace rmpipp
