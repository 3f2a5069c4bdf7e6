// An R process as the host of an engine.
#pragma once

#include <unistd.h>

#include <string>

#include "engine/core/host.h"
#include "os/doorbell.h"

namespace rmpipp::session {

// Empty if R cannot say. It is safe wherever R checks for interrupts.
Whereabouts locate_r();

class RHost final : public Host {
 public:
  // R is shutting down, and must not be called any more.
  void lose_r() { has_r_ = false; }
  void set_log_path(std::string path) { log_path_ = std::move(path); }
  void set_report_directory(std::string path) { report_directory_ = std::move(path); }
  // Of a map, on a slave without a supervisor; 0 for none.
  [[nodiscard]] Count element() const { return element_; }
  void set_element(Count element) {
    element_ = element;
    if (element != 0) element_since_ = monotonic_now();
  }

  [[nodiscard]] bool is_supervisor() const override { return false; }
  Part allocate(Element element, std::size_t size) override;
  bool tend() override { return false; }
  bool interrupted() override;
  std::optional<Limits> current_limits() override;
  void sleep(Seconds duration) override { own_doorbell().sleep(duration); }
  bool locate(Seconds /*asked_at*/) override { return true; }
  void describe(RankState& state, bool detailed) override;
  std::string report_directory() override;
  void say(const std::string& text) override;

 private:
  Vitals vitals_{getpid()};
  bool has_r_ = true;
  Count element_ = 0;
  Seconds element_since_ = 0;
  std::string log_path_;
  std::string report_directory_;
};

}  // namespace rmpipp::session
