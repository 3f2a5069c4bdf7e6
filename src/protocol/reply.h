// What an engine answers. Ranks here are those of the communicator named in the request.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/payload.h"
#include "base/variant.h"
#include "protocol/fault.h"
#include "protocol/order.h"

namespace rmpipp {

struct Done {};

// A nonblocking send or receive.
enum class Ticket : std::uint64_t {};

// A message, or a part of a collective's result.
struct Item {
  Rank from = kNoRank;
  Tag tag = kAnyTag;
  std::uint64_t bytes = 0;
  Ticket ticket{};
  bool cancelled = false;
  std::string problem;  // why there is no payload, naming the rank
  Payload payload;
  RMPIPP_FIELDS(from, tag, bytes, ticket, cancelled, problem)
};
using Items = std::vector<Item>;

inline Item item_from(Rank giver, Payload payload, std::string problem = {}) {
  return {giver, kAnyTag, payload.size(), {}, false, std::move(problem), std::move(payload)};
}

// A command goes on after `overdue` and `interim`. An overdue batch of a map begins no element
// after the one that it is on.
enum class Outcome : std::uint8_t {
  value,
  error,
  cancelled,
  timed_out,
  evicted,
  died,
  overdue,
  interim
};
constexpr Outcome last_of(Outcome /*unused*/) { return Outcome::interim; }

// Why a batch was evicted: its host's slaves were over their memory. In bytes.
struct Overflow {
  double growth = 0;    // of this batch
  double capacity = 0;  // for that of all batches on the host
  double limit = 0;
  RMPIPP_FIELDS(growth, capacity, limit)
};

// How a command has ended on one slave.
struct SlaveReply {
  Rank from = kNoRank;
  CommandId command_id{};
  Outcome outcome = Outcome::value;
  Count element = 0;           // of a map, at which it died, ran out of time or is overdue
  std::optional<Fault> death;  // with Outcome::died
  std::string problem;         // why there is no payload, naming the rank
  Payload payload;
  std::optional<Want> want{};  // this is then no reply, and all that the wait gives
  std::optional<Overflow> overflow{};
  std::size_t decoded_bytes = 0;  // of the payload, once it has given way to its R object
  RMPIPP_FIELDS(from, command_id, outcome, element, death, problem, want, overflow)
};
using SlaveReplies = std::vector<SlaveReply>;

// A command, as its slave gets it.
struct Task {
  Rank from = 0;
  CommandId command_id{};
  Order order;
  std::string problem;  // why the payload did not arrive
  Payload payload;
  RMPIPP_FIELDS(from, command_id, order, problem)
};

struct Member {
  std::string host;
  std::int32_t pid = 0;
  RMPIPP_FIELDS(host, pid)
};

struct Axis {
  std::int32_t extent = 1;
  bool periodic = false;
  RMPIPP_FIELDS(extent, periodic)
};

struct CommInfo {
  Rank rank = 0;
  Rank size = 0;
  Rank remote_size = 0;  // 0 unless it is an intercommunicator
  bool plain = false;    // carries plain MPI, with no agreement and no detector
  bool pool = false;     // made by mpi.spawn.Rslaves()
  bool supervised = false;
  Rank first = 0;  // the job's rank of this communicator's rank 0
  std::int32_t fortran_handle = 0;
  std::vector<Axis> axes;
  std::vector<Member> members;  // empty if plain
  RMPIPP_FIELDS(rank, size, remote_size, plain, pool, supervised, first, fortran_handle, axes,
                members)
};

struct Universe {
  Rank slots = 0;
  RMPIPP_FIELDS(slots)
};

struct Grid {
  std::vector<std::int32_t> extents;
  RMPIPP_FIELDS(extents)
};

struct PoolOpened {
  Rank beyond_slots = 0;  // how many of the slaves found no free slot
  RMPIPP_FIELDS(beyond_slots)
};

struct PoolClosed {
  bool has_seen_fault = false;
  RMPIPP_FIELDS(has_seen_fault)
};

struct Acknowledged {
  bool was_pending = false;
  RMPIPP_FIELDS(was_pending)
};

struct Recipients {
  std::vector<Rank> ranks;
  RMPIPP_FIELDS(ranks)
};

using StatusRows = std::vector<StatusRow>;

enum class NoticeKind : std::uint8_t {
  error,
  warning,
  shipment_failed,
  replaced,
  died,
  unreceived
};
constexpr NoticeKind last_of(NoticeKind /*unused*/) { return NoticeKind::unreceived; }

// News of work that nobody has waited for.
struct Notice {
  NoticeKind kind = NoticeKind::error;
  Rank rank = 0;
  std::string call;
  std::string message;
  std::vector<std::string> traceback;
  RMPIPP_FIELDS(kind, rank, call, message, traceback)
};

struct Reply {
  // A Fault, or else the `Result` that the request's action names.
  std::variant<Done, Fault, Ticket, Items, CommandId, SlaveReplies, Task, std::optional<CommInfo>,
               Universe, Grid, PoolOpened, PoolClosed, Acknowledged, Recipients, StatusRows>
      result;
  std::vector<Notice> notices;
  Seconds waited = 0;  // the part of the operation in which no data moved
  RMPIPP_FIELDS(result, notices, waited)

  [[nodiscard]] const Fault* fault() const { return std::get_if<Fault>(&result); }
};

// Calls `visit` with each part of a reply that has a `payload` and a `problem`.
template <class AnyReply, class Visit>
void for_each_carrier(AnyReply& reply, Visit visit) {
  if (auto* items = std::get_if<Items>(&reply.result)) {
    for (auto& item : *items) visit(item);
  } else if (auto* replies = std::get_if<SlaveReplies>(&reply.result)) {
    for (auto& one : *replies) visit(one);
  } else if (auto* task = std::get_if<Task>(&reply.result)) {
    visit(*task);
  }
}

inline bool carries_any(const Reply& reply) {
  bool has_any = false;
  for_each_carrier(reply, [&has_any](const auto& /*carrier*/) { has_any = true; });
  return has_any;
}

}  // namespace rmpipp
