// Everything that R can ask of an engine. Ranks here are those of the communicator named in the
// request, and an action that gives anything names its `Result`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "os/launch.h"
#include "protocol/reply.h"

namespace rmpipp {

// The number by which R code knows a communicator.
enum class CommNumber : std::int32_t {};
constexpr CommNumber kWorld{0};
// A slave's number for the communicator with its master.
constexpr CommNumber kPoolComm{1};

// Point to point. kNoRank as the peer completes at once.

// Takes one payload.
struct Send {
  CommNumber comm{};
  Rank to = 0;
  Tag tag = 0;
  RMPIPP_FIELDS(comm, to, tag)
};

struct StartSend : Send {
  using Result = Ticket;
};

// Gives one item. A message that does not fit `expected` (integer, real, raw, text or serialized)
// or `capacity` (in elements) is a fault, and stays unread. Any message fits raw. On a plain
// communicator every message arrives as Format::raw.
struct Receive {
  using Result = Items;
  CommNumber comm{};
  Rank from = kAnySource;
  Tag tag = kAnyTag;
  Format expected = Format::serialized;
  Count capacity = kAnyCount;
  RMPIPP_FIELDS(comm, from, tag, expected, capacity)
};

struct StartReceive : Receive {
  using Result = Ticket;
};

enum class Patience : std::uint8_t {
  wait,
  poll,  // returns at once, but is a fault where a wait would be one for a death
  sweep  // returns at once, for the package's own housekeeping
};
constexpr Patience last_of(Patience /*unused*/) { return Patience::sweep; }

// Gives one item with a format and `bytes` but no parts, or no item if there is no message.
struct Probe {
  using Result = Items;
  CommNumber comm{};
  Rank from = kAnySource;
  Tag tag = kAnyTag;
  Patience patience = Patience::wait;
  RMPIPP_FIELDS(comm, from, tag, patience)
};

// Gives an item for each ticket that it completes and forgets: all or none, one, or all that are
// ready. A receive that met a message that does not fit has `problem` set.
struct Complete {
  using Result = Items;
  std::vector<Ticket> tickets;
  Quorum quorum = Quorum::all;
  Patience patience = Patience::wait;
  RMPIPP_FIELDS(tickets, quorum, patience)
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
// A gather of integers or reals may give one item that has all ranks' numbers, end to end.
// Reductions take and give fingerprint.type, integer or real. The result of maxloc and minloc has
// value and rank by turns. On a plain communicator only integer, real and raw can travel, and
// `count`, `counts` and `own_count` must be complete wherever MPI needs them.
struct Collect {
  using Result = Items;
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

// Gives nothing for a number that is not in use.
struct Describe {
  using Result = std::optional<CommInfo>;
  CommNumber comm{};
  RMPIPP_FIELDS(comm)
};

struct Duplicate {
  CommNumber comm{};
  CommNumber into{};
  RMPIPP_FIELDS(comm, into)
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

struct CountSlots {
  using Result = Universe;
};

// Fills in the zeros of `extents`.
struct BalanceGrid {
  using Result = Grid;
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

struct OpenPool {
  using Result = PoolOpened;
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

// The commands that are queued run first. The slaves end even if that fails.
struct ClosePool {
  using Result = PoolClosed;
  CommNumber comm{};
  RMPIPP_FIELDS(comm)
};

// Names a set of commands, so that a wait for any of them need not list them.
enum class ReplyQueue : std::uint64_t {};
constexpr ReplyQueue kNoQueue{};

// Takes one payload for all of `to` (empty for every other rank), or one for each.
struct Command {
  using Result = CommandId;
  CommNumber comm{};
  CommandKind kind = CommandKind::run;
  std::vector<Rank> to;
  std::string name;     // of a shipment, else the command as reports show it
  std::string handler;  // the package's function that takes the payload; empty if that is code
  ReplyQueue queue = kNoQueue;
  std::optional<MapSession> session{};
  RMPIPP_FIELDS(comm, kind, to, name, handler, queue, session)
};

// With `Quorum::all`, a death is a fault and any fault cancels the commands. Otherwise a death is
// a reply, and the wait ends without any after `patience`. A slave that waits for a value ends
// either kind early, whichever command it runs: supply that, and wait again.
struct AwaitReplies {
  using Result = SlaveReplies;
  CommNumber comm{};
  std::vector<CommandId> commands;
  Quorum quorum = Quorum::all;
  Seconds patience = kForever;
  ReplyQueue queue = kNoQueue;  // in place of `commands`, with Quorum::some
  RMPIPP_FIELDS(comm, commands, quorum, patience, queue)
};

// Takes the wanted value as one payload, which goes only where it is not held already.
struct Supply {
  using Result = Recipients;
  CommNumber comm{};
  Want want;
  Digest digest = kNoDigest;
  RMPIPP_FIELDS(comm, want, digest)
};

// The slaves need not keep this value any longer.
struct Discard {
  CommNumber comm{};
  ValueName value;
  RMPIPP_FIELDS(comm, value)
};

struct CancelCommands {
  CommNumber comm{};
  std::vector<CommandId> commands;
  RMPIPP_FIELDS(comm, commands)
};

// R is about to tell the user of a death, so later commands go to the new R. Until then the death
// fails every call that needs the slave, however it came to R.
struct AcknowledgeDeath {
  using Result = Acknowledged;
  Rank rank = 0;
  std::int32_t pid = 0;
  RMPIPP_FIELDS(rank, pid)
};

struct AskStatus {
  using Result = StatusRows;
  CommNumber comm{};
  RMPIPP_FIELDS(comm)
};

// A slave sends one payload ahead of the reply to its command, as Outcome::interim.
struct Interim {};

// Gives a slave one item: a value of its master's, as it is in `map`.
struct Fetch {
  using Result = Items;
  MapId map{};
  ValueName value;
  RMPIPP_FIELDS(map, value)
};

// A slave ends its command, with one payload if that replies, and waits for the next from `from`.
struct NextCommand {
  using Result = Task;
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
    std::variant<Send, StartSend, Receive, StartReceive, Probe, Complete, CancelTicket, Collect,
                 Forfeit, Describe, Duplicate, CreateGrid, Release, GetParent, Merge, SpawnProgram,
                 CountSlots, BalanceGrid, Abort, Finalize, OpenPool, Adopt, ClosePool, Command,
                 AwaitReplies, Supply, Discard, CancelCommands, AcknowledgeDeath, AskStatus,
                 NextCommand, Interim, Fetch, Leave>;

template <class Asked, class = void>
struct ResultOf {
  using type = Done;
};
template <class Asked>
struct ResultOf<Asked, std::void_t<typename Asked::Result>> {
  using type = typename Asked::Result;
};

// The action as a `Kind`, also if it is of a kind derived from that; else null.
template <class Kind>
const Kind* as_kind(const Action& action) {
  const Cases pick{[](const Kind* found) { return found; },
                   [](const void* /*other*/) -> const Kind* { return nullptr; }};
  return std::visit([&pick](const auto& asked) { return pick(&asked); }, action);
}

// A program may make millions of these. They come without limits, which the engine asks its host
// for once one has to wait.
inline bool is_frequent(const Action& action) {
  return is_one_of<Send, StartSend, Receive, StartReceive, Probe, Complete, Collect>(action);
}

struct Request {
  std::string call;              // the R function, such as "mpi.bcast"
  std::optional<Limits> limits;  // else those of the last request stay
  Action action;
  Payloads payloads;
  std::string site;  // the user's line, for a call that may block inside MPI
  RMPIPP_FIELDS(call, limits, action, site)
};

}  // namespace rmpipp
