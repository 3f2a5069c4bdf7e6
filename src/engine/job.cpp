#include "engine/job.h"

#include <unordered_map>

namespace rmpipp {
namespace {

constexpr Seconds kLongestPlainFlight = 1;

std::vector<std::int32_t> number_hosts(const std::vector<Member>& members) {
  std::unordered_map<std::string, std::int32_t> numbers;
  std::vector<std::int32_t> host_of_rank;
  host_of_rank.reserve(members.size());
  for (const Member& member : members) {
    const auto next = static_cast<std::int32_t>(numbers.size());
    host_of_rank.push_back(numbers.emplace(member.host, next).first->second);
  }
  return host_of_rank;
}

}  // namespace

Job::Job(Context& context, mpi::Comm comm, std::vector<Member> members, mpi::Comm parent)
    : context_(context),
      parent_(std::move(parent)),
      comm_(std::move(comm)),
      members_(std::move(members)),
      rank_(comm_.rank()),
      wire_(std::make_unique<Wire>(comm_.get(), rank_, number_hosts(members_), context.host)),
      mailbox_([this](const Claim& claim, const Mail& mail) {
        return !deaths_.predates(rank_, claim.era, mail.from) ||
               deaths_.predates(rank_, mail.era, mail.from);
      }),
      inbox_(std::make_unique<Inbox>(*this)) {
  if (is_spawned() && rank_ == 0) neighbours_.watch(members_);
}

Job::~Job() = default;

void Job::disconnect() {
  assemblies_.clear();
  wire_.reset();
  comm_ = {};
  parent_.disconnect();
}

void Job::become_shadow() {
  is_shadow_ = true;
  if (rank_ == 0) neighbours_.watch(members_);
}

mpi::Comm Job::retire() {
  wire_.reset();
  return std::move(comm_);
}

void Job::enlist(bool supervised) {
  has_master_ = true;
  supervised_ = supervised;
}

void Job::open_pool(Rank slaves, Epoch epoch) {
  pool_size_ = slaves + 1;
  epoch_ = pool_epoch_ = epoch;
}

void Job::close_pool() {
  pool_size_ = 0;
  deaths_ = {};
  mailbox_.discard([](const Mail& /*mail*/) { return true; });
  inbox_ = std::make_unique<Inbox>(*this);
  roster_ = {{}, {}, {}, false, roster_.invitation, false, false, {}, 0, roster_.dismissed};
}

bool Job::is_idle() const {
  return context_.wait != nullptr && context_.wait->activity == Activity::idle;
}

Stamp Job::stamp() const {
  if (!has_master_) return {};
  return {rank_ == 0 ? ledger_.era() : inbox_->era(), epoch_};
}

void Job::send(Rank to, Message message, std::vector<Payload> payloads) {
  wire_->send(to, stamp(), std::move(message), std::move(payloads));
}

void Job::announce(const Message& message) {
  for (Rank to = 0; to < size(); ++to) {
    if (to != rank_) send(to, message);
  }
}

bool Job::advance() {
  bool moved = wire_->advance();
  do {
    while (std::optional<Delivery> delivery = wire_->take(epoch_)) {
      moved = moved || lane_of(delivery->message) == Lane::ordered;
      dispatch(*delivery);
    }
    for (auto& [comm, assembly] : assemblies_) moved = assembly.advance() || moved;
  } while (wire_->has_own_message());
  return moved;
}

void Job::tend() {
  survey_.tend();
  judge_.tend();
  if (rank_ == 0 && (has_pool() || is_shadow_)) look_for_lost_ranks();
}

RankState Job::own_state(bool detailed) {
  RankState state;
  state.rank = rank_;
  state.answered = true;
  state.supervised = is_supervised(rank_);
  state.host = members_[rank_].host;
  state.era = stamp().era;
  if (const Task* task = inbox_->running()) {
    state.call = task->order.name;
    state.seconds = monotonic_now() - inbox_->running_since();
  }
  const CurrentWait* wait = context_.wait;
  // A doomed wait is about to end, and a message to itself may end this one.
  if (wait != nullptr && !wait->doom && wait->activity != Activity::running &&
      !wire_->has_own_message()) {
    state.activity = wait->activity;
    state.seconds = context_.clock.now() - context_.vigil.since;
    if (wait->activity != Activity::idle) state.call = context_.call;
    if (wait->activity == Activity::waiting && wait->job == this) state.wait = wait->describe();
    state.wait.id = context_.vigil.id;
  }
  // A slave that is being closed has yet to say that it is.
  if (roster_.has_left) {
    state.activity = inbox_->is_closing() ? Activity::running : Activity::finished;
  }
  if (plain_traffic_at_ && context_.clock.now() - *plain_traffic_at_ < kLongestPlainFlight) {
    state.activity = Activity::running;
  }
  state.channels = wire_->counts(size());
  for (const auto& [comm, assembly] : assemblies_) state.rounds.push_back({comm, assembly.round()});
  state.unread = mailbox_.unread();
  state.error = inbox_->error();
  if (detailed) state.recent = context_.history.recent();
  context_.host->describe(state, detailed);
  if (deaths_.is_pending(rank_) && !inbox_->is_closing()) {
    state.activity = Activity::dead;
    state.death = deaths_.pending().at(rank_);
  }
  return state;
}

Assembly& Job::add_assembly(CommId comm, Group group, mpi::Comm handle) {
  return assemblies_.try_emplace(comm, *this, comm, group, std::move(handle)).first->second;
}

void Job::note_verdict(const std::vector<Voided>& voided) {
  for (auto& [comm, assembly] : assemblies_) assembly.note_verdict(voided);
}

void Job::remove_assembly(CommId comm) {
  const auto assembly = assemblies_.find(comm);
  // The others may still need this rank for a collective that it has left.
  if (assembly != assemblies_.end() && !assembly->second.is_busy()) assemblies_.erase(assembly);
  mailbox_.discard([comm](const Mail& mail) { return mail.comm == comm; });
}

}  // namespace rmpipp
