#include "watch/alike.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "watch/wording.h"

namespace rmpipp {
namespace {

constexpr std::size_t kShortestChain = 3;

std::string tag_note(const Wait& wait) {
  if (wait.kind != WaitKind::messages || wait.needs.empty()) return {};
  const Tag tag = wait.needs.front().tag;
  const bool is_shared = std::all_of(wait.needs.begin(), wait.needs.end(),
                                     [&](const Need& need) { return need.tag == tag; });
  return is_shared && tag != kAnyTag ? " (tag " + std::to_string(tag) + ")" : "";
}

const Need* only_need(const RankState& state) {
  const bool has_one =
      is_waiting(state) && !waits_in_collective(state) && state.wait.needs.size() == 1;
  return has_one ? state.wait.needs.data() : nullptr;
}

std::string name_awaited(const RankState& state, const RankSet& targets, bool as_slaves) {
  if (targets.empty()) return {};
  const Need* need = only_need(state);
  if (need != nullptr && need->from == kAnySource) return "any rank" + tag_note(state.wait);
  const bool one_will_do =
      !waits_in_collective(state) && state.wait.quorum != Quorum::all && targets.size() > 1;
  return (one_will_do ? "any of " : "") + Party(as_slaves, targets).name() + tag_note(state.wait);
}

std::string name_neighbour(const RankState& state) {
  const Need* need = only_need(state);
  if (need == nullptr || need->from == kAnySource) return {};
  const Rank step = need->from - state.rank;
  std::string name =
      "the rank " + std::to_string(std::abs(step)) + (step > 0 ? " above" : " below");
  if (step == 0) name = "itself";
  if (step == 1) name = "the next rank";
  if (step == -1) name = "the previous rank";
  return name + tag_note(state.wait);
}

}  // namespace

std::vector<Alike> group_alike(const Snapshot& snapshot, const std::vector<Rank>& ranks,
                               bool by_role,
                               const std::function<std::string(const RankState&)>& traits) {
  using Key = std::pair<std::string, std::string>;  // traits, and whom it waits for
  struct Keys {
    Key absolute;
    Key relative;
  };
  Waits waits(snapshot);
  std::vector<Keys> keys;
  std::map<Key, std::size_t> counts;
  for (const Rank rank : ranks) {
    const RankState& state = state_of(snapshot, rank);
    const std::string own = traits(state);
    keys.push_back({{own, name_awaited(state, waits.targets(rank), by_role && snapshot.has_master)},
                    {own, name_neighbour(state)}});
    ++counts[keys.back().absolute];
    if (!keys.back().relative.second.empty()) ++counts[keys.back().relative];
  }

  std::vector<Alike> groups;
  std::map<Key, std::size_t> positions;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const auto& [absolute, relative] = keys[i];
    const bool in_chain =
        !relative.second.empty() && counts[absolute] == 1 && counts[relative] >= kShortestChain;
    const Key& key = in_chain ? relative : absolute;
    const auto [position, is_new] = positions.try_emplace(key, groups.size());
    if (is_new) groups.push_back({{}, key.second});
    groups[position->second].ranks.push_back(ranks[i]);
  }
  return groups;
}

}  // namespace rmpipp
