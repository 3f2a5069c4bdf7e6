// The end of a job. No rank leaves while another may still need it.
#pragma once

#include "engine/waiting/waiter.h"

namespace rmpipp {

class Farewell {
 public:
  // Of the waits that end a job, and of the blocking calls that follow them.
  static constexpr Seconds kLongest = 30;

  Farewell(const Membership& job, Wire& wire, Waiter& waiter)
      : job_(job), wire_(wire), waiter_(waiter) {}

  void accept(const Message& message) {
    if (is_one_of<Finished>(message)) ++finished_;
    if (is_one_of<Dismiss>(message)) is_dismissed_ = true;
  }

  void say_finished() {
    if (std::exchange(has_finished_, true) || job_.rank == 0 || job_.is_slave()) return;
    wire_.send(0, Finished{});
  }
  [[nodiscard]] bool has_finished() const { return has_finished_; }
  // On rank 0, when it can dismiss the others; elsewhere, when it has.
  [[nodiscard]] bool is_over() const {
    return job_.rank != 0 ? is_dismissed_ : job_.has_master || finished_ + 1 == job_.size();
  }

  void dismiss() {
    const Serial mark = wire_.mark();
    wire_.announce(job_.size(), Dismiss{});
    waiter_.deliver(wire_.since(mark), unwatched(kLongest));
  }

 private:
  const Membership& job_;
  Wire& wire_;
  Waiter& waiter_;
  Rank finished_ = 0;
  bool has_finished_ = false;
  bool is_dismissed_ = false;
};

}  // namespace rmpipp
