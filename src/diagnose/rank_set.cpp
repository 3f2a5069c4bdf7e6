#include "diagnose/rank_set.h"

#include <algorithm>

namespace rmpipp {
namespace {

constexpr std::size_t kRunsShown = 16;

std::vector<Group> runs_of_one(const std::vector<Rank>& ranks) {
  std::vector<Group> runs;
  runs.reserve(ranks.size());
  for (const Rank rank : ranks) runs.push_back({rank, 1});
  return runs;
}

}  // namespace

RankSet::RankSet(std::vector<Group> runs) {
  std::sort(runs.begin(), runs.end(), [](Group a, Group b) { return a.first < b.first; });
  for (const Group run : runs) {
    if (run.size <= 0) continue;
    if (runs_.empty() || run.first > runs_.back().first + runs_.back().size) {
      runs_.push_back(run);
    } else {
      Group& last = runs_.back();
      last.size = std::max(last.size, run.first + run.size - last.first);
    }
  }
  for (const Group run : runs_) size_ += run.size;
}

RankSet::RankSet(const std::vector<Rank>& ranks) : RankSet(runs_of_one(ranks)) {}

std::vector<Rank> RankSet::list() const {
  std::vector<Rank> ranks;
  ranks.reserve(size_);
  for (const Group run : runs_) {
    for (Rank rank = run.first; run.contains(rank); ++rank) ranks.push_back(rank);
  }
  return ranks;
}

std::string RankSet::text() const {
  std::string text;
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    if (i == kRunsShown) return text + ",...";
    if (i > 0) text += ',';
    text += std::to_string(runs_[i].first);
    if (runs_[i].size > 1) text += '-' + std::to_string(runs_[i].first + runs_[i].size - 1);
  }
  return text;
}

}  // namespace rmpipp
