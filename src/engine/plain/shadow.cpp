#include "engine/plain/shadow.h"

#include <algorithm>

#include "diagnose/explain.h"
#include "engine/plain/plain.h"

namespace rmpipp {
namespace {

// A child says hello as soon as MPI has started, so the parent need not wait long to know that
// it is another program. The child waits far longer, so that the two come to the same conclusion.
constexpr Seconds kParentsPatience = 2;
constexpr Seconds kChildsPatience = 20;
constexpr Seconds kLongestFlight = 1;

void say_hello(const mpi::Comm& comm, Rank to) {
  static_cast<void>(comm.send(nullptr, 0, to, plain::kHelloTag, {}));
}

bool hears_hello(const mpi::Comm& comm, Rank from, Seconds patience) {
  for (ActiveClock clock; clock.tick() < patience; sleep_for(backoff(clock.now()))) {
    if (plain::take_hello(comm, from)) return true;
  }
  return false;
}

}  // namespace

// A ticket can outlive the shadow.
class Shadow::Watched final : public Transfer {
 public:
  Watched(std::weak_ptr<Shadow> shadow, std::unique_ptr<Transfer> plain, Need need, Deed deed)
      : shadow_(std::move(shadow)), plain_(std::move(plain)), need_(need), deed_(deed) {}

  [[nodiscard]] Waiter* waiter() const override {
    return shadow_.expired() ? nullptr : &shadow_.lock()->waiter_;
  }
  void describe(Wait& wait) const override {
    wait.needs.push_back(need_);
    wait.deed = deed_;
  }
  [[nodiscard]] std::vector<Death> deaths() const override {
    return shadow_.expired() ? std::vector<Death>() : shadow_.lock()->lost_;
  }
  [[nodiscard]] bool needs_polling() const override { return plain_->needs_polling(); }
  void cancel() override { plain_->cancel(); }

 private:
  std::optional<Item> poll() override {
    const bool is_over = plain_->is_over();
    if (const auto shadow = shadow_.lock(); shadow && plain_->is_matched()) {
      shadow->traffic_at_ = shadow->context_.clock.now();
    }
    return is_over ? std::move(plain_->item()) : std::nullopt;
  }

  std::weak_ptr<Shadow> shadow_;
  std::unique_ptr<Transfer> plain_;
  Need need_;
  Deed deed_;
};

bool Shadow::greets_children(const mpi::Comm& children) {
  const Rank count = children.remote_size();
  for (Rank child = 0; child < count; ++child) {
    if (!hears_hello(children, child, kParentsPatience)) return false;
  }
  for (Rank child = 0; child < count; ++child) say_hello(children, child);
  return true;
}

bool Shadow::greets_parent(const mpi::Comm& parent) {
  say_hello(parent, 0);
  return hears_hello(parent, 0, kChildsPatience);
}

Shadow::Shadow(const Context& context, Membership& job, Wire& wire, Waiter& waiter)
    : context_(context), job_(job), wire_(wire), waiter_(waiter) {
  job.is_shadow = true;
  if (job.rank == 0) neighbours_.watch(job.members);
}

void Shadow::look_for_lost_ranks() {
  for (const Rank rank : neighbours_.newly_lost(context_.call.clock.since, context_.clock.now())) {
    job_.is_broken = true;
    lost_.push_back(job_.loss_of(rank));
  }
}

bool Shadow::may_have_traffic() const {
  return context_.clock.now() - traffic_at_ < kLongestFlight;
}

std::unique_ptr<Transfer> Shadow::watch(std::unique_ptr<Transfer> plain, Rank peer, Tag tag,
                                        Deed deed) {
  if (deed == Deed::receive) traffic_at_ = context_.clock.now();
  return std::make_unique<Watched>(weak_from_this(), std::move(plain),
                                   Need{peer, tag, {}, {0, job_.size()}}, deed);
}

void Shadow::await_members(Rank hub, bool waits) {
  const Serial mark = wire_.mark();
  std::vector<Rank> awaited;
  for (Rank rank = 0; rank < job_.size(); ++rank) {
    if (job_.rank == hub ? rank != hub : waits && rank == hub) awaited.push_back(rank);
  }
  if (job_.rank != hub) wire_.send(hub, Attend{waits});
  const auto is_there = [this](Rank rank) { return !attending_[rank].empty(); };
  const auto are_there = [&] {
    if (!lost_.empty()) throw Raised{explain_deaths(context_.call.name, lost_)};
    return std::all_of(awaited.begin(), awaited.end(), is_there);
  };
  const auto describe = [&] {
    Wait wait;
    wait.kind = WaitKind::messages;
    wait.deed = Deed::call;
    for (const Rank rank : awaited) {
      if (!is_there(rank)) wait.needs.push_back({rank, kAnyTag, {}, {0, job_.size()}});
    }
    return wait;
  };
  // The hub may let the others into MPI at any moment, so this rank cannot turn back by itself.
  WaitRules rules;
  rules.is_interruptible = false;
  waiter_.await(are_there, describe, rules);
  for (const Rank rank : awaited) {
    if (attending_[rank].front().waits && job_.rank == hub) wire_.send(rank, Attend{});
    attending_[rank].pop_front();
  }
  waiter_.deliver(wire_.since(mark));
}

}  // namespace rmpipp
