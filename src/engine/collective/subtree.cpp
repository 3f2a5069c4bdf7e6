#include "engine/collective/subtree.h"

#include <algorithm>
#include <iterator>

#include "engine/collective/pattern.h"
#include "engine/core/tree.h"
#include "engine/reduce/reduce.h"

namespace rmpipp {
namespace {

// Some differences are allowed, such as a count that only one side gives. These never are.
bool conflict(const Fingerprint& one, const Fingerprint& other) {
  const auto kind = [](const Fingerprint& print) {
    return std::tie(print.operation, print.root, print.type, print.reduction, print.algorithm);
  };
  return kind(one) != kind(other) ||
         (one.count != other.count && one.count != kAnyCount && other.count != kAnyCount);
}

void add_bulk(std::optional<Bulk>& sum, Bulk more) {
  if (!sum) return void(sum = std::move(more));
  std::move(more.payloads.begin(), more.payloads.end(), std::back_inserter(sum->payloads));
  sum->longest = std::max(sum->longest, more.longest);
  sum->chunk_size = std::min(sum->chunk_size, more.chunk_size);
  sum->is_ordinary = sum->is_ordinary && more.is_ordinary;
}

}  // namespace

Subtree::Subtree(const Membership& job, Group group, Wire& wire)
    : wire_(wire), group_(group), rank_(job.rank), ranks_{job.rank} {
  Tree tree = span(group, group.first, rank_, job.hosts);
  parent_ = tree.parent;
  for (const Branch& branch : tree.branches) children_.push_back(branch.child);
  if (is_pair()) tree.branches = {{partner(), {partner()}}};
  std::sort(tree.branches.begin(), tree.branches.end(),
            [](const Branch& left, const Branch& right) { return left.child < right.child; });
  for (const Branch& branch : tree.branches) {
    ranks_.insert(ranks_.end(), branch.ranks.begin(), branch.ranks.end());
  }
  std::sort(ranks_.begin(), ranks_.end());
  const auto place_of = [this](Rank rank) -> std::size_t {
    return std::lower_bound(ranks_.begin(), ranks_.end(), rank) - ranks_.begin();
  };
  own_place_ = place_of(rank_);
  for (const Branch& branch : tree.branches) {
    Limb& limb = limbs_.emplace_back(Limb{branch.child, {}});
    for (const Rank rank : branch.ranks) limb.places.push_back(place_of(rank));
  }
}

void Subtree::accept(Delivery& delivery) {
  const auto limb = std::find_if(limbs_.begin(), limbs_.end(),
                                 [&](const Limb& one) { return one.child == delivery.from; });
  if (limb == limbs_.end()) throw Malformed("it joins a collective in the wrong place");
  limb->arrival = std::move(std::get<Arrive>(delivery.message));
  limb->generation = delivery.stamp.generation;
  limb->payloads = std::move(delivery.payloads);
}

bool Subtree::has_all(std::uint64_t round) const {
  return std::all_of(limbs_.begin(), limbs_.end(), [round](const Limb& limb) {
    return limb.arrival && limb.arrival->round == round;
  });
}

bool Subtree::holds(const Limb& limb, Rank member) const {
  return std::any_of(limb.places.begin(), limb.places.end(),
                     [&](std::size_t place) { return ranks_[place] == group_.first + member; });
}

void Subtree::add_fingerprints(Arrive& arrival, Limb& limb) const {
  Arrive& theirs = *limb.arrival;
  if (theirs.fingerprint.fields() != arrival.fingerprint.fields()) {
    std::vector<Rank> others;
    for (const Dissent& dissent : theirs.dissents) {
      others.insert(others.end(), dissent.ranks.begin(), dissent.ranks.end());
    }
    std::sort(others.begin(), others.end());
    Dissent& own = arrival.dissents.emplace_back(Dissent{std::move(theirs.fingerprint), {}});
    for (const std::size_t place : limb.places) {
      const Rank rank = ranks_[place];
      if (!std::binary_search(others.begin(), others.end(), rank)) own.ranks.push_back(rank);
    }
  }
  std::move(theirs.dissents.begin(), theirs.dissents.end(), std::back_inserter(arrival.dissents));
}

// A rank without branches sends its operand as it is, and any other the lanes of its total.
Payloads Subtree::reduce(const Fingerprint& print, const Payloads& own) {
  RunningTotal total(print, own.at(0), rank_ - group_.first);
  for (const Limb& limb : limbs_) {
    const Payload& theirs = limb.payloads.at(0);
    limb.places.size() == 1 ? total.add(theirs, limb.child - group_.first) : total.add(theirs);
  }
  Payloads joined;
  joined.push_back(is_top() ? total.take_result() : total.take_lanes());
  return joined;
}

// A rank whose payload does not ride has an empty one in its place.
Payloads Subtree::gather(Payloads own) {
  Payloads joined(ranks_.size());
  if (!own.empty()) joined[own_place_] = std::move(own[0]);
  for (Limb& limb : limbs_) {
    for (std::size_t i = 0; i < limb.payloads.size(); ++i) {
      joined[limb.places.at(i)] = std::move(limb.payloads[i]);
    }
  }
  return joined;
}

void Subtree::join_arrivals(Arrive& arrival, Generation generation) {
  for (Limb& limb : limbs_) {
    Arrive& theirs = *limb.arrival;
    add_fingerprints(arrival, limb);
    arrival.is_outdated |= theirs.is_outdated || limb.generation != generation;
    if (theirs.bulk) add_bulk(arrival.bulk, std::move(*theirs.bulk));
  }
}

Payloads Subtree::join_payloads(const Arrive& arrival, Payloads own) {
  const Fingerprint& print = arrival.fingerprint;
  for (const Dissent& dissent : arrival.dissents) {
    if (conflict(print, dissent.fingerprint)) return {};
  }
  if (is_reduction(print)) return arrival.bulk ? Payloads{} : reduce(print, own);
  if (is_gather(print) || is_allgather(print)) return gather(std::move(own));
  for (Limb& limb : limbs_) {
    if (!limb.payloads.empty()) return std::move(limb.payloads);
  }
  return own;
}

void Subtree::pass_down(const Go& go, const Fingerprint& print, Payloads& payloads) {
  const bool is_for_root = is_gather(print) || print.operation == Collective::reduce;
  if (!is_for_root && !is_scatter(print)) {
    for (const Rank child : children_) wire_.send_keeping(child, go, payloads);
    return;
  }
  for (auto limb = limbs_.rbegin(); limb != limbs_.rend(); ++limb) {
    if (is_scatter(print)) {
      Payloads share;
      for (std::size_t i = 0; !payloads.empty() && i < limb->places.size(); ++i) {
        share.push_back(payloads.at(limb->places[i]));
      }
      wire_.send(limb->child, go, std::move(share));
    } else if (holds(*limb, print.root)) {
      wire_.send_keeping(limb->child, go, payloads);
    } else {
      Go bare{go.comm, go.round, {}, {}};
      if (go.bulk) bare.bulk = {{}, go.bulk->longest, go.bulk->chunk_size, go.bulk->is_ordinary};
      wire_.send(limb->child, std::move(bare));
    }
  }
}

void Subtree::keep_own(const Fingerprint& print, Payloads& payloads) const {
  if (!gets_any(print, rank_ - group_.first)) {
    payloads.clear();
  } else if (is_scatter(print) && !payloads.empty()) {
    std::swap(payloads.at(own_place_), payloads[0]);
    payloads.resize(1);
  }
}

}  // namespace rmpipp
