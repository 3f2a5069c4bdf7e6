// All that the package takes from outside R's public C API. Each use has its reason here, and says
// what would happen without it.
#pragma once

#include <Rinternals.h>
#include <Rversion.h>
#include <dlfcn.h>
// Needs Rinternals.h first. Declares the interrupt flags.
#include <R_ext/GraphicsEngine.h>

#include <cstdint>
#include <type_traits>
#include <utility>

namespace rmpipp {

// ---- In every version of R

// R's public check for an interrupt runs handlers and jumps, which the engine's loop cannot allow,
// and no public call holds one back. Without these flags, Ctrl-C would not end a wait.
inline bool interrupt_is_pending() { return R_interrupts_pending != 0; }
inline bool interrupt_is_due() { return interrupt_is_pending() && R_interrupts_suspended == FALSE; }
inline void set_interrupt_pending(bool pending) { R_interrupts_pending = pending ? 1 : 0; }

// Runs `body` unseen by the user's handlers, with interrupts held back. False if it failed.
template <class Body>
bool run_aside(Body body) {
  const auto suspended = std::exchange(R_interrupts_suspended, TRUE);
  const bool succeeded =
      R_ToplevelExec([](void* data) { (*static_cast<Body*>(data))(); }, &body) == TRUE;
  R_interrupts_suspended = suspended;
  return succeeded;
}

// Has R call `task` now and then while it computes or sleeps; once only. R offers this to its front
// ends alone, so the variables are looked up at run time. On an R without them, reports lack the
// stacks of busy slaves, and a busy slave without a supervisor hears of no query or cancellation.
inline void call_while_computing(void (*task)(), int longest_sleep_microseconds) {
  static void (*own_task)() = nullptr;
  static void (*earlier_task)() = nullptr;
  auto* hook = static_cast<void (**)()>(dlsym(RTLD_DEFAULT, "R_PolledEvents"));
  auto* longest_sleep = static_cast<int*>(dlsym(RTLD_DEFAULT, "R_wait_usec"));
  if (hook == nullptr || own_task != nullptr) return;
  own_task = task;
  earlier_task = std::exchange(*hook, [] {
    if (earlier_task != nullptr) earlier_task();
    own_task();
  });
  if (longest_sleep != nullptr && *longest_sleep == 0) *longest_sleep = longest_sleep_microseconds;
}

// ---- Only in versions of R that lack the public call

// Without these, no closure or environment could be looked into.
#if R_VERSION >= R_Version(4, 5, 0)
inline bool has_attributes(SEXP value) { return ANY_ATTRIB(value) != 0; }
inline SEXP parent_of(SEXP environment) { return R_ParentEnv(environment); }
inline SEXP environment_of(SEXP closure) { return R_ClosureEnv(closure); }
inline SEXP formals_of(SEXP closure) { return R_ClosureFormals(closure); }
inline SEXP body_of(SEXP closure) { return R_ClosureBody(closure); }
#else
inline bool has_attributes(SEXP value) { return ATTRIB(value) != R_NilValue; }
inline SEXP parent_of(SEXP environment) { return ENCLOS(environment); }
inline SEXP environment_of(SEXP closure) { return CLOENV(closure); }
inline SEXP formals_of(SEXP closure) { return FORMALS(closure); }
inline SEXP body_of(SEXP closure) { return BODY(closure); }
#endif

// Asks for the first cell of the attributes to be cached. Without it, long lists are slower to
// send.
inline void prefetch_attributes([[maybe_unused]] SEXP owner) {
#if R_VERSION < R_Version(4, 6, 0)
  __builtin_prefetch(ATTRIB(owner));
#endif
}

// Calls `visit(symbol, value)` for each attribute as it is stored. attributes() would expand
// automatic row names.
template <class Visit>
void for_each_attribute(SEXP owner, Visit&& visit) {
#if R_VERSION >= R_Version(4, 6, 0)
  R_mapAttrib(
      owner,
      [](SEXP symbol, SEXP value, void* data) -> SEXP {
        (*static_cast<std::remove_reference_t<Visit>*>(data))(symbol, value);
        return nullptr;
      },
      &visit);
#else
  for (SEXP cell = ATTRIB(owner); cell != R_NilValue; cell = CDR(cell)) visit(TAG(cell), CAR(cell));
#endif
}

struct Binding {
  enum class State : std::uint8_t { absent, active, value, forced, delayed };
  State state = State::absent;
  SEXP value = nullptr;        // for `value` and `forced`; R_MissingArg for a missing argument
  SEXP code = nullptr;         // for `delayed`
  SEXP environment = nullptr;  // in which that code will run
};

// A variable of `environment` itself. It runs none of the user's code, as get() would: shipping a
// closure would then evaluate every argument of the function that made it. It can jump.
inline Binding binding_of(SEXP symbol, SEXP environment) {
  using State = Binding::State;
#if R_VERSION >= R_Version(4, 6, 0)
  switch (R_GetBindingType(symbol, environment)) {
    case R_BindingTypeUnbound:
      return {};
    case R_BindingTypeActive:
      return {State::active};
    case R_BindingTypeMissing:
      return {State::value, R_MissingArg};
    case R_BindingTypeValue:
      return {State::value, R_getVar(symbol, environment, FALSE)};
    case R_BindingTypeForced:
      return {State::forced, R_getVar(symbol, environment, FALSE)};
    case R_BindingTypeDelayed:
      break;
  }
  return {State::delayed, nullptr, R_DelayedBindingExpression(symbol, environment),
          R_DelayedBindingEnvironment(symbol, environment)};
#else
  if (R_existsVarInFrame(environment, symbol) == FALSE) return {};
  if (R_BindingIsActive(symbol, environment) != FALSE) return {State::active};
  SEXP stored = Rf_findVarInFrame(environment, symbol);
  if (TYPEOF(stored) != PROMSXP) return {State::value, stored};
  // An argument that was passed on through `...` is a promise of a promise.
  SEXP promise = stored;
  while (PRVALUE(promise) == R_UnboundValue && TYPEOF(PRCODE(promise)) == PROMSXP) {
    promise = PRCODE(promise);
  }
  if (PRVALUE(promise) != R_UnboundValue) return {State::forced, Rf_eval(stored, R_BaseEnv)};
  return {State::delayed, nullptr, R_PromiseExpr(promise), PRENV(promise)};
#endif
}

}  // namespace rmpipp
