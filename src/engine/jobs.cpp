#include "engine/jobs.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "diagnose/wording.h"
#include "engine/plain/plain_communicator.h"
#include "engine/pool/launch_code.h"
#include "mpi/launched.h"

namespace rmpipp {
namespace {

constexpr const char* kSpawnAdvice =
    "mpi_doctor() checks the hosts. For a slow cluster, raise options(rmpipp.spawn_timeout).";
constexpr const char* kFarewellAdvice = "Another process of the job has not ended its part in MPI.";
constexpr Seconds kSlotsLinger = 0.5;
// Spawned workers end right after their last message, and hold their memory until dismissed.
constexpr Seconds kPatienceForWorkers = 1;

std::string advise(const OpenPool& open) {
  std::string advice =
      "Each host whose slaves have started has said so above. Look at the others first.\n  ";
  if (!open.supervised && !open.launch.log_prefix.empty()) {
    advice += "What their R has printed is in " + open.launch.log_prefix + "*.log.\n  ";
  }
  return advice + kSpawnAdvice;
}

// Open MPI's own words for a host that it does not have are that all nodes are filled.
Lines blame(const OpenPool& open) {
  if (open.hosts.empty()) return mpi::advise_against_spawn(open.count);
  const std::set<std::string> names(open.hosts.begin(), open.hosts.end());
  return {"Each of `hosts` (" + join({names.begin(), names.end()}, ", ") +
              ") must be a host of this job.",
          "Check the names against mpirun's host file or the scheduler's allocation."};
}

bool is_parked(const Job& job) {
  const Membership& members = job.membership();
  return members.is_spawned && !members.has_pool() && !members.is_broken;
}

bool holds_hosts_open(const Job& crew) {
  const Membership& members = crew.membership();
  return mpi::spawns_once_on_other_hosts() && members.spans_hosts({0, members.capacity()});
}

}  // namespace

std::shared_ptr<Communicator> Jobs::start(Origination origination) {
  const Limits& limits = context_.call.limits;
  const Door door({"for the other ranks to start MPI",
                   "Each rank starts it at its first MPI call, so one of them is still busy or "
                   "cannot be reached.",
                   std::min(limits.report_after, limits.spawn_timeout)},
                  loop_);
  const bool parent_listens = std::getenv(kHelloVariable) != nullptr && !mpi::is_running();
  unsetenv(kHelloVariable);
  mpi::start(door.permit());
  watchdog::catch_sigterm();
  if (origination == Origination::standby_slave) {
    join_standby(door.permit());
    return nullptr;
  }
  if (origination == Origination::spawned_slave) {
    const std::optional<mpi::Handle> parent = mpi::Comm::parent();
    if (!parent) throw Error("Only mpi.spawn.Rslaves() can start a slave.");
    join(door.permit(), mpi::Comm(*parent), true).enlist(context_.host->is_supervisor());
    return nullptr;
  }
  const bool is_plain = origination == Origination::launched_plain;
  mpi::Comm world = mpi::has_standby() ? mpi::Comm::self() : mpi::Comm::world();
  mpi::Comm wire =
      is_plain ? mpi::Comm::self().duplicate(door.permit()) : world.duplicate(door.permit());
  jobs_.push_back(std::make_unique<Job>(context_, loop_, history_, door.permit(), std::move(wire)));
  if (mpi::has_standby()) standby_ = &join_standby(door.permit());
  if (const std::optional<mpi::Handle> handle = mpi::Comm::parent(); handle && parent_listens) {
    mpi::Comm parent(*handle);
    if (Shadow::greets_parent(parent)) add_shadow(parent, true);
    parent.release();
  }
  if (is_plain) return std::make_shared<PlainCommunicator>(context_, loop_, std::move(world));
  auto checked = home().make_communicator(door.permit(), {}, {0, world.size()},
                                          world.duplicate(door.permit()));
  checked->info.fortran_handle = world.fortran_handle();
  return checked;
}

Job& Jobs::join(mpi::Permit permit, mpi::Comm parent, bool is_slave) {
  mpi::Comm merged = parent.merge(permit, is_slave);
  return *jobs_.emplace_back(std::make_unique<Job>(context_, loop_, history_, permit,
                                                   std::move(merged), std::move(parent)));
}

// To the master they are the parked slaves of a spawn, which has left no intercommunicator.
Job& Jobs::join_standby(mpi::Permit permit) {
  Job& crew = *jobs_.emplace_back(std::make_unique<Job>(
      context_, loop_, history_, permit, mpi::Comm::world().duplicate(permit), mpi::Comm()));
  crew.enlist(true);
  return crew;
}

mpi::Comm Jobs::spawn(const std::vector<std::string>& command, const mpi::Batches& batches,
                      const std::string& advice) {
  int count = 0;
  for (const mpi::Batch& batch : batches) count += batch.count;
  if (const auto obstacle = mpi::obstacle_to_spawn()) throw mpi::Failure(*obstacle);
  if (has_closed_hosts_) {
    throw mpi::Failure(mpi::library().name +
                       " cannot spawn again once direct slaves on other hosts have been closed. "
                       "Keep them open, or use supervised ones.");
  }
  const Door door(
      {"for " + mpi::library().name + " to start " + std::to_string(count) + " processes", advice,
       kForever, context_.call.limits.spawn_timeout},
      loop_);
  return mpi::Comm::spawn(door.permit(), command, batches);
}

std::pair<std::shared_ptr<Communicator>, Job*> Jobs::spawn_program(const SpawnProgram& program) {
  mpi::Batches batches = mpi::place_spawn(program.count, true);
  for (const Setting& setting : program.info) batches.front().info.push_back(setting);
  try {
    mpi::Comm children = spawn(program.command, batches, kSpawnAdvice);
    has_strangers_ = true;
    Job* job = program.may_say_hello && Shadow::greets_children(children)
                   ? &add_shadow(children, false)
                   : nullptr;
    return {std::make_shared<PlainCommunicator>(
                context_, loop_, std::move(children),
                job != nullptr ? job->shadow() : std::weak_ptr<Shadow>(), 1),
            job};
  } catch (const mpi::Failure& failure) {
    throw Raised{make_fault(FaultKind::spawn, failure.what())};
  }
}

Job& Jobs::add_shadow(const mpi::Comm& intercomm, bool is_child) {
  const Door door({"for the spawned processes to connect", "A host may be unreachable.", kForever,
                   context_.call.limits.spawn_timeout},
                  loop_);
  Job& job = *jobs_.emplace_back(std::make_unique<Job>(context_, loop_, history_, door.permit(),
                                                       intercomm.merge(door.permit(), is_child)));
  job.become_shadow();
  return job;
}

Job* Jobs::parents_shadow() {
  for (const auto& job : jobs_) {
    if (job->membership().is_shadow && job->membership().rank != 0) return job.get();
  }
  return nullptr;
}

void Jobs::leave_shadow(Job& shadow, bool awaits_all) {
  shadow.farewell().say_finished();
  if (shadow.membership().rank != 0) return;
  const watchdog::Guard guard(
      watch_over(context_.call, "A spawned process has not freed its communicators."));
  shadow.waiter().await(
      [&shadow] { return shadow.farewell().is_over() || shadow.membership().is_broken; }, {},
      {Activity::running, true, awaits_all ? kForever : kPatienceForWorkers});
  close_shadows();
}

void Jobs::close_shadows() {
  for (std::size_t i = jobs_.size(); i-- > 1;) {
    Job& job = *jobs_[i];
    if (!job.membership().is_shadow || !job.farewell().has_finished() || !job.farewell().is_over())
      continue;
    if (job.membership().rank == 0) job.farewell().dismiss();
    retired_.push_back(Job::retire(remove(job)));
  }
}

std::unique_ptr<Job> Jobs::remove(const Job& job) {
  const auto place = std::find_if(jobs_.begin(), jobs_.end(),
                                  [&job](const auto& other) { return other.get() == &job; });
  std::unique_ptr<Job> removed = std::move(*place);
  jobs_.erase(place);
  return removed;
}

Job& Jobs::spawn_crew(const OpenPool& open, bool oversubscribe) {
  const Seconds limit = context_.call.limits.spawn_timeout;
  std::vector<std::string> command{open.supervisor_path,
                                   std::string(open.supervised ? kSpawnedFlag : kDirectFlag),
                                   std::to_string(limit / 2)};
  if (!open.supervised) command.push_back(to_argument(open.launch));
  try {
    mpi::Comm slaves = spawn(command,
                             open.hosts.empty() ? mpi::place_spawn(open.count, oversubscribe)
                                                : mpi::spread_spawn(open.hosts, open.count),
                             advise(open));
    const Door door({"for the slaves to connect to the master", kSpawnAdvice, kForever, limit},
                    loop_);
    Job& crew = join(door.permit(), std::move(slaves), false);
    crew.enlist(open.supervised);
    return crew;
  } catch (const Error& error) {
    has_strangers_ = true;
    Fault fault = make_fault(FaultKind::spawn, error.what());
    if (dynamic_cast<const mpi::Failure*>(&error) != nullptr) fault.details = blame(open);
    throw Raised{std::move(fault)};
  }
}

// Spawning again is unreliable in Open MPI, so parked slaves are used wherever they will do.
Jobs::Crew Jobs::find_crew(const OpenPool& open) {
  const Membership& adopted = home().membership();
  if (adopted.has_master && !adopted.has_pool() && !adopted.is_broken) return {home(), {}};
  Rank taken = 0;
  for (const auto& job : jobs_) {
    const Membership& members = job->membership();
    if (!is_parked(*job) && !members.is_shadow)
      taken += members.capacity() - (members.is_spawned ? 1 : 0);
  }
  const PoolOpened opened{std::max(0, taken + open.count - mpi::universe_size())};
  for (const auto& job : jobs_) {
    const bool fits =
        open.supervised && open.hosts.empty() && job->membership().capacity() > open.count;
    if (is_parked(*job) && fits) return {*job, opened};
  }
  for (std::size_t i = jobs_.size() - 1; i > 0; --i) {
    const Job& job = *jobs_[i];
    if (is_parked(job) && &job != standby_ && !holds_hosts_open(job)) dismiss(*jobs_[i]);
  }
  // Dismissed slaves hold their slots for a moment, and on a busy host for longer than this waits.
  while (slots_free_at_ && monotonic_now() < *slots_free_at_) sleep_for(0.05);
  const bool lacks_slots = opened.beyond_slots > 0 || slots_free_at_ || standby_ != nullptr;
  return {spawn_crew(open, lacks_slots), opened};
}

void Jobs::dismiss(Job& crew) {
  has_closed_hosts_ = has_closed_hosts_ || holds_hosts_open(crew);
  crew.farewell().dismiss();
  const Door door({"for the slaves to disconnect", kFarewellAdvice, kForever, Farewell::kLongest},
                  loop_);
  Job::disconnect(remove(crew), door.permit());
  slots_free_at_ = monotonic_now() + kSlotsLinger;
}

bool Jobs::await_end() {
  const auto is_over = [](const auto& job) {
    if (job->membership().is_shadow) job->farewell().say_finished();
    return !job->membership().is_shadow || job->farewell().is_over() || job->membership().is_broken;
  };
  const auto are_over = [&] {
    return std::count_if(jobs_.begin(), jobs_.end(), std::not_fn(is_over)) == 0;
  };
  if (!are_over()) {
    const watchdog::Guard guard({"for MPI to finalize", kFarewellAdvice, Farewell::kLongest});
    home().waiter().await(are_over, {}, {Activity::finished, false});
  }
  close_shadows();
  const auto is_broken = [](const auto& job) { return job->membership().is_broken; };
  if (std::any_of(jobs_.begin(), jobs_.end(), is_broken)) return false;
  while (jobs_.size() > 1) dismiss(*jobs_.back());
  Survival& survival = home().survival();
  try {
    if (!survival.has_lost_rank()) home().finish();
  } catch (const mpi::LostRank&) {
    survival.explain_loss();
  }
  survival.await_survivors();
  return true;
}

void Jobs::end() {
  watchdog::forget();
  std::unique_ptr<Job> last = std::move(jobs_.front());
  jobs_.clear();
  // MPI_Finalize() can hang after a loss, and so can the freeing of a communicator.
  if (last->survival().has_lost_rank()) return static_cast<void>(last.release());
  const Door door({"for MPI to finalize", kFarewellAdvice, Farewell::kLongest}, loop_);
  retired_.clear();
  Job::disconnect(std::move(last), door.permit());
  mpi::finish(door.permit());
}

}  // namespace rmpipp
