// What stands in for R: a process that makes requests and computes, with an engine of its own or
// under the real Supervisor.
#pragma once

#include <functional>
#include <memory>

#include "simulator/world.h"
#include "supervisor/supervisor.h"

namespace rmpipp::sim {

// A fault or an interrupt, as it unwinds R's code.
struct Signalled {
  Fault fault;
};

class RSession {
 public:
  RSession() : process_(*world().scheduler.current()) {}
  RSession(const RSession&) = delete;
  RSession& operator=(const RSession&) = delete;
  virtual ~RSession() = default;

  virtual Reply perform(Request request) = 0;
  // An interrupt ends it, unless the code `is_deaf`.
  void compute(Seconds duration, bool is_deaf = false);

  Process& process() { return process_; }
  void interrupt();
  // True, once, after interrupt().
  bool take_interrupt() { return std::exchange(is_interrupted_, false); }
  [[nodiscard]] bool is_interrupted() const { return is_interrupted_; }

 private:
  // Called now and then while it computes.
  virtual void on_computing() {}

  Process& process_;
  bool is_interrupted_ = false;
};

// A master, an SPMD rank or a direct slave.
class OwnEngine final : public RSession, private Host {
 public:
  OwnEngine(Origination origination, const Limits& limits, Tuning tuning)
      : engine_(*this, origination, limits, tuning) {}

  Reply perform(Request request) override { return engine_.perform(std::move(request)); }
  Engine& engine() { return engine_; }

 private:
  void on_computing() override;
  bool tend() override { return false; }
  [[nodiscard]] bool is_supervisor() const override { return false; }
  Part allocate(Element element, std::size_t size) override { return allocate_part(element, size); }
  bool interrupted() override { return is_interrupted(); }
  void sleep(Seconds duration) override { sleep_for(duration); }
  bool locate(Seconds /*asked_at*/) override { return true; }
  void describe(RankState& state, bool detailed) override;
  std::string report_directory() override { return {}; }
  void say(const std::string& /*text*/) override {}

  Engine engine_;
};

// For a Supervisor. Each R that it starts runs `main`.
Supervisor::StartProcess start_simulated_r(std::function<void(RSession&, Rank)> main);

}  // namespace rmpipp::sim
