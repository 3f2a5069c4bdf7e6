#include "engine/detector/lookout.h"

#include <utility>

#include "diagnose/verdict.h"

namespace rmpipp {
namespace {

bool has_settled(const RankState& state) {
  const bool may_be_brief = state.activity == Activity::waiting || state.activity == Activity::idle;
  return is_passive(state) && (!may_be_brief || state.seconds >= kTimeToSettle);
}

}  // namespace

bool is_passive(const RankState& state) {
  if (state.activity != Activity::waiting) {
    return state.activity != Activity::running && state.activity != Activity::starting;
  }
  return state.wait.kind != WaitKind::transfer && state.wait.kind != WaitKind::opaque;
}

Bytes essence_of(RankState state) {
  if (!has_settled(state)) return {};
  state.seconds = state.element_seconds = state.without_cpu = state.cpu = 0;
  state.rss = 0;
  state.exceeded.reset();
  state.unread.clear();
  state.where = {};
  state.recent.clear();
  state.log_path.clear();
  state.log_tail.clear();
  Writer writer;
  writer.put(state);
  return std::move(writer.bytes());
}

void Lookout::note(Rank rank, RankState state) {
  updates_.insert_or_assign(rank, std::move(state));
  is_alarming_.reset();
}

bool Lookout::is_alarming(const Snapshot& snapshot, RankState own) {
  if (Bytes essence = essence_of(own); essence != own_essence_) {
    own_essence_ = std::move(essence);
    is_alarming_.reset();
  }
  if (is_alarming_) return *is_alarming_;
  const Rank self = own.rank;
  updates_.insert_or_assign(self, std::move(own));
  Snapshot settled{snapshot.has_master, std::vector<RankState>(snapshot.ranks.size())};
  for (const RankState& surveyed : snapshot.ranks) {
    const auto update = updates_.find(surveyed.rank);
    const RankState& state = update != updates_.end() ? update->second : surveyed;
    if (state.activity == Activity::stopped || (state.supervised && !state.answered)) {
      return is_alarming_.emplace(true);
    }
    if (has_settled(state)) settled.ranks[surveyed.rank] = state;
  }
  return is_alarming_.emplace(!find_suspects(settled).empty());
}

}  // namespace rmpipp
