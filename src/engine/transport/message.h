// All that one engine can say to another. Ranks here are those of the whole job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/request.h"
#include "os/remote_memory.h"
#include "os/shared_file.h"

namespace rmpipp {

// Raise it with any change to what travels.
constexpr std::uint32_t kProtocolVersion = 2;

// A master counts the opening of a pool and each restart that it has heard of. A message from a
// later epoch waits until its receiver has caught up.
enum class Epoch : std::uint64_t {};

// A user's message.
struct Letter {
  CommId comm{};
  Tag tag = 0;
  RMPIPP_FIELDS(comm, tag)
};

// Collectives. Each Arrive gets one Go or one Fail from the coordinator.

// A rank's wait in a collective that a verdict has ended.
struct Voided {
  Rank rank = 0;
  WaitId wait{};
  RMPIPP_FIELDS(rank, wait)
};

struct Arrive {
  CommId comm{};
  Fingerprint fingerprint;
  bool rides = true;  // what this rank gives, if anything, is attached
  std::optional<Fault> forfeit;
  WaitId wait{};
  // The first arrival after a verdict tells of it, since it may overtake the others' withdrawals.
  std::vector<Voided> voided;
  RMPIPP_FIELDS(comm, fingerprint, rides, forfeit, wait, voided)
};

struct Withdraw {
  CommId comm{};
  Fault fault;
  std::vector<Rank> excused;  // ranks that will not come late to this collective
  RMPIPP_FIELDS(comm, fault, excused)
};

struct Go {
  CommId comm{};
  std::uint64_t round = 0;
  std::vector<Rank> riders;  // whose payloads are attached
  std::vector<Rank> late;    // who will send a Piece
  RMPIPP_FIELDS(comm, round, riders, late)
};

struct Fail {
  CommId comm{};
  std::uint64_t round = 0;
  Fault fault;
  RMPIPP_FIELDS(comm, round, fault)
};

struct Piece {
  CommId comm{};
  std::uint64_t round = 0;
  RMPIPP_FIELDS(comm, round)
};

// Commands.

struct Directive {
  Era era{};
  Order order;
  RMPIPP_FIELDS(era, order)
};

// Without a payload and with Outcome::value, it says that a shipment is safely queued.
struct Result {
  Era era{};
  Outcome outcome = Outcome::value;
  Count element = 0;
  std::string problem;
  RMPIPP_FIELDS(era, outcome, element, problem)
};

struct Cancel {
  std::vector<Era> eras;
  Fault fault;
  Seconds grace = 0;
  RMPIPP_FIELDS(eras, fault, grace)
};

struct News {
  Notice notice;
  RMPIPP_FIELDS(notice)
};

struct Died {
  Death death;
  RMPIPP_FIELDS(death)
};

// The master has been told of `death`. Commands up to `era` were meant for the dead R.
struct Revive {
  Death death;
  Era era{};
  RMPIPP_FIELDS(death, era)
};

// The life of a pool and of a job.

struct Open {
  Epoch epoch{};
  Rank count = 0;
  bool supervised = true;
  Launch launch;
  Limits limits;
  bool keeps_world = false;  // see OpenPool
  RMPIPP_FIELDS(epoch, count, supervised, launch, limits, keeps_world)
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

// Before a plain collective: a rank has come to it, or may go into it. See plain/shadow.cpp.
struct Attend {
  bool waits = false;
  RMPIPP_FIELDS(waits)
};

// The detector's messages. They are not counted, and overtake the others.

struct Query {
  std::uint64_t survey = 0;
  bool detailed = false;
  bool judging = false;  // the asker will deliver a verdict if there is one
  RMPIPP_FIELDS(survey, detailed, judging)
};

struct Answer {
  std::uint64_t survey = 0;
  RankState state;
  RMPIPP_FIELDS(survey, state)
};

struct Condemn {
  WaitId wait{};
  Fault fault;
  std::vector<Rank> stuck;
  std::vector<Voided> voided;
  RMPIPP_FIELDS(wait, fault, stuck, voided)
};

struct Condemned {};
struct Sentence {};

// Bulk transfers, which the transport settles by itself.

struct TransferKey {
  Rank origin = 0;
  std::uint64_t id = 0;
  bool operator<(const TransferKey& other) const {
    return std::tie(origin, id) < std::tie(other.origin, other.id);
  }
  RMPIPP_FIELDS(origin, id)
};

// Where the parts lie, for a process on the same host. With a file, `addresses` are offsets.
struct Location {
  Origin origin;
  std::vector<std::uint64_t> addresses;
  std::optional<SharedAddress> file;
  RMPIPP_FIELDS(origin, addresses, file)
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

using Message =
    std::variant<Letter, Arrive, Withdraw, Go, Fail, Piece, Directive, Result, Cancel, News, Died,
                 Revive, Open, Ready, Close, Closed, Finished, Dismiss, Query, Answer, Condemn,
                 Condemned, Sentence, Pull, Located, Taken, Attend>;

enum class Lane : std::uint8_t { ordered, watch, bulk };

inline Lane lane_of(const Message& message) {
  if (is_one_of<Query, Answer, Condemn, Condemned, Sentence>(message)) return Lane::watch;
  return is_one_of<Pull, Located, Taken>(message) ? Lane::bulk : Lane::ordered;
}

// The sender's place in the job's history.
struct Stamp {
  Era era{};
  Epoch epoch{};
  RMPIPP_FIELDS(era, epoch)
};

struct Delivery {
  Rank from = 0;
  Stamp stamp;
  Message message;
  std::vector<Payload> payloads;
  std::string problem;  // why the payloads have no parts, naming the rank
};

}  // namespace rmpipp
