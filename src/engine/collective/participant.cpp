#include "engine/collective/participant.h"

#include <algorithm>
#include <new>

#include "engine/collective/pattern.h"

namespace rmpipp {
namespace {

using Stage = Participation::Stage;

void end_with(Participation& part, Fault fault) {
  part.fault = std::make_unique<Fault>(std::move(fault));
  part.stage = Stage::over;
}

bool has_lost_rank(const std::vector<Death>& deaths) {
  return std::any_of(deaths.begin(), deaths.end(),
                     [](const Death& death) { return death.kind == DeathKind::lost; });
}

}  // namespace

Participant::Participant(const CollectiveServices& services, CommId comm, Group group,
                         mpi::Comm handle, mpi::Permit permit)
    : services_(services),
      wire_(services.wire),
      comm_(comm),
      group_(group),
      handle_(std::move(handle)),
      rendezvous_(Rendezvous::open(permit, handle_, services.job, group)),
      subtree_(services.job, group, wire_),
      arbiter_(services, comm, group),
      mover_(services.context, services.job, wire_, comm, group, handle_) {}

Participation* Participant::attendant() const {
  return is_busy() && parts_.front()->awaits_outcome() ? parts_.front().get() : nullptr;
}

std::vector<Death> Participant::deaths_for(const Participation& part) const {
  return services_.deaths.among(group_, services_.job.rank, part.command_id);
}

Fault Participant::forfeit_fault(const std::string& reason) const {
  const Rank rank = services_.job.rank;
  Fault fault =
      make_fault(FaultKind::usage,
                 "Rank " + std::to_string(rank - group_.first) + " could not make its part in " +
                     services_.context.call.name + "(), so the call fails on every rank.",
                 {rank});
  fault.details = {reason};
  return fault;
}

// The last command that a master has given before this round failed.
CommandId Participant::horizon() const {
  if (services_.job.rank != 0) return {};
  return is_void() ? voided_->command_id : wire_.stamp.command_id;
}

// The caller's side.

Rendezvous* Participant::try_to_meet(const Fingerprint& print, const Payloads& payloads) {
  if (!rendezvous_) return nullptr;
  if (is_busy() || is_void() || !debts_.empty() || !early_fails_.empty() ||
      !services_.deaths.among(group_, services_.job.rank, wire_.stamp.command_id).empty()) {
    rendezvous_->stay_away(round_);
    return nullptr;
  }
  const Rendezvous::Turnout stage =
      rendezvous_->arrive(round_, wire_.stamp.generation, print, payloads);
  return stage == Rendezvous::Turnout::closed ? nullptr : &*rendezvous_;
}

Participation& Participant::enqueue() {
  if (!spare_) spare_ = std::make_shared<Participation>();
  spare_->command_id = wire_.stamp.command_id;
  return *parts_.emplace_back(std::move(spare_));
}

std::shared_ptr<Participation> Participant::join(Fingerprint print, Payloads payloads) {
  const Rank rank = services_.job.rank - group_.first;
  const std::size_t owed = payloads_owed(print, rank, group_.size);
  Participation& part = enqueue();
  part.fingerprint = std::move(print);
  try {
    // A supervisor that has no memory for the payloads passes the request on without them.
    if (payloads.size() < owed) throw std::bad_alloc();
    payloads.resize(owed);
    mover_.load(part, std::move(payloads));
  } catch (const std::bad_alloc&) {
    part.withdrawal = std::make_unique<Setback>(
        Setback{forfeit_fault("It has no memory for it. Send less, or give the job more memory."),
                Affected::present, part.command_id});
  } catch (...) {
    parts_.pop_back();
    throw;
  }
  return parts_.back();
}

void Participant::recycle(std::shared_ptr<Participation> part) {
  if (part.use_count() > 1) return;
  *part = {};
  spare_ = std::move(part);
}

void Participant::forfeit(const std::string& reason) {
  Participation& part = enqueue();
  part.withdrawal =
      std::make_unique<Setback>(Setback{forfeit_fault(reason), Affected::present, part.command_id});
}

void Participant::withdraw(Participation& part, const Fault& fault) {
  if (part.withdrawal) return;
  part.withdrawal = std::make_unique<Setback>(
      Setback{fault.kind == FaultKind::interrupted ? forfeit_fault("It was interrupted.") : fault,
              Affected::commands, part.command_id});
  if (part.awaits_outcome()) object(*part.withdrawal);
}

void Participant::note_voided(std::uint64_t round) {
  // This rank has a verdict of its own for that round.
  debts_.erase(std::remove_if(debts_.begin(), debts_.end(),
                              [round](const Debt& debt) { return debt.round == round; }),
               debts_.end());
  if (round < round_) return;
  voided_ = {round, wire_.stamp.command_id};
  if (Participation* part = attendant(); part != nullptr && is_void()) part->is_voided = true;
}

void Participant::review_deaths() {
  if (!is_busy() || parts_.front()->stage == Stage::queued || parts_.front()->is_over()) return;
  Participation& part = *parts_.front();
  std::vector<Death> deaths = deaths_for(part);
  // What was to come through a lost rank never will, and no later round can succeed.
  if (has_lost_rank(deaths)) return end_with(part, fault_of_deaths(std::move(deaths)));
  if (deaths.empty() || !part.awaits_outcome()) return;
  object({fault_of_deaths(std::move(deaths)), Affected::bereaved, part.command_id});
}

Wait Participant::describe(const Participation& part) const {
  Wait wait;
  wait.comm = comm_;
  wait.group = group_;
  wait.fingerprint = part.fingerprint;
  wait.kind = part.awaits_outcome() ? WaitKind::collective : WaitKind::transfer;
  const auto need = [&](Rank rank) { wait.needs.push_back({rank, kAnyTag, comm_, group_, true}); };
  if (part.stage == Stage::queued) need(subtree_.is_pair() ? subtree_.partner() : group_.first);
  if (part.stage != Stage::moving) return wait;
  for (const Rank peer : mover_.peers_of(part)) need(peer);
  return wait;
}

bool Participant::is_parent_of(Rank rank) const {
  const std::vector<Rank>& children = subtree_.children();
  return std::find(children.begin(), children.end(), rank) != children.end();
}

Round Participant::round() const {
  const auto has_left = [](const auto& part) { return part->withdrawal != nullptr; };
  return {comm_, round_, has_objected_ || std::any_of(parts_.begin(), parts_.end(), has_left)};
}

// A round that succeeds.

void Participant::begin(Participation& part) {
  if (std::vector<Death> deaths = deaths_for(part); !deaths.empty()) {
    debts_.clear();
    return end_with(part, fault_of_deaths(std::move(deaths)));
  }
  while (!debts_.empty() && debts_.front().until < part.command_id) debts_.pop_front();
  if (!debts_.empty()) {
    end_with(part, std::move(debts_.front().fault));
    return debts_.pop_front();
  }
  // Otherwise this arrival could overtake the withdrawal, and complete the round.
  if (is_void()) return;
  part.stage = Stage::attending;
  part.round = round_;
  if (part.withdrawal) object(*part.withdrawal);
}

Arrive Participant::arrival_of(const Participation& part) const {
  Arrive arrival{comm_, round_, part.fingerprint, {}, false, part.bulk};
  // A share that fits the rank's own counts says nothing, and would set each rank apart.
  Fingerprint& print = arrival.fingerprint;
  const std::size_t rank = services_.job.rank - group_.first;
  if (rank < print.counts.size() && print.counts[rank] == print.own_count) {
    print.own_count = kAnyCount;
  }
  return arrival;
}

void Participant::report(Participation& part) {
  if (has_objected_ || (!subtree_.is_pair() && !subtree_.has_all(round_))) return;
  part.generation = wire_.stamp.generation;
  part.stage = Stage::reported;
  const std::optional<Rank> parent = subtree_.parent();
  if (subtree_.is_pair()) {
    wire_.send_keeping(subtree_.partner(), arrival_of(part), part.riders);
    if (subtree_.has_all(round_)) decide(part);
  } else if (!parent) {
    decide(part);
  } else if (subtree_.children().empty()) {
    wire_.send_keeping(*parent, arrival_of(part), part.riders);
  } else {
    Arrive arrival = arrival_of(part);
    subtree_.join_arrivals(arrival, part.generation);
    // The part keeps its own, since it may have to come again in the next round.
    Payloads payloads = subtree_.join_payloads(arrival, part.riders);
    wire_.send(*parent, std::move(arrival), std::move(payloads));
  }
}

// Both of a pair do this, so it may rest on nothing but the arrivals.
void Participant::decide(Participation& part) {
  Arrive all = arrival_of(part);
  subtree_.join_arrivals(all, part.generation);
  part.stage = Stage::compared;
  if (all.is_outdated) {
    if (is_first()) fail_round(arbiter_.bereavement());
    return;
  }
  if (arbiter_.finds_mismatch(all)) return;
  if (!is_constructor(part.fingerprint)) {
    Payloads payloads = subtree_.join_payloads(all, std::move(part.riders));
    proceed(part, {comm_, round_, std::move(all.bulk), {}}, std::move(payloads));
  } else if (is_first()) {
    ask_to_confirm(part);
  }
}

void Participant::ask_to_confirm(Participation& part) {
  part.stage = Stage::confirming;
  unconfirmed_ = subtree_.children().size();
  wire_.multicast(subtree_.children(), Confirm{comm_, round_}, {}, Fanout::flat);
}

// The first rank confirms last, so that it can still give up on a member that does not.
void Participant::pass_confirmation(Participation& part) {
  part.is_to_confirm = !is_first() || unconfirmed_ == 0;
  if (!part.has_confirmed || unconfirmed_ > 0) return;
  if (is_first()) return proceed(part, {comm_, round_, {}, {}}, {});
  part.stage = Stage::reported;
  wire_.send(subtree_.parent().value(), Confirmed{comm_, round_});
}

void Participant::proceed(Participation& part, const Go& go, Payloads payloads) {
  const Fingerprint& print = part.fingerprint;
  if (!subtree_.children().empty() && (!subtree_.is_pair() || is_constructor(print))) {
    subtree_.pass_down(go, print, payloads);
  }
  subtree_.keep_own(print, payloads);
  const bool has_one_giver = is_scatter(print) || print.operation == Collective::broadcast;
  part.items.reserve(payloads.size());
  for (Payload& payload : payloads) {
    const Rank giver = has_one_giver ? print.root : static_cast<Rank>(part.items.size());
    part.items.push_back(item_from(giver, std::move(payload), go.problem));
  }
  part.stage = go.bulk ? Stage::moving : Stage::over;
  if (go.bulk) mover_.start(part, *go.bulk);
  next_round();
}

// A round that fails.

void Participant::object(Setback setback) {
  if (std::exchange(has_objected_, true)) return;
  const Participation* part = attendant();
  // One of a pair that has reported has left the decision to the other.
  const bool has_yielded = subtree_.is_pair() && part != nullptr &&
                           part->stage == Stage::reported && !is_constructor(part->fingerprint);
  if (is_first() && !has_yielded) return arbitrate(group_.first, std::move(setback));
  setback.until = std::max(setback.until, horizon());
  wire_.send(is_first() ? subtree_.partner() : group_.first,
             Withdraw{comm_, round_, std::move(setback)});
}

void Participant::arbitrate(Rank objector, Setback setback) {
  std::vector<Death> deaths = services_.deaths.among(group_, objector, setback.until);
  if (has_lost_rank(deaths)) return;
  if (const Participation* part = attendant();
      part != nullptr && part->stage == Stage::confirming) {
    // Those that have confirmed cannot wait for another round. A death counts once it is known
    // here.
    if (deaths.empty() && setback.reach == Affected::bereaved) return;
    if (!deaths.empty()) setback.fault = fault_of_deaths(std::move(deaths));
    setback.reach = Affected::present;
  } else if (!deaths.empty() || setback.reach == Affected::bereaved) {
    setback = arbiter_.bereavement();
  }
  setback.until = std::max(setback.until, horizon());
  fail_round(std::move(setback));
}

void Participant::fail_round(Setback setback) {
  arbiter_.announce(round_, setback);
  take_setback(std::move(setback), wire_.stamp.generation);
  next_round();
}

void Participant::take_setback(Setback setback, Generation generation) {
  arbiter_.forget_mismatch();
  Participation* part = attendant();
  // After a restart, this rank knows better than the sender which deaths still count.
  const bool is_bereaved = setback.reach == Affected::bereaved && !setback.fault.deaths.empty() &&
                           generation == wire_.stamp.generation;
  if (part != nullptr && (part->is_voided || is_bereaved || setback.reach == Affected::present)) {
    return end_with(*part, std::move(setback.fault));
  }
  if (part != nullptr) part->stage = Stage::queued;
  if (setback.reach == Affected::bereaved || is_void()) return;
  debts_.push_back({round_, setback.until, std::move(setback.fault)});
}

void Participant::next_round() {
  has_objected_ = false;
  for (++round_; !early_fails_.empty() && early_fails_.begin()->first == round_; ++round_) {
    EarlyFail& fail = early_fails_.begin()->second;
    take_setback(std::move(fail.setback), fail.generation);
    early_fails_.erase(early_fails_.begin());
  }
}

// Messages and turns.

void Participant::accept(Delivery& delivery) {
  Participation* part = attendant();
  const auto present = [part]() -> Participation& {
    if (part == nullptr) throw Malformed("it ends a collective that has not begun");
    return *part;
  };
  const auto on_arrive = [&](const Arrive& arrive) {
    if (!delivery.problem.empty()) {
      const Setback setback{make_fault(FaultKind::usage, delivery.problem), Affected::present, {}};
      return wire_.send(group_.first, Withdraw{comm_, arrive.round, setback});
    }
    subtree_.accept(delivery);
    // At once, as the partner takes it for granted. The top of a tree first hears all that has
    // come, since a withdrawal may be right behind.
    if (subtree_.is_pair() && part != nullptr && part->stage == Stage::reported &&
        subtree_.has_all(round_)) {
      decide(*part);
    }
  };
  const auto on_go = [&](Go& go) {
    // The news of a lost rank has ended the part.
    if (part == nullptr && has_lost_rank(services_.deaths.among(group_, 0, {}))) return;
    if (go.problem.empty()) go.problem = std::move(delivery.problem);
    proceed(present(), go, std::move(delivery.payloads));
  };
  const auto on_fail = [&](Fail& fail) {
    if (fail.round > round_) {
      early_fails_[fail.round] = {std::move(fail.setback), delivery.stamp.generation};
    } else if (fail.round == round_) {
      take_setback(std::move(fail.setback), delivery.stamp.generation);
      next_round();
    }
  };
  const auto on_withdraw = [&](Withdraw& withdraw) {
    if (withdraw.round == round_) arbitrate(delivery.from, std::move(withdraw.setback));
  };
  const auto on_confirm = [&](const Confirm& confirm) {
    if (confirm.round == round_ && part != nullptr) ask_to_confirm(*part);
  };
  const auto on_confirmed = [&](const Confirmed& confirmed) {
    if (confirmed.round == round_ && unconfirmed_ > 0) --unconfirmed_;
  };
  std::visit(Cases{on_arrive, on_go, on_fail, on_withdraw, on_confirm, on_confirmed,
                   [&](const Piece& /*piece*/) { mover_.accept_piece(delivery); },
                   [](const auto& /*of_no_collective*/) {}},
             delivery.message);
}

bool Participant::advance() {
  bool moved = false;
  while (is_busy()) {
    Participation& part = *parts_.front();
    const std::uint64_t round = round_;
    if (part.stage == Stage::queued) begin(part);
    if (part.stage == Stage::attending) report(part);
    if (part.stage == Stage::confirming) pass_confirmation(part);
    if (part.stage == Stage::compared) {
      if (std::optional<Setback> found = arbiter_.take_mismatch()) fail_round(std::move(*found));
    }
    if (part.stage == Stage::moving) moved = mover_.advance(part) || moved;
    if (part.stage == Stage::queued && round_ != round) continue;
    if (!part.is_over()) break;
    parts_.erase(parts_.begin());
    moved = true;
  }
  return moved;
}

}  // namespace rmpipp
