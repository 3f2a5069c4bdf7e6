#include "engine/collective/mover.h"

#include <algorithm>

#include "engine/collective/pattern.h"

namespace rmpipp {
namespace {

// On one host a taker reads a piece where it lies. But in an allgather each has to be told of each.
constexpr Rank kMostThatSwapPieces = 8;

Outline outline_of(Rank giver, const Payload& payload) {
  Outline outline{giver, payload.format, {}};
  for (const Part& part : payload.parts) outline.parts.push_back({part.element, part.size});
  return outline;
}

void put_in_place(Participation& part, Item item) {
  const std::size_t place = part.items.size() == 1 ? 0 : item.from;
  part.items.at(place) = std::move(item);
}

}  // namespace

Mover::Mover(const Context& context, const Membership& job, Wire& wire, CommId comm, Group group,
             const mpi::Comm& handle)
    : context_(context),
      job_(job),
      wire_(wire),
      comm_(comm),
      group_(group),
      rank_(job.rank - group.first),
      handle_(handle),
      spans_hosts_(job.spans_hosts(group)) {}

bool Mover::is_for_mpi(const Fingerprint& print) const {
  return !is_scatter(print) &&
         (spans_hosts_ || (is_allgather(print) && group_.size > kMostThatSwapPieces));
}

void Mover::load(Participation& part, Payloads payloads) const {
  const Fingerprint& print = part.fingerprint;
  const std::size_t size = total_size(payloads);
  if (may_ride(print, size, group_.size)) return void(part.riders = std::move(payloads));
  Bulk bulk{{}, size, context_.tuning.chunk_size, false};
  if (is_reduction(print)) {
    const auto hosts = job_.hosts.begin() + group_.first;
    part.reducer = std::make_unique<Reducer>(
        print, payloads[0], rank_, std::vector(hosts, hosts + group_.size), context_.allocator());
    bulk.is_ordinary = part.reducer->is_ordinary();
  } else {
    bulk.payloads = {is_for_mpi(print) ? outline_of(rank_, payloads[0]) : Outline{rank_, {}, {}}};
    part.bulky = std::move(payloads);
  }
  part.bulk = std::move(bulk);
}

void Mover::send_pieces(const Participation& part) {
  const Fingerprint& print = part.fingerprint;
  const Piece piece{comm_, part.round};
  std::vector<Rank> takers;
  for (Rank member = 0; member < group_.size; ++member) {
    if (member == rank_ || !flows(print, rank_, member)) continue;
    if (is_scatter(print)) {
      wire_.send(group_.first + member, piece, {part.bulky[member]});
    } else {
      takers.push_back(group_.first + member);
    }
  }
  wire_.multicast(takers, piece, part.bulky, Fanout::flat);
}

void Mover::start(Participation& part, const Bulk& bulk) {
  const Fingerprint& print = part.fingerprint;
  if (part.reducer) return part.reducer->start(handle_, choices_, bulk.is_ordinary);
  const bool gets = gets_any(print, rank_);
  if (gets && part.items.empty()) part.items.emplace_back();
  if (gets && !part.bulky.empty()) {
    put_in_place(part, item_from(rank_, part.bulky[is_scatter(print) ? rank_ : 0]));
  }
  if (is_for_mpi(print)) {
    part.exchange = std::make_unique<Exchange>(
        handle_, print, bulk, part.bulky.empty() ? Payload{} : part.bulky[0], context_.allocator());
    return;
  }
  for (const Outline& outline : bulk.payloads) {
    if (gets && outline.giver != rank_) part.late.push_back(outline.giver);
  }
  if (!part.bulky.empty()) send_pieces(part);
}

void Mover::accept_piece(Delivery& delivery) {
  pieces_.emplace(std::get<Piece>(delivery.message).round,
                  item_from(delivery.from - group_.first, std::move(delivery.payloads.at(0)),
                            std::move(delivery.problem)));
}

bool Mover::advance(Participation& part) {
  if (part.reducer) {
    const std::uint64_t before = part.reducer->progress();
    if (!part.reducer->advance()) return part.reducer->progress() != before;
    Payload result = part.reducer->result();
    if (!result.parts.empty()) part.items.push_back(item_from(0, std::move(result)));
  } else if (part.exchange) {
    const std::uint64_t before = part.exchange->progress();
    if (!part.exchange->advance()) return part.exchange->progress() != before;
    for (Item& item : part.exchange->take_items()) put_in_place(part, std::move(item));
  }
  for (auto piece = pieces_.find(part.round); piece != pieces_.end();
       piece = pieces_.find(part.round)) {
    part.late.erase(std::remove(part.late.begin(), part.late.end(), piece->second.from),
                    part.late.end());
    put_in_place(part, std::move(piece->second));
    pieces_.erase(piece);
  }
  if (!part.late.empty()) return false;
  part.stage = Participation::Stage::over;
  return true;
}

std::vector<Rank> Mover::peers_of(const Participation& part) const {
  std::vector<Rank> peers;
  peers.reserve(part.late.size());
  for (const Rank giver : part.late) peers.push_back(group_.first + giver);
  for (Rank member = 0; (part.reducer || part.exchange) && member < group_.size; ++member) {
    if (member != rank_) peers.push_back(group_.first + member);
  }
  return peers;
}

}  // namespace rmpipp
