// One call of a collective on one rank. It goes on by itself after its caller has left, since the
// others may already have been told to proceed.
#pragma once

#include <memory>
#include <optional>

#include "engine/collective/exchange.h"
#include "engine/reduce/reduce.h"

namespace rmpipp {

struct Participation {
  enum class Stage : std::uint8_t {
    queued,
    attending,   // it has a round, and waits for the ranks below
    reported,    // it waits for the rank above, or for its partner
    compared,    // it has seen all fingerprints, and waits for the first rank's word on them
    confirming,  // it waits for its caller and the ranks below to confirm
    moving,
    over
  };

  Fingerprint fingerprint;
  CommandId command_id{};
  Payloads riders;  // what it gives with the agreement
  Payloads bulky;   // or else after it
  std::optional<Bulk> bulk;
  std::unique_ptr<Reducer> reducer;
  std::unique_ptr<Exchange> exchange;

  Stage stage = Stage::queued;
  std::uint64_t round = 0;
  Generation generation{};  // in which it has reported
  std::unique_ptr<Setback> withdrawal;
  bool is_voided = false;  // a verdict has ended its caller's wait
  bool is_to_confirm = false;
  bool has_confirmed = false;
  std::vector<Rank> late;  // who still has to send a Piece
  Items items;
  std::unique_ptr<Fault> fault;

  [[nodiscard]] bool awaits_outcome() const {
    return stage > Stage::queued && stage < Stage::moving;
  }
  [[nodiscard]] bool is_over() const { return stage == Stage::over; }
};

}  // namespace rmpipp
