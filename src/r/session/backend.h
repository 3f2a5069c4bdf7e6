// The two ways from R to an engine, and the choice between them.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "r/session/r_host.h"
#include "transport/link/worker_end.h"

namespace rmpipp::session {

class Backend {
 public:
  virtual ~Backend() = default;

  virtual Reply perform(Request&& request) = 0;
  // Called now and then while a slave's R computes.
  virtual void tend() = 0;
};

class InProcess final : public Backend {
 public:
  InProcess(Origination origination, const Limits& limits);
  Reply perform(Request&& request) override;
  void tend() override;

  Engine& engine() { return engine_; }
  RHost& host() { return host_; }
  // Makes this R a direct slave of the pool that it has joined.
  void enter(const Open& open);
  void mark_element(Count element, Seconds batch_deadline) {
    host_.set_element(element);
    batch_deadline_ = batch_deadline;
  }

 private:
  RHost host_;
  Engine engine_;
  Seconds next_poll_ = 0;
  Seconds next_interrupt_ = 0;
  Seconds batch_deadline_ = kForever;
};

class OverLink final : public Backend {
 public:
  explicit OverLink(std::unique_ptr<WorkerEnd> link);
  Reply perform(Request&& request) override;
  void tend() override;

  WorkerEnd& link() { return *link_; }
  [[nodiscard]] Rank rank() const { return link_->rank(); }

 private:
  std::unique_ptr<WorkerEnd> link_;
  Hooks hooks_;
};

// Finds out what this process is. Called when the package is loaded.
void load();
// Called as R ends. The other ranks cannot start MPI without this one, so it starts it to leave.
// Ranks of one launch may not use MPI at all: they do so only if `is_mpi_script`.
void join_before_exit(bool is_mpi_script);
// Starts MPI if need be.
Backend& backend();
// Null in a supervised R, and before MPI has started.
InProcess* own_engine();
// The same, but null after MPI has ended too.
Engine* running_engine();
// Null unless this R has a supervisor.
OverLink* supervisor_link();
bool has_backend();
bool is_forked();

// Has R call the backend's tend() wherever it checks for interrupts.
void tend_while_computing();

// Called while a slave sleeps between commands.
void set_idle_task(void (*task)());

}  // namespace rmpipp::session
