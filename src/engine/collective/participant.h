// One rank's part in the collectives of one communicator. A part goes on by itself after its
// caller has left, since the coordinator may already have told the others to proceed.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/core/context.h"
#include "engine/reduce/reduce.h"
#include "transport/wire.h"

namespace rmpipp {

struct Participation {
  enum class Stage : std::uint8_t { queued, arrived, moving, over };

  Arrive arrival;
  Stamp stamp;
  Payloads payloads;
  std::optional<Reducer> reducer;
  std::optional<Withdraw> withdrawal;

  Stage stage = Stage::queued;
  bool is_to_confirm = false;
  std::uint64_t round = 0;
  std::vector<Rank> late;  // who still has to send a Piece
  Items items;
  std::optional<Fault> fault;

  [[nodiscard]] bool is_over() const { return stage == Stage::over; }
};

class Participant {
 public:
  Participant(const Context& context, const Membership& job, Wire& wire, CommId comm, Group group,
              mpi::Comm handle);

  std::shared_ptr<Participation> join(Fingerprint print, Payloads payloads);
  // Takes part only to make the collective fail for all.
  void forfeit(const std::string& reason);
  void confirm() { wire_.send(group_.first, Confirmed{comm_}); }
  void withdraw(Participation& part, const Raised& raised);
  void note_verdict(std::vector<Voided> voided) { voided_ = std::move(voided); }
  [[nodiscard]] Wait describe(const Participation& part) const;

  void accept(Delivery& delivery);
  // True if data has moved.
  bool advance();

  [[nodiscard]] const mpi::Comm& handle() const { return handle_; }
  [[nodiscard]] Group group() const { return group_; }
  [[nodiscard]] std::uint64_t round() const { return round_; }
  [[nodiscard]] bool is_busy() const { return !parts_.empty(); }
  [[nodiscard]] bool is_moving() const {
    return is_busy() && parts_.front()->stage == Participation::Stage::moving;
  }

 private:
  [[nodiscard]] Fault forfeit_fault(const std::string& reason) const;
  [[nodiscard]] bool may_ride(const Participation& part) const;
  void enqueue(const std::shared_ptr<Participation>& part);
  void announce(Participation& part);
  void proceed(Participation& part, Delivery& delivery);
  void send_pieces(Participation& part);
  bool move(Participation& part);

  const Context& context_;
  const Membership& job_;
  Wire& wire_;
  CommId comm_;
  Group group_;
  Rank rank_;  // within the group
  mpi::Comm handle_;
  reduce::Choices choices_;
  std::deque<std::shared_ptr<Participation>> parts_;  // only the first has arrived
  std::multimap<std::uint64_t, Item> pieces_;         // by round; they can overtake the Go
  std::uint64_t round_ = 0;
  std::vector<Voided> voided_;  // for the next arrival to tell
};

}  // namespace rmpipp
