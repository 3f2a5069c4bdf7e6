#include "engine/collective/collectives.h"

#include <algorithm>

#include "diagnose/explain.h"
#include "engine/waiting/door.h"

namespace rmpipp {
namespace {

// The coordinator can still raise a timeout when the others can only end their process.
constexpr Seconds kCoordinatorsHeadStart = 3;

}  // namespace

Participant& Collectives::add(CommId comm, Group group, mpi::Comm handle) {
  std::unique_ptr<Roles>& entry = comms_[comm];
  // NOLINTNEXTLINE(modernize-make-unique): it cannot make an aggregate before C++20
  entry.reset(new Roles{{context_, job_, wire_, comm, group, std::move(handle)}});
  if (job_.rank == group.first) {
    entry->coordinator.emplace(wire_, deaths_, survey_, detector_, comm, group);
  }
  return entry->own;
}

void Collectives::remove(CommId comm) {
  const auto entry = comms_.find(comm);
  // The others may still need this rank for a collective that it has left.
  entry->second->is_removed = true;
  if (!entry->second->own.is_busy()) comms_.erase(entry);
}

// Returns once the collective is over, or wants this rank to confirm.
std::shared_ptr<Participation> Collectives::attend(Participant& own, Fingerprint print,
                                                   Payloads payloads) {
  const Serial mark = wire_.mark();
  auto part = own.join(std::move(print), std::move(payloads));
  survival_.enrol(own.handle(), part);
  try {
    waiter_.await([&part] { return part->is_over() || part->is_to_confirm; },
                  [&] { return own.describe(*part); });
  } catch (const Raised& raised) {
    own.withdraw(*part, raised);
    waiter_.linger(mark);
    throw;
  }
  if (part->is_over() && !context_.host->is_supervisor()) waiter_.deliver(wire_.since(mark));
  return part;
}

void Collectives::raise_any_fault(const Participant& own, Participation& part) const {
  if (!part.fault) return;
  Fault& fault = *part.fault;
  if (fault.headline.empty()) {
    // The first death has ended the collective. Any other would end the next attempt.
    std::vector<Death> deaths = deaths_.among(own.group(), job_.rank, wire_.stamp.command_id);
    if (job_.rank != 0 || deaths.empty()) deaths = fault.deaths;
    fault = explain_deaths(context_.call.name, deaths);
  }
  const bool master_knows = own.group().contains(0) || !fault.deaths.empty();
  throw Raised{std::move(fault), {}, master_knows};
}

Items Collectives::collect(Participant& own, Fingerprint print, Payloads payloads) {
  const Rank size = own.group().size;
  if (print.root != kNoRank && (print.root < 0 || print.root >= size)) {
    const std::string problem = "There is no rank " + std::to_string(print.root) +
                                " to be the root: use 0 to " + std::to_string(size - 1) + ".";
    forfeit(own, problem);
    throw Error(problem);
  }
  const auto take_part = [&] {
    auto part = attend(own, std::move(print), std::move(payloads));
    raise_any_fault(own, *part);
    return part;
  };
  const auto part = survival_.is_on() ? survival_.end_alike(take_part) : take_part();
  for (const Item& item : part->items) {
    if (!item.problem.empty()) throw Error(item.problem);
  }
  return std::move(part->items);
}

mpi::Comm Collectives::construct(Participant& own, Fingerprint print, Rank size) {
  const auto part = attend(own, std::move(print), {});
  raise_any_fault(own, *part);
  const Serial mark = wire_.mark();
  own.confirm();
  std::optional<SerialRange> outcome;
  const auto all_have_heard = [&] {
    if (!outcome && part->is_over()) outcome = wire_.since(mark);
    return outcome && wire_.undelivered(*outcome).empty();
  };
  const Door door(watch_over(context_.call, "Every rank has called it, but one has stopped since.",
                             kCoordinatorsHeadStart),
                  waiter_, all_have_heard);
  raise_any_fault(own, *part);
  if (job_.rank - own.group().first >= size) return {};
  return size == own.group().size ? own.handle().duplicate(door.permit())
                                  : own.handle().range(door.permit(), 0, size);
}

void Collectives::forfeit(Participant& own, const std::string& reason) {
  const Serial mark = wire_.mark();
  own.forfeit(reason);
  waiter_.linger(mark);
}

void Collectives::accept(CommId comm, Delivery& delivery) {
  const auto found = comms_.find(comm);
  if (found == comms_.end()) return;
  Roles& entry = *found->second;
  const Message& message = delivery.message;
  if (!is_one_of<Arrive, Confirmed, Withdraw>(message)) return entry.own.accept(delivery);
  if (!entry.coordinator) throw Malformed("it is for the coordinator of a collective");
  if (is_one_of<Arrive>(message)) return entry.coordinator->arrive(delivery);
  if (is_one_of<Confirmed>(message)) return entry.coordinator->confirm(delivery.from);
  entry.coordinator->withdraw(delivery.from, std::get<Withdraw>(message));
}

bool Collectives::advance() {
  bool moved = false;
  for (auto next = comms_.begin(); next != comms_.end();) {
    auto& [own, coordinator, is_removed] = *next->second;
    if (coordinator) coordinator->advance();
    moved = own.advance() || moved;
    next = is_removed && !own.is_busy() ? comms_.erase(next) : std::next(next);
  }
  return moved;
}

void Collectives::review_deaths() {
  for (const auto& [comm, entry] : comms_) {
    if (entry->coordinator) entry->coordinator->review_deaths();
  }
}

void Collectives::note_verdict(const std::vector<Voided>& voided) {
  for (const auto& [comm, entry] : comms_) entry->own.note_verdict(voided);
}

std::vector<Round> Collectives::rounds() const {
  std::vector<Round> rounds;
  for (const auto& [comm, entry] : comms_) rounds.push_back({comm, entry->own.round()});
  return rounds;
}

bool Collectives::is_moving() const {
  return std::any_of(comms_.begin(), comms_.end(),
                     [](const auto& entry) { return entry.second->own.is_moving(); });
}

}  // namespace rmpipp
