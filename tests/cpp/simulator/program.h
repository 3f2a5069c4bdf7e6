// A seeded program, the cluster that it runs on, and what goes wrong.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/core/context.h"
#include "simulator/world.h"

namespace rmpipp::sim {

enum class Shape : std::uint8_t { spmd, supervised, direct, adopted };

enum class Trouble : std::uint8_t {
  none,
  slow_link,   // a transfer takes longer than a rank may be silent
  brief_stop,  // a process is stopped for less than that
  unreceived,  // a large message is sent that nobody receives
  // A correct program ends without any fault in the cases above.
  missing_send,
  missing_collective,
  mismatch,
  death,
  long_stop,
  interrupt,
  timeout
};
constexpr int kTroubles = static_cast<int>(Trouble::timeout) + 1;
const char* name_of(Trouble trouble);

enum class Verb : std::uint8_t {
  compute,
  send,
  start_send,
  receive,
  start_receive,
  probe_and_receive,
  poll_and_receive,  // a loop of probes
  test_receive,      // a loop of tests
  complete,          // all that were started
  collect,
  free
};

struct Step {
  Verb verb = Verb::compute;
  int id = 0;     // of the message or the collective, in the whole program
  int comm = 0;   // 0 for the job's own, or the id of the collective that has made it
  Rank peer = 0;  // the other side of a message, or the root
  Tag tag = 0;
  bool is_from_any = false;
  std::size_t size = 0;
  Seconds duration = 0;
  bool is_deaf = false;  // to interrupts
  Collective operation = Collective::barrier;
  Algorithm algorithm = Algorithm::native;
  Rank members = 0;  // of the collective's communicator
  Rank cells = 0;    // of the one that it makes
};

// What all ranks do for one command, or in the whole of an SPMD job.
using Script = std::vector<std::vector<Step>>;

struct Act {
  Script script;
  std::size_t command_size = 0;
  std::size_t reply_size = 0;
  std::size_t shipment_size = 0;  // of one that is given first; 0 for none
  bool has_reply = true;
  bool reopens_pool = false;  // afterwards
};

struct Program {
  explicit Program(std::uint64_t seed);

  Shape shape = Shape::spmd;
  Rank ranks = 2;
  Conditions conditions;
  Limits limits;
  Tuning tuning;
  std::vector<Act> acts;
  // No rank has to hold a message for the program to go on, so budgets must not give way.
  bool needs_no_buffer = true;

  Trouble trouble = Trouble::none;
  Rank victim = 0;
  int strikes_after = 0;  // so many steps of all ranks
  std::size_t troubled_act = 0;
  Script first_try;  // of that act, where the trouble lies in the script

  [[nodiscard]] bool must_succeed() const { return trouble <= Trouble::unreceived; }
  [[nodiscard]] std::string describe() const;
};

// The step at which each rank would wait for ever, or the length of its script. It shares no code
// with the engine, and has buffers without limit.
std::vector<std::size_t> find_dead_ends(const Script& script);

}  // namespace rmpipp::sim
