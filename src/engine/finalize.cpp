// The end of a job. No rank finalizes while another may still need it.
#include <algorithm>

#include "engine/engine.h"
#include "engine/pool/keeper.h"
#include "engine/pool/witness.h"
#include "engine/survival.h"
#include "engine/watchdog.h"
#include "mpi/quirks.h"

namespace rmpipp {
namespace {

constexpr Seconds kSlotsLinger = 0.5;
constexpr Seconds kLongestFarewell = 30;

watchdog::Guard guard_farewell(const char* what, watchdog::Remedy remedy) {
  return {what, "Another process of the job has not ended its part in MPI.", kLongestFarewell,
          remedy};
}

}  // namespace

void Engine::close_all_pools(bool finish) {
  std::optional<Raised> failure;
  for (std::size_t i = jobs_.size(); i-- > 0;) {
    try {
      if (jobs_[i]->has_pool()) close_pool(*jobs_[i], finish && !failure);
    } catch (Raised& raised) {
      failure = std::move(raised);
    }
  }
  if (failure) throw std::move(*failure);
}

void Engine::dismiss(Job& crew) {
  const Serial mark = crew.wire().mark();
  crew.announce(Dismiss{});
  linger(crew, mark);
  if (!crew.is_spawned()) return;
  const auto guard = guard_farewell("for the slaves to disconnect", watchdog::Remedy::end_process);
  crew.disconnect();
  jobs_.erase(std::find_if(jobs_.begin(), jobs_.end(),
                           [&crew](const auto& job) { return job.get() == &crew; }));
  slots_free_at_ = monotonic_now() + kSlotsLinger;
}

void Engine::await_other_ranks() {
  Job& job = home();
  const WaitRules rules{Activity::finished, false};
  const Roster& roster = job.roster();
  if (job.is_slave()) {
    if (job.has_pool()) leave_pool();
  } else if (job.rank() != 0) {
    job.send(0, Finished{});
  } else {
    const auto are_finished = [&] { return job.has_master() || roster.finished + 1 == job.size(); };
    await(job, are_finished, {}, rules);
    return dismiss(job);
  }
  await(
      job, [&roster] { return roster.dismissed; }, {}, rules);
}

bool Engine::finalize() {
  const auto is_broken = [](const auto& job) { return job->is_broken; };
  if (jobs_.size() > 1) finish_shadows();
  if (std::any_of(jobs_.begin(), jobs_.end(), is_broken)) return false;
  while (jobs_.size() > 1) dismiss(*jobs_.back());
  try {
    if (!survival::has_lost_rank()) await_other_ranks();
  } catch (const Error& error) {
    if (!survival::is_loss(error)) throw;
    survival::mourn(home());
  }
  survival::await_survivors(home());
  watchdog::forget();
  if (survival::has_lost_rank()) {
    // MPI_Finalize() can hang now, and MPI may still write to the job's buffers.
    static_cast<void>(jobs_.front().release());
    jobs_.clear();
    return true;
  }
  const auto guard = guard_farewell("for MPI to finalize", watchdog::Remedy::report);
  tickets_.clear();
  comms_.clear();
  retired_.clear();
  home().disconnect();
  jobs_.clear();
  mpi::finish();
  keeper::dismiss();
  return true;
}

void Engine::run(const Finalize& /*finalize*/, Payloads& /*none*/, Reply& /*reply*/) {
  // A supervisor outlives its R, so the end of MPI is not R's to call.
  if (context_.host->is_supervisor()) return;
  if (!home().is_slave()) close_all_pools(true);
  finalize();
}

bool Engine::shut_down(int status, const Limits& limits) {
  const bool has_failed = status != 0;
  if (is_finalized() || !mpi::is_running()) return true;
  context_.call = "quit";
  context_.limits = limits;
  context_.wait = nullptr;
  busy_ = true;
  begin_vigil(false);
  // A parent, the other ranks of an SPMD job or a direct slave's master would wait for it in vain.
  if (const Job* shadow = parents_shadow(); has_failed && shadow != nullptr) {
    announce_failed_exit("rank " + std::to_string(shadow->rank()) + " of mpi.comm.spawn()", status,
                         last_verdict_);
    return false;
  }
  if (has_failed && (home().is_slave() || (!home().has_master() && home().size() > 1))) {
    announce_failed_exit((home().is_slave() ? "slave " : "rank ") + std::to_string(home().rank()),
                         status);
    return false;
  }
  try {
    if (!home().is_slave()) close_all_pools(!has_failed);
  } catch (const Raised& raised) {
    std::string text = "rmpipp, while closing the slaves: " + raised.fault.headline + "\n";
    for (const std::string& line : raised.fault.details) text += "  " + line + "\n";
    if (!raised.fault.log.empty()) text += "  State of all ranks: " + raised.fault.log + "\n";
    context_.host->say(text);
  }
  for (const Notice& notice : notices_) {
    context_.host->say("rmpipp, slave " + std::to_string(notice.rank) + ": " + notice.message +
                       "\n");
  }
  // MPI_Finalize() would wait for them. Without it, the launcher ends them.
  if (has_failed && has_strangers_) return false;
  return finalize();
}

}  // namespace rmpipp
