#include "r/session/slave_loop.h"

#include <Rcpp/Lightest>
#include <array>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/codec.h"
#include "r/session/backend.h"
#include "r/session/limits.h"
#include "r/session/session.h"
#include "r/session/shipments.h"
#include "r/session/supplies.h"

namespace rmpipp::session {
namespace {

using Strings = std::vector<std::string>;

// A slave that has slept this long is unlikely to be held up by a collection.
constexpr Seconds kIdleEnough = 0.02;

SlaveStage stage = SlaveStage::between;
CommandKind running = CommandKind::run;
bool is_replay = false;
// From a command of a map until one that is not, this R mirrors its master's session.
bool is_mirroring = false;
Seconds idle_since = 0;

bool replies(CommandKind kind) { return kind == CommandKind::ask || kind == CommandKind::setup; }

// The end of one command, as the engine takes it.
struct Ending {
  NextCommand report;
  std::vector<Payload> payloads;
};

SEXP take_conditions(SEXP state) {
  static SEXP symbol = Rf_install("conditions");
  SEXP conditions = PROTECT(Rf_eval(symbol, state));
  if (conditions != R_NilValue) Rf_defineVar(symbol, R_NilValue, state);
  UNPROTECT(1);
  return conditions;
}

// What R/replies.R takes apart.
Payload encode_reply(SEXP result, SEXP conditions) {
  const Rcpp::Shield<SEXP> reply(with_r([&] {
    std::array names{"result", conditions == R_NilValue ? "" : "conditions", ""};
    SEXP parts = Rf_mkNamed(VECSXP, names.data());
    SET_VECTOR_ELT(parts, 0, result);
    if (conditions != R_NilValue) SET_VECTOR_ELT(parts, 1, conditions);
    return parts;
  }));
  Payload payload = codec::encode(reply, Format::tree, "", is_slave() ? kPoolComm : codec::Pool());
  // Else the user's next change to the result would copy it.
  SET_VECTOR_ELT(reply, 0, R_NilValue);
  return payload;
}

void add_result(Ending& ending, SEXP result, SEXP state, bool has_reply) {
  const Rcpp::Shield<SEXP> conditions(take_conditions(state));
  if (has_reply) {
    stage = SlaveStage::returning;
    Payload payload = encode_reply(result, conditions);
    // A warning about the result itself belongs in this reply, not in the next.
    if (const Rcpp::Shield<SEXP> late(take_conditions(state)); late != R_NilValue) {
      payload = encode_reply(result, Rcpp::Shield<SEXP>(call_package("c", {conditions, late})));
      take_conditions(state);
    }
    ending.payloads.push_back(std::move(payload));
  } else if (conditions != R_NilValue) {
    ending.report.warnings = Rcpp::as<Strings>(call_package("condition_messages", {conditions}));
  }
}

Ending end_in_failure(const Rcpp::List& failure, SEXP state) {
  Ending ending;
  if (Rcpp::as<bool>(failure["cancelled"])) {
    ending.report.outcome = Outcome::cancelled;
    take_conditions(state);
    return ending;
  }
  if (is_replay) call_package("quit_unrestored");
  ending.report.outcome = Outcome::error;
  ending.report.error = SlaveError{{},
                                   false,
                                   Rcpp::as<std::string>(failure["message"]),
                                   Rcpp::as<Strings>(failure["traceback"])};
  ending.report.error_is_verdict = Rcpp::as<bool>(failure["is_verdict"]);
  add_result(ending, failure["value"], state, replies(running) || running == CommandKind::ship);
  return ending;
}

void note_packages(NextCommand& report) {
  static SEXP call = [] {
    SEXP made = Rf_lang1(Rf_install("search"));
    R_PreserveObject(made);
    return made;
  }();
  static Strings known;
  const Rcpp::Shield<SEXP> path(with_r([] { return Rf_eval(call, R_BaseEnv); }));
  bool is_same = static_cast<std::size_t>(XLENGTH(path)) == known.size();
  for (R_xlen_t i = 0; is_same && i < XLENGTH(path); ++i) {
    is_same = known[i] == CHAR(STRING_ELT(path, i));
  }
  if (is_same) return;
  known = Rcpp::as<Strings>(path);
  report.packages = Rcpp::as<Strings>(Rcpp::Shield<SEXP>(call_package("attached_packages")));
}

Task next_command(const Shift& shift, Ending ending) {
  mark_element(0, kForever);
  ending.report.comm = shift.comm;
  ending.report.from = shift.from;
  if (supervisor_link() != nullptr) {
    note_packages(ending.report);
    // A map may have set a shipment aside.
    if (!is_mirroring) ending.report.removed = removed_shipments();
    if (running != CommandKind::ship) collect_dropped_shipments(false);
  }
  stage = SlaveStage::between;
  idle_since = monotonic_now();
  Task task = perform("mpi.bcast.cmd", std::move(ending.report), std::move(ending.payloads));
  // A signal that was meant for the last command must not hit this one.
  if (is_slave()) set_interrupt_pending(false);
  running = task.order.kind;
  is_replay = task.order.replay;
  stage = SlaveStage::receiving;
  if (is_slave() && running != CommandKind::leave) follow_limits(task.order.limits);
  return task;
}

// This comes before the payload is decoded, which may load packages.
void follow_session(const Order& order) {
  if (order.session) {
    stage = SlaveStage::running;
    is_mirroring = true;
    const Rcpp::Shield<SEXP> map(Rcpp::wrap(static_cast<double>(order.session->map)));
    call_package("enter_session",
                 {map, Rcpp::Shield<SEXP>(digest_to_r(order.session->description))});
    stage = SlaveStage::receiving;
  } else if (is_mirroring && order.handler != "forget_job") {
    is_mirroring = false;
    call_package("leave_session");
  }
}

SEXP run(const Order& order, SEXP data) {
  stage = SlaveStage::running;
  if (order.kind == CommandKind::setup) {
    Rcpp::Environment::global_env().assign(".restarted", order.replay);
  }
  if (!order.handler.empty()) return call_package(order.handler.c_str(), {data});
  return call_package("run_command", {data});
}

void collect_when_idle() {
  if (stage == SlaveStage::between && monotonic_now() - idle_since > kIdleEnough) {
    collect_dropped_shipments(true);
  }
}

}  // namespace

SlaveStage slave_stage() { return stage; }

bool owes_reply() { return stage == SlaveStage::running && replies(running); }

SEXP serve_commands(const Shift& shift, SEXP failure) {
  set_idle_task(collect_when_idle);
  Ending ending = failure == R_NilValue ? Ending{} : end_in_failure(failure, shift.state);
  for (;;) {
    Task task = next_command(shift, std::exchange(ending, {}));
    const Order& order = task.order;
    follow_session(order);
    if (order.kind == CommandKind::leave) return R_NilValue;
    if (order.kind == CommandKind::restore) {
      call_package("restore_packages", {Rcpp::CharacterVector(Rcpp::wrap(order.packages))});
      continue;
    }
    // A shipment with a handler is the package's own, and no variable.
    const bool is_variable = order.kind == CommandKind::ship && order.handler.empty();
    if (is_variable) {
      collect_dropped_shipments(false);
      receive_shipment(order.name, task.payload);
    }
    if (!task.problem.empty()) throw Error(task.problem);
    if (is_variable) {
      add_result(ending, R_NilValue, shift.state, false);
      continue;
    }
    const Rcpp::Shield<SEXP> data(codec::decode(task.payload));
    task.payload = {};
    if (shift.hands_over && order.kind == CommandKind::run && order.handler.empty()) {
      return Rcpp::List::create(Rcpp::Shield<SEXP>(call_package("code_of", {data})));
    }
    const Rcpp::Shield<SEXP> result(run(order, data));
    // What setup code makes, such as a connection, is meant to stay here.
    add_result(ending, order.kind == CommandKind::setup ? R_NilValue : SEXP(result), shift.state,
               replies(order.kind) && !order.replay);
  }
}

}  // namespace rmpipp::session
