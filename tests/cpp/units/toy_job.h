// A toy job of ranks that send, receive and meet in barriers. It shares no code with the detector,
// and knows which ranks are stuck by running the programs to their end.
//
// With a master, a slave is idle until a command starts its program, and replies when that ends.
// Rank 0's engine ends barriers, whatever its program does.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "diagnose/waits.h"
#include "simulator/random.h"
#include "units/states.h"

namespace rmpipp::units {

class ToyJob {
 public:
  enum class Verb : std::uint8_t { send, receive, barrier };
  struct Step {
    Verb verb = Verb::barrier;
    Ranks peers{};
    Tag tag = 0;
    Quorum quorum = Quorum::all;
  };

  ToyJob(Rank size, bool has_master, sim::Random& random);

  // Either a rank begins its next step, or the oldest message of a channel arrives. False at the
  // end.
  bool tick(sim::Random& random);

  [[nodiscard]] RankState state_of(Rank rank) const;
  [[nodiscard]] std::vector<Channel> channels_of(Rank rank) const;
  [[nodiscard]] std::size_t steps_done(Rank rank) const { return actors_[rank].at; }
  [[nodiscard]] bool has_message_in_flight() const { return !wire_.empty(); }

 private:
  enum class Kind : std::uint8_t { data, arrive, go };
  struct Packet {
    Rank from;
    Rank to;
    Kind kind;
    Tag tag;  // or the round of a `go`
  };
  struct Actor {
    std::vector<Step> program;
    std::size_t at = 0;
    bool has_entered = false;
    Ranks needs;
    std::vector<Packet> unread;
    int round = 0;
    std::map<Rank, Channel> channels;

    void advance();
    void match_unread();
  };

  void add_event(sim::Random& random);
  void add_commands(sim::Random& random);
  void begin_step(Rank rank);
  void post(Packet packet);
  void take_in(Packet packet);

  Rank size_;
  std::vector<Actor> actors_;
  std::vector<Packet> wire_;
  int arrivals_ = 0;
  int last_round_ = 0;
};

}  // namespace rmpipp::units
