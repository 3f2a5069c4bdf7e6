#include "simulator/referee.h"

#include <algorithm>

namespace rmpipp::sim {
namespace {

bool is_stuck_by_script(Trouble trouble) {
  return trouble == Trouble::missing_send || trouble == Trouble::missing_collective;
}

}  // namespace

Referee::Referee(const Program& program)
    : program_(program), sessions_(program.ranks), held_(program.ranks) {
  if (is_stuck_by_script(program.trouble)) dead_ends_ = find_dead_ends(program.first_try);
}

bool Referee::is_troubled(const Turn& turn) const {
  return !program_.first_try.empty() && turn.act == program_.troubled_act && turn.attempt == 0;
}

const Script& Referee::script_for(const Turn& turn) const {
  return is_troubled(turn) ? program_.first_try : program_.acts[turn.act].script;
}

void Referee::before_step() {
  if (steps_++ != program_.strikes_after || !program_.first_try.empty()) return;
  const Seconds delay = program_.conditions.latency * world().random.spread(1e-3, 10);
  world().scheduler.at(world().scheduler.now() + delay, [this] { strike(); });
}

void Referee::strike() {
  RSession* victim = sessions_[program_.victim];
  if (victim == nullptr) return;
  const Seconds now = world().scheduler.now();
  switch (program_.trouble) {
    case Trouble::brief_stop:
      victim->process().stopped_until = now + world().random.spread(0.1, 3);
      return;
    case Trouble::long_stop:
      victim->process().stopped_until = now + 2 * program_.limits.silence;
      break;
    case Trouble::death:
      world().scheduler.kill(victim->process());
      break;
    case Trouble::interrupt:
      victim->interrupt();
      break;
    default:
      return;
  }
  struck_at_ = now;
}

void Referee::note_sent(Rank to, int id, std::size_t size, bool is_command) {
  if (!program_.needs_no_buffer || !program_.must_succeed() || asked_.count({to, id}) > 0) return;
  if (is_command) largest_command_ = std::max(largest_command_, size);
  held_[to][id] = size;
  std::size_t total = 0;
  for (const auto& [other, bytes] : held_[to]) total += bytes;
  if (static_cast<double>(total) > program_.limits.buffer + static_cast<double>(largest_command_)) {
    world().fail("rank " + std::to_string(to) + " holds " + std::to_string(total) +
                 " bytes, which is beyond its budget");
  }
}

void Referee::note_asked(Rank by, int id) {
  held_[by].erase(id);
  asked_.insert({by, id});
}

// A rank that leaves a collective by itself may be the only one for which that fails.
bool Referee::may_be_disturbed(const Turn& turn, const Fault& fault) const {
  return fault.kind == FaultKind::interrupted || fault.kind == FaultKind::timeout ||
         cancelled_.count({turn.act, turn.attempt}) > 0;
}

void Referee::note_collective(const Turn& turn, const Step& step, const Fault* fault) {
  Outcomes& outcomes = collectives_[{turn.attempt, step.id}];
  // Once a rank has confirmed a new communicator it cannot leave, so there is no excuse.
  if (fault != nullptr && step.cells == 0) {
    // Those that learn that such a rank has gone on leave too.
    if (outcomes.was_left && fault->kind == FaultKind::deadlock) return;
    outcomes.was_left = outcomes.was_left || may_be_disturbed(turn, *fault);
    if (may_be_disturbed(turn, *fault)) return;
  }
  (fault == nullptr ? outcomes.passed : outcomes.failed).push_back(turn.rank);
  if (!outcomes.passed.empty() && !outcomes.failed.empty()) {
    world().fail("a collective has passed on rank " + std::to_string(outcomes.passed[0]) +
                 " and failed on rank " + std::to_string(outcomes.failed[0]));
  }
}

void Referee::note_fault(const Turn& turn, std::size_t step, const Fault& fault) {
  ++faults_;
  const auto refuse = [&](const char* why) {
    world().fail(std::string(why) + ", on rank " + std::to_string(turn.rank) + " at step " +
                 std::to_string(step) + " of act " + std::to_string(turn.act) + ": " +
                 fault.headline);
  };
  const auto is = [&fault](auto... kinds) { return ((fault.kind == kinds) || ...); };
  const Trouble trouble = program_.trouble;
  const bool has_cause = trouble == Trouble::timeout || has_struck() || is_troubled(turn);
  if (program_.must_succeed() || !has_cause) return refuse("a false alarm");
  if (cancelled_.count({turn.act, turn.attempt}) > 0) return;

  if (is_stuck_by_script(trouble)) {
    // A master cancels inside the call that fails, and so before its script can say so.
    if (turn.rank != 0 && is(FaultKind::interrupted)) {
      interrupted_.insert({turn.act, turn.attempt});
      return;
    }
    const bool is_masters_wait = step == program_.first_try[turn.rank].size() && turn.rank == 0;
    if (!is(FaultKind::deadlock, FaultKind::slave_error)) return refuse("the wrong verdict");
    if (step != dead_ends_[turn.rank] && !is_masters_wait)
      return refuse("a verdict in the wrong place");
    given_verdict_.insert(turn.rank);
  } else if (trouble == Trouble::mismatch) {
    const std::vector<Step>& steps = program_.first_try[turn.rank];
    if (is(FaultKind::mismatch)) given_verdict_.insert(turn.rank);
    if (given_verdict_.empty() && step < steps.size() &&
        !is(FaultKind::deadlock, FaultKind::slave_error)) {
      refuse("the wrong verdict");
    }
  } else if (is(FaultKind::slave_died)) {
    if (trouble != Trouble::death || fault.ranks.list() != std::vector{program_.victim})
      refuse("the wrong death");
  } else if (is(FaultKind::mismatch) || (is(FaultKind::timeout) && trouble != Trouble::timeout &&
                                         trouble != Trouble::long_stop)) {
    refuse("the wrong verdict");
  }
}

void Referee::note_end(const Turn& turn) {
  if (is_troubled(turn) && !dead_ends_.empty()) {
    world().require(dead_ends_[turn.rank] == program_.first_try[turn.rank].size(),
                    "a rank has passed a step that cannot end");
  }
}

void Referee::note_notice(const Notice& notice) {
  if (notice.kind == NoticeKind::unreceived) ++unreceived_;
  if (notice.kind == NoticeKind::died) ++deaths_told_;
  if (program_.must_succeed() && notice.kind != NoticeKind::unreceived) {
    world().fail("a false notice: " + notice.message);
  }
}

void Referee::sum_up() {
  World& all = world();
  if (program_.must_succeed()) {
    all.require(all.reports.empty(), "a report was written of a healthy job");
    all.require(unreceived_ == (program_.trouble == Trouble::unreceived ? 1 : 0),
                "the warnings of unreceived messages are wrong");
  }
  if (program_.trouble == Trouble::mismatch) {
    all.require(given_verdict_.count(program_.victim) > 0 || !cancelled_.empty(),
                "a mismatch was missed");
  }
  if (is_stuck_by_script(program_.trouble))
    all.require(!given_verdict_.empty(), "a deadlock was missed");
  all.require(
      std::includes(cancelled_.begin(), cancelled_.end(), interrupted_.begin(), interrupted_.end()),
      "a slave was interrupted that nobody had cancelled");
  // A death may also come so late that its slave has been closed.
  all.require(deaths_told_ <= 1, "a death was told twice");
  if (program_.trouble == Trouble::death && faults_ > 0)
    all.require(deaths_told_ == 1, "a death was not told");
  for (const Report& report : all.reports) {
    all.require(!report_text(report).empty() && !report_json(report).empty(), "a report is empty");
  }
}

}  // namespace rmpipp::sim
