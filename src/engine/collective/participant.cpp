#include "engine/collective/participant.h"

#include <algorithm>
#include <new>

#include "engine/collective/pattern.h"

namespace rmpipp {
namespace {

using Stage = Participation::Stage;

// Riding saves a round of messages, but all that rides passes through the coordinator.
constexpr std::size_t kMostThatRides = 2048;
constexpr std::size_t kMostGatheredByRiding = std::size_t{24} << 10U;

}  // namespace

Participant::Participant(const Context& context, const Membership& job, Wire& wire, CommId comm,
                         Group group, mpi::Comm handle)
    : context_(context),
      job_(job),
      wire_(wire),
      comm_(comm),
      group_(group),
      rank_(job.rank - group.first),
      handle_(std::move(handle)) {}

Fault Participant::forfeit_fault(const std::string& reason) const {
  Fault fault = make_fault(FaultKind::usage,
                           "Rank " + std::to_string(rank_) + " could not make its part in " +
                               context_.call.name + "(), so the call fails on every rank.",
                           {job_.rank});
  fault.details = {reason};
  return fault;
}

bool Participant::may_ride(const Participation& part) const {
  const Fingerprint& print = part.arrival.fingerprint;
  const std::size_t size = total_size(part.payloads);
  if (is_reduction(print)) {
    const bool is_free_to_choose =
        print.algorithm == Algorithm::native || print.algorithm == Algorithm::automatic;
    return is_free_to_choose && size <= kMostThatRides;
  }
  return size <= kMostThatRides &&
         (!is_allgather(print) || size * group_.size <= kMostGatheredByRiding);
}

std::shared_ptr<Participation> Participant::join(Fingerprint print, Payloads payloads) {
  auto part = std::make_shared<Participation>();
  const char* no_memory = "It has no memory for it. Send less, or give the job more memory.";
  const std::size_t owed = payloads_owed(print, rank_, group_.size);
  // A supervisor that has no memory for the payloads passes the request on without them.
  if (payloads.size() < owed) part->arrival.forfeit = forfeit_fault(no_memory);
  payloads.resize(std::min(owed, payloads.size()));
  part->arrival.fingerprint = std::move(print);
  part->payloads = std::move(payloads);
  part->arrival.rides = may_ride(*part);
  if (is_reduction(part->arrival.fingerprint) && !part->arrival.rides && !part->arrival.forfeit) {
    try {
      part->reducer.emplace(part->arrival.fingerprint, part->payloads[0], rank_, group_.size,
                            context_.allocator());
    } catch (const std::bad_alloc&) {
      part->arrival.forfeit = forfeit_fault(no_memory);
    }
  }
  enqueue(part);
  return part;
}

void Participant::forfeit(const std::string& reason) {
  auto part = std::make_shared<Participation>();
  part->arrival.forfeit = forfeit_fault(reason);
  enqueue(part);
}

void Participant::enqueue(const std::shared_ptr<Participation>& part) {
  part->arrival.comm = comm_;
  part->arrival.wait = context_.call.clock.id;
  part->arrival.voided.swap(voided_);
  part->stamp = wire_.stamp;
  parts_.push_back(part);
  if (parts_.size() == 1) announce(*part);
}

void Participant::announce(Participation& part) {
  part.stage = Stage::arrived;
  Payloads riding;
  if (part.arrival.rides) riding.swap(part.payloads);
  wire_.send(group_.first, part.stamp, part.arrival, std::move(riding));
  if (part.withdrawal) wire_.send(group_.first, *part.withdrawal);
}

void Participant::withdraw(Participation& part, const Raised& raised) {
  if (part.withdrawal) return;
  Fault fault = raised.fault;
  if (fault.kind == FaultKind::interrupted) fault = forfeit_fault("It was interrupted.");
  part.withdrawal = Withdraw{comm_, std::move(fault), raised.stuck};
  if (part.stage == Stage::arrived) wire_.send(group_.first, *part.withdrawal);
}

Wait Participant::describe(const Participation& part) const {
  Wait wait;
  wait.comm = comm_;
  wait.group = group_;
  wait.fingerprint = part.arrival.fingerprint;
  wait.kind = part.stage == Stage::arrived ? WaitKind::collective : WaitKind::transfer;
  const auto need = [&](Rank member) {
    wait.needs.push_back({group_.first + member, kAnyTag, comm_, group_, true});
  };
  if (part.stage == Stage::queued) need(0);
  for (const Rank giver : part.late) need(giver);
  for (Rank member = 0; part.stage == Stage::moving && part.reducer && member < group_.size;
       ++member) {
    if (member != rank_) need(member);
  }
  return wait;
}

void Participant::send_pieces(Participation& part) {
  const Fingerprint& print = part.arrival.fingerprint;
  const Piece piece{comm_, part.round};
  std::vector<Rank> takers;
  for (Rank member = 0; member < group_.size; ++member) {
    if (!flows(print, rank_, member)) continue;
    if (is_scatter(print) || member == rank_) {
      wire_.send(group_.first + member, piece, {part.payloads[is_scatter(print) ? member : 0]});
    } else {
      takers.push_back(group_.first + member);
    }
  }
  wire_.multicast(takers, piece, std::exchange(part.payloads, {}), Fanout::relayed);
}

void Participant::proceed(Participation& part, Delivery& delivery) {
  auto& go = std::get<Go>(delivery.message);
  part.stage = Stage::moving;
  part.round = go.round;
  part.late = std::move(go.late);
  for (std::size_t i = 0; i < delivery.payloads.size(); ++i) {
    const Rank giver = i < go.riders.size() ? go.riders[i] : 0;
    part.items.push_back(item_from(giver, std::move(delivery.payloads[i]), delivery.problem));
  }
  if (part.reducer) {
    const auto hosts = job_.hosts.begin() + group_.first;
    part.reducer->start(handle_, {hosts, hosts + group_.size}, choices_);
  } else if (!part.payloads.empty()) {
    send_pieces(part);
  }
}

void Participant::accept(Delivery& delivery) {
  if (const auto* piece = std::get_if<Piece>(&delivery.message)) {
    pieces_.emplace(piece->round, item_from(delivery.from - group_.first,
                                            std::move(delivery.payloads.at(0)), delivery.problem));
    return;
  }
  if (parts_.empty() || parts_.front()->stage != Stage::arrived) {
    throw Malformed("it ends a collective that has not begun");
  }
  Participation& part = *parts_.front();
  if (is_one_of<Confirm>(delivery.message)) {
    part.is_to_confirm = true;
  } else if (auto* fail = std::get_if<Fail>(&delivery.message)) {
    round_ = fail->round;
    part.fault = std::move(fail->fault);
    part.stage = Stage::over;
  } else {
    proceed(part, delivery);
    round_ = part.round;
  }
}

bool Participant::move(Participation& part) {
  if (part.reducer) {
    const std::uint64_t before = part.reducer->progress();
    if (!part.reducer->advance()) return part.reducer->progress() != before;
    Payload result = part.reducer->result();
    if (!result.parts.empty()) part.items.push_back(item_from(0, std::move(result)));
    part.reducer.reset();
  }
  for (auto piece = pieces_.find(part.round); piece != pieces_.end();
       piece = pieces_.find(part.round)) {
    part.late.erase(std::remove(part.late.begin(), part.late.end(), piece->second.from),
                    part.late.end());
    part.items.push_back(std::move(piece->second));
    pieces_.erase(piece);
  }
  if (!part.late.empty()) return false;
  std::sort(part.items.begin(), part.items.end(),
            [](const Item& left, const Item& right) { return left.from < right.from; });
  part.stage = Stage::over;
  return true;
}

bool Participant::advance() {
  if (parts_.empty()) return false;
  Participation& part = *parts_.front();
  const bool moved = part.stage == Stage::moving && move(part);
  if (part.stage != Stage::over) return moved;
  parts_.pop_front();
  if (!parts_.empty()) announce(*parts_.front());
  return true;
}

}  // namespace rmpipp
