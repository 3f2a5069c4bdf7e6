// One rank's place in the tree of a communicator: it joins what comes up from its branches, and
// shares out what comes down. Each of two ranks also has the other for a branch, so that both come
// to the same end after one message each way.
#pragma once

#include <optional>
#include <vector>

#include "engine/core/membership.h"
#include "transport/wire.h"

namespace rmpipp {

class Subtree {
 public:
  Subtree(const Membership& job, Group group, Wire& wire);

  [[nodiscard]] bool is_pair() const { return group_.size == 2; }
  // Ranks are those of the whole job.
  [[nodiscard]] std::optional<Rank> parent() const { return parent_; }
  [[nodiscard]] Rank partner() const { return 2 * group_.first + 1 - rank_; }
  [[nodiscard]] const std::vector<Rank>& children() const { return children_; }

  // Keeps an Arrive.
  void accept(Delivery& delivery);
  [[nodiscard]] bool has_all(std::uint64_t round) const;
  // Adds the branches to this rank's own `arrival`, made in `generation`.
  void join_arrivals(Arrive& arrival, Generation generation);
  // The payloads of all that `arrival` speaks for. At the top, those are the result.
  Payloads join_payloads(const Arrive& arrival, Payloads own);
  // Sends each child its share of `payloads`, and leaves them as they are.
  void pass_down(const Go& go, const Fingerprint& print, Payloads& payloads);
  // Leaves this rank's own share.
  void keep_own(const Fingerprint& print, Payloads& payloads) const;

 private:
  struct Limb {
    Rank child = 0;
    std::vector<std::size_t> places;  // of its ranks, in `ranks_`
    std::optional<Arrive> arrival{};
    Generation generation{};
    Payloads payloads{};
  };

  [[nodiscard]] bool is_top() const { return !parent_ || is_pair(); }
  [[nodiscard]] bool holds(const Limb& limb, Rank member) const;
  void add_fingerprints(Arrive& arrival, Limb& limb) const;
  Payloads reduce(const Fingerprint& print, const Payloads& own);
  Payloads gather(Payloads own);

  Wire& wire_;
  Group group_;
  Rank rank_;
  std::optional<Rank> parent_;
  std::vector<Rank> children_;  // those on other hosts first
  std::vector<Limb> limbs_;     // by their child
  std::vector<Rank> ranks_;     // this one and all below it, in order
  std::size_t own_place_ = 0;
};

}  // namespace rmpipp
