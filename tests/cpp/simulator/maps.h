// The map that follows each act with a reply. Its slaves fetch a value that changes with every
// second act, one of their own, and the last shipment.
#pragma once

#include <map>
#include <utility>

#include "simulator/actor.h"

namespace rmpipp::sim {

class MapMaster {
 public:
  MapMaster(const Program& program, Actor& actor) : program_(program), actor_(actor) {}

  // `shipped` is the act of the last shipment or -1, and `key` that of its payload.
  CommandId begin(std::size_t act, int shipped, std::uint64_t key);
  // Supplies what slaves want meanwhile.
  SlaveReplies await_replies(CommandId command);
  void forget_slaves() { sent_.clear(); }
  // A shipment takes the place of what a slave has kept under its name.
  void note_shipment(std::size_t act);

 private:
  void supply(const Want& want);

  const Program& program_;
  Actor& actor_;
  MapId map_{};
  std::string name_;  // of its command
  std::map<std::pair<ValueName, Rank>, Digest> sent_;
};

void fetch_values(const Program& program, Actor& actor, const Order& order, Rank rank);

}  // namespace rmpipp::sim
