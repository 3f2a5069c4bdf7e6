// A set of ranks as runs, so that "everybody but me" costs the same in a job of any size.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "protocol/fingerprint.h"

namespace rmpipp {

// Consecutive ranks, as the members of a communicator always are. Its own rank 0 is `first`.
struct Group {
  Rank first = 0;
  Rank size = 0;
  [[nodiscard]] Rank end() const { return first + size; }
  [[nodiscard]] bool contains(Rank rank) const { return rank >= first && rank < end(); }
  RMPIPP_FIELDS(first, size)
  bool operator==(const Group& other) const { return fields() == other.fields(); }
  bool operator<(const Group& other) const { return fields() < other.fields(); }
};

class RankSet {
 public:
  RankSet() = default;
  // The runs may overlap, be empty and come in any order.
  explicit RankSet(std::vector<Group> runs) {
    std::sort(runs.begin(), runs.end());
    for (const Group run : runs) append(run);
  }
  explicit RankSet(std::vector<Rank> ranks) {
    std::sort(ranks.begin(), ranks.end());
    for (const Rank rank : ranks) append({rank, 1});
  }

  [[nodiscard]] const std::vector<Group>& runs() const { return runs_; }
  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] std::size_t size() const {
    std::size_t size = 0;
    for (const Group run : runs_) size += run.size;
    return size;
  }
  [[nodiscard]] bool contains(Rank rank) const {
    const auto run = first_beyond(rank);
    return run != runs_.end() && run->contains(rank);
  }
  bool operator==(const RankSet& other) const { return runs_ == other.runs_; }

  // Takes time by the runs of this set, however many `other` has.
  [[nodiscard]] RankSet among(const RankSet& other) const {
    RankSet both;
    for (const Group own : runs_) {
      for (auto run = other.first_beyond(own.first);
           run != other.runs_.end() && run->first < own.end(); ++run) {
        const Rank first = std::max(own.first, run->first);
        both.append({first, std::min(own.end(), run->end()) - first});
      }
    }
    return both;
  }

  [[nodiscard]] std::vector<Rank> list() const {
    std::vector<Rank> ranks;
    ranks.reserve(size());
    for (const Group run : runs_) {
      for (Rank rank = run.first; run.contains(rank); ++rank) ranks.push_back(rank);
    }
    return ranks;
  }

  // "1-4,7". A long list is cut short and ends in "...".
  [[nodiscard]] std::string text() const {
    constexpr std::size_t kRunsShown = 16;
    std::string text;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (i == kRunsShown) return text + ",...";
      if (i > 0) text += ',';
      text += std::to_string(runs_[i].first);
      if (runs_[i].size > 1) text += '-' + std::to_string(runs_[i].end() - 1);
    }
    return text;
  }

 private:
  // It begins no earlier than the last run.
  void append(Group run) {
    if (run.size <= 0) return;
    if (runs_.empty() || run.first > runs_.back().end()) return runs_.push_back(run);
    runs_.back().size = std::max(runs_.back().size, run.end() - runs_.back().first);
  }
  // The first run that does not end before `rank`.
  [[nodiscard]] std::vector<Group>::const_iterator first_beyond(Rank rank) const {
    return std::partition_point(runs_.begin(), runs_.end(),
                                [rank](Group run) { return run.end() <= rank; });
  }

  std::vector<Group> runs_;

 public:
  RMPIPP_FIELDS(runs_)
};

}  // namespace rmpipp
