// Takes the steps of a script in one R, and checks every value that comes back.
#pragma once

#include <vector>

#include "simulator/referee.h"

namespace rmpipp::sim {

// Bytes that differ for each `key`, in up to three parts.
Payload make_payload(std::uint64_t key, std::size_t size);
void check_payload(const Payload& payload, std::uint64_t key, std::size_t size);

class Actor {
 public:
  Actor(const Program& program, Referee& referee, RSession& session, Rank rank);
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  ~Actor() { referee_.note_r(rank_, nullptr); }

  // Throws Signalled, after it has acknowledged any death as the package's R code does.
  template <class Asked>
  typename ResultOf<Asked>::type perform(Asked action, Payloads payloads = {}) {
    return std::get<typename ResultOf<Asked>::type>(
        request(std::move(action), std::move(payloads)).result);
  }
  // Throws Signalled, which the referee has heard of.
  void play(const Turn& turn);

 private:
  struct Started {
    Ticket ticket;
    Step step;
  };

  Reply request(Action action, Payloads payloads);
  void take(const Step& step);
  void receive(const Step& step);
  template <class Poll>
  Items poll(const Step& step, Poll once);
  void complete();
  void collect(const Step& step);
  void construct(const Step& step);
  void check_message(const Item& item, const Step& step) const;
  [[nodiscard]] CommNumber comm_of(int id) const;
  [[nodiscard]] Tag tag_of(const Step& step) const;
  [[nodiscard]] std::uint64_t key_of(const Step& step, Rank from = 0, Rank to = 0) const;

  const Program& program_;
  Referee& referee_;
  RSession& session_;
  Rank rank_;
  Turn turn_;
  std::vector<Started> started_;
};

}  // namespace rmpipp::sim
