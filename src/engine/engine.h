// Runs requests, one at a time, by handing each to the component that it concerns. A master or SPMD
// rank calls it in its own process, and a supervisor on behalf of its R.
#pragma once

#include <optional>

#include "engine/pools.h"

namespace rmpipp {

class Engine {
 public:
  // Starts MPI, unless something else has.
  Engine(Host& host, Origination origination, const Limits& limits,
         Tuning tuning = Tuning::from_environment());

  Reply perform(Request&& request);
  // One turn of the progress loop, outside any request.
  void poll();
  // Leaves the job after an error or at the end of the script. False if MPI could not be
  // finalized, which makes the launcher end the other ranks.
  bool shut_down(int status);

  [[nodiscard]] bool is_finalized() const { return jobs_.all().empty(); }
  [[nodiscard]] bool is_busy() const { return busy_; }
  [[nodiscard]] const Context& context() const { return context_; }
  // Of the job that this rank was started in.
  [[nodiscard]] const Membership& membership() const { return jobs_.all().front()->membership(); }
  // Lets `rmpipp status` see an SPMD job whose rank 0 has yet to wait for anything.
  void show_ranks() { jobs_.home().survey().remember_members(); }
  void set_host(Host& host) { context_.host = &host; }

  // For a slave. See Pools.
  std::optional<Open> join_pool();
  void leave_pool() { pools_.leave(); }
  SlavePool& slave_pool() { return jobs_.home().slave_pool(); }
  // Serves the other ranks between requests. False if patience ran out.
  bool serve_until(const Condition& done, Seconds patience = kForever) {
    return jobs_.home().waiter().await(done, {}, unwatched(patience));
  }
  // The requests of a dead R are void.
  void forget_tickets() { transfers_.forget_all(); }

 private:
  void begin_call(Request& request);
  void dispatch(Request& request, Reply& reply);
  Fault note_fault(Raised raised);
  bool finalize();

  Context context_;
  History history_;
  ProgressLoop loop_{context_};
  Jobs jobs_{context_, loop_, history_};
  Communicators comms_{context_, loop_};
  Transfers transfers_;
  Pools pools_{jobs_, comms_, transfers_};
  std::string last_verdict_;  // that has ended the last request
  bool busy_ = false;
};

}  // namespace rmpipp
