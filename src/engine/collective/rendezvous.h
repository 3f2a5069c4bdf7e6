// A shortcut for a small collective whose members share a host and come at about the same time.
// Each leaves its fingerprint and payload in shared memory, and one atomic word counts them. A
// meeting ends alike for all: either the last has come, or one has closed it, and then all agree by
// messages as if it had never been. So nothing here can fail, and no verdict needs to know of it.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "engine/core/membership.h"
#include "engine/reduce/reduce.h"
#include "os/mapping.h"
#include "protocol/message.h"

namespace rmpipp {

class Rendezvous {
 public:
  enum class Turnout : std::uint8_t { open, met, closed };

  // All members call this together. Nothing if they cannot share memory.
  static std::optional<Rendezvous> open(mpi::Permit permit, const mpi::Comm& comm,
                                        const Membership& job, Group group);

  // Only members that have heard of the same `round` and `generation` can meet.
  Turnout arrive(std::uint64_t round, Generation generation, const Fingerprint& print,
                 const Payloads& payloads);
  [[nodiscard]] Turnout stage() const { return stage_of(word_->load(std::memory_order_acquire)); }
  [[nodiscard]] Rank present() const { return word_->load(std::memory_order_relaxed).present; }
  // After an arrival. The members may have met just now.
  Turnout leave();
  // In place of an arrival, so that nobody waits for this rank.
  void stay_away(std::uint64_t round);
  // After a meeting: what this rank gets, or nothing if the fingerprints differ at all.
  std::optional<Items> share_out(const Fingerprint& print);

 private:
  struct alignas(std::uint64_t) Word {
    std::uint32_t round = 0;
    std::uint16_t present = 0;
    std::uint8_t meetings = 0;
    bool is_closed = false;
  };
  struct Seat;

  Rendezvous(Mapping memory, Rank rank, std::vector<std::vector<Rank>> children);

  [[nodiscard]] Rank size() const { return static_cast<Rank>(children_.size()); }
  [[nodiscard]] Seat& seat_of(Rank rank) const;
  [[nodiscard]] Turnout stage_of(Word word) const;
  [[nodiscard]] bool fits(const Fingerprint& print, const Payloads& payloads) const;
  [[nodiscard]] Payload payload_of(Rank rank) const;
  [[nodiscard]] Payload all_numbers(const Fingerprint& print) const;
  const Payload& operand_of(Rank rank);
  RunningTotal total_below(Rank top, const Fingerprint& print);

  Mapping memory_;
  std::atomic<Word>* word_;
  Rank rank_;
  std::vector<std::vector<Rank>> children_;  // of each member in the tree
  std::uint32_t round_ = 0;
  std::uint8_t meetings_ = 0;
  Payload operand_{Format::none, {Part{}}};  // a view of a seat
};

}  // namespace rmpipp
