// Watches this rank's wait: surveys the job after a moment, and acts on what the states show.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/context.h"
#include "engine/transport/message.h"

namespace rmpipp {

class Judge {
 public:
  explicit Judge(Job& job) : job_(job) {}

  // On each turn of a wait that is unmet. Throws Raised for a timeout or a silent rank; a deadlock
  // becomes the doom of every wait in it.
  void watch();
  void accept(const Delivery& delivery);
  // Lets the condemned raise once all of them know.
  void tend();

  // Writes the report, and gives the fault its `log` and `status`.
  void file_report(Fault& fault, const std::string& verdict, const Snapshot& snapshot);
  // Keeps the last known state at hand for SIGTERM.
  void note_snapshot(const Snapshot& snapshot, bool detailed);

 private:
  struct Sentencing {
    std::vector<Rank> condemned;
    std::size_t unconfirmed = 0;
    Seconds due = 0;
  };

  [[nodiscard]] bool is_my_turn(Seconds now) const;
  [[nodiscard]] Seconds deadline() const;
  [[nodiscard]] bool needs_master() const;
  [[nodiscard]] bool waits_on_busy_master(const Snapshot& snapshot) const;
  [[nodiscard]] std::vector<Rank> find_silent(const Snapshot& snapshot) const;
  void consider(const Snapshot& snapshot);
  void begin_survey(bool detailed);
  void condemn(const Snapshot& snapshot, const std::vector<Rank>& stuck);
  void report_slow(const Snapshot& snapshot);

  Job& job_;
  WaitId wait_{};
  std::uint64_t survey_ = 0;  // the one that is awaited; 0 for none
  bool detailed_ = false;
  Seconds next_survey_ = 0;
  Seconds next_detail_ = 0;
  std::optional<Sentencing> sentencing_;
};

}  // namespace rmpipp
