#include "simulator/actor.h"

#include <boost/core/demangle.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "engine/collective/pattern.h"

namespace rmpipp::sim {
namespace {

// Each attempt has tags and communicators of its own, so what an earlier one has left does no harm.
constexpr int kIdsInAnAttempt = 100000;

// Payloads are windows into this.
const std::byte* noise(std::uint64_t key) {
  constexpr std::size_t kStarts = 65521;
  static const Bytes bytes = [] {
    Random random(0);
    Bytes drawn(std::size_t{1} << 20U);
    for (std::byte& byte : drawn) byte = static_cast<std::byte>(random.between(0, 255));
    return drawn;
  }();
  return bytes.data() + key * 7919 % kStarts;
}

const bool is_traced = std::getenv("TRACE") != nullptr;

void trace(Rank rank, const std::string& text) {
  if (is_traced) std::printf("%10.6f rank %d: %s\n", world().scheduler.now(), rank, text.c_str());
}

template <class Asked>
const std::string& call_of(const Asked& /*asked*/) {
  static const std::string name =
      boost::core::demangle(typeid(Asked).name()).substr(std::strlen("rmpipp::"));
  return name;
}

// Whole numbers, so that every order of summing gives the same.
double operand_of(std::uint64_t key, Rank rank, std::size_t index) {
  return static_cast<double>((key + index) % 1000 + rank);
}

}  // namespace

Payload make_payload(std::uint64_t key, std::size_t size) {
  Payload payload{Format::raw, {}};
  const std::size_t parts = 1 + key % 3;
  for (std::size_t i = 0; i < parts; ++i) {
    const std::size_t start = size * i / parts;
    payload.parts.push_back(
        copy_to_part(Element::raw, noise(key) + start, size * (i + 1) / parts - start));
  }
  return payload;
}

void check_payload(const Payload& payload, std::uint64_t key, std::size_t size) {
  bool is_right = payload.size() == size;
  const std::byte* expected = noise(key);
  for (const Part& part : payload.parts) {
    is_right = is_right && (part.size == 0 || std::memcmp(part.data, expected, part.size) == 0);
    expected += part.size;
  }
  world().require(is_right, "a wrong value has arrived");
}

Actor::Actor(const Program& program, Referee& referee, RSession& session, Rank rank)
    : program_(program), referee_(referee), session_(session), rank_(rank) {
  referee.note_r(rank, &session);
}

Reply Actor::request(Action action, Payloads payloads) {
  const std::string& call = std::visit(
      [](const auto& asked) -> auto& { return call_of(asked); }, action);
  trace(rank_, world().doing[session_.process().pid] = call);
  Reply reply =
      session_.perform({call, program_.limits, std::move(action), std::move(payloads), {}});
  for (const Notice& notice : reply.notices) referee_.note_notice(notice);
  const Fault* fault = reply.fault();
  if (fault == nullptr) return reply;
  trace(rank_, fault->headline);
  // The master's engine cancels a command, with its own fault, before its R hears of that.
  if (rank_ != 0 && fault->headline.rfind(call_of(AwaitReplies{}), 0) == 0)
    referee_.note_cancel(turn_);
  if (fault->kind == FaultKind::interrupted) session_.take_interrupt();
  for (const Death& death : fault->deaths) {
    if (rank_ == 0 && perform(AcknowledgeDeath{death.rank, death.pid}).was_pending) {
      referee_.note_death_told();
    }
  }
  throw Signalled{*fault};
}

CommNumber Actor::comm_of(int id) const {
  if (id == 0) return program_.shape == Shape::spmd ? kWorld : kPoolComm;
  return CommNumber{1 + id + turn_.attempt * kIdsInAnAttempt};
}

Tag Actor::tag_of(const Step& step) const { return step.tag + turn_.attempt * kIdsInAnAttempt; }

std::uint64_t Actor::key_of(const Step& step, Rank from, Rank to) const {
  return step.id + 1009 * from + 5003 * to + turn_.attempt * kIdsInAnAttempt;
}

void Actor::check_message(const Item& item, const Step& step) const {
  world().require(item.from == step.peer && item.tag == tag_of(step) && item.problem.empty(),
                  "a message has the wrong envelope");
  check_payload(item.payload, key_of(step), step.size);
}

// The script's own patience ends a loop whose sender has been stopped by another's death.
template <class Poll>
Items Actor::poll(const Step& step, Poll once) {
  constexpr Seconds kPatience = 4;
  const Seconds start = referee_.has_told_death() ? kForever : world().scheduler.now();
  for (Seconds pause = 1e-4;; pause = std::min(2 * pause, 0.1)) {
    if (Items items = once(); !items.empty()) return items;
    const Seconds since = std::max(start, referee_.struck_at().value_or(kForever));
    if (world().scheduler.now() > since + kPatience) {
      world().require(step.peer != program_.victim || step.is_from_any || referee_.faults() > 0,
                      "a poll has not learned of a death");
      throw Signalled{make_fault(FaultKind::usage, "The script has stopped polling.")};
    }
    session_.compute(pause);
  }
}

void Actor::receive(const Step& step) {
  const Receive action{comm_of(step.comm), step.is_from_any ? kAnySource : step.peer, tag_of(step),
                       Format::raw};
  const bool waits = step.verb == Verb::probe_and_receive;
  const auto probe = [&] {
    return perform(
        Probe{action.comm, action.from, action.tag, waits ? Patience::wait : Patience::poll});
  };
  if (waits || step.verb == Verb::poll_and_receive) {
    world().require((waits ? probe() : poll(step, probe)).at(0).bytes == step.size,
                    "a probe has found the wrong size");
  }
  referee_.note_asked(rank_, step.id);
  if (step.verb != Verb::start_receive && step.verb != Verb::test_receive) {
    return check_message(perform(action).at(0), step);
  }
  const Ticket ticket = started_.emplace_back(Started{perform(StartReceive{action}), step}).ticket;
  if (step.verb == Verb::start_receive) return;
  const auto test = [&] { return perform(Complete{{ticket}, Quorum::all, Patience::poll}); };
  check_message(poll(step, test).at(0), step);
  started_.pop_back();
}

void Actor::complete() {
  const Quorum quorum = world().random.pick({Quorum::all, Quorum::any, Quorum::some});
  while (!started_.empty()) {
    Complete action{{}, quorum};
    for (const Started& started : started_) action.tickets.push_back(started.ticket);
    for (const Item& item : perform(action)) {
      const auto done = std::find_if(started_.begin(), started_.end(), [&item](const Started& one) {
        return one.ticket == item.ticket;
      });
      if (done->step.verb != Verb::start_send) check_message(item, done->step);
      started_.erase(done);
    }
  }
}

void Actor::construct(const Step& step) {
  if (step.operation == Collective::duplicate) {
    perform(Duplicate{comm_of(step.comm), comm_of(step.id)});
  } else {
    perform(CreateGrid{comm_of(step.comm), comm_of(step.id), {{step.cells, false}}});
  }
  const std::optional<CommInfo> made = perform(Describe{comm_of(step.id)});
  world().require(
      rank_ < step.cells ? made && made->size == step.cells && made->rank == rank_ : !made,
      "a new communicator is wrong");
}

void Actor::collect(const Step& step) {
  Fingerprint print;
  print.operation = step.operation;
  if (is_constructor(print)) return construct(step);
  const bool has_root = step.operation != Collective::barrier && !is_allgather(print) &&
                        step.operation != Collective::allreduce;
  if (has_root) print.root = step.peer;
  Payloads payloads;
  const std::size_t count = step.size / sizeof(double);
  if (is_reduction(print)) {
    print.type = Format::real;
    print.reduction = Reduction::sum;
    print.algorithm = step.algorithm;
    print.count = static_cast<Count>(count);
    std::vector<double> values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = operand_of(key_of(step), rank_, i);
    payloads = {
        {Format::real, {copy_to_part(Element::real, values.data(), count * sizeof(double))}}};
  }
  while (payloads.size() < payloads_owed(print, rank_, step.members)) {
    payloads.push_back(
        make_payload(key_of(step, rank_, static_cast<Rank>(payloads.size())), step.size));
  }
  const Items items = perform(Collect{comm_of(step.comm), print}, std::move(payloads));

  std::size_t next = 0;
  if (is_reduction(print) && (!has_root || rank_ == step.peer)) {
    std::vector<double> sums(count);
    const int ranks_sum = step.members * (step.members - 1) / 2;
    for (std::size_t i = 0; i < count; ++i)
      sums[i] = step.members * operand_of(key_of(step), 0, i) + ranks_sum;
    const Part got = join_parts(items.at(next++).payload);
    world().require(got.size == count * sizeof(double) &&
                        (count == 0 || std::memcmp(got.data, sums.data(), got.size) == 0),
                    "a sum is wrong");
  }
  const bool has_one_giver = is_scatter(print) || step.operation == Collective::broadcast;
  const bool gets =
      is_allgather(print) || is_scatter(print) ||
      step.operation == (rank_ == step.peer ? Collective::gather : Collective::broadcast);
  for (Rank from = 0; gets && from < step.members; ++from) {
    if (has_one_giver && from != step.peer) continue;
    check_payload(items.at(next++).payload, key_of(step, from, is_scatter(print) ? rank_ : 0),
                  step.size);
  }
  world().require(next == items.size(), "a collective has given too much");
}

void Actor::take(const Step& step) {
  const Send send{comm_of(step.comm), step.peer, tag_of(step)};
  switch (step.verb) {
    case Verb::compute:
      return session_.compute(step.duration, step.is_deaf);
    case Verb::send:
      perform(send, {make_payload(key_of(step), step.size)});
      if (step.peer != rank_) referee_.note_sent(step.peer, step.id, step.size, false);
      return;
    case Verb::start_send:
      return started_.push_back(
          {perform(StartSend{send}, {make_payload(key_of(step), step.size)}), step});
    case Verb::complete:
      return complete();
    case Verb::collect:
      collect(step);
      return referee_.note_collective(turn_, step, nullptr);
    case Verb::free:
      perform(Release{comm_of(step.comm), false});
      return;
    default:
      return receive(step);
  }
}

void Actor::play(const Turn& turn) {
  turn_ = turn;
  started_.clear();
  const std::vector<Step>& steps = referee_.script_for(turn)[rank_];
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    referee_.before_step();
    if (is_traced) {
      trace(rank_, "step " + std::to_string(i) + ": verb " +
                       std::to_string(static_cast<int>(step.verb)) + ", id " +
                       std::to_string(step.id) + ", peer " + std::to_string(step.peer) + ", " +
                       std::to_string(step.size) + " bytes");
    }
    try {
      take(step);
    } catch (const Signalled& signalled) {
      referee_.note_fault(turn, i, signalled.fault);
      if (step.verb == Verb::collect) referee_.note_collective(turn, step, &signalled.fault);
      throw;
    }
  }
  referee_.note_end(turn);
}

}  // namespace rmpipp::sim
