// Finds the standstills that are no deadlock. Where only this rank's budget keeps the job from
// going on, the budget gives way. Where the master polls for a message that only a dead slave could
// send, the poll fails.
#pragma once

#include <optional>
#include <vector>

#include "engine/core/deaths.h"
#include "engine/core/progress_loop.h"
#include "engine/detector/survey.h"

namespace rmpipp {

class StallWatch {
 public:
  StallWatch(const Context& context, const Membership& job, const ProgressLoop& loop, Wire& wire,
             const Deaths& deaths, Survey& survey)
      : context_(context),
        job_(job),
        loop_(loop),
        wire_(wire),
        budget_(wire.budget()),
        deaths_(deaths),
        survey_(survey),
        senders_(job.members.size()) {}

  void tend();
  void accept(const GiveWay& advice);
  // A poll for this has found nothing.
  void note_poll(const Wait& wanted);
  void note_received(Rank from) {
    senders_[from].received_at = context_.clock.now();
    senders_[from].polled_since = kForever;
  }
  // What this rank has kept polling for in this job; null if it has not.
  [[nodiscard]] const Wait* polled() const;
  // The deaths that leave the current run of polls without hope.
  [[nodiscard]] std::vector<Death> deaths_behind_polls() const;

 private:
  struct Sender {
    Seconds received_at = 0;
    Seconds polled_since =
        kForever;  // while it was held back, and since its last message was received
  };

  [[nodiscard]] Seconds turn(Seconds stalled_since) const;
  void consider(Snapshot snapshot);
  void advise_others(const Snapshot& snapshot, const RankSet& stuck);
  void give_way(const RankSet& senders);

  const Context& context_;
  const Membership& job_;
  const ProgressLoop& loop_;
  Wire& wire_;
  Budget& budget_;
  const Deaths& deaths_;
  Survey& survey_;
  std::vector<Sender> senders_;
  Seconds unserved_since_ = 0;  // the first poll since a sender that is held back was served
  std::uint64_t awaited_ = 0;   // the number of a survey; 0 for none
  Seconds next_look_ = 0;
  std::optional<Seconds> stalled_since_;
  std::optional<Seconds> hopeless_polls_;  // the start of that run
};

}  // namespace rmpipp
