#include "engine/collective/coordinator.h"

#include <algorithm>

#include "diagnose/explain.h"
#include "engine/collective/pattern.h"
#include "engine/reduce/reduce.h"

namespace rmpipp {

Coordinator::Coordinator(Wire& wire, const Deaths& deaths, Survey& survey, Detector& detector,
                         CommId comm, Group group)
    : wire_(wire),
      deaths_(deaths),
      survey_(survey),
      detector_(detector),
      comm_(comm),
      group_(group),
      seats_(group.size) {}

void Coordinator::refuse(Rank member, const Fault& fault) {
  Seat& seat = seats_[member];
  seat.taken = false;
  seat.payloads.clear();
  --seated_;
  is_full_ = false;
  mismatch_.reset();
  unconfirmed_ = 0;
  wire_.send(group_.first + member, Fail{comm_, ++round_, fault});
}

bool Coordinator::refuse_if_bereaved(Rank member) {
  const auto deaths = deaths_.among(group_, group_.first + member, seats_[member].command_id);
  if (deaths.empty()) return false;
  seats_[member].debts.clear();
  // Each member words the fault for its own call.
  Fault fault = make_fault(FaultKind::slave_died, {});
  fault.deaths = deaths;
  refuse(member, fault);
  return true;
}

bool Coordinator::refuse_if_in_debt(Rank member) {
  Seat& seat = seats_[member];
  while (!seat.debts.empty() && seat.debts.front().until < seat.command_id) seat.debts.pop_front();
  if (seat.debts.empty()) return false;
  refuse(member, *seat.debts.front().fault);
  seat.debts.pop_front();
  return true;
}

void Coordinator::arrive(Delivery& delivery) {
  const Rank member = delivery.from - group_.first;
  if (!group_.contains(delivery.from) || seats_[member].taken) {
    throw Malformed("it joins a collective out of turn");
  }
  Seat& seat = seats_[member];
  seat.taken = true;
  seat.command_id = delivery.stamp.command_id;
  seat.arrival = std::move(std::get<Arrive>(delivery.message));
  seat.payloads = std::move(delivery.payloads);
  ++seated_;
  for (const Voided& voided : seat.arrival.voided) {
    if (group_.contains(voided.rank)) seats_[voided.rank - group_.first].voided = voided.wait;
  }
  if (refuse_if_bereaved(member) || refuse_if_in_debt(member)) return;
  if (!delivery.problem.empty())
    return fail_round(make_fault(FaultKind::usage, delivery.problem), {});
  if (seat.arrival.forfeit) return fail_round(*seat.arrival.forfeit, {});
  is_full_ = seated_ == group_.size;
}

void Coordinator::withdraw(Rank from, const Withdraw& withdraw) {
  if (!group_.contains(from) || !seats_[from - group_.first].taken) return;
  fail_round(withdraw.fault, withdraw.excused, seats_[from - group_.first].is_stale());
}

void Coordinator::review_deaths() {
  for (Rank member = 0; member < group_.size; ++member) {
    if (seats_[member].taken) refuse_if_bereaved(member);
  }
}

void Coordinator::fail_round(const Fault& fault, const std::vector<Rank>& excused,
                             bool spare_newcomers) {
  const auto shared = std::make_shared<const Fault>(fault);
  CommandId until = group_.first == 0 ? wire_.stamp.command_id : CommandId{};
  for (const Seat& seat : seats_) {
    if (seat.taken) until = std::max(until, seat.command_id);
  }
  for (Rank member = 0; member < group_.size; ++member) {
    const bool is_excused =
        std::binary_search(excused.begin(), excused.end(), group_.first + member);
    if (spare_newcomers && is_excused && seats_[member].came_after_verdict()) continue;
    if (seats_[member].taken) {
      refuse(member, *shared);
    } else if (!is_excused) {
      seats_[member].debts.push_back({until, shared});
    }
  }
}

void Coordinator::decide() {
  std::vector<const Fingerprint*> prints;
  prints.reserve(seats_.size());
  for (const Seat& seat : seats_) prints.push_back(&seat.arrival.fingerprint);
  mismatch_ = find_mismatch(prints, group_);
  if (mismatch_) {
    mismatch_survey_ = survey_.request(Detail::full);
  } else if (is_constructor(*prints[0])) {
    unconfirmed_ = group_.size;
    for (Rank member = 1; member < group_.size; ++member) {
      wire_.send(group_.first + member, Confirm{comm_});
    }
    if (group_.size == 1) wire_.send(group_.first, Confirm{comm_});
  } else {
    release();
  }
}

// This rank confirms last, so that it can still give up on a member that does not.
void Coordinator::confirm(Rank from) {
  if (unconfirmed_ == 0 || !group_.contains(from)) return;
  if (--unconfirmed_ == 1) wire_.send(group_.first, Confirm{comm_});
  if (unconfirmed_ == 0) release();
}

void Coordinator::release() {
  ++round_;
  const Fingerprint& print = seats_[0].arrival.fingerprint;
  is_reduction(print) ? release_reduction(print) : release_movement(print);
  for (Seat& seat : seats_) {
    seat.taken = false;
    seat.payloads.clear();
  }
  seated_ = 0;
}

void Coordinator::advance() {
  // Only now, since a member's withdrawal may have come right behind its arrival.
  const auto is_stale = [](const Seat& each) { return each.is_stale(); };
  if (std::exchange(is_full_, false) && std::none_of(seats_.begin(), seats_.end(), is_stale)) {
    decide();
  }
  if (!mismatch_ || !survey_.has_finished(mismatch_survey_)) return;
  const Snapshot& snapshot = survey_.snapshot();
  Fault fault = explain_mismatch(snapshot, *mismatch_);
  detector_.file_report(fault, "mismatch", snapshot);
  fail_round(fault, {});
}

void Coordinator::release_reduction(const Fingerprint& print) {
  std::vector<Payload> operands;
  operands.reserve(seats_.size());
  for (Seat& seat : seats_) {
    if (seat.arrival.rides) operands.push_back(std::move(seat.payloads.at(0)));
  }
  const bool is_done_here = operands.size() == seats_.size();
  const Payload result = is_done_here ? combine(print, operands) : Payload{};
  // This rank comes last, since the others have further to go.
  for (Rank member = group_.size - 1; member >= 0; --member) {
    std::vector<Payload> attached;
    if (is_done_here && (print.operation == Collective::allreduce || member == print.root)) {
      attached.push_back(result);
    }
    wire_.send(group_.first + member, Go{comm_, round_, {}, {}}, std::move(attached));
  }
}

void Coordinator::release_movement(const Fingerprint& print) {
  const bool has_one_giver = is_scatter(print) || print.operation == Collective::broadcast;
  for (Rank member = group_.size - 1; member >= 0; --member) {
    Go go{comm_, round_, {}, {}};
    std::vector<Payload> attached;
    const bool takes_from_all = is_allgather(print) || member == print.root;
    const Rank first = has_one_giver ? print.root : 0;
    const Rank end = has_one_giver ? first + 1 : takes_from_all ? group_.size : 0;
    for (Rank giver = first; giver < end; ++giver) {
      if (!flows(print, giver, member)) continue;
      const Seat& seat = seats_.at(giver);
      (seat.arrival.rides ? go.riders : go.late).push_back(giver);
      if (seat.arrival.rides) attached.push_back(seat.payloads.at(is_scatter(print) ? member : 0));
    }
    wire_.send(group_.first + member, std::move(go), std::move(attached));
  }
}

}  // namespace rmpipp
