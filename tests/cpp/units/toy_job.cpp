#include "units/toy_job.h"

#include <algorithm>
#include <numeric>

namespace rmpipp::units {
namespace {

constexpr Tag kCommandTag = 100;
constexpr Tag kReplyTag = 101;

template <class T>
std::vector<T> shuffled(std::vector<T> items, sim::Random& random) {
  for (int i = static_cast<int>(items.size()) - 1; i > 0; --i) {
    std::swap(items[i], items[random.between(0, i)]);
  }
  return items;
}

Ranks in_any_order(Rank size, sim::Random& random) {
  Ranks ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  return shuffled(ranks, random);
}

void slip(std::vector<ToyJob::Step>& program, sim::Random& random) {
  if (program.empty()) return;
  const auto step = program.begin() + random.between(0, static_cast<int>(program.size()) - 1);
  switch (random.between(1, 3)) {
    case 1:
      program.erase(step);
      break;
    case 2:
      program = shuffled(program, random);
      break;
    default:
      step->tag = 3;
  }
}

}  // namespace

// Steps that would run through if they were taken in the order made, and then a few slips.
ToyJob::ToyJob(Rank size, bool has_master, sim::Random& random) : size_(size), actors_(size) {
  for (int events = random.between(2, 7); events > 0; --events) add_event(random);
  const Ranks order = in_any_order(size, random);
  for (int i = random.between(0, 2); i > 0; --i) slip(actors_[order[i - 1]].program, random);
  if (has_master) add_commands(random);
}

void ToyJob::add_event(sim::Random& random) {
  if (random.chance(0.25)) {
    for (Actor& actor : actors_) actor.program.push_back({Verb::barrier});
    return;
  }
  Ranks from = in_any_order(size_, random);
  const Rank to = from.back();
  from.resize(std::min(random.pick({1, 1, 2}), size_ - 1));
  const Tag tag = random.between(1, 2);
  for (const Rank rank : from) actors_[rank].program.push_back({Verb::send, {to}, tag});
  if (from.size() == 1 && random.chance(0.3)) from[0] = kAnySource;
  actors_[to].program.push_back(
      {Verb::receive, from, tag, random.pick({Quorum::all, Quorum::any})});
}

void ToyJob::add_commands(sim::Random& random) {
  const Step idle{Verb::receive, {0}, kCommandTag};
  std::vector<Step>& master = actors_[0].program;
  Ranks commanded;
  for (Rank slave = 1; slave < size_; ++slave) {
    std::vector<Step>& program = actors_[slave].program;
    program.insert(program.begin(), idle);
    program.insert(program.end(), {{Verb::send, {0}, kReplyTag}, idle});
    if (!random.chance(0.9)) continue;
    master.insert(master.begin(), {Verb::send, {slave}, kCommandTag});
    commanded.push_back(slave);
  }
  if (!commanded.empty()) master.push_back({Verb::receive, commanded, kReplyTag});
}

void ToyJob::Actor::advance() {
  ++at;
  has_entered = false;
}

void ToyJob::Actor::match_unread() {
  if (!has_entered || program[at].verb != Verb::receive) return;
  for (const Rank from : Ranks(needs)) {
    const auto found = std::find_if(unread.begin(), unread.end(), [&](const Packet& packet) {
      return packet.tag == program[at].tag && (from == kAnySource || from == packet.from);
    });
    if (found == unread.end()) continue;
    unread.erase(found);
    needs.erase(std::find(needs.begin(), needs.end(), from));
    if (program[at].quorum == Quorum::any || needs.empty()) return advance();
  }
}

void ToyJob::post(Packet packet) {
  if (packet.from == packet.to) return take_in(packet);
  ++actors_[packet.from].channels[packet.to].sent;
  wire_.push_back(packet);
}

void ToyJob::take_in(Packet packet) {
  Actor& actor = actors_[packet.to];
  if (packet.kind == Kind::go) {
    actor.round = packet.tag;
    actor.advance();
  } else if (packet.kind == Kind::data) {
    actor.unread.push_back(packet);
    actor.match_unread();
  } else if (++arrivals_ % size_ == 0) {
    ++last_round_;
    for (Rank to = 0; to < size_; ++to) post({0, to, Kind::go, last_round_});
  }
}

void ToyJob::begin_step(Rank rank) {
  Actor& actor = actors_[rank];
  const Step& step = actor.program[actor.at];
  actor.has_entered = true;
  actor.needs = step.peers;
  if (step.verb == Verb::receive) return actor.match_unread();
  if (step.verb == Verb::barrier) return post({rank, 0, Kind::arrive, 0});
  post({rank, step.peers[0], Kind::data, step.tag});
  actor.advance();
}

bool ToyJob::tick(sim::Random& random) {
  Ranks ready;
  for (Rank rank = 0; rank < size_; ++rank) {
    const Actor& actor = actors_[rank];
    if (!actor.has_entered && actor.at < actor.program.size()) ready.push_back(rank);
  }
  const auto choices = static_cast<int>(ready.size() + wire_.size());
  if (choices == 0) return false;
  const std::size_t choice = random.between(0, choices - 1);
  if (choice < ready.size()) {
    begin_step(ready[choice]);
    return true;
  }
  const Packet one = wire_[choice - ready.size()];
  const auto oldest = std::find_if(wire_.begin(), wire_.end(), [&one](const Packet& other) {
    return other.from == one.from && other.to == one.to;
  });
  const Packet packet = *oldest;
  wire_.erase(oldest);
  ++actors_[packet.to].channels[packet.from].received;
  take_in(packet);
  return true;
}

RankState ToyJob::state_of(Rank rank) const {
  const Actor& actor = actors_[rank];
  RankState state = [&actor] {
    if (actor.at == actor.program.size()) return in_state(Activity::finished);
    if (!actor.has_entered) return in_state(Activity::running);
    const Step& step = actor.program[actor.at];
    if (step.verb == Verb::barrier) return collecting();
    if (step.tag == kCommandTag) return in_state(Activity::idle);
    if (step.tag == kReplyTag) return awaiting_replies(actor.needs);
    return receiving(actor.needs, step.tag, step.quorum);
  }();
  fold_needs(state.wait.needs);
  state.rounds = {{{}, static_cast<std::uint64_t>(actor.round)}};
  return state;
}

std::vector<Channel> ToyJob::channels_of(Rank rank) const {
  std::vector<Channel> channels(actors_.size());
  for (const auto& [peer, channel] : actors_[rank].channels) channels[peer] = channel;
  return channels;
}

}  // namespace rmpipp::units
