// Ends a round of a communicator that cannot succeed, and tells every member at first hand: an
// inner rank of the tree may be computing. Only a rank without whose word the round cannot succeed
// does so, which is the first rank, or either of two.
#pragma once

#include <optional>

#include "diagnose/verdict.h"
#include "engine/core/deaths.h"
#include "engine/detector/detector.h"

namespace rmpipp {

// What the collectives of a job have in common.
struct CollectiveServices {
  const Context& context;
  const Membership& job;
  Wire& wire;
  const Deaths& deaths;
  Survey& survey;
  Detector& detector;
};

// Each member words such a fault for its own call.
inline Fault fault_of_deaths(std::vector<Death> deaths) {
  Fault fault = make_fault(FaultKind::slave_died, {});
  fault.deaths = std::move(deaths);
  return fault;
}

class Arbiter {
 public:
  Arbiter(const CollectiveServices& services, CommId comm, Group group)
      : services_(services), comm_(comm), group_(group) {}

  // Compares the fingerprints of all members. The first rank begins a report if they differ.
  bool finds_mismatch(const Arrive& all);
  // Once that report is written.
  std::optional<Setback> take_mismatch();
  void forget_mismatch() { mismatch_.reset(); }

  // For the members that need a slave that has died.
  [[nodiscard]] Setback bereavement() const;
  // To all members but this one.
  void announce(std::uint64_t round, const Setback& setback) const;

 private:
  const CollectiveServices& services_;
  CommId comm_;
  Group group_;
  std::optional<Mismatch> mismatch_;
  std::uint64_t survey_ = 0;
};

}  // namespace rmpipp
