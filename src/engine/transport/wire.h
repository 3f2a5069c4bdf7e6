// Messages with payloads of any size between the ranks of a job. A receiver takes in whatever is
// sent, so a send needs only its receiver's engine and never a matching receive.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "engine/transport/intake.h"
#include "engine/transport/relay.h"

namespace rmpipp {

class Wire {
 public:
  // `host` is read at each use, since a process can become a supervisor.
  Wire(MPI_Comm comm, Rank rank, std::vector<std::int32_t> host_of_rank, Host* const& host);

  void send(Rank to, Stamp stamp, Message message, std::vector<Payload> payloads = {});
  // `to` does not hold this rank.
  void multicast(const std::vector<Rank>& to, Stamp stamp, const Message& message,
                 const std::vector<Payload>& payloads, Fanout fanout);

  // Takes in what has arrived and moves bulk data. True if more than the detector's traffic moved.
  bool advance();
  // The next whole message. Each sender's come in order, and none from after `epoch` but a
  // master's.
  std::optional<Delivery> take(Epoch epoch);
  [[nodiscard]] bool has_own_message() const { return !peers_[rank_].arrivals.empty(); }

  // The serial of the next send.
  [[nodiscard]] Serial mark() const { return next_serial_; }
  [[nodiscard]] SerialRange since(Serial mark) const { return {mark, next_serial_}; }
  // The ranks that still need this engine for a message of `range`.
  [[nodiscard]] std::vector<Rank> undelivered(SerialRange range) const;
  // Why a receiver could not take a message of `range`; empty if all could.
  [[nodiscard]] std::string refusal(SerialRange range) const;
  [[nodiscard]] std::size_t backlog(Rank to) const { return channels_.backlog(to); }

  // With the ranks below `size`.
  [[nodiscard]] std::vector<Channel> counts(Rank size) const;
  [[nodiscard]] const std::vector<std::int32_t>& host_of_rank() const { return host_of_rank_; }

 private:
  struct Arrival {
    Delivery delivery;
    std::shared_ptr<Intake> intake;
  };
  struct Peer {
    std::deque<Arrival> arrivals;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
  };

  void accept(Rank from, Frame frame);
  void enqueue(Arrival arrival);
  std::shared_ptr<Intake> begin_intake(Rank from, const Frame& frame);
  void settle(Rank from, const Message& message);
  bool advance_intakes();
  bool advance_stocks();
  static void fill_in(Arrival& arrival);

  MPI_Comm comm_;
  Rank rank_;
  std::vector<std::int32_t> host_of_rank_;
  Host* const& host_;
  Channels channels_;
  std::vector<Peer> peers_;
  std::deque<Rank> senders_;  // those with arrivals
  std::deque<Delivery> urgent_;
  std::map<TransferKey, Stock> stocks_;
  std::map<TransferKey, std::shared_ptr<Intake>> intakes_;
  std::deque<std::pair<Serial, std::string>> refusals_;
  Serial next_serial_ = 1;
  std::uint64_t intakes_begun_ = 0;
};

}  // namespace rmpipp
