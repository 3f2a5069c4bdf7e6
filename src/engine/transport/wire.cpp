#include "engine/transport/wire.h"

#include <algorithm>

namespace rmpipp {
namespace {

// Frames use tag 0. Every Open MPI transport offers at least this many more.
constexpr std::uint64_t kStreamTags = 1U << 20U;
constexpr int kFramesPerTurn = 64;
constexpr std::size_t kRefusalsKept = 64;

}  // namespace

Wire::Wire(MPI_Comm comm, Rank rank, std::vector<std::int32_t> host_of_rank, Host* const& host)
    : comm_(comm),
      rank_(rank),
      host_of_rank_(std::move(host_of_rank)),
      host_(host),
      channels_(comm, static_cast<Rank>(host_of_rank_.size())),
      peers_(host_of_rank_.size()) {}

void Wire::send(Rank to, Stamp stamp, Message message, std::vector<Payload> payloads) {
  const Lane lane = lane_of(message);
  if (to == rank_) {
    enqueue({{rank_, stamp, std::move(message), std::move(payloads), {}}, nullptr});
  } else if (lane != Lane::ordered) {
    channels_.send(to, kUnawaited, stamp, message);
  } else if (parts_to_offer(payloads).empty()) {
    channels_.send(to, next_serial_++, stamp, message, {}, payloads);
    ++peers_[to].sent;
  } else {
    multicast({to}, stamp, message, payloads, Fanout::flat);
  }
}

void Wire::multicast(const std::vector<Rank>& to, Stamp stamp, const Message& message,
                     const std::vector<Payload>& payloads, Fanout fanout) {
  if (to.empty()) return;
  const Serial serial = next_serial_++;
  std::optional<Offer> offer;
  std::vector<Rank> providers;
  std::map<Rank, std::uint32_t> dependents;
  if (std::vector<Part> parts = parts_to_offer(payloads); !parts.empty()) {
    Stock& stock = stocks_[{rank_, serial}];
    stock.parts = std::move(parts);
    stock.chunk = chunk_size();
    stock.filled = UINT64_MAX;
    stock.complete = true;
    stock.serial = serial;
    stock.takers = to;
    offer = Offer{serial, stock.chunk, rank_, 0, fanout == Fanout::shared, stock.location()};
    providers = plan_relay(rank_, to, host_of_rank_, fanout);
    for (const Rank provider : providers) ++dependents[provider];
  }
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (offer) {
      offer->provider = providers[i];
      offer->dependents = dependents[to[i]];
    }
    channels_.send(to[i], serial, stamp, message, offer, payloads);
    ++peers_[to[i]].sent;
  }
}

void Wire::enqueue(Arrival arrival) {
  const Rank from = arrival.delivery.from;
  if (peers_[from].arrivals.empty()) senders_.push_back(from);
  peers_[from].arrivals.push_back(std::move(arrival));
}

std::shared_ptr<Intake> Wire::begin_intake(Rank from, const Frame& frame) {
  const Offer& offer = *frame.offer;
  if (offer.provider < 0 || offer.provider >= static_cast<Rank>(peers_.size())) {
    throw Malformed("it names a rank that does not exist");
  }
  std::vector<Part> parts;
  for (const Payload& payload : frame.payloads) {
    for (const Part& part : payload.parts) {
      if (!part.storage) parts.push_back(part);
    }
  }
  const TransferKey key{from, offer.id};
  if (offer.dependents > 0) {
    Stock& stock = stocks_[key];
    stock.parts = parts;
    stock.chunk = offer.chunk_size;
    stock.serial = next_serial_++;
    stock.dependents += offer.dependents;
  }
  const auto tag = static_cast<Tag>(1 + intakes_begun_++ % kStreamTags);
  const Intake::Surroundings around{channels_, comm_, *host_, rank_, host_of_rank_};
  return intakes_[key] = std::make_shared<Intake>(around, key, offer, std::move(parts), tag);
}

void Wire::settle(Rank from, const Message& message) {
  if (const auto* pull = std::get_if<Pull>(&message)) {
    Stock& stock = stocks_[pull->key];
    pull->tag ? stock.add_stream(from, *pull->tag) : stock.seekers.push_back(from);
  } else if (const auto* located = std::get_if<Located>(&message)) {
    const auto intake = intakes_.find(located->key);
    if (intake != intakes_.end()) intake->second->located(located->location);
  } else {
    const auto& taken = std::get<Taken>(message);
    Stock& stock = stocks_[taken.key];
    if (taken.key.origin != rank_) --stock.dependents;
    stock.takers.erase(std::remove(stock.takers.begin(), stock.takers.end(), from),
                       stock.takers.end());
    if (!taken.problem.empty()) refusals_.emplace_back(stock.serial, taken.problem);
    if (refusals_.size() > kRefusalsKept) refusals_.pop_front();
  }
}

void Wire::accept(Rank from, Frame frame) {
  const Lane lane = lane_of(frame.message);
  if (lane == Lane::bulk) return settle(from, frame.message);
  std::shared_ptr<Intake> intake = frame.offer ? begin_intake(from, frame) : nullptr;
  Delivery delivery{from, frame.stamp, std::move(frame.message), std::move(frame.payloads), {}};
  if (lane == Lane::watch) return urgent_.push_back(std::move(delivery));
  enqueue({std::move(delivery), std::move(intake)});
}

bool Wire::advance_intakes() {
  bool moved = false;
  for (auto next = intakes_.begin(); next != intakes_.end();) {
    Intake& intake = *next->second;
    moved = intake.advance() || intake.done() || moved;
    if (intake.offer().dependents > 0) {
      Stock& stock = stocks_.at(next->first);
      if (stock.filled == 0) stock.parts = intake.parts();
      stock.failed = !intake.problem().empty();
      stock.complete = intake.done();
      stock.filled = intake.done() ? UINT64_MAX : intake.landed();
    }
    next = intake.done() ? intakes_.erase(next) : std::next(next);
  }
  return moved;
}

bool Wire::advance_stocks() {
  bool moved = false;
  for (auto next = stocks_.begin(); next != stocks_.end();) {
    auto& [key, stock] = *next;
    moved = stock.advance(comm_) || moved;
    if (stock.is_at_hand() && !stock.seekers.empty()) {
      const Located answer{key, stock.failed ? std::nullopt : std::optional(stock.location())};
      for (const Rank seeker : std::exchange(stock.seekers, {})) {
        channels_.send(seeker, kUnawaited, {}, answer);
      }
    }
    next = stock.is_needed() ? std::next(next) : stocks_.erase(next);
  }
  return moved;
}

bool Wire::advance() {
  bool moved = channels_.advance();
  for (int i = 0; i < kFramesPerTurn; ++i) {
    auto received = channels_.receive();
    if (!received) break;
    moved = moved || lane_of(received->second.message) != Lane::watch;
    accept(received->first, std::move(received->second));
  }
  if (!intakes_.empty()) moved = advance_intakes() || moved;
  if (!stocks_.empty()) moved = advance_stocks() || moved;
  return moved;
}

void Wire::fill_in(Arrival& arrival) {
  arrival.delivery.problem = arrival.intake->problem();
  auto landed = arrival.intake->parts().begin();
  for (Payload& payload : arrival.delivery.payloads) {
    if (!arrival.delivery.problem.empty()) payload.parts.clear();
    for (Part& part : payload.parts) {
      if (!part.storage) part = *landed++;
    }
  }
}

std::optional<Delivery> Wire::take(Epoch epoch) {
  if (!urgent_.empty()) {
    Delivery delivery = std::move(urgent_.front());
    urgent_.pop_front();
    return delivery;
  }
  for (auto sender = senders_.begin(); sender != senders_.end(); ++sender) {
    Peer& peer = peers_[*sender];
    Arrival& next = peer.arrivals.front();
    if (next.intake && !next.intake->done()) continue;
    if (*sender != 0 && next.delivery.stamp.epoch > epoch) continue;
    if (next.intake) fill_in(next);
    const bool is_lost = next.intake && next.intake->is_lost();
    Delivery delivery = std::move(next.delivery);
    peer.arrivals.pop_front();
    if (*sender != rank_) ++peer.received;
    if (peer.arrivals.empty()) senders_.erase(sender);
    if (is_lost) return take(epoch);  // the news of its sender's death follows
    return delivery;
  }
  return std::nullopt;
}

std::vector<Rank> Wire::undelivered(SerialRange range) const {
  std::vector<Rank> ranks;
  channels_.list_unsent(range, ranks);
  for (const auto& [key, stock] : stocks_) {
    if (!range.contains(stock.serial)) continue;
    ranks.insert(ranks.end(), stock.takers.begin(), stock.takers.end());
    if (stock.takers.empty()) ranks.push_back(key.origin);
  }
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

std::string Wire::refusal(SerialRange range) const {
  for (const auto& [serial, problem] : refusals_) {
    if (range.contains(serial)) return problem;
  }
  return {};
}

std::vector<Channel> Wire::counts(Rank size) const {
  std::vector<Channel> channels;
  for (Rank rank = 0; rank < size; ++rank) {
    const Peer& peer = peers_[rank];
    if (peer.sent + peer.received > 0) channels.push_back({rank, peer.sent, peer.received});
  }
  return channels;
}

}  // namespace rmpipp
