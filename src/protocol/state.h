// A rank's account of itself: all that a verdict or a report is made from. Ranks are those of the
// whole job (a pool with its master as 0, or the SPMD world) unless a comment says otherwise.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/archive.h"
#include "base/units.h"
#include "protocol/fingerprint.h"
#include "protocol/rank_set.h"

namespace rmpipp {

// The same on all members, unlike the number by which R code knows a communicator.
enum class CommId : std::uint64_t {};
// A master numbers its commands. A slave is at the command that it runs, and a master at the last
// that it gave. That tells work from before a fault from work that came after it.
enum class CommandId : std::uint64_t {};
// Differs for each wait of one rank.
enum class WaitId : std::uint64_t {};

enum class Activity : std::uint8_t {
  starting,
  idle,  // can only be woken by a command from rank 0
  running,
  waiting,
  stopped,
  dead,  // has no R; sends nothing until rank 0 has acted
  unreachable,
  finished  // will never send again
};
constexpr Activity last_of(Activity /*unused*/) { return Activity::finished; }

enum class WaitKind : std::uint8_t {
  messages,    // receives, probes and waits on requests: see `needs`
  results,     // a master's wait for slaves to answer or to finish: see `needs`
  collective,  // for the other members of `group` to join
  transfer,    // some of `needs` are moving
  opaque       // on a plain communicator or another pool, so nothing can be concluded
};
constexpr WaitKind last_of(WaitKind /*unused*/) { return WaitKind::opaque; }

enum class Quorum : std::uint8_t { all, any, some };
constexpr Quorum last_of(Quorum /*unused*/) { return Quorum::some; }

// What the awaited ranks have to do to end a wait for messages.
enum class Deed : std::uint8_t { send, receive, call };
constexpr Deed last_of(Deed /*unused*/) { return Deed::call; }

// A message that has not come.
struct Need {
  Rank from = kAnySource;  // kAnySource: any member of `group`
  Tag tag = kAnyTag;
  CommId comm{};
  Group group;
  bool is_moving = false;  // data is on its way to or from that rank, and no R code has to act
  Rank peers = 1;          // the same is needed of each of this many ranks, starting with `from`
  [[nodiscard]] Group senders() const { return from == kAnySource ? group : Group{from, peers}; }
  RMPIPP_FIELDS(from, tag, comm, group, is_moving, peers)
};

inline Need moving_with(Rank peer) { return {peer, kAnyTag, {}, {}, true}; }

struct Wait {
  WaitId id{};
  WaitKind kind = WaitKind::opaque;
  Quorum quorum = Quorum::all;  // `any` and `some` end with the first need that is met
  std::vector<Need> needs;
  // For a collective.
  CommId comm{};
  Group group;
  Fingerprint fingerprint;
  Deed deed = Deed::send;
  RMPIPP_FIELDS(id, kind, quorum, needs, comm, group, fingerprint, deed)
};

// Messages handed to the transport for a peer, and whole messages taken in from it. The
// detector's own are not counted, and neither are those that a rank sends to itself.
struct Channel {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

// The channels from any rank of `from` to any of `to`.
struct Route {
  Group from;
  Group to;
  RMPIPP_FIELDS(from, to)
  bool operator==(const Route& other) const { return fields() == other.fields(); }
  bool operator<(const Route& other) const { return fields() < other.fields(); }
};

inline Route all_routes(Rank size) { return {{0, size}, {0, size}}; }

// What a rank has sent and received on a route, as one number. See diagnose/audit.h.
enum class RouteBalance : std::uint64_t {};

// How many collectives on a communicator this rank has heard the outcome of. All hear of each.
struct Round {
  CommId comm{};
  std::uint64_t number = 0;
  bool is_leaving = false;  // it has given up a collective, and is yet to hear how that ends
  RMPIPP_FIELDS(comm, number, is_leaving)
};

struct Unread {
  Rank from = 0;
  Tag tag = 0;
  CommId comm{};
  std::uint64_t bytes = 0;
  RMPIPP_FIELDS(from, tag, comm, bytes)
};

// An entry of the ring of recent operations.
struct PastOperation {
  std::string call;    // "mpi.send"
  std::string detail;  // "to 2, tag 5"
  Seconds ago = 0;
  bool failed = false;
  RMPIPP_FIELDS(call, detail, ago, failed)
};

// An error that ended a slave's command.
struct SlaveError {
  CommandId command_id{};
  // The command had a reply, which took the error to the master. Such an error is the cause of a
  // hopeless wait only if another slave waits within the same command.
  bool replied = false;
  std::string message;
  std::vector<std::string> traceback;  // outermost call first
  RMPIPP_FIELDS(command_id, replied, message, traceback)
};

enum class DeathKind : std::uint8_t {
  crashed,   // a signal or an exit of R's own
  given_up,  // it keeps dying while it starts, so the rank stays without an R
  lost       // the rank itself is gone
};
constexpr DeathKind last_of(DeathKind /*unused*/) { return DeathKind::lost; }

struct Death {
  Rank rank = 0;
  std::uint32_t incarnation = 0;  // restarts before this death
  DeathKind kind = DeathKind::crashed;
  std::string host;
  std::int32_t pid = 0;
  std::int32_t signal = 0;  // 0 if it exited
  std::int32_t exit_status = 0;
  std::uint64_t rss = 0;  // last known, in bytes
  std::string call;       // empty if it was idle
  CommandId command_id{};
  Count element = 0;  // the element of a map that it was on; 0 for none
  std::string log_path;
  std::vector<std::string> log_tail;
  RMPIPP_FIELDS(rank, incarnation, kind, host, pid, signal, exit_status, rss, call, command_id,
                element, log_path, log_tail)
};

// Where a rank's R is, or was `age` seconds ago.
struct Whereabouts {
  std::string site;                // "master.R:18"; empty if no line matches
  std::string code;                // the user's innermost call, on one line
  std::vector<std::string> stack;  // outermost call first; empty if none could be had
  Seconds age = 0;
  RMPIPP_FIELDS(site, code, stack, age)
};

struct RankState {
  Rank rank = 0;
  // False if the rank has not answered. It then counts as running, and is no evidence.
  bool answered = false;
  bool supervised = false;
  Activity activity = Activity::running;
  std::string host;
  std::int32_t pid = 0;  // R's
  std::string call;      // the function that it waits in, else the command that it runs
  Seconds seconds = 0;   // in this activity
  double cpu = -1;       // percent of a core lately; negative if unknown
  Seconds without_cpu = 0;
  std::uint64_t rss = 0;
  std::uint32_t restarts = 0;
  CommandId command_id{};
  Count element = 0;  // of a map; 0 for none
  Seconds element_seconds = 0;

  Wait wait;  // if it is waiting
  // What it keeps polling for, or waits for among other things. No verdict can rest on that.
  std::optional<Wait> polled;
  std::optional<Seconds> exceeded;  // the timeout that its wait has run past
  RankSet held_back;                // who waits for room in its budget
  std::vector<Round> rounds;
  std::vector<Unread> unread;  // the oldest few
  std::optional<SlaveError> error;
  std::optional<Death> death;  // that the master has not been told of, or a given-up slave's

  Whereabouts where;
  std::vector<PastOperation> recent;  // oldest first
  std::string log_path;
  std::vector<std::string> log_tail;

  RMPIPP_FIELDS(rank, answered, supervised, activity, host, pid, call, seconds, cpu, without_cpu,
                rss, restarts, command_id, element, element_seconds, wait, polled, exceeded,
                held_back, rounds, unread, error, death, where, recent, log_path, log_tail)
};

// One state for each rank, in order.
struct Snapshot {
  bool has_master = false;  // rank 0 is a master and the others are slaves; else SPMD
  std::vector<RankState> ranks;
  // The routes on which the receivers' states count all the messages that the senders' do, in
  // order.
  std::vector<Route> quiet{};
};

}  // namespace rmpipp
