// The jobs that this rank is in, from the start of MPI to its end: the one that it was started in,
// and one for each spawn of slaves.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/job.h"

namespace rmpipp {

enum class Origination : std::uint8_t {
  launched,        // by the user or by mpirun
  launched_plain,  // the same, with plain MPI on communicator 0
  spawned_slave,   // by mpi.spawn.Rslaves()
  standby_slave    // by mpi_run(), to take the place of a spawned one
};

// R/spawn-program.R sets this for a program that mpi.comm.spawn() starts and that may be R.
constexpr const char* kHelloVariable = "RMPIPP_PARENT_LISTENS";

class Jobs {
 public:
  Jobs(Context& context, ProgressLoop& loop, const History& history)
      : context_(context), loop_(loop), history_(history) {}

  // Starts MPI, unless something else has. Gives communicator 0, which a spawned slave has not yet.
  std::shared_ptr<Communicator> start(Origination origination);
  // Waits for the other ranks. False if some job cannot end in order.
  bool await_end();
  void end();

  Job& home() { return *jobs_.front(); }
  [[nodiscard]] const std::vector<std::unique_ptr<Job>>& all() const { return jobs_; }

  struct Crew {
    Job& job;
    PoolOpened opened;
  };
  // The job for a new pool.
  Crew find_crew(const OpenPool& open);
  // Lets the slaves of a spawn end.
  void dismiss(Job& crew);

  // The intercommunicator, and its shadow if it has one.
  std::pair<std::shared_ptr<Communicator>, Job*> spawn_program(const SpawnProgram& program);
  // True if there are spawned processes that this engine cannot dismiss.
  [[nodiscard]] bool has_strangers() const { return has_strangers_; }

  // Null unless the process that has spawned this one uses rmpipp too.
  Job* parents_shadow();
  // This rank has freed its last communicator of that spawn.
  void leave_shadow(Job& shadow, bool awaits_all);
  // Those that all their ranks have left.
  void close_shadows();

 private:
  mpi::Comm spawn(const std::vector<std::string>& command, const mpi::Batches& batches,
                  const std::string& advice);
  Job& add_shadow(const mpi::Comm& intercomm, bool is_child);
  std::unique_ptr<Job> remove(const Job& job);
  Job& spawn_crew(const OpenPool& open, bool oversubscribe);
  Job& join(mpi::Permit permit, mpi::Comm parent, bool is_slave);
  Job& join_standby(mpi::Permit permit);

  Context& context_;
  ProgressLoop& loop_;
  const History& history_;
  std::vector<std::unique_ptr<Job>> jobs_;
  const Job* standby_ = nullptr;  // which lasts until MPI ends, since its ranks are the world's
  std::vector<mpi::Comm> retired_;
  std::optional<Seconds> slots_free_at_;
  bool has_strangers_ = false;
  bool has_closed_hosts_ = false;  // to further spawns
};

}  // namespace rmpipp
