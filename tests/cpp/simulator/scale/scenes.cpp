#include "simulator/scale/scenes.h"

#include <cstring>

namespace rmpipp::sim::scenes {
namespace {

Payload one_double(double value) {
  return {Format::real, {copy_to_part(Element::real, &value, sizeof value)}};
}

void expect_double(const Item& item, double value) {
  const Part got = join_parts(item.payload);
  world().require(got.size == sizeof value && std::memcmp(got.data, &value, sizeof value) == 0,
                  "a wrong value has arrived");
}

Fingerprint print_of(Collective operation, Rank root = kNoRank) {
  Fingerprint print;
  print.operation = operation;
  print.root = root;
  return print;
}

Items broadcast_from(Player& player, Rank root) {
  return player.perform(Collect{player.comm, print_of(Collective::broadcast, root)},
                        player.rank == root ? Payloads{one_double(7)} : Payloads{});
}

}  // namespace

void barrier(Player& player) {
  player.perform(Collect{player.comm, print_of(Collective::barrier)});
}

void broadcast(Player& player) {
  const Items items = broadcast_from(player, 0);
  if (player.rank != 0) expect_double(items.at(0), 7);
}

void allreduce(Player& player) {
  Fingerprint print = print_of(Collective::allreduce);
  print.type = Format::real;
  print.reduction = Reduction::sum;
  print.count = 1;
  const Items items = player.perform(Collect{player.comm, print}, {one_double(player.rank)});
  expect_double(items.at(0), player.size * (player.size - 1.0) / 2);
}

void allgather(Player& player) {
  const Items items = player.perform(Collect{player.comm, print_of(Collective::allgather)},
                                     {one_double(player.rank)});
  for (Rank rank = 0; rank < player.size; ++rank) expect_double(items.at(rank), rank);
}

void deadlock(Player& player) {
  player.perform(Receive{player.comm, (player.rank + 1) % player.size, 0, Format::raw});
}

void mismatch(Player& player) { broadcast_from(player, player.rank + 1 == player.size ? 1 : 0); }

Scene long_wait(Rank late, Seconds duration) {
  return [late, duration](Player& player) {
    if (player.rank == late) player.compute(duration);
    barrier(player);
  };
}

void death(Player& player) {
  const Rank victim = player.size - 1;
  if (player.rank == victim) Player::crash();
  player.perform(Receive{player.comm, victim, 0, Format::raw});
}

}  // namespace rmpipp::sim::scenes
