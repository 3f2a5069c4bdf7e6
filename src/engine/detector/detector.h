// Watches this rank's wait: surveys the job after a moment, and acts on what the states show.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/detector/survey.h"

namespace rmpipp {

class Detector {
 public:
  Detector(Context& context, const Membership& job, Wire& wire, Survey& survey)
      : context_(context), call_(context.call), job_(job), wire_(wire), survey_(survey) {}

  // On each turn of a wait that is unmet. Throws Raised for a timeout or a silent rank; a deadlock
  // becomes the pending verdict of every wait in it.
  void watch();
  // True if the message has ended this rank's wait.
  bool accept(const Delivery& delivery);
  // Lets the condemned raise once all of them know.
  void tend();

  // Writes the report, and gives the fault its `log` and `status`.
  void file_report(Fault& fault, const std::string& verdict, const Snapshot& snapshot);

 private:
  struct Sentencing {
    std::vector<Rank> condemned;
    std::size_t unconfirmed = 0;
    Seconds due = 0;
  };

  [[nodiscard]] Seconds stagger() const;
  [[nodiscard]] bool is_my_turn(Seconds now) const;
  [[nodiscard]] Seconds deadline() const;
  [[nodiscard]] bool needs_master() const;
  [[nodiscard]] bool waits_on_busy_master(const Snapshot& snapshot) const;
  [[nodiscard]] std::vector<Rank> find_silent(const Snapshot& snapshot) const;
  void consider(const Snapshot& snapshot);
  void begin_survey(bool detailed);
  void condemn(const Snapshot& snapshot, const std::vector<Rank>& stuck);
  void report_slow(const Snapshot& snapshot);

  const Context& context_;
  Call& call_;
  const Membership& job_;
  Wire& wire_;
  Survey& survey_;
  WaitId wait_{};
  std::uint64_t awaited_ = 0;  // the number of a survey; 0 for none
  bool detailed_ = false;
  Seconds next_survey_ = 0;
  Seconds next_detail_ = 0;
  std::optional<Sentencing> sentencing_;
};

}  // namespace rmpipp
