// Owns MPI and runs requests, one at a time. A master or SPMD rank calls it in its own process,
// and a supervisor on behalf of its R.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/job.h"
#include "engine/plain/plain.h"

namespace rmpipp {

// R/spawn-program.R sets this for a program that mpi.comm.spawn() starts and that may be R.
constexpr const char* kHelloVariable = "RMPIPP_PARENT_LISTENS";

constexpr CommNumber kWorld{0};
// A slave's number for the communicator with its master.
constexpr CommNumber kPoolComm{1};

enum class Origination : std::uint8_t {
  launched,        // by the user or by mpirun
  launched_plain,  // the same, with plain MPI on communicator 0
  spawned_slave    // by mpi.spawn.Rslaves()
};

struct WaitRules {
  Activity activity = Activity::waiting;  // only `waiting` can end in a verdict or a timeout
  bool interruptible = true;
  Seconds patience = kForever;
};

class Engine {
 public:
  // Starts MPI, unless something else has.
  Engine(Host& host, Origination origination, const Limits& limits);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  Reply perform(Request request);
  // One turn of the progress loop, outside any request.
  void poll();
  // Runs the progress loop until `done`. False if patience ran out. Throws Raised.
  bool await(Job& job, const std::function<bool()>& done, const std::function<Wait()>& describe,
             WaitRules rules = {});
  // Leaves the job after an error or at the end of the script. False if MPI could not be
  // finalized, which makes the launcher end the other ranks.
  bool shut_down(int status, const Limits& limits);

  // The job that this rank was started in.
  Job& home() { return *jobs_.front(); }
  [[nodiscard]] bool is_finalized() const { return jobs_.empty(); }
  [[nodiscard]] bool is_busy() const { return busy_; }
  void set_host(Host& host) { context_.host = &host; }
  Context& context() { return context_; }

  // A slave waits to be called into a pool, and joins it. Nothing once the master has gone.
  std::optional<Open> join_pool();
  void say_ready(std::int32_t pid, std::optional<Death> failure = {});
  void leave_pool();
  // The requests of a dead R are void.
  void forget_tickets() { tickets_.clear(); }

 private:
  // Of a plain communicator whose members all use rmpipp.
  struct Shadow {
    Job* job = nullptr;
    Rank shift = 0;
    [[nodiscard]] Rank rank_of(Rank peer) const { return (peer + shift) % job->size(); }
    [[nodiscard]] Need need(Rank peer, Tag tag) const {
      if (job == nullptr) return {};
      return {peer == kAnySource ? peer : rank_of(peer), tag, {}, {0, job->size()}};
    }
  };
  struct Communicator {
    Job* job = nullptr;  // null if it is plain
    CommId id{};
    Group group;
    Assembly* assembly = nullptr;
    mpi::Comm plain;
    CommInfo info;
    bool stands_for_parent = false;  // a slave's, which is merged already
    Shadow shadow{};
    [[nodiscard]] const mpi::Comm& handle() const { return job ? assembly->handle() : plain; }
  };
  // A send or receive that is under way.
  struct Transfer {
    Job* job = nullptr;            // of a plain one, the shadow
    std::shared_ptr<Claim> claim;  // of a receive
    SerialRange sent;
    std::unique_ptr<PlainTransfer> plain;
    Need peer;  // of a plain one
    Deed deed = Deed::send;
    std::optional<Item> item;  // once it is over
  };
  using Payloads = std::vector<Payload>;

  // engine.cpp
  void run(const Describe& describe, Payloads& /*none*/, Reply& reply);
  void attach_notices(Reply& reply);
  void note_fault(const Raised& raised);
  bool progress();

  // waiting.cpp
  void begin_vigil(bool resume);
  void check_wait(Job& job, CurrentWait& wait, const WaitRules& rules);
  Fault interruption(Job& job);
  const Snapshot& survey_now(Job& job, Detail detail);
  // Until the receivers of what was sent since `mark` no longer need this rank.
  void deliver(Job& job, Serial mark);
  // The same, for a moment at most and without any fault.
  void linger(Job& job, Serial mark);

  // point_to_point.cpp
  void run(const Send& send, Payloads& payloads, Reply& reply);
  void run(const Receive& receive, Payloads& /*none*/, Reply& reply);
  void run(const Probe& probe, Payloads& /*none*/, Reply& reply);
  void run(const Complete& complete, Payloads& /*none*/, Reply& reply);
  void run(const CancelTicket& cancel, Payloads& /*none*/, Reply& reply);
  void issue(Transfer transfer, bool blocking, Reply& reply);
  static bool is_over(Transfer& transfer);
  bool await_transfers(const std::vector<Transfer*>& transfers, Quorum quorum, bool blocking);
  Allocate allocator();

  // collectives.cpp
  void run(Collect& collect, Payloads& payloads, Reply& reply);
  void run(const Forfeit& forfeit, Payloads& /*none*/, Reply& reply);
  std::vector<Item> collect(Communicator& comm, Fingerprint print, Payloads payloads = {});

  // communicators.cpp
  void run(const Duplicate& duplicate, Payloads& /*none*/, Reply& reply);
  void run(const CreateGrid& grid, Payloads& /*none*/, Reply& reply);
  void run(const Release& release, Payloads& /*none*/, Reply& reply);
  void run(const GetParent& parent, Payloads& /*none*/, Reply& reply);
  void run(const Merge& merge, Payloads& /*none*/, Reply& reply);
  static void run(const BalanceGrid& grid, Payloads& /*none*/, Reply& reply);
  void run(const Abort& abort, Payloads& /*none*/, Reply& reply);
  Communicator& comm_at(CommNumber number);
  void check_unused(CommNumber number) const;
  Communicator& add_checked(CommNumber number, Job& job, CommId id, Group group, mpi::Comm handle);
  Communicator& add_plain(CommNumber number, mpi::Comm handle);
  Communicator* derive(CommNumber from, CommNumber into, Fingerprint print, Rank size);
  void remove_comm(CommNumber number);

  // plain/shadow.cpp
  Job& add_shadow(MPI_Comm intercomm, bool is_child);
  void shadow_children(Communicator& children);
  void shadow_parent();
  Job* parents_shadow();
  // Before a blocking call on a plain communicator, to which this rank gives `bytes`.
  void await_members(const Communicator& comm, const Fingerprint& print = {},
                     std::size_t bytes = 0);
  // Does nothing while this rank has a communicator that `job` shadows.
  void leave_shadow(Job& job, bool awaits_all);
  void close_shadows();
  void finish_shadows();

  // pool/commands.cpp
  void run(Command& command, Payloads& payloads, Reply& reply);
  void run(const AwaitReplies& wanted, Payloads& /*none*/, Reply& reply);
  void run(const CancelCommands& cancel, Payloads& /*none*/, Reply& reply);
  void run(const AcknowledgeDeath& told, Payloads& /*none*/, Reply& reply);
  void run(const AskStatus& ask, Payloads& /*none*/, Reply& reply);
  void run(const NextCommand& next, Payloads& payloads, Reply& reply);
  void run(const Interim& /*interim*/, Payloads& payloads, Reply& /*reply*/);
  void run(const Leave& /*leave*/, Payloads& /*none*/, Reply& reply);
  Job& commanded_job(CommNumber number);
  void await_all_replies(Job& job, const std::vector<Era>& eras);
  void cancel_commands(Job& job, const std::vector<Era>& eras, const Fault& why);

  // pool/spawn.cpp
  void run(const SpawnProgram& spawn, Payloads& /*none*/, Reply& reply);
  static void run(const CountSlots& /*count*/, Payloads& /*none*/, Reply& reply);
  Job& find_crew(const OpenPool& open, Reply& reply);
  Job& spawn_crew(const OpenPool& open, bool oversubscribe);
  void join_master();

  // pool/pools.cpp
  void run(const OpenPool& open, Payloads& /*none*/, Reply& reply);
  void run(const Adopt& adopt, Payloads& /*none*/, Reply& reply);
  void run(const ClosePool& close, Payloads& /*none*/, Reply& reply);
  void add_pool(CommNumber number, Job& job, const Open& open);
  void await_ready(Job& job);
  void close_pool(Job& job, bool finish);
  void remove_pool(Job& job);

  // finalize.cpp
  void run(const Finalize& /*finalize*/, Payloads& /*none*/, Reply& reply);
  void close_all_pools(bool finish);
  void dismiss(Job& crew);
  void await_other_ranks();
  bool finalize();

  Context context_;
  std::vector<std::unique_ptr<Job>> jobs_;
  std::vector<mpi::Comm> retired_;
  std::map<CommNumber, Communicator> comms_;
  std::map<Ticket, Transfer> tickets_;
  std::vector<std::unique_ptr<PlainTransfer>> orphans_;  // plain transfers that nobody waits for
  std::vector<Notice> notices_;                          // of pools that are closed
  std::uint64_t tickets_issued_ = 0;
  bool has_plain_tickets_ = false;
  bool busy_ = false;
  bool closed_after_fault_ = false;
  bool ran_out_of_patience_ = false;
  Seconds waited_ = 0;
  std::string last_verdict_;  // that has ended the last request
  std::optional<Seconds> slots_free_at_;
  bool has_strangers_ = false;  // spawned processes that this engine cannot dismiss
};

}  // namespace rmpipp
