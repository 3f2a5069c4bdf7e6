// Bindings by which an R becomes a slave and serves.
#include <unistd.h>

#include <Rcpp/Lightest>
#include <cstring>

#include "engine/pool/launch_code.h"
#include "os/signals.h"
#include "r/codec/codec.h"
#include "r/profiler/hooks.h"
#include "r/session/backend.h"
#include "r/session/session.h"
#include "r/session/slave_loop.h"
#include "supervisor/r_process.h"
#include "supervisor/supervisor.h"

using namespace rmpipp;

// [[Rcpp::export(rng = false)]]
void cpp_begin_slave() {
  outlive_user_signals();
  // A forked child can then still ask for its rank.
  session::comm_info(kWorld);
  profile::start_from_environment(session::comm_info(kPoolComm));
  session::tend_while_computing();
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_serve(int comm, int from, bool hands_over, SEXP state, SEXP failure) {
  return session::serve_commands({CommNumber{comm}, from, hands_over, state}, failure);
}

// [[Rcpp::export(rng = false)]]
std::string cpp_slave_stage() {
  constexpr std::array<const char*, 4> kNames{"between", "receiving", "running", "returning"};
  return kNames.at(static_cast<std::size_t>(session::slave_stage()));
}

// [[Rcpp::export(rng = false)]]
bool cpp_owes_reply() { return session::owes_reply(); }

// [[Rcpp::export(rng = false)]]
void cpp_send_interim(SEXP body) {
  if (session::is_forked()) return;
  session::perform("signalCondition", Interim{}, {codec::encode(body, Format::tree, "")});
}

// [[Rcpp::export(rng = false)]]
void cpp_leave() { session::perform("mpi.close.Rslaves", Leave{}); }

// [[Rcpp::export(rng = false)]]
void cpp_mark_element(double element, double limit) {
  session::mark_element(static_cast<Count>(element), limit);
}

// Replaces this R by a supervisor, before MPI has started.
// [[Rcpp::export(rng = false)]]
void cpp_become_supervisor(std::string program) {
  execl(program.c_str(), program.c_str(), std::string(kAdoptedFlag).c_str(), nullptr);
  throw Error("Cannot run " + program + ": " + std::strerror(errno) + ". Install rmpipp again.");
}

// An adopted rank that has started MPI supervises from within its own R. Gives TRUE if this R is
// to serve a pool itself, and FALSE once the master has gone.
// [[Rcpp::export(rng = false)]]
bool cpp_follow_master() {
  session::InProcess& backend = *session::own_engine();
  Engine& engine = backend.engine();
  session::forget_comms();
  engine.leave_pool();
  Supervisor supervisor(start_r);
  while (const std::optional<Open> open = engine.join_pool()) {
    if (!open->supervised) {
      backend.enter(*open);
      return true;
    }
    engine.set_host(supervisor);
    supervisor.serve(engine, *open);
    engine.set_host(backend.host());
  }
  return false;
}
