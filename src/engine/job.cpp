#include "engine/job.h"

#include <algorithm>
#include <unordered_map>

#include "diagnose/wording.h"
#include "engine/waiting/door.h"

namespace rmpipp {
namespace {

Membership meet(mpi::Permit permit, const mpi::Comm& comm, bool is_spawned) {
  Membership job{comm.rank(), greet(permit, comm), {}, is_spawned};
  std::unordered_map<std::string, HostId> ids;
  for (const Member& member : job.members) {
    job.hosts.push_back(ids.emplace(member.host, static_cast<HostId>(ids.size())).first->second);
  }
  return job;
}

Wire::Setup plan_wire(const Context& context, mpi::Permit permit, const mpi::Comm& comm,
                      const Membership& job) {
  // Ranks that were started together have Open MPI's own shared memory, which is as quick.
  return {job.hosts,
          job.is_spawned ? connect_rings(permit, comm, job.members) : std::vector<SharedRing>(),
          context.allocator(),
          context.tuning.chunk_size,
          context.call.limits.buffer,
          meet_neighbours(permit, comm, job.members)};
}

}  // namespace

Job::Job(Context& context, ProgressLoop& loop, const History& history, mpi::Permit permit,
         mpi::Comm comm, std::optional<mpi::Comm> parent)
    : Client(loop),
      context_(context),
      history_(history),
      parent_(std::move(parent)),
      comm_(std::move(comm)),
      membership_(meet(permit, comm_, parent_.has_value())),
      wire_(comm_, context.clock, plan_wire(context, permit, comm_, membership_)),
      deaths_(membership_, wire_, [this] { on_deaths_changed(); }),
      survey_(context, membership_, wire_, [this](Detail detail) { return own_state(detail); }),
      detector_(context, membership_, wire_, survey_),
      stall_watch_(context, membership_, loop, wire_, deaths_, survey_),
      waiter_(context, membership_, loop, wire_, survey_, detector_, stall_watch_),
      survival_(context, membership_, comm_, waiter_),
      collectives_(context, membership_, wire_, deaths_, survey_, detector_, waiter_, survival_),
      mailbox_(membership_, deaths_, [this](const Unread& mail) { on_unreceived(mail); }),
      messenger_(context, membership_, wire_, deaths_, mailbox_, waiter_),
      commander_(context.call, membership_, wire_, deaths_, waiter_),
      master_pool_(context, membership_, wire_, deaths_, mailbox_, detector_, waiter_),
      slave_pool_(context, membership_, wire_, deaths_, mailbox_, waiter_),
      farewell_(membership_, wire_, waiter_) {
  const std::vector<HostId>& hosts = membership_.hosts;
  loop.share_host(std::count(hosts.begin(), hosts.end(), hosts[membership_.rank]),
                  wire_.near().is_crowded);
  for (const auto& [rank, step] : wire_.near().doorsteps) membership_.near.push_back(step.get());
}

void Job::disconnect(std::unique_ptr<Job> job, mpi::Permit permit) {
  std::optional<mpi::Comm> parent = std::move(job->parent_);
  job.reset();
  if (parent) parent->disconnect(permit);
}

void Job::route(Delivery& delivery) {
  const Message& message = delivery.message;
  if (is_one_of<Query, Answer, Update, Lease>(message)) return survey_.accept(delivery);
  if (const auto* advice = std::get_if<GiveWay>(&message)) return stall_watch_.accept(*advice);
  if (is_one_of<Condemn, Condemned, Sentence, Overdue>(message)) {
    if (detector_.accept(delivery)) collectives_.note_verdict(std::get<Condemn>(message).voided);
    return;
  }
  if (delivery.from != 0 && delivery.stamp.generation < pool_generation_) return;
  if (const std::optional<CommId> comm = collective_of(message)) {
    return collectives_.accept(*comm, delivery);
  }
  if (is_one_of<Letter>(message)) {
    waiter_.forget_poll();
    return mailbox_.deliver(delivery);
  }
  if (is_one_of<Completion, Want>(message)) return commander_.accept(delivery);
  if (is_one_of<Open, Directive, Supplied, Cancel, Close>(message))
    return slave_pool_.accept(delivery);
  if (is_one_of<Ready, News, Closed>(message)) return master_pool_.accept(delivery);
  if (is_one_of<Finished, Dismiss>(message)) return farewell_.accept(message);
  if (const auto* attend = std::get_if<Attend>(&message))
    return shadow_->accept(delivery.from, *attend);
  if (const auto* revive = std::get_if<Revive>(&message)) return deaths_.accept(*revive);
  if (membership_.has_pool()) deaths_.record(std::get<Died>(message).death);
}

bool Job::advance() {
  bool moved = wire_.advance();
  do {
    while (const std::unique_ptr<Delivery> delivery = wire_.take()) {
      moved = moved || lane_of(delivery->message) == Lane::ordered;
      route(*delivery);
    }
    moved = collectives_.advance() || moved;
  } while (wire_.has_own_message());
  survival_.advance();
  return moved;
}

void Job::tend() {
  stall_watch_.tend();
  survey_.tend();
  detector_.tend();
  if (membership_.has_pool()) master_pool_.look_for_lost_ranks();
  if (shadow_) shadow_->look_for_lost_ranks();
}

bool Job::is_needed() const {
  return collectives_.is_moving() || !wire_.undelivered(wire_.since()).empty();
}

bool Job::needs_polling() const {
  return wire_.needs_polling() || collectives_.is_moving() || survival_.is_on() || shadow_;
}

void Job::on_deaths_changed() {
  master_pool_.note_fault();
  commander_.review_deaths();
  collectives_.review_deaths();
}

void Job::on_unreceived(const Unread& mail) {
  const auto name = [this](Rank rank) {
    return Party(membership_.has_master, RankSet(std::vector{rank})).name();
  };
  Notice notice{NoticeKind::unreceived, membership_.rank, {}, {}, {}};
  notice.message = capitalize(name(membership_.rank)) + " has not received the message of " +
                   format_bytes(mail.bytes) + " with tag " + std::to_string(mail.tag) + " from " +
                   name(mail.from) + ", so it is dropped.";
  if (membership_.is_slave()) return slave_pool_.tell_master(std::move(notice));
  context_.notices.push_back(std::move(notice));
}

RankState Job::own_state(Detail detail) {
  const Rank rank = membership_.rank;
  RankState state;
  state.rank = rank;
  state.answered = true;
  state.supervised = membership_.is_supervised(rank);
  state.host = membership_.members[rank].host;
  state.command_id = wire_.stamp.command_id;
  const Call& call = context_.call;
  // A wait with a verdict is about to end, and a message to itself may end this one.
  if (call.wait != nullptr && !call.wait->verdict && call.wait->activity != Activity::running &&
      !wire_.has_own_message()) {
    state.activity = call.wait->activity;
    state.seconds = context_.clock.now() - call.clock.since;
    if (state.activity != Activity::idle) state.call = call.name;
    if (state.activity == Activity::waiting && &call.wait->job == &membership_) {
      state.wait = call.wait->describe();
      if (detector_.is_overdue()) state.exceeded = call.limits.timeout;
    }
    state.wait.id = call.clock.id;
  }
  if (const Wait* polled = stall_watch_.polled();
      polled != nullptr && state.wait.kind == WaitKind::opaque) {
    state.polled = *polled;
  }
  slave_pool_.describe(state);
  if (shadow_ && farewell_.has_finished()) state.activity = Activity::finished;
  if (shadow_ && shadow_->may_have_traffic()) state.activity = Activity::running;
  state.held_back = RankSet(wire_.budget().held_back());
  state.rounds = collectives_.rounds();
  state.unread = mailbox_.unread();
  if (detail == Detail::full) state.recent = history_.recent();
  context_.host->describe(state, detail == Detail::full);
  if (deaths_.is_pending(rank) && !slave_pool_.inbox().is_closing()) {
    state.activity = Activity::dead;
    state.death = deaths_.pending().at(rank);
  }
  return state;
}

std::shared_ptr<Communicator> Job::make_communicator(mpi::Permit permit, CommId id, Group group,
                                                     mpi::Comm handle) {
  const CheckedCommunicator::Services services{membership_, mailbox_, messenger_, collectives_};
  return std::make_shared<CheckedCommunicator>(
      services, collectives_.add(id, group, std::move(handle), permit));
}

void Job::enlist(bool supervised) {
  membership_.has_master = true;
  membership_.has_supervisors = supervised;
  loop().note_slaves();
}

Job::PoolCommunicators Job::open_pool(const Open& open) {
  enlist(open.supervised);
  membership_.pool_size = open.count + 1;
  wire_.stamp.generation = pool_generation_ = open.generation;
  set_budget(open.limits.buffer);
  const bool is_master = membership_.rank == 0;
  const SerialRange invitations = wire_.since(wire_.mark() - (is_master ? open.count : 0));
  const Door door({"for the slaves to form a communicator",
                   "A host may be unreachable: mpi_doctor() checks the hosts.", kForever,
                   open.limits.spawn_timeout},
                  waiter_, [&] { return wire_.undelivered(invitations).empty(); });
  const auto form = [&](Rank first) {
    const Group group{first, membership_.pool_size - first};
    return make_communicator(door.permit(),
                             CommId{static_cast<std::uint64_t>(open.generation) * 2 + first}, group,
                             comm_.range(door.permit(), group.first, group.size));
  };
  PoolCommunicators made{form(0), nullptr};
  made.with_master->info.pool = true;
  made.with_master->info.supervised = open.supervised;
  // A slave's communicator 0 holds the slaves alone, as it does after MPI's own spawn.
  if (!is_master && !open.keeps_world) made.of_slaves = form(1);
  return made;
}

void Job::forget_pool() {
  membership_.pool_size = 0;
  deaths_.clear();
  commander_.supplier().clear();
}

void Job::finish() {
  const WaitRules rules{Activity::finished, false};
  if (!membership_.has_master) {
    // Each receiver takes its messages, or drops them as it finishes.
    mailbox_.close();
    waiter_.await([this] { return !is_needed(); }, {}, rules);
  }
  farewell_.say_finished();
  waiter_.await([this] { return farewell_.is_over(); }, {}, rules);
  if (membership_.rank == 0) farewell_.dismiss();
}

}  // namespace rmpipp
