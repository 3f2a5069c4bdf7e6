// A slave's MPI rank. It runs R as its child, performs R's requests, and replaces an R that dies.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/engine.h"
#include "os/process.h"
#include "supervisor/worker.h"

namespace rmpipp {

class Supervisor final : public Host {
 public:
  using StartProcess = std::function<std::unique_ptr<WorkerProcess>(Launch, const Membership&)>;
  explicit Supervisor(StartProcess start_process) : start_process_(std::move(start_process)) {}

  // Returns when the pool is closed.
  void serve(Engine& engine, const Open& open);
  // The master has let go of this rank, and may end before it.
  void retire() { engine_ = nullptr; }

  [[nodiscard]] bool is_supervisor() const override { return true; }
  Part allocate(Element element, std::size_t size) override { return allocate_part(element, size); }
  bool tend() override;
  bool interrupted() override;
  void sleep(Seconds duration) override;
  bool locate(Seconds asked_at) override;
  void describe(RankState& state, bool detailed) override;
  std::string report_directory() override { return launch_.report_directory; }
  void say(const std::string& text) override;

 private:
  SlavePool& pool() { return engine_->slave_pool(); }
  [[nodiscard]] Seconds now() const { return engine_->context().clock.now(); }
  [[nodiscard]] Death with_own_name(Death death) const;
  void watch_master();
  // Leaves no worker if the system will not start one.
  void start_worker();
  void give_up_starting(const Error& error);
  void serve_requests();
  // Tells the job of R's death as soon as there is one. False while R lives.
  bool has_buried_worker();
  // False if no other R is to follow.
  bool bury_worker();
  bool on_worker_death(Death death, bool was_starting);

  StartProcess start_process_;
  Engine* engine_ = nullptr;
  Launch launch_;
  std::optional<Worker> worker_;
  std::optional<bool> will_restart_;  // set once the worker is buried
  std::uint32_t restarts_ = 0;
  int failed_starts_ = 0;
  std::optional<ProcessWatch> master_;
  Seconds next_master_check_ = 0;
};

}  // namespace rmpipp
