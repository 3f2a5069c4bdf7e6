// Starting processes through MPI. The slaves of one spawn are a crew.
#include <algorithm>
#include <numeric>

#include "engine/engine.h"
#include "engine/greeting.h"
#include "engine/pool/keeper.h"
#include "engine/pool/launch_code.h"
#include "engine/watchdog.h"
#include "mpi/quirks.h"

namespace rmpipp {
namespace {

constexpr const char* kSpawnAdvice =
    "mpi_doctor() checks the hosts. For a slow cluster, raise options(rmpipp.spawn_timeout).";

mpi::Comm spawn(std::vector<std::string> command, const mpi::Batches& batches, Seconds limit,
                const std::string& advice = kSpawnAdvice) {
  std::vector<char*> arguments;
  for (std::size_t i = 1; i < command.size(); ++i) arguments.push_back(command[i].data());
  arguments.push_back(nullptr);
  std::vector<char*> programs(batches.size(), command.at(0).data());
  std::vector<char**> argument_lists(batches.size(), arguments.data());
  std::vector<int> counts;
  std::vector<MPI_Info> infos;
  for (const mpi::Batch& batch : batches) {
    counts.push_back(batch.count);
    infos.push_back(batch.info.get());
  }
  const int count = std::accumulate(counts.begin(), counts.end(), 0);
  keeper::start();
  const watchdog::Guard guard("for Open MPI to start " + std::to_string(count) + " processes",
                              advice, limit, watchdog::Remedy::end_process);
  MPI_Comm children = MPI_COMM_NULL;
  mpi::check(MPI_Comm_spawn_multiple(static_cast<int>(batches.size()), programs.data(),
                                     argument_lists.data(), counts.data(), infos.data(), 0,
                                     MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE),
             "start the processes");
  return mpi::Comm(children);
}

std::string advise(const OpenPool& open) {
  std::string advice =
      "Each host whose slaves have started has said so above. Look at the others first.\n  ";
  if (!open.supervised && !open.launch.log_prefix.empty()) {
    advice += "What their R has printed is in " + open.launch.log_prefix + "*.log.\n  ";
  }
  return advice + kSpawnAdvice;
}

Rank universe_size() {
  int* size = nullptr;
  int is_known = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, static_cast<void*>(&size), &is_known);
  return is_known != 0 ? *size : 1;
}

[[noreturn]] void raise_spawn_error(const Error& error) {
  throw Raised{make_fault(FaultKind::spawn, error.what()), {}};
}

}  // namespace

void Engine::run(const CountSlots& /*count*/, Payloads& /*none*/, Reply& reply) {
  reply.numbers = {universe_size()};
}

void Engine::run(const SpawnProgram& program, Payloads& /*none*/, Reply& /*reply*/) {
  check_unused(program.into);
  mpi::Batches batches = mpi::place_spawn(program.count, true);
  for (const Setting& setting : program.info) batches.front().info.set(setting.key, setting.value);
  try {
    Communicator& children =
        add_plain(program.into, spawn(program.command, batches, context_.limits.spawn_timeout));
    has_strangers_ = true;
    if (program.may_say_hello) shadow_children(children);
  } catch (const mpi::Failure& failure) {
    raise_spawn_error(failure);
  }
}

Job& Engine::spawn_crew(const OpenPool& open, bool oversubscribe) {
  const mpi::Batches batches = open.hosts.empty() ? mpi::place_spawn(open.count, oversubscribe)
                                                  : mpi::spread_spawn(open.hosts, open.count);
  const Seconds limit = context_.limits.spawn_timeout;
  std::vector<std::string> command{open.supervisor_path,
                                   std::string(open.supervised ? kSpawnedFlag : kDirectFlag),
                                   std::to_string(limit / 2)};
  if (!open.supervised) command.push_back(to_argument(open.launch));
  try {
    mpi::Comm parent = spawn(command, batches, limit, advise(open));
    const watchdog::Guard guard("for the slaves to connect to the master", kSpawnAdvice, limit,
                                watchdog::Remedy::end_process);
    mpi::Comm merged = parent.merge(false);
    std::vector<Member> members = greet(merged);
    jobs_.push_back(
        std::make_unique<Job>(context_, std::move(merged), std::move(members), std::move(parent)));
  } catch (const Error& error) {
    has_strangers_ = true;
    raise_spawn_error(error);
  }
  jobs_.back()->enlist(open.supervised);
  return *jobs_.back();
}

void Engine::join_master() {
  MPI_Comm handle = MPI_COMM_NULL;
  mpi::check(MPI_Comm_get_parent(&handle), "find the master");
  if (handle == MPI_COMM_NULL) throw Error("Only mpi.spawn.Rslaves() can start a slave.");
  mpi::Comm parent(handle);
  mpi::Comm merged = parent.merge(true);
  std::vector<Member> members = greet(merged);
  jobs_.push_back(
      std::make_unique<Job>(context_, std::move(merged), std::move(members), std::move(parent)));
  home().enlist(context_.host->is_supervisor());
}

// Spawning again is unreliable in Open MPI, so parked slaves are used wherever they will do.
Job& Engine::find_crew(const OpenPool& open, Reply& reply) {
  reply.numbers = {0};
  if (home().has_master() && !home().has_pool() && !home().is_broken) return home();
  const auto is_parked = [](const Job& job) {
    return job.is_spawned() && !job.has_pool() && !job.is_broken;
  };
  Rank taken = 0;
  for (const auto& job : jobs_) {
    if (!is_parked(*job) && !job->is_shadow())
      taken += job->capacity() - (job->is_spawned() ? 1 : 0);
  }
  reply.numbers[0] = std::max(0, taken + open.count - universe_size());
  for (const auto& job : jobs_) {
    const bool fits = open.supervised && open.hosts.empty() && job->capacity() > open.count;
    if (is_parked(*job) && fits) return *job;
  }
  for (std::size_t i = jobs_.size() - 1; i > 0; --i) {
    if (is_parked(*jobs_[i])) dismiss(*jobs_[i]);
  }
  // Dismissed slaves hold their slots for a moment, and on a busy host for longer than this waits.
  while (slots_free_at_ && monotonic_now() < *slots_free_at_) context_.host->sleep(0.05);
  return spawn_crew(open, reply.numbers[0] > 0 || slots_free_at_.has_value());
}

}  // namespace rmpipp
