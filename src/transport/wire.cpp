#include "transport/wire.h"

#include <algorithm>

namespace rmpipp {
namespace {

constexpr int kFramesPerTurn = 64;
constexpr std::size_t kRefusalsKept = 64;
// Between hosts, such a frame is one fragment.
constexpr std::size_t kMostInline = std::size_t{30} << 10U;
constexpr std::size_t kShortQueue = 1024;

std::unique_ptr<Delivery> take_first(std::deque<std::unique_ptr<Delivery>>& queue) {
  std::unique_ptr<Delivery> first = std::move(queue.front());
  queue.pop_front();
  return first;
}

}  // namespace

Wire::Wire(const mpi::Comm& comm, const ActiveClock& clock, Setup setup)
    : rank_(comm.rank()),
      hosts_(std::move(setup.hosts)),
      chunk_size_(setup.chunk_size),
      counts_(hosts_.size()),
      channels_(comm, hosts_, std::move(setup.rings), clock, std::move(setup.near)),
      budget_(channels_, comm.size(), setup.budget),
      station_{comm, channels_, rank_, hosts_, std::move(setup.allocate), {}, {}} {}

bool Wire::is_inline(const Payloads& payloads) const {
  return total_size(payloads) <= std::min(chunk_size_, kMostInline);
}

void Wire::transmit(Rank to, Serial serial, Frame& frame) {
  channels_.send(to, serial, frame);
  ++counts_[to].sent;
  if (is_one_of<Directive>(frame.message) || (is_one_of<Letter>(frame.message) && !frame.offer)) {
    budget_.spend_credit(to, total_size(frame.contents.payloads));
  }
}

void Wire::post(Rank to, Frame& frame) {
  if (to == rank_) {
    ++own_messages_;
    arrivals_.push_back(std::make_unique<Delivery>(rank_, frame));
    return;
  }
  if (lane_of(frame.message) != Lane::ordered) return channels_.send(to, kUnawaited, frame);
  const bool lacks_credit = is_one_of<Letter>(frame.message) &&
                            !budget_.has_credit(to, total_size(frame.contents.payloads));
  if (lacks_credit || !is_inline(frame.contents.payloads)) return offer({to}, frame, Fanout::flat);
  transmit(to, next_serial_++, frame);
}

void Wire::multicast(const std::vector<Rank>& to, Message message, Payloads payloads,
                     Fanout fanout) {
  if (to.empty()) return;
  Frame frame{0, stamp, std::move(message), {}, {std::move(payloads), {}}};
  if (!is_inline(frame.contents.payloads)) return offer(to, frame, fanout);
  const Serial serial = next_serial_++;
  for (const Rank rank : to) transmit(rank, serial, frame);
}

void Wire::announce(Rank size, const Message& message) {
  for (Rank to = 0; to < size; ++to) {
    if (to != rank_) send(to, message);
  }
}

void Wire::offer(const std::vector<Rank>& to, Frame& frame, Fanout fanout) {
  const Serial serial = next_serial_++;
  std::vector<Part> parts = parts_of(frame.contents.payloads);
  frame.contents.location = location_of(parts);
  senders_[{rank_, serial}].offer(std::move(parts), chunk_size_, to);
  const std::vector<Rank> providers = plan_relay(rank_, to, hosts_, fanout);
  std::map<Rank, std::uint32_t> dependents;
  for (const Rank provider : providers) ++dependents[provider];
  for (std::size_t i = 0; i < to.size(); ++i) {
    frame.offer = {serial, chunk_size_, providers[i], dependents[to[i]], fanout == Fanout::shared};
    transmit(to[i], serial, frame);
  }
}

std::shared_ptr<BulkReceiver> Wire::accept_offer(Rank from, Frame& frame) {
  const Offer& offer = *frame.offer;
  if (offer.provider < 0 || offer.provider >= static_cast<Rank>(hosts_.size())) {
    throw Malformed("it names a rank that does not exist");
  }
  if (offer.dependents > 0) {
    senders_[{from, offer.id}].relay(offer, next_serial_++);
    busy_senders_.insert({from, offer.id});
  }
  auto receiver = std::make_shared<BulkReceiver>(station_, from, offer, frame.contents);
  is_one_of<Letter>(frame.message) ? budget_.admit(receiver) : receiver->start();
  return receiver;
}

void Wire::settle(Rank from, const Message& message) {
  const auto sender_of = [this](TransferKey key) -> BulkSender& {
    busy_senders_.insert(key);
    return senders_[key];
  };
  const auto on_located = [this](const Located& located) {
    const auto receiver = station_.started.find(located.key);
    if (receiver != station_.started.end()) receiver->second->located(located.location);
  };
  const auto on_taken = [&](const Taken& taken) {
    sender_of(taken.key).accept_taken(from);
    if (!taken.problem.empty()) refusals_.emplace_back(taken.key.id, taken.problem);
    if (refusals_.size() > kRefusalsKept) refusals_.pop_front();
  };
  std::visit(
      Cases{on_located, on_taken, [&](const Pull& pull) { sender_of(pull.key).accept(from, pull); },
            [&](const AskRoom& request) { budget_.accept(from, request); },
            [&](const Receipt& receipt) { budget_.accept(from, receipt); },
            [](const auto& /*of_another_lane*/) {}},
      message);
}

void Wire::accept(Rank from, Frame& frame) {
  const Lane lane = lane_of(frame.message);
  if (lane == Lane::transport) return settle(from, frame.message);
  std::shared_ptr<BulkReceiver> bulk = frame.offer ? accept_offer(from, frame) : nullptr;
  Charge charge;
  const bool is_command = is_one_of<Directive>(frame.message);
  if (is_command || (is_one_of<Letter>(frame.message) && !bulk)) {
    charge = budget_.charge_credit(from, total_size(frame.contents.payloads), is_command);
  }
  if (lane == Lane::ordered) channels_.show_life(from);
  auto delivery = std::make_unique<Delivery>(from, frame);
  delivery->charge = std::move(charge);
  delivery->bulk = std::move(bulk);
  (lane == Lane::detector ? urgent_ : arrivals_).push_back(std::move(delivery));
}

bool Wire::advance_receivers() {
  for (const TransferKey key : std::exchange(station_.declined, {})) {
    channels_.tell(key.origin, Taken{key, {}});
  }
  bool moved = false;
  for (auto next = station_.started.begin(); next != station_.started.end();) {
    BulkReceiver& receiver = *next->second;
    moved = receiver.advance() || moved;
    if (receiver.has_dependents()) receiver.pass_on_to(senders_.at(next->first));
    next = receiver.is_done() ? station_.started.erase(next) : std::next(next);
  }
  return moved;
}

bool Wire::advance_senders() {
  bool moved = false;
  for (auto key = busy_senders_.begin(); key != busy_senders_.end();) {
    BulkSender& sender = senders_.at(*key);
    moved = sender.advance(*key, station_.comm, channels_) || moved;
    const bool is_busy = key->origin == rank_ ? sender.is_asked() : sender.is_needed();
    if (!sender.is_needed()) senders_.erase(*key);
    key = is_busy ? std::next(key) : busy_senders_.erase(key);
  }
  return moved;
}

bool Wire::advance() {
  budget_.advance();
  bool moved = channels_.advance();
  for (int i = 0; i < kFramesPerTurn; ++i) {
    auto received = channels_.receive();
    if (!received) break;
    const Message& message = received->frame.message;
    const auto* receipt = std::get_if<Receipt>(&message);
    moved = moved || (receipt != nullptr ? receipt->has_room : lane_of(message) != Lane::detector);
    // It counts for no movement, but may lead to more on the next turn, which must not wait.
    if (!moved) own_doorbell().ring();
    accept(received->from, received->frame);
    if (!channels_.may_have_more()) break;
  }
  if (!station_.started.empty() || !station_.declined.empty()) moved = advance_receivers() || moved;
  return (!busy_senders_.empty() && advance_senders()) || moved;
}

// A letter is due as an envelope, so that it can be asked for.
bool Wire::is_due(const Delivery& delivery) const {
  const bool is_whole =
      !delivery.bulk || delivery.bulk->is_done() || is_one_of<Letter>(delivery.message);
  return is_whole && (delivery.from == 0 || delivery.stamp.generation <= stamp.generation);
}

std::unique_ptr<Delivery> Wire::next_due() {
  for (auto sender = held_.begin(); sender != held_.end(); ++sender) {
    if (!is_due(*sender->second.front())) continue;
    std::unique_ptr<Delivery> delivery = take_first(sender->second);
    if (sender->second.empty()) held_.erase(sender);
    return delivery;
  }
  while (!arrivals_.empty()) {
    std::unique_ptr<Delivery> delivery = take_first(arrivals_);
    if (is_due(*delivery) && held_.count(delivery->from) == 0) return delivery;
    held_[delivery->from].push_back(std::move(delivery));
  }
  return nullptr;
}

std::unique_ptr<Delivery> Wire::take() {
  if (!urgent_.empty()) return take_first(urgent_);
  while (std::unique_ptr<Delivery> delivery = next_due()) {
    delivery->from == rank_ ? --own_messages_ : ++counts_[delivery->from].received;
    if (!delivery->bulk || is_one_of<Letter>(delivery->message)) return delivery;
    const std::shared_ptr<BulkReceiver> bulk = std::move(delivery->bulk);
    if (bulk->is_lost()) continue;  // the news of its sender's death follows
    delivery->payloads = bulk->take();
    delivery->problem = bulk->problem();
    return delivery;
  }
  return nullptr;
}

std::vector<Rank> Wire::undelivered(SerialRange range) const {
  std::vector<Rank> ranks;
  channels_.list_unsent(range, ranks);
  if (ranks.empty() && senders_.empty()) return ranks;
  const auto end = senders_.lower_bound({rank_, range.end});
  for (auto own = senders_.lower_bound({rank_, range.first}); own != end; ++own) {
    ranks.insert(ranks.end(), own->second.takers().begin(), own->second.takers().end());
  }
  for (const TransferKey key : busy_senders_) {
    const BulkSender& sender = senders_.at(key);
    const Serial serial = key.origin == rank_ ? key.id : sender.serial();
    if (range.contains(serial) && sender.takers().empty()) ranks.push_back(key.origin);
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

bool Wire::is_buffered(Rank to, Serial serial) const {
  return senders_.count({rank_, serial}) == 0 && channels_.backlog(to) < kShortQueue;
}

}  // namespace rmpipp
