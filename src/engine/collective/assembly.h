// One rank's part in the collectives of one communicator. A part goes on by itself after its
// caller has left, since the coordinator may already have told the others to proceed.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/collective/coordinator.h"
#include "engine/reduce/reduce.h"
#include "engine/transport/channels.h"

namespace rmpipp {

struct Participation {
  enum class Stage : std::uint8_t { queued, arrived, moving, over };

  Arrive arrival;
  Stamp stamp;
  std::vector<Payload> payloads;
  std::optional<Reducer> reducer;
  std::optional<Withdraw> withdrawal;

  Stage stage = Stage::queued;
  std::uint64_t round = 0;
  std::vector<Rank> late;  // who still has to send a Piece
  std::vector<Item> items;
  std::optional<Fault> fault;
};

class Assembly {
 public:
  Assembly(Job& job, CommId comm, Group group, mpi::Comm handle);

  std::shared_ptr<Participation> join(Fingerprint print, std::vector<Payload> payloads);
  // Takes part only to make the collective fail for all.
  void forfeit(const std::string& reason);
  void withdraw(Participation& part, const Raised& raised);
  void note_verdict(std::vector<Voided> voided) { voided_ = std::move(voided); }
  [[nodiscard]] Wait describe(const Participation& part) const;

  void accept(Delivery& delivery);
  // True if data has moved.
  bool advance();

  [[nodiscard]] const mpi::Comm& handle() const { return handle_; }
  [[nodiscard]] std::uint64_t round() const { return round_; }
  [[nodiscard]] bool is_busy() const { return !parts_.empty(); }
  Coordinator* coordinator() { return coordinator_.get(); }

 private:
  [[nodiscard]] Fault forfeit_fault(const std::string& reason) const;
  [[nodiscard]] bool may_ride(const Participation& part) const;
  void enqueue(const std::shared_ptr<Participation>& part);
  void announce(Participation& part);
  void proceed(Participation& part, Delivery& delivery);
  void send_pieces(Participation& part);
  bool move(Participation& part);

  Job& job_;
  CommId comm_;
  Group group_;
  Rank rank_;  // within the group
  mpi::Comm handle_;
  std::unique_ptr<Coordinator> coordinator_;
  std::deque<std::shared_ptr<Participation>> parts_;  // only the first has arrived
  std::multimap<std::uint64_t, Item> pieces_;         // by round; they can overtake the Go
  std::uint64_t round_ = 0;
  std::vector<Voided> voided_;  // for the next arrival to tell
};

}  // namespace rmpipp
