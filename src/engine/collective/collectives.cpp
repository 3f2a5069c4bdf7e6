#include "engine/collective/collectives.h"

#include <algorithm>

#include "diagnose/explain.h"
#include "engine/waiting/door.h"

namespace rmpipp {
namespace {

// The first rank can still raise a timeout when the others can only end their process.
constexpr Seconds kFirstRanksHeadStart = 3;
constexpr Seconds kLingering = 0.25;
constexpr std::size_t kRetiredKept = 8;
// A rank cannot sleep at a rendezvous, so it waits there only while others keep coming.
constexpr int kQuickLooks = 1024;
constexpr Seconds kPatienceForNext = 300e-6;
// Where ranks outnumber CPUs, each has to wait for its turn.
constexpr Seconds kPatienceInCrowd = 10e-3;
constexpr Seconds kBetweenPolls = 1e-3;

// All members have seen the same round, so they agree on this without a message.
CommId child_of(CommId parent, std::uint64_t round) {
  std::uint64_t mixed = (static_cast<std::uint64_t>(parent) + 1) * 0x9E3779B97F4A7C15ULL + round;
  mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  return CommId{mixed ^ (mixed >> 27U)};
}

}  // namespace

Participant& Collectives::add(CommId comm, Group group, mpi::Comm handle, mpi::Permit permit) {
  return comms_.try_emplace(comm, services_, comm, group, std::move(handle), permit).first->second;
}

void Collectives::remove(CommId comm) {
  Participant& own = comms_.at(comm);
  own.is_busy() ? closing_.push_back(&own) : retire(own);
}

void Collectives::retire(Participant& own) {
  own.free_handle();
  retired_.push_back(own.comm());
  if (retired_.size() <= kRetiredKept) return;
  latest_ = nullptr;
  comms_.erase(retired_.front());
  retired_.pop_front();
}

void Collectives::note_busy(Participant& own) {
  latest_ = &own;
  if (std::find(busy_.begin(), busy_.end(), &own) == busy_.end()) busy_.push_back(&own);
}

// Meetings must not keep this rank from its messages and from surveys.
void Collectives::keep_serving() {
  if (context_.clock.now() - polled_at_ < kBetweenPolls) return;
  polled_at_ = context_.clock.now();
  waiter_.poll([] { return false; });
}

Rendezvous::Turnout Collectives::await_members(Rendezvous& place) {
  for (int looks = 0; looks < kQuickLooks; ++looks) {
    if (const Rendezvous::Turnout stage = place.stage(); stage != Rendezvous::Turnout::open)
      return stage;
  }
  const Seconds patience = services_.wire.near().is_crowded ? kPatienceInCrowd : kPatienceForNext;
  const Seconds began = context_.clock.now();
  Seconds since = began;
  for (Rank present = 0; place.stage() == Rendezvous::Turnout::open;) {
    const Seconds now = context_.clock.tick();
    if (std::exchange(present, place.present()) != present) since = now;
    if (now - since > patience || context_.stop) break;
    keep_serving();
    waiter_.spin_for(now - began);
  }
  context_.call.waited += context_.clock.now() - began;
  return place.leave();
}

std::optional<Items> Collectives::meet(Participant& own, const Fingerprint& print,
                                       const Payloads& payloads) {
  keep_serving();
  Rendezvous* place = own.try_to_meet(print, payloads);
  if (place == nullptr) return std::nullopt;
  try {
    if (await_members(*place) != Rendezvous::Turnout::met) return std::nullopt;
  } catch (...) {
    if (place->leave() == Rendezvous::Turnout::met) place->share_out(print);
    throw;
  }
  return place->share_out(print);
}

// Returns once the collective is over, or wants this rank to confirm.
std::shared_ptr<Participation> Collectives::attend(Participant& own, Fingerprint print,
                                                   Payloads payloads) {
  const Wire& wire = services_.wire;
  const Serial mark = wire.mark();
  auto part = own.join(std::move(print), std::move(payloads));
  note_busy(own);
  survival_.enrol(own.handle(), part);
  try {
    const auto is_due = [&part] { return part->is_over() || part->is_to_confirm; };
    waiter_.advance();
    if (!is_due()) waiter_.await(is_due, [&own, &part] { return own.describe(*part); });
  } catch (const Raised& raised) {
    own.withdraw(*part, raised.fault);
    const auto is_done = [&] {
      return !own.is_relied_on(*part) && wire.undelivered(wire.since(mark)).empty();
    };
    waiter_.await(is_done, {}, unwatched(kLingering));
    throw;
  }
  if (!part->is_over() || services_.context.host->is_supervisor()) return part;
  if (part->fault && part->fault->kind != FaultKind::mismatch) {
    // The ranks that have not come are told too, and may not be listening.
    waiter_.linger(mark);
  } else {
    waiter_.deliver(wire.since(mark));
  }
  return part;
}

void Collectives::raise_any_fault(const Participant& own, Participation& part) const {
  if (!part.fault) return;
  Fault& fault = *part.fault;
  if (fault.headline.empty()) {
    // The first death has ended the collective. Any other would end the next attempt.
    const Rank rank = services_.job.rank;
    std::vector<Death> deaths =
        services_.deaths.among(own.group(), rank, services_.wire.stamp.command_id);
    if (rank != 0 || deaths.empty()) deaths = fault.deaths;
    fault = explain_deaths(services_.context.call.name, deaths);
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
  if (!survival_.is_on() && !context_.stop) {
    if (std::optional<Items> items = meet(own, print, payloads)) return std::move(*items);
  }
  const auto take_part = [&] {
    auto part = attend(own, std::move(print), std::move(payloads));
    raise_any_fault(own, *part);
    return part;
  };
  auto part = survival_.is_on() ? survival_.end_alike(take_part) : take_part();
  Items items = std::move(part->items);
  own.recycle(std::move(part));
  for (const Item& item : items) {
    if (!item.problem.empty()) throw Error(item.problem);
  }
  return items;
}

Participant* Collectives::construct(Participant& own, Fingerprint print, Rank size) {
  const Wire& wire = services_.wire;
  const auto part = attend(own, std::move(print), {});
  raise_any_fault(own, *part);
  const Serial mark = wire.mark();
  part->has_confirmed = true;
  std::optional<SerialRange> outcome;
  const auto all_have_heard = [&] {
    if (!outcome && part->is_over()) outcome = wire.since(mark);
    if (!outcome) return false;
    // After a success, any other rank may be inside the call already, and takes nothing there.
    const std::vector<Rank> late = wire.undelivered(*outcome);
    const auto needs_it = [&](Rank rank) { return part->fault || own.is_parent_of(rank); };
    return std::none_of(late.begin(), late.end(), needs_it);
  };
  const Door door(
      watch_over(services_.context.call, "Every rank has called it, but one has stopped since.",
                 kFirstRanksHeadStart),
      waiter_, all_have_heard);
  raise_any_fault(own, *part);
  if (services_.job.rank - own.group().first >= size) return nullptr;
  mpi::Comm handle = size == own.group().size ? own.handle().duplicate(door.permit())
                                              : own.handle().range(door.permit(), 0, size);
  return &add(child_of(own.comm(), part->round), {own.group().first, size}, std::move(handle),
              door.permit());
}

void Collectives::forfeit(Participant& own, const std::string& reason) {
  const Serial mark = services_.wire.mark();
  own.forfeit(reason);
  note_busy(own);
  waiter_.linger(mark);
}

void Collectives::accept(CommId comm, Delivery& delivery) {
  if (latest_ != nullptr && latest_->comm() == comm) return latest_->accept(delivery);
  if (const auto found = comms_.find(comm); found != comms_.end()) found->second.accept(delivery);
}

bool Collectives::advance() {
  if (busy_.empty()) return false;
  bool moved = false;
  for (Participant* own : busy_) moved = own->advance() || moved;
  const auto is_busy = [](const Participant* own) { return own->is_busy(); };
  busy_.erase(std::partition(busy_.begin(), busy_.end(), is_busy), busy_.end());
  const auto closed = std::partition(closing_.begin(), closing_.end(), is_busy);
  std::for_each(closed, closing_.end(), [this](Participant* own) { retire(*own); });
  closing_.erase(closed, closing_.end());
  return moved;
}

void Collectives::review_deaths() {
  for (Participant* own : busy_) own->review_deaths();
}

void Collectives::note_verdict(const std::vector<Voided>& voided) {
  for (const auto& [comm, round] : voided) {
    if (const auto found = comms_.find(comm); found != comms_.end()) {
      found->second.note_voided(round);
    }
  }
}

std::vector<Round> Collectives::rounds() const {
  std::vector<Round> rounds;
  rounds.reserve(comms_.size());
  for (const auto& [comm, own] : comms_) rounds.push_back(own.round());
  return rounds;
}

bool Collectives::is_moving() const {
  return std::any_of(busy_.begin(), busy_.end(), std::mem_fn(&Participant::is_moving));
}

}  // namespace rmpipp
