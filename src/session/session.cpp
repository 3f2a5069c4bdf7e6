#include "session/session.h"

#include <R_ext/Print.h>
#include <R_ext/Utils.h>

#include <Rcpp/Lightest>
#include <map>
#include <optional>

#include "codec/r_call.h"
#include "profile/hooks.h"
#include "session/backend.h"
#include "session/fault_value.h"
#include "session/interrupts.h"
#include "session/limits.h"

namespace rmpipp::session {
namespace {

std::map<CommNumber, std::optional<CommInfo>> known_comms;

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

bool is_finalized() { return own_engine() != nullptr && own_engine()->engine().is_finalized(); }

Backend& usable_backend(const char* call) {
  if (is_forked()) {
    throw Error(std::string(call) +
                "() cannot run in a forked process, such as mclapply() makes. " +
                "Return the value, and make the call in the parent.");
  }
  return backend();
}

void raise_notices(const Reply& reply) {
  const bool tells_of_death = reply.fault && reply.fault->kind == FaultKind::slave_died;
  const Rcpp::Shield<SEXP> notices(notices_to_r(reply.notices));
  const Rcpp::Shield<SEXP> death(tells_of_death ? fault_to_r(*reply.fault) : R_NilValue);
  call_package("raise_notices", {notices, death});
}

[[noreturn]] void raise_interrupt(const Fault& fault) {
  with_r([&] {
    for (const std::string& summary : fault.details) {
      run_aside([&] { REprintf("\n%s\n%s", fault.headline.c_str(), summary.c_str()); });
    }
    set_interrupt_pending(true);
    R_CheckUserInterrupt();
    return R_NilValue;
  });
  // A handler has resumed, but the call is cancelled all the same.
  raise(make_fault(FaultKind::usage, fault.headline));
}

}  // namespace

Reply perform(const char* call, Action action, std::vector<Payload> payloads) {
  Backend& engine = usable_backend(call);
  const bool is_idle_wait = is_one_of<NextCommand>(action) && is_slave();
  const std::optional<CommNumber> comm = profile::recording ? comm_of(action) : std::nullopt;
  const bool forgets_comms = changes_comms(action);
  Request request{call, is_idle_wait ? Limits{} : read_limits(), std::move(action),
                  std::move(payloads)};
  profile::Operation operation(request);
  Reply reply = engine.perform(std::move(request));
  if (forgets_comms) forget_comms();
  operation.finish(reply, comm && !forgets_comms ? find_comm(*comm) : nullptr);

  const bool is_interrupted = reply.fault && reply.fault->kind == FaultKind::interrupted;
  if (is_interrupted) set_interrupt_pending(false);
  if (!reply.notices.empty()) raise_notices(reply);
  if (reply.fault) raise(*reply.fault);
  return reply;
}

void forget_comms() { known_comms.clear(); }

const CommInfo* find_comm(CommNumber comm) {
  auto known = known_comms.find(comm);
  if (known == known_comms.end()) {
    if (is_finalized() || (!has_backend() && comm != kWorld)) return nullptr;
    Reply reply =
        usable_backend("mpi.comm.size").perform({"mpi.comm.size", {}, Describe{comm}, {}});
    if (reply.fault) return nullptr;
    known = known_comms.emplace(comm, std::move(reply.comm)).first;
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

void mark_element(Count element, Seconds limit) {
  OverLink* supervisor = supervisor_link();
  if (supervisor == nullptr || is_forked()) return;
  Board& board = supervisor->link().board();
  // R alone writes it, so this needs no locked instruction for each element.
  board.element_serial.store(board.element_serial.load(std::memory_order_relaxed) + 1,
                             std::memory_order_release);
  board.element_limit.store(limit, std::memory_order_release);
  board.element.store(element, std::memory_order_release);
}

void raise(const Fault& fault) {
  if (fault.kind == FaultKind::interrupted) raise_interrupt(fault);
  call_package("raise_fault", {Rcpp::Shield<SEXP>(fault_to_r(fault))});
  throw Error(fault.headline);
}

void raise_out_of_memory() {
  const OverLink* supervisor = supervisor_link();
  const bool has_job = own_engine() != nullptr && !is_finalized();
  const Rank rank = supervisor != nullptr ? supervisor->rank()
                    : has_job             ? own_engine()->engine().home().rank()
                                          : 0;
  raise(make_fault(FaultKind::usage,
                   "Rank " + std::to_string(rank) +
                       " ran out of memory. Send less, or give the job more memory.",
                   {rank}));
}

}  // namespace rmpipp::session
