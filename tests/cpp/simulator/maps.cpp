#include "simulator/maps.h"

#include <algorithm>
#include <cctype>
#include <sstream>

namespace rmpipp::sim {
namespace {

struct Value {
  ValueName name;
  std::uint64_t key;
  std::size_t size;
};

// What `rank` reads in the map whose command has this name.
std::vector<Value> values_of(const Program& program, const std::string& command, Rank rank) {
  std::size_t act = 0;
  int shipped = -1;
  std::uint64_t key = 0;
  std::istringstream(command) >> act >> shipped >> key;
  const std::size_t changed = act - act % 2;
  std::vector<Value> values{
      {{kGlobalPlace, "all"}, 500 + changed, program.acts.at(changed).command_size},
      {{"list", "piece " + std::to_string(rank % 3)}, 600U + rank % 3, program.acts[0].reply_size}};
  if (shipped >= 0) {
    values.push_back(
        {{kGlobalPlace, std::to_string(shipped)}, key, program.acts.at(shipped).shipment_size});
  }
  std::rotate(values.begin(), values.begin() + rank % 2, values.end());
  return values;
}

}  // namespace

CommandId MapMaster::begin(std::size_t act, int shipped, std::uint64_t key) {
  map_ = after(map_);
  name_ = std::to_string(act) + " " + std::to_string(shipped) + " " + std::to_string(key);
  return actor_.perform(
      Command{kPoolComm, CommandKind::ask, {}, name_, {}, kNoQueue, MapSession{map_, kNoDigest}},
      {make_payload(0, 0)});
}

SlaveReplies MapMaster::await_replies(CommandId command) {
  for (;;) {
    SlaveReplies replies = actor_.perform(AwaitReplies{kPoolComm, {command}});
    if (replies.empty() || !replies[0].want) return replies;
    if (replies[0].want->map == map_) supply(*replies[0].want);
  }
}

void MapMaster::note_shipment(std::size_t act) {
  for (Rank rank = 1; rank < program_.ranks; ++rank) {
    sent_.erase({{kGlobalPlace, std::to_string(act)}, rank});
  }
}

void MapMaster::supply(const Want& want) {
  for (const auto& [name, key, size] : values_of(program_, name_, want.rank)) {
    if (!(name == want.value)) continue;
    const Payload payload = make_payload(key, size);
    const Digest digest = digest_of(payload);
    const bool is_shipment = std::isdigit(name.name[0]) != 0 && program_.shape != Shape::direct;
    for (const Rank rank : actor_.perform(Supply{kPoolComm, want, digest}, {payload}).ranks) {
      const bool is_held = std::exchange(sent_[{name, rank}], digest) == digest || is_shipment;
      world().require(!is_held, "a value has gone to a slave that holds it");
    }
  }
}

void fetch_values(const Program& program, Actor& actor, const Order& order, Rank rank) {
  for (const auto& [name, key, size] : values_of(program, order.name, rank)) {
    check_payload(actor.perform(Fetch{order.session->map, name}).at(0).payload, key, size);
  }
}

}  // namespace rmpipp::sim
