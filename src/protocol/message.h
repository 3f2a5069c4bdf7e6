// All that one engine can say to another. Ranks here are those of the whole job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "os/remote_memory.h"
#include "os/shared_file.h"
#include "protocol/collective_messages.h"
#include "protocol/detector_messages.h"
#include "protocol/request.h"

namespace rmpipp {

// A master counts the opening of a pool and each restart that it has heard of. A message from a
// later generation waits until its receiver has caught up.
enum class Generation : std::uint64_t {};

// A user's message.
struct Letter {
  CommId comm{};
  Tag tag = 0;
  RMPIPP_FIELDS(comm, tag)
};

// Commands.

struct Directive {
  CommandId command_id{};
  Order order;
  RMPIPP_FIELDS(command_id, order)
};

// Without a payload and with Outcome::value, it says that a shipment is safely queued.
struct Completion {
  CommandId command_id{};
  Outcome outcome = Outcome::value;
  Count element = 0;
  std::string problem;
  std::optional<Overflow> overflow{};
  RMPIPP_FIELDS(command_id, outcome, element, problem, overflow)
};

struct Cancel {
  std::vector<CommandId> commands;
  Fault fault;
  Seconds grace = 0;
  RMPIPP_FIELDS(commands, fault, grace)
};

struct News {
  Notice notice;
  RMPIPP_FIELDS(notice)
};

struct Died {
  Death death;
  RMPIPP_FIELDS(death)
};

// The master has been told of `death`. Commands up to this one were meant for the dead R.
struct Revive {
  Death death;
  CommandId command_id{};
  RMPIPP_FIELDS(death, command_id)
};

// The life of a pool and of a job.

struct Open {
  Generation generation{};
  Rank count = 0;
  bool supervised = true;
  Launch launch;
  Limits limits;
  bool keeps_world = false;  // see OpenPool
  RMPIPP_FIELDS(generation, count, supervised, launch, limits, keeps_world)
};

struct Ready {
  std::int32_t pid = 0;
  std::optional<Death> failure;
  RMPIPP_FIELDS(pid, failure)
};

struct Close {
  bool finish = true;
  RMPIPP_FIELDS(finish)
};

struct Closed {};
struct Finished {};
struct Dismiss {};

// Before a plain collective: a rank has come to it, or may go into it. See engine/plain/shadow.h.
struct Attend {
  bool waits = false;
  RMPIPP_FIELDS(waits)
};

// Bulk transfers and flow control, which the transport settles by itself.

struct TransferKey {
  Rank origin = 0;
  std::uint64_t id = 0;
  bool operator<(const TransferKey& other) const {
    return std::tie(origin, id) < std::tie(other.origin, other.id);
  }
  RMPIPP_FIELDS(origin, id)
};

// Where the parts lie, for a process on the same host.
struct Location {
  Origin origin;
  std::vector<std::uint64_t> addresses;
  std::optional<SharedAddress> file;  // if they all lie in one
  std::uint64_t file_address = 0;     // of its start
  RMPIPP_FIELDS(origin, addresses, file, file_address)
};

// Asks for the parts as a stream of chunks under `tag`, or without one, for their location.
struct Pull {
  TransferKey key;
  std::optional<Tag> tag;
  RMPIPP_FIELDS(key, tag)
};

// Without a location, the provider does not have the parts.
struct Located {
  TransferKey key;
  std::optional<Location> location;
  RMPIPP_FIELDS(key, location)
};

struct Taken {
  TransferKey key;
  std::string problem;
  RMPIPP_FIELDS(key, problem)
};

// The sender has no credit for a command of this size, and waits for a Receipt with room.
struct AskRoom {
  std::uint64_t bytes = 0;
  RMPIPP_FIELDS(bytes)
};

// Gives back credit for sending unasked. An empty one shows that its sender takes in what comes.
struct Receipt {
  std::uint64_t credit = 0;
  bool has_room = false;
  RMPIPP_FIELDS(credit, has_room)
};

using Message =
    std::variant<Letter, Arrive, Withdraw, Confirm, Confirmed, Go, Fail, Piece, Directive,
                 Completion, Want, Supplied, Cancel, News, Died, Revive, Open, Ready, Close, Closed,
                 Finished, Dismiss, Attend, Query, Answer, Update, Lease, Condemn, Condemned,
                 Sentence, Overdue, GiveWay, Pull, Located, Taken, AskRoom, Receipt>;

enum class Lane : std::uint8_t { ordered, detector, transport };

inline Lane lane_of(const Message& message) {
  if (is_one_of<Query, Answer, Update, Lease, Condemn, Condemned, Sentence, Overdue, GiveWay>(
          message)) {
    return Lane::detector;
  }
  const bool is_transports = is_one_of<Pull, Located, Taken, AskRoom, Receipt>(message);
  return is_transports ? Lane::transport : Lane::ordered;
}

// The communicator whose collective the message belongs to, if it belongs to one.
inline std::optional<CommId> collective_of(const Message& message) {
  const auto comm_of = [](const auto& kind) -> std::optional<CommId> {
    using Kind = std::decay_t<decltype(kind)>;
    if constexpr (is_any_of<Kind, Arrive, Withdraw, Confirm, Confirmed, Go, Fail, Piece>) {
      return kind.comm;
    }
    return std::nullopt;
  };
  return std::visit(comm_of, message);
}

// The sender's place in the job's history.
struct Stamp {
  CommandId command_id{};
  Generation generation{};
  RMPIPP_FIELDS(command_id, generation)
};

}  // namespace rmpipp
