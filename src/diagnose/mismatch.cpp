// Ranks that disagree about a collective: finding the field, and saying so.
#include <algorithm>
#include <map>
#include <utility>

#include "diagnose/explain.h"
#include "diagnose/waits.h"
#include "diagnose/wording.h"

namespace rmpipp {
namespace {

using Fingerprints = std::vector<const Fingerprint*>;
using Sides = std::map<std::string, std::vector<Rank>>;

constexpr std::size_t kSidesShown = 6;
constexpr std::size_t kCountsShown = 12;

template <class T>
bool is_given(const T& /*unused*/) {
  return true;
}
bool is_given(Count count) { return count != kAnyCount; }
bool is_given(const std::vector<Count>& counts) { return !counts.empty(); }

template <class Enum>
std::string show(Enum value) {
  return name_of(value);
}
std::string show(Rank root) { return root == kNoRank ? "none" : std::to_string(root); }
std::string show(Count count) { return std::to_string(count); }
std::string show(const std::string& shape) { return shape.empty() ? "none" : shape; }
std::string show(const std::vector<Count>& counts) {
  Lines shown;
  for (std::size_t i = 0; i < std::min(counts.size(), kCountsShown); ++i) {
    shown.push_back(std::to_string(counts[i]));
  }
  if (counts.size() > kCountsShown) shown.emplace_back("...");
  return "c(" + join(shown, ", ") + ")";
}

void sort_sides(Mismatch& mismatch) {
  std::sort(mismatch.sides.begin(), mismatch.sides.end(), [](const auto& a, const auto& b) {
    return a.ranks.size() != b.ranks.size() ? a.ranks.size() > b.ranks.size() : a.ranks < b.ranks;
  });
}

void blame_from(Mismatch& mismatch, std::size_t first_side) {
  for (std::size_t i = first_side; i < mismatch.sides.size(); ++i) {
    const auto& ranks = mismatch.sides[i].ranks;
    mismatch.blamed.insert(mismatch.blamed.end(), ranks.begin(), ranks.end());
  }
  std::sort(mismatch.blamed.begin(), mismatch.blamed.end());
}

template <class T>
std::optional<Mismatch> compare(const Fingerprints& all, Group group, const char* field,
                                T Fingerprint::*member) {
  const T* first = nullptr;
  const auto agrees = [&](const Fingerprint* fingerprint) {
    const T& value = fingerprint->*member;
    if (!is_given(value)) return true;
    if (first == nullptr) first = &value;
    return first == &value || *first == value;
  };
  if (std::all_of(all.begin(), all.end(), agrees)) return std::nullopt;

  std::map<T, std::vector<Rank>> sides;
  Rank rank = group.first;
  for (const Fingerprint* fingerprint : all) {
    if (is_given(fingerprint->*member)) sides[fingerprint->*member].push_back(rank);
    ++rank;
  }
  Mismatch mismatch;
  mismatch.field = field;
  for (auto& [value, ranks] : sides) mismatch.sides.push_back({show(value), std::move(ranks)});
  sort_sides(mismatch);
  const bool is_tie = mismatch.sides[0].ranks.size() == mismatch.sides[1].ranks.size();
  blame_from(mismatch, is_tie ? 0 : 1);
  return mismatch;
}

// Lists come before their parts, so the first line that differs has the same path on all ranks.
std::optional<Mismatch> compare_layouts(const Fingerprints& all, Group group) {
  const std::string& first = all.front()->layout;
  std::size_t common = std::string::npos;
  for (const Fingerprint* one : all) {
    const std::string& other = one->layout;
    if (other == first) continue;
    const auto ends = std::mismatch(first.begin(), first.end(), other.begin(), other.end());
    common = std::min(common, static_cast<std::size_t>(ends.first - first.begin()));
  }
  if (common == std::string::npos) return std::nullopt;
  const std::size_t start = common == 0 ? 0 : first.rfind('\n', common - 1) + 1;
  std::vector<Fingerprint> forms(all.size());
  Fingerprints shown;
  std::string path;
  for (const Fingerprint* one : all) {
    const std::string line = one->layout.substr(start, one->layout.find('\n', start) - start);
    const std::size_t tab = line.find('\t');
    if (tab != std::string::npos) path = line.substr(0, tab);
    Fingerprint& form = forms[shown.size()];
    form.shape = tab == std::string::npos ? "a plain vector" : line.substr(tab + 1);
    shown.push_back(&form);
  }
  std::optional<Mismatch> found = compare(shown, group, "shape", &Fingerprint::shape);
  if (found) found->path = path;
  return found;
}

// What is wrong with a rank's own count, if anything.
std::string share_problem(Collective operation, Count share, Count own) {
  if (share == kAnyCount || own == kAnyCount) return {};
  if (operation == Collective::scatter || operation == Collective::scatterv) {
    if (share <= own) return {};
    return "room for " + format_count(own, "element") + ", but a share of " + show(share);
  }
  if (share == own) return {};
  return format_count(own, "element") + " to give, but a count of " + show(share);
}

std::optional<Mismatch> compare_shares(const Fingerprints& all, Group group) {
  const auto teller = std::find_if(all.begin(), all.end(),
                                   [](const Fingerprint* one) { return is_given(one->counts); });
  if (teller == all.end()) return std::nullopt;
  const std::vector<Count>& counts = (*teller)->counts;

  Sides sides;
  if (counts.size() != all.size()) {
    sides[format_count(static_cast<Count>(counts.size()), "count") + " for " +
          format_count(group.size, "rank")] = {group.first +
                                               static_cast<Rank>(teller - all.begin())};
  } else {
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::string problem = share_problem(all[i]->operation, counts[i], all[i]->own_count);
      if (!problem.empty()) sides[problem].push_back(group.first + static_cast<Rank>(i));
    }
  }
  if (sides.empty()) return std::nullopt;
  Mismatch mismatch;
  mismatch.field = kShareField;
  for (auto& [value, ranks] : sides) mismatch.sides.push_back({value, std::move(ranks)});
  sort_sides(mismatch);
  blame_from(mismatch, 0);
  return mismatch;
}

// The function that a side's first rank called, which may be built on another collective.
std::string call_of(const Snapshot& snapshot, const Mismatch::Side& side,
                    const std::string& otherwise) {
  const RankState& state = state_of(snapshot, side.ranks.front());
  return call_text(waits_in_collective(state) && !state.call.empty() ? state.call : otherwise);
}

std::string describe_side(const Snapshot& snapshot, const Mismatch& mismatch,
                          const Mismatch::Side& side) {
  const Party party(snapshot, side.ranks);
  if (mismatch.field == "collective") {
    return party.does("calls ", "call ") + call_of(snapshot, side, side.value);
  }
  const bool speaks_for_itself = mismatch.field == kShareField || mismatch.field == "shape";
  return party.does("has ", "have ") + (speaks_for_itself ? "" : mismatch.field + " ") + side.value;
}

// Empty unless all ranks of the side are on one line.
std::string site_of(const Snapshot& snapshot, const Mismatch::Side& side) {
  const std::string& site = state_of(snapshot, side.ranks.front()).where.site;
  const auto is_there = [&](Rank rank) { return state_of(snapshot, rank).where.site == site; };
  return std::all_of(side.ranks.begin(), side.ranks.end(), is_there) ? site : "";
}

std::string advice_for(const std::string& field) {
  if (field == "collective")
    return "Every rank has to call the same collectives in the same order.";
  if (field == kShareField) {
    return "In a gather each rank gives exactly its count; in a scatter its buffer holds its "
           "share.";
  }
  if (field == "shape") return "Every rank has to give the same arguments.";
  return "Every rank has to give the same " + field + ".";
}

}  // namespace

std::optional<Mismatch> find_mismatch(const Fingerprints& fingerprints, Group group) {
  auto found = compare(fingerprints, group, "collective", &Fingerprint::operation);
  if (!found) found = compare(fingerprints, group, "root", &Fingerprint::root);
  if (!found) found = compare_layouts(fingerprints, group);
  if (!found) found = compare(fingerprints, group, "type", &Fingerprint::type);
  if (!found) found = compare(fingerprints, group, "count", &Fingerprint::count);
  if (!found) found = compare(fingerprints, group, "reduction", &Fingerprint::reduction);
  if (!found) found = compare(fingerprints, group, "algorithm", &Fingerprint::algorithm);
  if (!found) found = compare(fingerprints, group, "shape", &Fingerprint::shape);
  if (!found) found = compare(fingerprints, group, "counts", &Fingerprint::counts);
  if (!found) found = compare_shares(fingerprints, group);
  if (found) found->operation = fingerprints.front()->operation;
  return found;
}

Fault explain_mismatch(const Snapshot& snapshot, const Mismatch& mismatch) {
  const std::string call = call_of(snapshot, mismatch.sides.front(), name_of(mismatch.operation));
  std::string headline = "The ranks disagree about the " + mismatch.field +
                         (mismatch.path.empty() ? "" : " of `" + mismatch.path + "`") + " in " +
                         call;
  std::string advice = mismatch.path.empty()
                           ? advice_for(mismatch.field)
                           : "Every rank has to give the same lengths, names and other attributes.";
  if (mismatch.field == "collective") {
    // One call can be several collectives, of which its `op` chooses.
    const bool is_one_call =
        std::all_of(mismatch.sides.begin(), mismatch.sides.end(),
                    [&](const auto& side) { return call_of(snapshot, side, side.value) == call; });
    headline = is_one_call ? "The ranks disagree about the op in " + call
                           : "The ranks are in different collectives";
    if (is_one_call) advice = "Either all ranks give a function as `op`, or all give a name.";
  }
  if (mismatch.field == kShareField) headline = "The counts in " + call + " do not fit";
  Fault fault = make_fault(FaultKind::mismatch, headline + ".", mismatch.blamed);
  fault.path = mismatch.path;

  // The minority comes first.
  const std::size_t shown = std::min(mismatch.sides.size(), kSidesShown);
  const bool has_majority = mismatch.field != kShareField &&
                            mismatch.sides[0].ranks.size() > mismatch.sides[1].ranks.size();
  for (std::size_t i = 0; i < shown; ++i) {
    const Mismatch::Side& side = mismatch.sides[has_majority ? (i + 1) % shown : i];
    const std::string site = site_of(snapshot, side);
    fault.details.push_back(capitalize(describe_side(snapshot, mismatch, side)) +
                            (site.empty() ? "." : ", at " + site + "."));
  }
  if (shown < mismatch.sides.size()) {
    const auto others = static_cast<Count>(mismatch.sides.size() - shown);
    fault.details.push_back("The remaining ranks have " + format_count(others, "other value") +
                            ".");
  }
  fault.details.push_back(advice);
  return fault;
}

}  // namespace rmpipp
