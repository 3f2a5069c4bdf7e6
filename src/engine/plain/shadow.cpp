// Where the processes of mpi.comm.spawn() use rmpipp too, a job of their own shadows their plain
// communicators, so that a wait for one that has left ends in a verdict. The parent is its rank 0.
// The user's data never travel in it.
#include <algorithm>
#include <thread>

#include "engine/engine.h"
#include "engine/greeting.h"
#include "engine/plain/types.h"
#include "engine/watchdog.h"

namespace rmpipp {
namespace {

// A child says hello as soon as MPI has started, so the parent need not wait long to know that
// it is another program. The child waits far longer, so that the two come to the same conclusion.
constexpr Seconds kParentsPatience = 2;
constexpr Seconds kChildsPatience = 20;
// Spawned workers end right after their last message, and hold their memory until dismissed.
constexpr Seconds kPatienceForWorkers = 1;
// MPI sends this much without waiting for the receiver.
constexpr std::size_t kEagerBytes = std::size_t{32} << 10U;

void say_hello(MPI_Comm comm, Rank to) {
  mpi::check(MPI_Send(nullptr, 0, MPI_BYTE, to, plain::kHelloTag, comm), "greet a process");
}

bool hears_hello(MPI_Comm comm, Rank from, Seconds patience) {
  for (ActiveClock clock; clock.tick() < patience;) {
    if (plain::take_hello(comm, from)) return true;
    std::this_thread::sleep_for(std::chrono::duration<Seconds>(backoff(clock.now())));
  }
  return false;
}

void say_finished(Job& job) {
  if (!std::exchange(job.roster().has_left, true) && job.rank() != 0) job.send(0, Finished{});
}

bool has_all_finished(Job& job) {
  return job.rank() == 0 ? job.roster().finished + 1 == job.size() : job.roster().dismissed;
}

}  // namespace

Job& Engine::add_shadow(MPI_Comm intercomm, bool is_child) {
  const watchdog::Guard guard("for the spawned processes to connect", "A host may be unreachable.",
                              context_.limits.spawn_timeout, watchdog::Remedy::end_process);
  MPI_Comm handle = MPI_COMM_NULL;
  mpi::check(MPI_Intercomm_merge(intercomm, is_child ? 1 : 0, &handle), "join a spawn");
  mpi::Comm merged(handle);
  std::vector<Member> members = greet(merged);
  jobs_.push_back(std::make_unique<Job>(context_, std::move(merged), std::move(members)));
  jobs_.back()->become_shadow();
  return *jobs_.back();
}

void Engine::shadow_children(Communicator& children) {
  MPI_Comm comm = children.plain.get();
  const Rank count = children.info.remote_size;
  for (Rank child = 0; child < count; ++child) {
    if (!hears_hello(comm, child, kParentsPatience)) return;
  }
  for (Rank child = 0; child < count; ++child) say_hello(comm, child);
  children.shadow = {&add_shadow(comm, false), 1};
}

void Engine::shadow_parent() {
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_get_parent(&parent);
  if (parent == MPI_COMM_NULL) return;
  say_hello(parent, 0);
  if (hears_hello(parent, 0, kChildsPatience)) add_shadow(parent, true);
}

Job* Engine::parents_shadow() {
  const auto is_parents = [](const auto& job) { return job->is_shadow() && job->rank() != 0; };
  const auto found = std::find_if(jobs_.begin(), jobs_.end(), is_parents);
  return found != jobs_.end() ? found->get() : nullptr;
}

// One rank, the hub, hears from all the others and then lets them go. A rank that only gives a
// little data does not wait for that, since MPI would not have held it either.
void Engine::await_members(const Communicator& comm, const Fingerprint& print, std::size_t bytes) {
  if (comm.shadow.job == nullptr) return;
  Job& job = *comm.shadow.job;
  const auto is = [&print](auto... operations) { return ((print.operation == operations) || ...); };
  const bool spreads = is(Collective::broadcast, Collective::scatter, Collective::scatterv);
  const bool joins = is(Collective::gather, Collective::gatherv, Collective::reduce);
  const bool is_inter = comm.info.remote_size > 0;
  const bool is_root = print.root == (is_inter ? kThisRoot : comm.info.rank);
  const bool is_parents =
      is_root ? job.rank() == 0 : print.root >= 0 && comm.shadow.rank_of(print.root) == 0;
  const Rank hub = spreads && is_parents ? 1 : 0;
  const bool waits = bytes > kEagerBytes || !(is_root ? spreads : joins);

  const Serial mark = job.wire().mark();
  std::vector<Rank> awaited;
  if (job.rank() == hub) {
    for (Rank rank = 0; rank < job.size(); ++rank) {
      if (rank != hub) awaited.push_back(rank);
    }
  } else {
    job.send(hub, Attend{waits});
    if (waits) awaited = {hub};
  }
  auto& attending = job.roster().attending;
  const auto is_there = [&attending](Rank rank) { return !attending[rank].empty(); };
  const auto describe = [&] {
    Wait wait;
    wait.kind = WaitKind::messages;
    wait.deed = Deed::call;
    for (const Rank rank : awaited) {
      if (!is_there(rank)) wait.needs.push_back({rank, kAnyTag, {}, {0, job.size()}});
    }
    return wait;
  };
  await(job, [&] { return std::all_of(awaited.begin(), awaited.end(), is_there); }, describe,
        {Activity::waiting, false});
  for (const Rank rank : awaited) {
    if (attending[rank].front().waits && job.rank() == hub) job.send(rank, Attend{});
    attending[rank].pop_front();
  }
  deliver(job, mark);
}

void Engine::leave_shadow(Job& job, bool awaits_all) {
  const auto is_shadowed = [&job](const auto& comm) { return comm.second.shadow.job == &job; };
  if (std::any_of(comms_.begin(), comms_.end(), is_shadowed)) return;
  say_finished(job);
  if (job.rank() != 0) return;
  await(job, [&job] { return has_all_finished(job) || job.is_broken; }, {},
        {Activity::running, true, awaits_all ? kForever : kPatienceForWorkers});
  close_shadows();
}

void Engine::close_shadows() {
  for (std::size_t i = jobs_.size(); i-- > 1;) {
    Job& job = *jobs_[i];
    if (!job.is_shadow() || !job.roster().has_left || !has_all_finished(job)) continue;
    if (job.rank() == 0) dismiss(job);
    for (auto& [ticket, transfer] : tickets_) {
      if (transfer.job == &job) transfer.job = nullptr;
    }
    retired_.push_back(job.retire());
    jobs_.erase(jobs_.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

void Engine::finish_shadows() {
  for (auto& [number, comm] : comms_) comm.shadow = {};
  for (const auto& job : jobs_) {
    if (job->is_shadow()) say_finished(*job);
  }
  const auto is_over = [](const auto& job) {
    return !job->is_shadow() || has_all_finished(*job) || job->is_broken;
  };
  await(home(), [&] { return std::all_of(jobs_.begin(), jobs_.end(), is_over); }, {},
        {Activity::finished, false});
  close_shadows();
}

}  // namespace rmpipp
