#include "engine/collective/assembly.h"

#include <algorithm>
#include <new>

#include "engine/collective/pattern.h"
#include "engine/job.h"

namespace rmpipp {
namespace {

using Stage = Participation::Stage;

// Riding saves a round of messages, but all that rides passes through the coordinator.
constexpr std::size_t kMostThatRides = 2048;
constexpr std::size_t kMostGatheredByRiding = std::size_t{24} << 10U;
constexpr int kReductionTag = 1;

Item item_from(Rank giver, Payload payload, std::string problem = {}) {
  Item item;
  item.from = giver;
  item.bytes = payload.size();
  item.payload = std::move(payload);
  item.problem = std::move(problem);
  return item;
}

}  // namespace

Assembly::Assembly(Job& job, CommId comm, Group group, mpi::Comm handle)
    : job_(job),
      comm_(comm),
      group_(group),
      rank_(job.rank() - group.first),
      handle_(std::move(handle)) {
  if (rank_ == 0) coordinator_ = std::make_unique<Coordinator>(job, comm, group);
}

Fault Assembly::forfeit_fault(const std::string& reason) const {
  Fault fault = make_fault(FaultKind::usage,
                           "Rank " + std::to_string(rank_) + " could not make its part in " +
                               job_.context().call + "(), so the call fails on every rank.",
                           {job_.rank()});
  fault.details = {reason};
  return fault;
}

bool Assembly::may_ride(const Participation& part) const {
  const Fingerprint& print = part.arrival.fingerprint;
  std::size_t size = 0;
  for (const Payload& payload : part.payloads) size += payload.size();
  if (is_reduction(print)) {
    const bool is_free_to_choose =
        print.algorithm == Algorithm::native || print.algorithm == Algorithm::automatic;
    return is_free_to_choose && size <= kMostThatRides;
  }
  return size <= kMostThatRides &&
         (!is_allgather(print) || size * group_.size <= kMostGatheredByRiding);
}

std::shared_ptr<Participation> Assembly::join(Fingerprint print, std::vector<Payload> payloads) {
  auto part = std::make_shared<Participation>();
  const std::string no_memory = "It has no memory for it. Send less, or give the job more memory.";
  const std::size_t owed = payloads_owed(print, rank_, group_.size);
  // A supervisor that has no memory for the payloads passes the request on without them.
  if (payloads.size() < owed) part->arrival.forfeit = forfeit_fault(no_memory);
  payloads.resize(std::min(owed, payloads.size()));
  part->arrival.fingerprint = std::move(print);
  part->payloads = std::move(payloads);
  part->arrival.rides = may_ride(*part);
  if (is_reduction(part->arrival.fingerprint) && !part->arrival.rides && !part->arrival.forfeit) {
    Host* host = job_.context().host;
    try {
      part->reducer.emplace(
          part->arrival.fingerprint, part->payloads[0], rank_, group_.size,
          [host](Element element, std::size_t size) { return host->allocate(element, size); });
    } catch (const std::bad_alloc&) {
      part->arrival.forfeit = forfeit_fault(no_memory);
    }
  }
  enqueue(part);
  return part;
}

void Assembly::forfeit(const std::string& reason) {
  auto part = std::make_shared<Participation>();
  part->arrival.forfeit = forfeit_fault(reason);
  enqueue(part);
}

void Assembly::enqueue(const std::shared_ptr<Participation>& part) {
  part->arrival.comm = comm_;
  part->arrival.wait = job_.context().vigil.id;
  part->arrival.voided.swap(voided_);
  part->stamp = job_.stamp();
  parts_.push_back(part);
  if (parts_.size() == 1) announce(*part);
}

void Assembly::announce(Participation& part) {
  part.stage = Stage::arrived;
  std::vector<Payload> riding;
  if (part.arrival.rides) riding.swap(part.payloads);
  job_.wire().send(group_.first, part.stamp, part.arrival, std::move(riding));
  if (part.withdrawal) job_.send(group_.first, *part.withdrawal);
}

void Assembly::withdraw(Participation& part, const Raised& raised) {
  if (part.withdrawal) return;
  Fault fault = raised.fault;
  if (fault.kind == FaultKind::interrupted) fault = forfeit_fault("It was interrupted.");
  part.withdrawal = Withdraw{comm_, std::move(fault), raised.stuck};
  if (part.stage == Stage::arrived) job_.send(group_.first, *part.withdrawal);
}

Wait Assembly::describe(const Participation& part) const {
  Wait wait;
  wait.comm = comm_;
  wait.group = group_;
  wait.fingerprint = part.arrival.fingerprint;
  wait.kind = part.stage == Stage::arrived ? WaitKind::collective : WaitKind::transfer;
  const auto need = [&](Rank member) {
    wait.needs.push_back({group_.first + member, kAnyTag, comm_, group_});
  };
  if (part.stage == Stage::queued) need(0);
  for (const Rank giver : part.late) need(giver);
  for (Rank member = 0; part.stage == Stage::moving && part.reducer && member < group_.size;
       ++member) {
    if (member != rank_) need(member);
  }
  return wait;
}

void Assembly::send_pieces(Participation& part) {
  const Fingerprint& print = part.arrival.fingerprint;
  const Piece piece{comm_, part.round};
  std::vector<Rank> takers;
  for (Rank member = 0; member < group_.size; ++member) {
    if (!flows(print, rank_, member)) continue;
    if (is_scatter(print) || member == rank_) {
      job_.send(group_.first + member, piece, {part.payloads[is_scatter(print) ? member : 0]});
    } else {
      takers.push_back(group_.first + member);
    }
  }
  job_.wire().multicast(takers, job_.stamp(), piece, part.payloads, Fanout::relayed);
  part.payloads.clear();
}

void Assembly::proceed(Participation& part, Delivery& delivery) {
  auto& go = std::get<Go>(delivery.message);
  part.stage = Stage::moving;
  part.round = go.round;
  part.late = std::move(go.late);
  for (std::size_t i = 0; i < delivery.payloads.size(); ++i) {
    const Rank giver = i < go.riders.size() ? go.riders[i] : 0;
    part.items.push_back(item_from(giver, std::move(delivery.payloads[i]), delivery.problem));
  }
  if (part.reducer) {
    const auto hosts = job_.wire().host_of_rank().begin() + group_.first;
    part.reducer->start(handle_.get(), {hosts, hosts + group_.size}, kReductionTag);
  } else if (!part.payloads.empty()) {
    send_pieces(part);
  }
}

void Assembly::accept(Delivery& delivery) {
  if (const auto* piece = std::get_if<Piece>(&delivery.message)) {
    pieces_.emplace(piece->round, item_from(delivery.from - group_.first,
                                            std::move(delivery.payloads.at(0)), delivery.problem));
    return;
  }
  if (parts_.empty() || parts_.front()->stage != Stage::arrived) {
    throw Malformed("it ends a collective that has not begun");
  }
  Participation& part = *parts_.front();
  if (auto* fail = std::get_if<Fail>(&delivery.message)) {
    round_ = fail->round;
    part.fault = std::move(fail->fault);
    part.stage = Stage::over;
  } else {
    proceed(part, delivery);
    round_ = part.round;
  }
}

bool Assembly::move(Participation& part) {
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

bool Assembly::advance() {
  if (coordinator_) coordinator_->advance();
  if (parts_.empty()) return false;
  Participation& part = *parts_.front();
  const bool moved = part.stage == Stage::moving && move(part);
  if (part.stage != Stage::over) return moved;
  parts_.pop_front();
  if (!parts_.empty()) announce(*parts_.front());
  return true;
}

}  // namespace rmpipp
