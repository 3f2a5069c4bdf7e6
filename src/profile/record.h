// What a profile is made of. Ranks are those of the whole job.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace rmpipp::profile {

// A length of time, or a moment on this host's steady clock.
using Nanoseconds = std::int64_t;

inline Nanoseconds now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A function and the place from which it was called. It lasts as long as the process.
struct Site {
  std::size_t index = 0;
  std::string call;
  std::string place;  // empty if unknown
};

// The one Site with this call and place. Not for two threads at once.
const Site& intern_site(const std::string& call, const std::string& place);

enum class Work : std::uint8_t { communicating, serializing };

struct Event {
  const Site* site = nullptr;
  Work work = Work::communicating;
  bool starts_call = false;  // a call can be made of several events
  Nanoseconds began = 0;
  Nanoseconds duration = 0;
  Nanoseconds waited = 0;  // a part of `duration`
  std::uint64_t bytes = 0;
};

struct Total {
  const Site* site = nullptr;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  Nanoseconds serializing = 0;
  Nanoseconds transferring = 0;
  Nanoseconds waiting = 0;
  std::uint64_t largest = 0;  // payload that was sent
  std::string largest_name;
};

// Consecutive ranks, so that a broadcast to thousands is one entry. A run of several ranks stands
// for all of them but the sender.
struct RankRun {
  std::int32_t first = 0;
  std::int32_t count = 1;
  bool operator<(const RankRun& other) const {
    return std::tie(first, count) < std::tie(other.first, other.count);
  }
};

// Of the processes that hold the same key, each one's `before` came before every other's `after`.
// That bounds the difference between their clocks without any message of the profiler's own.
struct Meeting {
  std::string key;
  Nanoseconds before = 0;
  Nanoseconds after = 0;
};

enum class Role : std::uint8_t { rank, slave, program };

struct Identity {
  std::int32_t rank = 0;
  Role role = Role::rank;
  // What the processes of one run have in common, so that runs can share a folder. If it is not
  // rank 0's, the reader goes by the time.
  std::string run;
};

// The launcher's name for the processes that were started together with this one, or nothing.
std::string launchers_run();

struct Process : Identity {
  std::string host;
  std::int32_t pid = 0;
  Nanoseconds started = 0;
  Nanoseconds started_since_1970 = 0;
};

// What a slave did between two MPI calls: `count` elements of a map from `first` on, or with none,
// the loading of packages.
struct Chore {
  std::int64_t first = 0;
  std::int64_t count = 0;
  Nanoseconds began = 0;
  Nanoseconds duration = 0;
};

// The part of a profile that only grows.
struct Log {
  std::vector<const Site*> sites;
  std::vector<Meeting> meetings;
  std::vector<Event> events;
  std::vector<Chore> chores;
};

// The part of a profile in which each version replaces the last.
struct Balance {
  std::vector<Total> totals;  // by the site's index; a gap has no site
  std::map<RankRun, std::uint64_t> sent;
  std::optional<Event> unfinished;
  std::optional<Nanoseconds> timeline_stopped;
  Nanoseconds until = 0;
};

}  // namespace rmpipp::profile
