// Runs one program on the real engine, from the start of MPI to its end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "simulator/program.h"

namespace rmpipp::sim {

struct Verdict {
  std::optional<std::string> failure;
  int faults = 0;  // that the ranks have raised
  std::uint64_t trace = 0;
};

// `seed` decides the order and the delay of every message.
Verdict simulate(const Program& program, std::uint64_t seed);

}  // namespace rmpipp::sim
