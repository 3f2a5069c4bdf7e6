#include "diagnose/alike.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <unordered_map>
#include <utility>

#include "diagnose/wording.h"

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
  const bool has_one = is_waiting(state) && !waits_in_collective(state) &&
                       state.wait.needs.size() == 1 && state.wait.needs[0].peers == 1;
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
  // The ranks that fit one description. Each rank fits one that names whom it waits for, and
  // perhaps another that gives the distance.
  struct Description {
    std::string awaited;
    std::size_t fits = 0;
    std::optional<std::size_t> group;
  };
  std::unordered_map<std::string, Description> descriptions;
  descriptions.reserve(2 * ranks.size());
  const auto count = [&](const std::string& own, std::string awaited) {
    Description& description = descriptions[own + '\n' + awaited];
    if (description.fits++ == 0) description.awaited = std::move(awaited);
    return &description;
  };

  Waits waits(snapshot);
  std::vector<std::pair<Description*, Description*>> choices;
  for (const Rank rank : ranks) {
    const RankState& state = state_of(snapshot, rank);
    const std::string own = traits(state);
    const std::string neighbour = name_neighbour(state);
    choices.emplace_back(
        count(own, name_awaited(state, waits.targets(rank), by_role && snapshot.has_master)),
        neighbour.empty() ? nullptr : count(own, neighbour));
  }

  std::vector<Alike> groups;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const auto [by_name, by_distance] = choices[i];
    const bool in_chain =
        by_distance != nullptr && by_name->fits == 1 && by_distance->fits >= kShortestChain;
    Description& chosen = in_chain ? *by_distance : *by_name;
    if (!chosen.group) {
      chosen.group = groups.size();
      groups.push_back({{}, chosen.awaited});
    }
    groups[*chosen.group].ranks.push_back(ranks[i]);
  }
  return groups;
}

}  // namespace rmpipp
