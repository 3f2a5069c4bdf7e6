// The one place where the outcome of a communicator's collectives is decided, so that all members
// proceed or all raise. It runs in the engine of the communicator's first rank.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "diagnose/verdict.h"
#include "engine/core/deaths.h"
#include "engine/detector/detector.h"

namespace rmpipp {

class Coordinator {
 public:
  Coordinator(Wire& wire, const Deaths& deaths, Survey& survey, Detector& detector, CommId comm,
              Group group);

  void arrive(Delivery& delivery);
  void confirm(Rank from);
  void withdraw(Rank from, const Withdraw& withdraw);
  // Fails the members that wait for one that has died.
  void review_deaths();
  // Ends a mismatch once its report is written.
  void advance();

 private:
  // A member that missed a failed collective fails when it comes, unless a later command sent it.
  struct Debt {
    CommandId until{};
    std::shared_ptr<const Fault> fault;
  };
  struct Seat {
    bool taken = false;
    CommandId command_id{};
    Arrive arrival;
    std::vector<Payload> payloads;
    std::deque<Debt> debts;
    std::optional<WaitId> voided;

    // Its withdrawal is on the way.
    [[nodiscard]] bool is_stale() const { return taken && voided == arrival.wait; }
    [[nodiscard]] bool came_after_verdict() const {
      return taken && !arrival.voided.empty() && !is_stale();
    }
  };

  void refuse(Rank member, const Fault& fault);
  bool refuse_if_bereaved(Rank member);
  bool refuse_if_in_debt(Rank member);
  // With `spare_newcomers`, arrivals from after a verdict stay for the next round.
  void fail_round(const Fault& fault, const std::vector<Rank>& excused,
                  bool spare_newcomers = false);
  void decide();
  void release();
  void release_reduction(const Fingerprint& print);
  void release_movement(const Fingerprint& print);

  Wire& wire_;
  const Deaths& deaths_;
  Survey& survey_;
  Detector& detector_;
  CommId comm_;
  Group group_;
  std::vector<Seat> seats_;
  Rank seated_ = 0;
  bool is_full_ = false;  // and not yet decided
  Rank unconfirmed_ = 0;  // of a constructor that all have agreed on
  std::uint64_t round_ = 0;
  std::optional<Mismatch> mismatch_;
  std::uint64_t mismatch_survey_ = 0;
};

}  // namespace rmpipp
