#include "r/profiler/hooks.h"

#include <algorithm>
#include <unordered_map>

#include "r/profiler/call_sites.h"
#include "r/profiler/meetings.h"
#include "r/profiler/recordings.h"
#include "r/profiler/usage.h"

namespace rmpipp::profile {

namespace {

constexpr std::string_view kOwnCommand = "mpi_profile";
// Briefer serializing would fill the timeline with marks that no plot can show.
constexpr Nanoseconds kShortestSerializingShown = 20000;
constexpr std::size_t kSmallCommand = 4096;

// The request under way. One that starts inside it, as from a finalizer, is a part of it.
struct Current {
  bool open = false;
  Caller caller;
  Action action;
  std::vector<std::uint64_t> given;
  Nanoseconds began = 0;
  std::string unplaced;  // the name of a call whose caller is yet to be found
} current;

Event encoding;                                    // that no request has claimed yet
std::string encoded_name;                          // of the object that was encoded last
std::unordered_map<Ticket, const Site*> receives;  // nonblocking ones that have no message yet
bool runs_own_command = true;                      // on a slave; a block's recording starts in one

template <class Body>
void for_each_recorder(Body&& body) {
  for (RecorderSlot& slot : recordings()) {
    if (slot.recorder != nullptr) body(*slot.recorder);
  }
}

void record_serializing(Event event) {
  event.site = current.caller.site;
  event.work = Work::serializing;
  const Timeline timeline =
      event.duration < kShortestSerializingShown ? Timeline::omit : Timeline::show;
  for_each_recorder([&](Recorder& recorder) { recorder.record(event, timeline); });
}

// The bytes of a nonblocking receive belong to the call that posted it, not to the wait.
void settle_receives(const Reply& reply, Usage& usage) {
  if (reply.fault() != nullptr) return;
  if (is_one_of<StartReceive>(current.action)) {
    receives[std::get<Ticket>(reply.result)] = current.caller.site;
  } else if (const auto* cancel = std::get_if<CancelTicket>(&current.action)) {
    if (cancel->forget) receives.erase(cancel->ticket);
  } else if (is_one_of<Complete>(current.action)) {
    usage.got = 0;
    for (const Item& item : std::get<Items>(reply.result)) {
      const auto posted = receives.extract(item.ticket);
      const Site& site = *(posted ? posted.mapped() : current.caller.site);
      for_each_recorder([&](Recorder& recorder) { recorder.add_bytes(site, item.payload.size()); });
    }
  }
}

bool is_empty_poll(const Reply& reply) {
  return is_one_of<Probe, Complete, AwaitReplies>(current.action) && !carries_any(reply) &&
         reply.fault() == nullptr && reply.waited < 1e-3;
}

void record_request(Recorder& recorder, Event event, const Usage& usage, Timeline timeline) {
  event.bytes = usage.bytes();
  recorder.record(event, timeline);
  for (const Sent& delivery : usage.deliveries) {
    recorder.add_sent(*event.site, delivery.to, delivery.bytes, usage.name);
  }
}

// A slave's request carries the reply to one command and brings the next.
void record_without_own_commands(Recorder& recorder, Event event, const Usage& usage,
                                 bool next_is_own) {
  Usage kept = runs_own_command ? Usage{} : usage;
  kept.got = next_is_own ? 0 : usage.got;
  event.starts_call = !next_is_own;
  record_request(recorder, event, kept, Timeline::show);
}

// The calls for objects encode them just before, and call one that is no variable "obj".
bool sends_variable() {
  return is_one_of<Send, StartSend, Collect>(current.action) && current.given.size() == 1 &&
         current.caller.site->call.find(".Robj") != std::string::npos && encoded_name != "obj";
}

void record_reply(Event event, const Reply& reply, const CommInfo* comm) {
  Usage usage = measure(current.action, current.given, reply, comm);
  if (sends_variable()) usage.name = encoded_name;
  // A request that moves nothing, such as a spawn or a barrier, is all waiting.
  if (usage.bytes() > 0 || is_one_of<Complete>(current.action)) {
    event.waited =
        std::clamp<Nanoseconds>(static_cast<Nanoseconds>(reply.waited * 1e9), 0, event.duration);
  }
  settle_receives(reply, usage);
  note_meetings(current.action, reply, comm, event.began, event.began + event.duration);

  const bool in_slave_loop = is_one_of<NextCommand>(current.action);
  const auto* task = std::get_if<Task>(&reply.result);
  const bool next_is_own = task != nullptr && task->order.name == kOwnCommand;
  for (RecorderSlot& slot : recordings()) {
    if (slot.recorder == nullptr) continue;
    if (slot.hides_own_commands && in_slave_loop && (runs_own_command || next_is_own)) {
      record_without_own_commands(*slot.recorder, event, usage, next_is_own);
    } else {
      record_request(*slot.recorder, event, usage,
                     is_empty_poll(reply) ? Timeline::omit : Timeline::show);
    }
  }
  if (in_slave_loop) runs_own_command = next_is_own;
}

bool ends_the_rank(const Reply& reply) {
  const auto* task = std::get_if<Task>(&reply.result);
  return is_one_of<Finalize>(current.action) ||
         (task != nullptr && task->order.kind == CommandKind::leave);
}

// From here on the process is a supervisor, and a new R records under its rank.
bool becomes_supervisor(const Action& action) {
  const Recorder* recorder = recordings()[0].recorder;
  return is_one_of<Adopt>(action) && recorder != nullptr && recorder->process().rank > 0;
}

Caller caller_of(const Request& request) {
  static const std::string label = "(slave loop)";
  static const std::string nowhere;
  static const Site& slave_loop = intern_site(label, nowhere);
  if (is_one_of<NextCommand, Fetch>(request.action)) {
    return {&slave_loop, is_one_of<NextCommand>(request.action)};
  }
  // Looking at R's stack is most of the profiler's cost, and the commonest call needs it only once.
  const auto* await = std::get_if<AwaitReplies>(&request.action);
  if (await != nullptr && await->quorum == Quorum::all && is_one_of<Command>(current.action) &&
      current.unplaced.empty() && current.caller.site->call == request.call) {
    return {current.caller.site, false};
  }
  return find_caller(request.call);
}

// It leaves at once, so its caller can be found while the slaves work.
bool is_small_command(const Request& request) {
  return is_one_of<Command>(request.action) && request.payloads.size() == 1 &&
         request.payloads[0].size() < kSmallCommand;
}

void place(const Caller& caller) {
  current.caller = caller;
  current.unplaced.clear();
  if (encoding.began != 0) record_serializing(std::exchange(encoding, {}));
}

}  // namespace

void record_chore(Count first, Count count, Seconds began, Seconds seconds) {
  const Chore chore{first, count, static_cast<Nanoseconds>(began * 1e9),
                    static_cast<Nanoseconds>(seconds * 1e9)};
  for_each_recorder([&](Recorder& recorder) { recorder.add_chore(chore); });
}

void Operation::begin(const Request& request) {
  if (current.open ||
      is_one_of<Describe, CountSlots, BalanceGrid, AcknowledgeDeath>(request.action))
    return;
  if (becomes_supervisor(request.action)) return close_file();

  if (is_small_command(request)) {
    current.unplaced = request.call;
  } else {
    place(caller_of(request));
  }
  current.action = request.action;
  current.given.clear();
  for (const Payload& payload : request.payloads) current.given.push_back(payload.size());
  current.began = now();
  if (current.unplaced.empty()) {
    for_each_recorder([](Recorder& recorder) {
      recorder.enter(*current.caller.site, current.began, current.caller.starts_call);
    });
  }
  if (is_one_of<Abort>(request.action)) flush_file();
  open_ = current.open = true;
}

void Operation::complete(const Reply& reply, const CommInfo* comm) {
  const Nanoseconds ended = now();
  if (!current.unplaced.empty()) place(find_caller(current.unplaced));
  end(&reply, comm, ended);
}

void Operation::abandon() noexcept { end(nullptr, nullptr, now()); }

void Operation::end(const Reply* reply, const CommInfo* comm, std::int64_t ended) noexcept {
  open_ = current.open = false;
  if (!current.unplaced.empty()) return;
  const Nanoseconds duration = ended - current.began;
  const Event event{current.caller.site,
                    Work::communicating,
                    current.caller.starts_call,
                    current.began,
                    duration,
                    duration};
  try {
    if (reply == nullptr) {
      for_each_recorder([&](Recorder& recorder) { recorder.record(event, Timeline::show); });
    } else {
      record_reply(event, *reply, comm);
      if (ends_the_rank(*reply)) close_file();
    }
  } catch (const std::exception&) {
    // Out of memory. The job matters more than its profile.
  }
}

void Serializing::begin(std::string_view name) {
  if (current.open) return;
  if (direction_ == Coding::encode) encoded_name = name;
  began_ = now();
}

void Serializing::end() const noexcept {
  Event event;
  event.began = began_;
  event.duration = now() - began_;
  if (direction_ == Coding::encode) {
    if (encoding.began == 0) encoding.began = began_;
    encoding.duration += event.duration;
  } else if (current.caller.site != nullptr) {
    try {
      record_serializing(event);
    } catch (const std::exception&) {
      // As in Operation::end().
    }
  }
}

}  // namespace rmpipp::profile
