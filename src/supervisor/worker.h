// One life of a slave's R, as its supervisor sees it.
#pragma once

#include <optional>
#include <string>

#include "engine/detector/vitals.h"
#include "engine/pool/inbox.h"
#include "link/supervisor_end.h"
#include "os/child.h"

namespace rmpipp {

class Worker {
 public:
  Worker(Rank rank, const Launch& launch, const std::string& log_path);

  // Moves bytes, watches R, and enforces time limits and cancellations. True if bytes moved.
  bool tend(Inbox& inbox, Seconds now);
  std::optional<Request> poll_request();
  void post_reply(Reply reply);
  void sleep(Seconds duration) { link_.sleep(duration); }

  bool locate(Seconds asked_at);
  void describe(RankState& state, bool detailed, Seconds now);
  [[nodiscard]] Death obituary();

  [[nodiscard]] pid_t pid() const { return child_.pid(); }
  [[nodiscard]] const std::optional<Exit>& exit() const { return exit_; }
  // True once its exit is to be acted on.
  [[nodiscard]] bool is_dead(Seconds now) const;
  [[nodiscard]] bool was_killed_to_stop() const { return killed_to_stop_; }
  [[nodiscard]] bool has_abandoned_request() { return link_.board().abandon; }
  // True once R has asked for its first command.
  [[nodiscard]] bool has_started() const { return has_started_; }

 private:
  void watch_process(bool is_running, Seconds now);
  void watch_element(Inbox& inbox, Seconds now);
  void enforce(const Inbox::Stop& stop, Seconds now);

  SupervisorEnd link_;
  Child child_;
  Vitals vitals_;
  std::string log_path_;
  std::optional<Exit> exit_;
  bool has_started_ = false;
  bool killed_to_stop_ = false;
  Seconds born_at_ = monotonic_now();
  Seconds next_exit_check_ = 0;
  Seconds sampled_at_ = 0;
  std::optional<Seconds> stopped_since_;
  std::optional<Seconds> next_interrupt_;
  std::uint64_t element_serial_ = 0;
  Seconds element_since_ = 0;
};

}  // namespace rmpipp
