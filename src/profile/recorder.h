// Adds up one process's calls in bounded memory. Any thread may use it.
#pragma once

#include <mutex>
#include <string_view>

#include "profile/record.h"

namespace rmpipp::profile {

// After this many events the timeline stops. Totals go on.
constexpr std::size_t kTimelineLimit = 100000;
// How many meetings of one kind are worth keeping.
constexpr int kMeetingLimit = 16;

enum class Timeline : std::uint8_t { show, omit };

class Recorder {
 public:
  explicit Recorder(const Identity& identity);

  [[nodiscard]] const Process& process() const { return process_; }

  // Says that a call is under way, so that a process that is killed in it still shows it.
  void enter(const Site& site, Nanoseconds began, bool starts_call);
  void record(const Event& event, Timeline timeline);
  // For a nonblocking receive, whose size is known only later.
  void add_bytes(const Site& site, std::uint64_t bytes);
  void add_sent(const Site& site, RankRun peers, std::uint64_t bytes, std::string_view name = {});
  void add_meeting(Meeting meeting);
  void add_chore(const Chore& chore);

  // Starts afresh but keeps the meetings. Only for a recorder whose log was never taken.
  void restart();

  // The log since the last take, and the balance of this moment.
  std::pair<Log, Balance> take();

 private:
  Total& total_of(const Site& site);
  void start_clock();

  std::mutex mutex_;
  Process process_;
  Log log_;
  Balance balance_;
  std::size_t events_ = 0;
  std::size_t chores_ = 0;
};

}  // namespace rmpipp::profile
