// Everything that R can ask of an engine, and what comes back. Ranks here are those of the
// communicator named in the request.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/payload.h"
#include "base/variant.h"
#include "watch/fault.h"

namespace rmpipp {

constexpr Seconds kForever = std::numeric_limits<Seconds>::infinity();

// The number by which R code knows a communicator.
enum class CommNumber : std::int32_t {};
// A nonblocking send or receive.
enum class Ticket : std::uint64_t {};

struct Limits {
  Seconds timeout = kForever;
  Seconds report_after = 300;
  Seconds silence = 60;
  Seconds grace = 3;
  Seconds spawn_timeout = 120;
  // No limit, but slaves follow this option too: ranks that differ in it cannot reduce together.
  std::optional<Algorithm> allreduce;
  RMPIPP_FIELDS(timeout, report_after, silence, grace, spawn_timeout, allreduce)
};

struct Setting {
  std::string key;
  std::string value;
  RMPIPP_FIELDS(key, value)
};

// Point to point. kNoRank as the peer completes at once.

// Takes one payload. If not blocking, gives `ticket`.
struct Send {
  CommNumber comm{};
  Rank to = 0;
  Tag tag = 0;
  bool blocking = true;
  RMPIPP_FIELDS(comm, to, tag, blocking)
};

// Gives one item, or `ticket` if not blocking. A message that does not fit `expected` (integer,
// real, raw, text or serialized) or `capacity` (in elements) is a fault, and stays unread. Any
// message fits raw. On a plain communicator every message arrives as Format::raw.
struct Receive {
  CommNumber comm{};
  Rank from = kAnySource;
  Tag tag = kAnyTag;
  Format expected = Format::serialized;
  Count capacity = kAnyCount;
  bool blocking = true;
  RMPIPP_FIELDS(comm, from, tag, expected, capacity, blocking)
};

// Gives one item with a format and `bytes` but no parts, or no item if there is no message.
struct Probe {
  CommNumber comm{};
  Rank from = kAnySource;
  Tag tag = kAnyTag;
  bool blocking = true;
  RMPIPP_FIELDS(comm, from, tag, blocking)
};

// Gives an item for each ticket that it completes and forgets: all or none, one, or all that are
// ready. A receive that met a message that does not fit has `problem` set.
struct Complete {
  std::vector<Ticket> tickets;
  Quorum quorum = Quorum::all;
  bool blocking = true;
  RMPIPP_FIELDS(tickets, quorum, blocking)
};

// Cancels a receive that has no message yet. With `forget`, the ticket will never be completed.
struct CancelTicket {
  Ticket ticket{};
  bool forget = false;
  RMPIPP_FIELDS(ticket, forget)
};

// Collectives.
//
//   operation     takes                       gives
//   barrier       nothing                     nothing
//   broadcast     root: one payload           the others: one item
//   gather(v)     one payload                 root: an item for each rank
//   allgather(v)  one payload                 an item for each rank
//   scatter(v)    root: one for each rank     one item
//   reduce        one payload                 root: one item
//   allreduce     one payload                 one item
//
// Reductions take and give fingerprint.type, integer or real. The result of maxloc and minloc has
// value and rank by turns. On a plain communicator only integer, real and raw can travel, and
// `count`, `counts` and `own_count` must be complete wherever MPI needs them.
struct Collect {
  CommNumber comm{};
  Fingerprint fingerprint;
  RMPIPP_FIELDS(comm, fingerprint)
};

// This rank cannot make its part in the next collective, so the others raise instead of waiting.
struct Forfeit {
  CommNumber comm{};
  std::string reason;
  RMPIPP_FIELDS(comm, reason)
};

// Communicators. A request that makes one refuses a number that is in use.

// Gives `comm`, or none for a number that is not in use.
struct Describe {
  CommNumber comm{};
  RMPIPP_FIELDS(comm)
};

struct Duplicate {
  CommNumber comm{};
  CommNumber into{};
  RMPIPP_FIELDS(comm, into)
};

struct Axis {
  std::int32_t extent = 1;
  bool periodic = false;
  RMPIPP_FIELDS(extent, periodic)
};

// Ranks keep their order. Those beyond the grid get no communicator.
struct CreateGrid {
  CommNumber comm{};
  CommNumber into{};
  std::vector<Axis> axes;
  RMPIPP_FIELDS(comm, into, axes)
};

struct Release {
  CommNumber comm{};
  bool disconnect = false;
  RMPIPP_FIELDS(comm, disconnect)
};

// Leaves `into` unused if this process was not spawned.
struct GetParent {
  CommNumber into{};
  RMPIPP_FIELDS(into)
};

struct Merge {
  CommNumber comm{};
  bool high = false;
  CommNumber into{};
  RMPIPP_FIELDS(comm, high, into)
};

// Starts any MPI program from this rank alone.
struct SpawnProgram {
  std::vector<std::string> command;
  Rank count = 0;
  std::vector<Setting> info;
  CommNumber into{};
  bool may_say_hello = false;  // the command sets kHelloVariable
  RMPIPP_FIELDS(command, count, info, into, may_say_hello)
};

// Gives `numbers`: the universe size.
struct CountSlots {};

// Gives `numbers`: `extents` with its zeros filled in.
struct BalanceGrid {
  Rank ranks = 0;
  std::vector<std::int32_t> extents;
  RMPIPP_FIELDS(ranks, extents)
};

struct Abort {
  CommNumber comm{};
  RMPIPP_FIELDS(comm)
};

// Ends all slaves, waits for the other ranks of an SPMD job, and finalizes MPI.
struct Finalize {};

// A master and its slaves.

// How to start a slave's R.
struct Launch {
  std::vector<std::string> command;
  std::vector<Setting> environment;
  std::string directory;
  std::string report_directory;
  std::string log_prefix;  // a log is this, the rank and ".log"; empty for no log
  RMPIPP_FIELDS(command, environment, directory, report_directory, log_prefix)
};

// Gives `numbers`: how many of the slaves are beyond the free slots.
struct OpenPool {
  CommNumber into{};
  Rank count = 0;
  std::vector<std::string> hosts;
  bool supervised = true;
  std::string supervisor_path;
  Launch launch;
  // The slaves are all the other ranks of communicator 0, and go on sharing it with the master.
  bool keeps_world = false;
  RMPIPP_FIELDS(into, count, hosts, supervised, supervisor_path, launch, keeps_world)
};

// Every rank of communicator 0 asks for this; all but rank 0 then become supervisors.
struct Adopt {};

// With `finish`, the commands that are queued run first. The slaves end even if that fails.
// Gives `numbers`: 1 if the pool has seen a fault, else 0.
struct ClosePool {
  CommNumber comm{};
  bool finish = true;
  RMPIPP_FIELDS(comm, finish)
};

enum class CommandKind : std::uint8_t {
  run,     // no reply
  ask,     // replies
  setup,   // replies, and runs again after a restart
  ship,    // assigns `name`, again after a restart
  leave,   // the slave's loop ends
  restore  // from the supervisor to a new R: attach these packages
};
constexpr CommandKind last_of(CommandKind /*unused*/) { return CommandKind::restore; }

// Takes one payload for all of `to` (empty for every other rank), or one for each. Gives `era`.
struct Command {
  CommNumber comm{};
  CommandKind kind = CommandKind::run;
  std::vector<Rank> to;
  std::string name;     // of a shipment, else the command as reports show it
  std::string handler;  // the package's function that takes the payload; empty if that is code
  RMPIPP_FIELDS(comm, kind, to, name, handler)
};

// Gives an item for each reply. With `Quorum::all`, a death is a fault and any fault cancels the
// commands. Otherwise a death is an item, and the wait ends without items after `patience`.
struct AwaitReplies {
  CommNumber comm{};
  std::vector<Era> eras;
  Quorum quorum = Quorum::all;
  Seconds patience = kForever;
  RMPIPP_FIELDS(comm, eras, quorum, patience)
};

struct CancelCommands {
  CommNumber comm{};
  std::vector<Era> eras;
  RMPIPP_FIELDS(comm, eras)
};

// R is about to tell the user of a death that came as an item, so later commands go to the new R.
// A death that nobody acknowledges fails the next call that needs the slave.
// The reply's numbers hold the rank if its death was still pending.
struct AcknowledgeDeath {
  CommNumber comm{};
  Rank rank = 0;
  std::int32_t pid = 0;
  RMPIPP_FIELDS(comm, rank, pid)
};

// Gives `status`.
struct AskStatus {
  CommNumber comm{};
  RMPIPP_FIELDS(comm)
};

enum class Outcome : std::uint8_t { value, error, cancelled, timed_out, died, interim };
constexpr Outcome last_of(Outcome /*unused*/) { return Outcome::interim; }

// A slave sends one payload ahead of the reply to its command, as Outcome::interim.
struct Interim {};

// A slave ends its command, with one payload if that replies, and waits for the next from `from`.
// Gives one item and `order`.
struct NextCommand {
  CommNumber comm{};
  Rank from = 0;
  Outcome outcome = Outcome::value;
  std::optional<SlaveError> error;
  bool error_is_verdict = false;                     // the master has it already, or will
  std::vector<std::string> warnings;                 // of a command without a reply
  std::vector<std::string> removed;                  // shipped names that no longer exist
  std::optional<std::vector<std::string>> packages;  // if the search path has changed
  RMPIPP_FIELDS(comm, from, outcome, error, error_is_verdict, warnings, removed, packages)
};

// A slave's loop has ended, so the end of its R is no death.
struct Leave {};

using Action =
    std::variant<Send, Receive, Probe, Complete, CancelTicket, Collect, Forfeit, Describe,
                 Duplicate, CreateGrid, Release, GetParent, Merge, SpawnProgram, CountSlots,
                 BalanceGrid, Abort, Finalize, OpenPool, Adopt, ClosePool, Command, AwaitReplies,
                 CancelCommands, AcknowledgeDeath, AskStatus, NextCommand, Interim, Leave>;

struct Request {
  std::string call;  // the R function, such as "mpi.bcast"
  Limits limits;
  Action action;
  std::vector<Payload> payloads;
  RMPIPP_FIELDS(call, limits, action)
};

struct Member {
  std::string host;
  std::int32_t pid = 0;
  RMPIPP_FIELDS(host, pid)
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

// A message, a collective's result or a slave's reply.
struct Item {
  Rank from = kNoRank;
  Tag tag = kAnyTag;
  std::uint64_t bytes = 0;
  Ticket ticket{};
  bool cancelled = false;
  std::string problem;  // why there is no payload, naming the rank
  Era era{};
  Outcome outcome = Outcome::value;
  Count element = 0;
  std::optional<Fault> death;  // with Outcome::died
  Payload payload;
  RMPIPP_FIELDS(from, tag, bytes, ticket, cancelled, problem, era, outcome, element, death)
};

// What a slave is told with a command's payload.
struct Order {
  CommandKind kind = CommandKind::run;
  std::string name;
  std::string handler;
  Limits limits;
  bool replay = false;
  std::vector<std::string> packages;  // for CommandKind::restore
  RMPIPP_FIELDS(kind, name, handler, limits, replay, packages)
};

enum class NoticeKind : std::uint8_t { error, warning, shipment_failed, replaced, died };
constexpr NoticeKind last_of(NoticeKind /*unused*/) { return NoticeKind::died; }

// News for a master from work that it did not wait for.
struct Notice {
  NoticeKind kind = NoticeKind::error;
  Rank rank = 0;
  std::string call;
  std::string message;
  std::vector<std::string> traceback;
  RMPIPP_FIELDS(kind, rank, call, message, traceback)
};

struct Reply {
  std::optional<Fault> fault;
  std::vector<Item> items;
  Ticket ticket{};
  Era era{};
  std::optional<Order> order;
  std::optional<CommInfo> comm;
  std::vector<std::int64_t> numbers;
  std::vector<StatusRow> status;
  std::vector<Notice> notices;
  Seconds waited = 0;  // the part of the operation in which no data moved
  RMPIPP_FIELDS(fault, items, ticket, era, order, comm, numbers, status, notices, waited)
};

}  // namespace rmpipp
