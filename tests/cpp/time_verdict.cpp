// For the benchmark: the median seconds that it takes to judge and explain a deadlock of 10,000
// ranks, one line for each shape.
#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>

#include "diagnose/explain.h"
#include "units/states.h"

int main() {
  using namespace rmpipp;
  constexpr Rank kRanks = 10000;
  for (const char* shape : {"ring", "any source", "collective"}) {
    std::array<Seconds, 7> times{};
    for (Seconds& took : times) {
      const Snapshot snapshot = units::stuck_job(kRanks, shape);
      const auto start = std::chrono::steady_clock::now();
      const std::vector<Rank> stuck = find_stuck(snapshot);
      const Fault fault = explain_stuck(snapshot, stuck, 0);
      took = std::chrono::duration<Seconds>(std::chrono::steady_clock::now() - start).count();
      if (stuck.size() != kRanks || fault.kind != FaultKind::deadlock) {
        std::cerr << "The verdict on \"" << shape << "\" is wrong.\n";
        return 1;
      }
    }
    std::sort(times.begin(), times.end());
    std::cout << shape << '\t' << times[times.size() / 2] << '\n';
  }
}
