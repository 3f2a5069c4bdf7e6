#include "engine/collective/rendezvous.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "engine/collective/pattern.h"
#include "engine/core/tree.h"
#include "transport/greeting.h"

namespace rmpipp {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kMostParts = 4;
// Each rank reads all that it gets by itself. For more than this, the tree is quicker.
constexpr std::size_t kMostRead = std::size_t{16} << 10U;

bool has_numbers(const Fingerprint& print) {
  return print.type == Format::integer || print.type == Format::real;
}

}  // namespace

// A number or two lie in the same cache line as the rest.
struct alignas(kCacheLine) Rendezvous::Seat {
  struct Terms {
    Generation generation;
    Count count;
    std::size_t layout_hash;
    Rank root;
    Collective operation;
    Format type;
    Reduction reduction;
    Algorithm algorithm;
    RMPIPP_FIELDS(generation, count, layout_hash, root, operation, type, reduction, algorithm)
  };
  struct Portion {
    std::uint16_t size;
    Element element;
  };

  Terms terms;
  Format format;
  std::uint8_t part_count;
  std::array<Portion, kMostParts> parts;
  std::array<std::byte, kMostThatRides> bytes;
};

std::optional<Rendezvous> Rendezvous::open(mpi::Permit permit, const mpi::Comm& comm,
                                           const Membership& job, Group group) {
  static_assert(std::atomic<Word>::is_always_lock_free && sizeof(Word) == sizeof(std::uint64_t));
  if (group.size < 2 || group.size > std::numeric_limits<decltype(Word::present)>::max() ||
      job.spans_hosts(group)) {
    return std::nullopt;
  }
  Mapping memory = share_memory(permit, comm, kCacheLine + sizeof(Seat) * 2 * group.size);
  if (!memory) return std::nullopt;
  return Rendezvous(std::move(memory), job.rank - group.first, children_on_host(group.size));
}

Rendezvous::Rendezvous(Mapping memory, Rank rank, std::vector<std::vector<Rank>> children)
    : memory_(std::move(memory)),
      word_(reinterpret_cast<std::atomic<Word>*>(memory_.data())),
      rank_(rank),
      children_(std::move(children)) {}

// Each rank has two, since a quick one may come again while others still read.
Rendezvous::Seat& Rendezvous::seat_of(Rank rank) const {
  return reinterpret_cast<Seat*>(memory_.data() + kCacheLine)[(meetings_ % 2) * size() + rank];
}

// No later meeting can be complete without this rank.
Rendezvous::Turnout Rendezvous::stage_of(Word word) const {
  if (word.meetings != meetings_) return Turnout::met;
  return word.is_closed || word.round != round_ ? Turnout::closed : Turnout::open;
}

bool Rendezvous::fits(const Fingerprint& print, const Payloads& payloads) const {
  const bool is_plain = print.counts.empty() && print.shape.empty() &&
                        (print.own_count == kAnyCount || print.own_count == print.count);
  if (!is_plain || is_scatter(print) || print.operation == Collective::gatherv ||
      print.operation == Collective::allgatherv ||
      payloads.size() != payloads_owed(print, rank_, size())) {
    return false;
  }
  if (payloads.empty()) return true;
  const std::size_t bytes = payloads[0].size();
  const std::size_t givers = print.operation == Collective::broadcast ? 1 : size();
  const std::size_t parts = payloads[0].parts.size();
  const bool is_as_counted = parts == 1 && bytes == print.count * size_of(element_of(print.type));
  return (has_numbers(print) ? is_as_counted : parts <= kMostParts) &&
         may_ride(print, bytes, size()) && bytes * givers <= kMostRead;
}

Rendezvous::Turnout Rendezvous::arrive(std::uint64_t round, Generation generation,
                                       const Fingerprint& print, const Payloads& payloads) {
  if (!fits(print, payloads)) {
    stay_away(round);
    return Turnout::closed;
  }
  Seat& seat = seat_of(rank_);
  const std::size_t layout_hash = print.layout.empty() ? 0 : std::hash<std::string>{}(print.layout);
  seat.terms = {generation,      print.count, layout_hash,     print.root,
                print.operation, print.type,  print.reduction, print.algorithm};
  seat.part_count = 0;
  std::byte* end = seat.bytes.data();
  for (const Payload& payload : payloads) {
    seat.format = payload.format;
    for (const Part& part : payload.parts) {
      seat.parts[seat.part_count++] = {static_cast<std::uint16_t>(part.size), part.element};
      end = std::copy_n(part.data, part.size, end);
    }
  }

  round_ = static_cast<std::uint32_t>(round);
  Word word = word_->load(std::memory_order_relaxed);
  Word next;
  do {
    next = {round_, 0, meetings_, false};
    if (word.round == round_ && word.is_closed) return Turnout::closed;
    if (word.round != round_ && word.present > 0) {
      next.is_closed = true;
    } else if (word.present + 1 < size()) {
      next.present = word.present + 1;
    } else {
      ++next.meetings;
    }
  } while (!word_->compare_exchange_weak(word, next, std::memory_order_acq_rel));
  return stage_of(next);
}

Rendezvous::Turnout Rendezvous::leave() {
  Word word = word_->load(std::memory_order_acquire);
  while (stage_of(word) == Turnout::open) {
    if (word_->compare_exchange_weak(word, {round_, 0, meetings_, true})) return Turnout::closed;
  }
  return stage_of(word);
}

void Rendezvous::stay_away(std::uint64_t round) {
  word_->store({static_cast<std::uint32_t>(round), 0, meetings_, true});
}

Payload Rendezvous::payload_of(Rank rank) const {
  const Seat& seat = seat_of(rank);
  Payload payload{seat.format, {}};
  const std::byte* next = seat.bytes.data();
  for (std::size_t i = 0; i < seat.part_count; next += seat.parts[i++].size) {
    payload.parts.push_back(copy_to_part(seat.parts[i].element, next, seat.parts[i].size));
  }
  return payload;
}

Payload Rendezvous::all_numbers(const Fingerprint& print) const {
  const std::size_t each = print.count * size_of(element_of(print.type));
  Part all = allocate_part(element_of(print.type), each * size());
  for (Rank rank = 0; rank < size(); ++rank) {
    std::copy_n(seat_of(rank).bytes.data(), each, all.data + rank * each);
  }
  return {print.type, only(std::move(all))};
}

const Payload& Rendezvous::operand_of(Rank rank) {
  Seat& seat = seat_of(rank);
  operand_.parts[0].data = seat.bytes.data();
  operand_.parts[0].size = seat.parts[0].size;
  return operand_;
}

// In the tree's order, so that rounding does not depend on whether the ranks have met.
RunningTotal Rendezvous::total_below(Rank top, const Fingerprint& print) {
  RunningTotal total(print, operand_of(top), top);
  for (const Rank child : children_[top]) {
    children_[child].empty() ? total.add(operand_of(child), child)
                             : total.add(total_below(child, print).take_lanes());
  }
  return total;
}

std::optional<Items> Rendezvous::share_out(const Fingerprint& print) {
  // Also if this throws, the next meeting has the other seats.
  struct Adjourn {
    std::uint8_t& meetings;
    ~Adjourn() { ++meetings; }
  } const adjourn{meetings_};
  const Seat::Terms& own = seat_of(rank_).terms;
  for (Rank rank = 0; rank < size(); ++rank) {
    if (seat_of(rank).terms.fields() != own.fields()) return std::nullopt;
  }
  Items items;
  if (print.operation == Collective::barrier || !gets_any(print, rank_)) return items;
  if (is_reduction(print)) return only(item_from(0, total_below(0, print).take_result()));
  if (print.operation == Collective::broadcast) {
    return only(item_from(print.root, payload_of(print.root)));
  }
  if (has_numbers(print)) {
    return only(item_from(0, all_numbers(print)));
  }
  items.reserve(size());
  for (Rank rank = 0; rank < size(); ++rank) items.push_back(item_from(rank, payload_of(rank)));
  return items;
}

}  // namespace rmpipp
