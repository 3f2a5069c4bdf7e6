// R's interrupt flag, which can be read where R's handlers must not run.
#pragma once

#include <Rinternals.h>
// After Rinternals.h.
#include <R_ext/GraphicsEngine.h>

#include <utility>

namespace rmpipp::session {

inline bool interrupt_is_pending() { return R_interrupts_pending != 0; }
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

}  // namespace rmpipp::session
