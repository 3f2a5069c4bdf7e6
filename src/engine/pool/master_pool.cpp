#include "engine/pool/master_pool.h"

#include <algorithm>

#include "diagnose/explain.h"

namespace rmpipp {
namespace {

// Slaves that are told to stop at once have this long beyond the grace period.
constexpr Seconds kForcedClose = 1;

}  // namespace

MasterPool::MasterPool(Context& context, Membership& job, Wire& wire, Deaths& deaths,
                       Mailbox& mailbox, Detector& detector, Waiter& waiter)
    : context_(context),
      job_(job),
      wire_(wire),
      deaths_(deaths),
      mailbox_(mailbox),
      detector_(detector),
      waiter_(waiter) {
  if (job.is_spawned && job.rank == 0) neighbours_.watch(job.members);
}

void MasterPool::accept(Delivery& delivery) {
  if (auto* ready = std::get_if<Ready>(&delivery.message)) {
    ready_.insert(delivery.from);
    job_.members[delivery.from].pid = ready->pid;
    if (ready->failure) failed_starts_.push_back(std::move(*ready->failure));
  } else if (auto* news = std::get_if<News>(&delivery.message)) {
    const NoticeKind kind = news->notice.kind;
    if (kind != NoticeKind::warning && kind != NoticeKind::unreceived) note_fault();
    context_.notices.push_back(std::move(news->notice));
  } else {
    closed_.insert(delivery.from);
  }
}

void MasterPool::look_for_lost_ranks() {
  for (const Rank rank : neighbours_.newly_lost(context_.call.clock.since, context_.clock.now())) {
    job_.is_broken = true;
    if (rank < job_.size()) deaths_.record(job_.loss_of(rank));
  }
}

std::vector<Rank> MasterPool::absent_from(const std::set<Rank>& present) const {
  std::vector<Rank> ranks;
  for (Rank rank = 1; rank < job_.size(); ++rank) {
    if (present.count(rank) == 0) ranks.push_back(rank);
  }
  return ranks;
}

Open MasterPool::invite(const OpenPool& wanted) {
  ready_.clear();
  failed_starts_.clear();
  closed_.clear();
  has_seen_fault_ = false;
  Open open{after(wire_.stamp.generation),
            std::min(wanted.count, job_.capacity() - 1),
            wanted.supervised,
            wanted.launch,
            context_.call.limits,
            wanted.keeps_world};
  wire_.announce(open.count + 1, open);
  return open;
}

void MasterPool::await_ready() {
  const Seconds limit = context_.call.limits.spawn_timeout;
  while (static_cast<Rank>(ready_.size()) + 1 < job_.size()) {
    const std::size_t before = ready_.size();
    const auto has_progressed = [&] { return ready_.size() > before; };
    if (waiter_.await(has_progressed, {}, {Activity::running, true, limit})) continue;
    const Snapshot& snapshot = waiter_.survey_now(Detail::full);
    Fault fault = explain_slow_start(snapshot, absent_from(ready_), limit);
    detector_.file_report(fault, "spawn", snapshot);
    throw Raised{std::move(fault)};
  }
  if (!failed_starts_.empty()) throw Raised{explain_failed_start(failed_starts_)};
  // This is the last known state until there is a wait.
  waiter_.survey_now(Detail::brief);
}

void MasterPool::await_close() {
  const auto describe = [this] {
    Wait wait;
    wait.kind = WaitKind::results;
    for (const Rank rank : absent_from(closed_)) {
      wait.needs.push_back({rank, kAnyTag, {}, {0, job_.size()}});
    }
    return wait;
  };
  wire_.announce(job_.size(), Close{true});
  waiter_.await([this] { return static_cast<Rank>(closed_.size()) + 1 == job_.size(); }, describe);
  // A slave may have closed with a message still on its way there.
  const auto takers = [this] {
    std::vector<Rank> ranks = wire_.undelivered(wire_.since());
    ranks.erase(std::lower_bound(ranks.begin(), ranks.end(), job_.size()), ranks.end());
    return ranks;
  };
  waiter_.await([&] { return takers().empty(); }, [&] { return transfer_with(takers()); });
  // One that has closed early may since have dropped another's message, and says so before it
  // answers.
  waiter_.survey_now(Detail::brief);
}

MasterPool::Closing MasterPool::close(bool finish) {
  Closing closing;
  mailbox_.close();
  try {
    if (finish) await_close();
  } catch (Raised& raised) {
    closing.failure = std::move(raised);
  }
  const auto is_closed = [this] { return static_cast<Rank>(closed_.size()) + 1 == job_.size(); };
  if (!is_closed()) {
    wire_.announce(job_.size(), Close{false});
    job_.is_broken =
        !waiter_.await(is_closed, {}, unwatched(context_.call.limits.grace + kForcedClose));
  }
  mailbox_.reopen();
  for (const auto& [rank, death] : deaths_.pending()) {
    context_.notices.push_back({NoticeKind::died, rank, death.call, account_of(death), {}});
  }
  closing.closed.has_seen_fault = has_seen_fault_;
  return closing;
}

}  // namespace rmpipp
