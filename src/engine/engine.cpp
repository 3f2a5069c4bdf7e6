#include "engine/engine.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "engine/greeting.h"
#include "engine/survival.h"
#include "engine/watchdog.h"
#include "mpi/quirks.h"

namespace rmpipp {
namespace {

class Raise {
 public:
  explicit Raise(bool& flag) : flag_(flag) { flag_ = true; }
  Raise(const Raise&) = delete;
  Raise& operator=(const Raise&) = delete;
  ~Raise() { flag_ = false; }

 private:
  bool& flag_;
};

}  // namespace

Engine::Engine(Host& host, Origination origination, const Limits& limits) {
  context_.host = &host;
  context_.limits = limits;
  const char* detector = std::getenv("RMPIPP_DETECTOR");
  context_.detector_on = detector == nullptr || std::string(detector) != "0";

  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized != 0) {
    throw Error("MPI was finalized in this process, and cannot start again. Start a new R.");
  }
  const watchdog::Guard guard("for the other ranks to start MPI",
                              "Each rank starts it at its first MPI call, so one of them is still "
                              "busy or cannot be reached.",
                              std::min(limits.report_after, limits.spawn_timeout),
                              watchdog::Remedy::report);
  const bool parent_listens = std::getenv(kHelloVariable) != nullptr && !mpi::is_running();
  unsetenv(kHelloVariable);
  if (!mpi::is_running()) mpi::start();
  watchdog::catch_sigterm();
  const mpi::Comm self(MPI_COMM_SELF);
  mpi::Comm world(MPI_COMM_WORLD);
  if (origination == Origination::spawned_slave) {
    join_master();
    return;
  }
  const bool is_plain = origination == Origination::launched_plain;
  mpi::Comm wire = (is_plain ? self : world).duplicate();
  std::vector<Member> members = greet(wire);
  jobs_.push_back(std::make_unique<Job>(context_, std::move(wire), std::move(members)));
  if (is_plain) {
    add_plain(kWorld, std::move(world));
  } else {
    add_checked(kWorld, home(), CommId{}, {0, world.size()}, world.duplicate())
        .info.fortran_handle = MPI_Comm_c2f(MPI_COMM_WORLD);
  }
  if (parent_listens) shadow_parent();
}

Engine::~Engine() = default;

bool Engine::progress() {
  bool moved = context_.host->tend();
  for (const auto& job : jobs_) moved = job->advance() || moved;
  survival::advance();
  if (has_plain_tickets_) {
    for (auto& [ticket, transfer] : tickets_) {
      if (transfer.plain && !transfer.item) moved = is_over(transfer) || moved;
    }
  }
  if (!orphans_.empty()) {
    const auto is_done = [](const auto& orphan) { return orphan->advance(); };
    orphans_.erase(std::remove_if(orphans_.begin(), orphans_.end(), is_done), orphans_.end());
  }
  return moved;
}

void Engine::poll() {
  const Raise busy(busy_);
  context_.clock.tick();
  progress();
  for (const auto& job : jobs_) job->tend();
}

void Engine::run(const Describe& describe, Payloads& /*none*/, Reply& reply) {
  const auto comm = comms_.find(describe.comm);
  if (comm != comms_.end()) reply.comm = comm->second.info;
}

void Engine::note_fault(const Raised& raised) {
  context_.history.mark_failed();
  if (raised.fault.kind == FaultKind::usage || is_finalized()) return;
  if (!raised.stuck.empty()) last_verdict_ = raised.fault.headline;
  if (!raised.stuck.empty()) home().set_master_shares_fault(raised.stuck.front() == 0);
  for (const auto& job : jobs_) {
    if (raised.fault.kind != FaultKind::interrupted) job->roster().has_seen_fault = true;
  }
}

void Engine::attach_notices(Reply& reply) {
  reply.notices.swap(notices_);
  for (const auto& job : jobs_) {
    std::vector<Notice>& notices = job->notices();
    std::move(notices.begin(), notices.end(), std::back_inserter(reply.notices));
    notices.clear();
  }
  if (!reply.fault || reply.fault->kind != FaultKind::slave_error) return;
  const std::vector<Rank>& quoted = reply.fault->ranks;
  const auto is_quoted = [&quoted](const Notice& notice) {
    return notice.kind == NoticeKind::error &&
           std::find(quoted.begin(), quoted.end(), notice.rank) != quoted.end();
  };
  reply.notices.erase(std::remove_if(reply.notices.begin(), reply.notices.end(), is_quoted),
                      reply.notices.end());
}

Reply Engine::perform(Request request) {
  Reply reply;
  const Raise busy(busy_);
  const bool resumes = ran_out_of_patience_ && std::holds_alternative<AwaitReplies>(request.action);
  ran_out_of_patience_ = false;
  context_.call = request.call;
  context_.limits = request.limits;
  if (context_.detector_on) context_.history.record(request);
  begin_vigil(resumes);
  waited_ = 0;
  last_verdict_.clear();
  try {
    if (is_finalized() || !mpi::is_running()) {
      throw Error(request.call + "() cannot run: MPI was finalized, and cannot start again.");
    }
    close_shadows();
    survival::admit(home(), request.action);
    std::visit([&](auto& action) { run(action, request.payloads, reply); }, request.action);
  } catch (Raised& raised) {
    note_fault(raised);
    reply.fault = std::move(raised.fault);
  } catch (const Error& error) {
    context_.history.mark_failed();
    reply.fault = survival::is_loss(error) ? survival::mourn(home())
                                           : make_fault(FaultKind::usage, error.what());
  } catch (const std::out_of_range&) {
    reply.fault = make_fault(FaultKind::usage, Malformed("a part of it is missing").what());
  } catch (const std::bad_alloc&) {
    reply.fault = make_fault(FaultKind::usage, "Rank " + std::to_string(home().rank()) +
                                                   " ran out of memory in " + request.call + "().");
  }
  // A notice's handler could leave between an acknowledgement and the telling.
  if (!is_one_of<Describe, AcknowledgeDeath>(request.action)) attach_notices(reply);
  reply.waited = waited_;
  return reply;
}

}  // namespace rmpipp
