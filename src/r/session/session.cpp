#include "r/session/session.h"

#include <R_ext/Print.h>
#include <R_ext/Utils.h>

#include <Rcpp/Lightest>
#include <map>
#include <optional>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/profiler/call_sites.h"
#include "r/profiler/hooks.h"
#include "r/session/backend.h"
#include "r/session/fault_value.h"
#include "r/session/limits.h"

namespace rmpipp::session {
namespace {

std::map<CommNumber, std::optional<CommInfo>> known_comms;
// Waits do not count, since no option can change in one.
Seconds limits_read_at = -kForever;

bool changes_comms(const Action& action) {
  return is_one_of<Duplicate, CreateGrid, Release, GetParent, Merge, SpawnProgram, OpenPool, Adopt,
                   ClosePool, Finalize>(action);
}

template <class T, class = void>
constexpr bool names_comm = false;
template <class T>
constexpr bool names_comm<T, std::void_t<decltype(T::comm)>> = true;

std::optional<CommNumber> comm_of(const Action& action) {
  return std::visit(
      [](const auto& asked) -> std::optional<CommNumber> {
        if constexpr (names_comm<std::decay_t<decltype(asked)>>) return asked.comm;
        return std::nullopt;
      },
      action);
}

bool is_finalized() { return own_engine() != nullptr && running_engine() == nullptr; }

// Such a call cannot be asked where it is once it has begun.
bool blocks_inside_mpi(const Action& action) {
  if (!is_one_of<Collect, Duplicate, CreateGrid, Merge, Release>(action)) return false;
  const CommInfo* comm = find_comm(*comm_of(action));
  return comm != nullptr && comm->plain;
}

// Reading the options takes a tenth of a small message's time. So a quick run of these reads them
// once a millisecond, and the engine asks for them if one has to wait.
bool needs_limits(const Action& action) {
  if (is_one_of<NextCommand>(action)) return !is_slave();
  if (is_one_of<AcknowledgeDeath>(action)) return false;
  const Seconds now = monotonic_now();
  const bool can_do_without =
      is_frequent(action) && now - limits_read_at < 1e-3 && own_engine() != nullptr;
  if (!can_do_without) limits_read_at = now;
  return !can_do_without;
}

Backend& usable_backend(const char* call) {
  if (is_forked()) {
    throw Error(std::string(call) +
                "() cannot run in a forked process, such as mclapply() makes. " +
                "Return the value, and make the call in the parent.");
  }
  return backend();
}

void raise_notices(const Reply& reply) {
  const Fault* fault = reply.fault();
  const bool tells_of_death = fault != nullptr && fault->kind == FaultKind::slave_died;
  const Rcpp::Shield<SEXP> notices(notices_to_r(reply.notices));
  const Rcpp::Shield<SEXP> death(tells_of_death ? fault_to_r(*fault) : R_NilValue);
  call_package("raise_notices", {notices, death});
}

[[noreturn]] void raise(const Fault& fault) {
  call_package("raise_fault", {Rcpp::Shield<SEXP>(fault_to_r(fault))});
  throw Error(fault.headline);
}

[[noreturn]] void raise_interrupt(const Fault& fault) {
  with_r([&] {
    for (const std::string& summary : fault.details) {
      run_aside([&] { REprintf("\n%s\n%s", fault.headline.c_str(), summary.c_str()); });
    }
    set_interrupt_pending(true);
    R_CheckUserInterrupt();
  });
  // A handler has resumed, but the call is cancelled all the same.
  raise_error(fault.headline);
}

}  // namespace

Reply perform_request(const char* call, Request&& request) {
  Backend& engine = usable_backend(call);
  const Action& action = request.action;
  const std::optional<CommNumber> comm = profile::recording ? comm_of(action) : std::nullopt;
  const bool forgets_comms = changes_comms(action);
  const bool blocks = blocks_inside_mpi(action);
  if (blocks || needs_limits(action)) request.limits = read_limits();
  profile::Operation operation(request);
  if (blocks) request.site = profile::find_caller(call).site->place;
  Reply reply = engine.perform(std::move(request));
  limits_read_at += reply.waited;
  if (forgets_comms) forget_comms();
  operation.finish(reply, comm && !forgets_comms ? find_comm(*comm) : nullptr);

  const Fault* fault = reply.fault();
  const bool is_interrupted = fault != nullptr && fault->kind == FaultKind::interrupted;
  if (is_interrupted) set_interrupt_pending(false);
  if (!reply.notices.empty()) raise_notices(reply);
  if (is_interrupted) raise_interrupt(*fault);
  if (fault != nullptr) raise(*fault);
  return reply;
}

void forget_comms() { known_comms.clear(); }

const CommInfo* find_comm(CommNumber comm) {
  auto known = known_comms.find(comm);
  if (known == known_comms.end()) {
    if (is_finalized() || (!has_backend() && comm != kWorld)) return nullptr;
    Reply reply =
        usable_backend("mpi.comm.size").perform({"mpi.comm.size", {}, Describe{comm}, {}, {}});
    if (reply.fault() != nullptr) return nullptr;
    known =
        known_comms.emplace(comm, std::get<std::optional<CommInfo>>(std::move(reply.result))).first;
  }
  return known->second ? &*known->second : nullptr;
}

const CommInfo& comm_info(CommNumber comm) {
  if (const CommInfo* info = find_comm(comm)) return *info;
  if (is_finalized() || (own_engine() != nullptr && !mpi::is_running())) {
    throw Error("MPI was finalized, and cannot start again. Start a new R.");
  }
  throw Error("Communicator " + std::to_string(static_cast<std::int32_t>(comm)) +
              (comm == kPoolComm ? " does not exist, since there are no slaves. Start them with "
                                   "mpi.spawn.Rslaves(), or use comm = 0 in an SPMD job."
                                 : " does not exist. Make it first, as with mpi.comm.dup()."));
}

void mark_element(Count element, Seconds limit, Seconds batch_deadline) {
  if (is_forked()) return;
  if (InProcess* direct = own_engine()) return direct->mark_element(element, batch_deadline);
  OverLink* supervisor = supervisor_link();
  if (supervisor == nullptr) return;
  Board& board = supervisor->link().board();
  // R alone writes it, so this needs no locked instruction for each element.
  board.element_serial.store(board.element_serial.load(std::memory_order_relaxed) + 1,
                             std::memory_order_release);
  board.element_limit.store(limit, std::memory_order_release);
  board.batch_deadline.store(batch_deadline, std::memory_order_release);
  board.element.store(element, std::memory_order_release);
}

void raise_error(const std::string& problem) { raise(make_fault(FaultKind::usage, problem)); }

void raise_out_of_memory() {
  const OverLink* supervisor = supervisor_link();
  Engine* engine = running_engine();
  const Rank rank = supervisor != nullptr ? supervisor->rank()
                    : engine != nullptr   ? engine->membership().rank
                                          : 0;
  raise(make_fault(FaultKind::usage,
                   "Rank " + std::to_string(rank) +
                       " ran out of memory. Send less, or give the job more memory.",
                   {rank}));
}

}  // namespace rmpipp::session
