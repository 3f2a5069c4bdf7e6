// Hands each message that reaches a job to the part that it concerns.
#include "engine/job.h"

namespace rmpipp {
namespace {

CommId comm_of(const Message& message) {
  if (const auto* arrive = std::get_if<Arrive>(&message)) return arrive->comm;
  if (const auto* withdraw = std::get_if<Withdraw>(&message)) return withdraw->comm;
  if (const auto* go = std::get_if<Go>(&message)) return go->comm;
  if (const auto* fail = std::get_if<Fail>(&message)) return fail->comm;
  return std::get<Piece>(message).comm;
}

}  // namespace

void Job::dispatch(Delivery& delivery) {
  Message& message = delivery.message;
  if (is_one_of<Query, Answer>(message)) return survey_.accept(delivery);
  if (is_one_of<Condemn, Condemned, Sentence>(message)) return judge_.accept(delivery);
  if (delivery.from != 0 && delivery.stamp.epoch < pool_epoch_) return;
  if (is_one_of<Arrive, Withdraw, Go, Fail, Piece>(message)) return accept_collective(delivery);
  if (is_one_of<Letter>(message)) return accept_letter(delivery);
  if (is_one_of<Directive>(message)) return inbox_->accept(delivery);
  if (is_one_of<Result>(message)) return ledger_.accept(delivery);
  if (auto* cancel = std::get_if<Cancel>(&message)) return inbox_->cancel(delivery.from, *cancel);
  if (auto* died = std::get_if<Died>(&message)) return accept_death(died->death);
  if (auto* revive = std::get_if<Revive>(&message)) return accept_revival(*revive);
  if (auto* news = std::get_if<News>(&message)) {
    roster_.has_seen_fault = roster_.has_seen_fault || news->notice.kind != NoticeKind::warning;
    return notices_.push_back(std::move(news->notice));
  }
  accept_roll_call(delivery);
}

void Job::accept_letter(Delivery& delivery) {
  const auto& letter = std::get<Letter>(delivery.message);
  const Era era = delivery.stamp.era;
  const bool is_for_the_dead =
      deaths_.is_pending(rank_) || deaths_.predates(delivery.from, era, rank_);
  if (is_for_the_dead) return;
  // A receive that was posted before its communicator was freed still completes.
  if (assemblies_.count(letter.comm) == 0 && !mailbox_.has_claim_on(letter.comm)) return;
  mailbox_.deliver({delivery.from, letter.tag, letter.comm, era, 0,
                    std::move(delivery.payloads.at(0)), std::move(delivery.problem)});
}

void Job::accept_collective(Delivery& delivery) {
  const auto found = assemblies_.find(comm_of(delivery.message));
  if (found == assemblies_.end()) return;
  Assembly& assembly = found->second;
  if (!is_one_of<Arrive, Withdraw>(delivery.message)) return assembly.accept(delivery);
  Coordinator* coordinator = assembly.coordinator();
  if (coordinator == nullptr) throw Malformed("it is for the coordinator of a collective");
  if (const auto* withdraw = std::get_if<Withdraw>(&delivery.message)) {
    coordinator->withdraw(delivery.from, *withdraw);
  } else {
    coordinator->arrive(delivery);
  }
}

void Job::accept_death(const Death& death) {
  if (!(has_pool() || is_shadow_) || !deaths_.record(death)) return;
  roster_.has_seen_fault = true;
  ledger_.write_off(death);
  for (auto& [comm, assembly] : assemblies_) {
    if (Coordinator* coordinator = assembly.coordinator()) coordinator->review_deaths();
  }
}

void Job::look_for_lost_ranks() {
  for (const Rank rank : neighbours_.newly_lost(context_.vigil.since, context_.clock.now())) {
    is_broken = true;
    if (rank >= size()) continue;
    Death death;
    death.rank = rank;
    death.incarnation = UINT32_MAX;
    death.kind = DeathKind::lost;
    death.host = members_[rank].host;
    accept_death(death);
  }
}

void Job::mourn(const Death& death) {
  inbox_->drop_commands();
  mailbox_.discard([](const Mail& /*mail*/) { return true; });
  announce(Died{death});
  accept_death(death);
}

void Job::accept_revival(const Revive& revive) {
  epoch_ = Epoch{static_cast<std::uint64_t>(epoch_) + 1};
  deaths_.revive(revive);
  for (auto& [comm, assembly] : assemblies_) {
    if (Coordinator* coordinator = assembly.coordinator()) coordinator->review_deaths();
  }
}

void Job::revive(const std::vector<Death>& deaths) {
  if (!has_master_ || rank_ != 0) return;
  for (const Death& told : deaths) {
    const auto pending = deaths_.pending().find(told.rank);
    if (pending == deaths_.pending().end() || pending->second.incarnation != told.incarnation ||
        told.kind == DeathKind::given_up || told.kind == DeathKind::lost) {
      continue;
    }
    const Revive revival{told, ledger_.era()};
    announce(revival);
    accept_revival(revival);
  }
}

void Job::accept_roll_call(Delivery& delivery) {
  Message& message = delivery.message;
  if (auto* open = std::get_if<Open>(&message)) {
    roster_.invitation = std::move(*open);
  } else if (auto* ready = std::get_if<Ready>(&message)) {
    roster_.ready.insert(delivery.from);
    members_[delivery.from].pid = ready->pid;
    if (ready->failure) roster_.failed_starts.push_back(std::move(*ready->failure));
  } else if (const auto* close = std::get_if<Close>(&message)) {
    if (has_pool()) inbox_->close(close->finish);
  } else if (is_one_of<Closed>(message)) {
    roster_.closed.insert(delivery.from);
  } else if (const auto* attend = std::get_if<Attend>(&message)) {
    roster_.attending[delivery.from].push_back(*attend);
  } else if (is_one_of<Finished>(message)) {
    ++roster_.finished;
  } else {
    roster_.dismissed = true;
  }
}

}  // namespace rmpipp
