// FIRST and COUNT choose the seeds, and TRACE=1 prints what each rank does.
#include <doctest/doctest.h>

#include <array>
#include <cstdlib>

#include "simulator/simulation.h"

namespace rmpipp::sim {
namespace {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
}

}  // namespace

// In these, a rank tells of a death just as the first rank goes into a blocking call.
TEST_CASE("a death while a grid is made leaves no rank outside") {
  for (const std::uint64_t seed : {34332, 203631, 254976}) {
    CHECK_FALSE(simulate(Program(seed), seed).failure.has_value());
  }
}

TEST_CASE("seeded programs keep every promise") {
  constexpr int kMostShown = 10;
  const std::uint64_t first = setting("FIRST", 1);
  const std::uint64_t count = setting("COUNT", 10000);
  std::array<int, kTroubles> runs{};
  std::array<int, kTroubles> with_fault{};
  Rank most_ranks = 0;
  int failures = 0;
  for (std::uint64_t seed = first; seed < first + count && failures < kMostShown; ++seed) {
    const Program program(seed);
    const Verdict verdict = simulate(program, seed);
    if (verdict.failure) {
      ++failures;
      FAIL_CHECK("FIRST=" << seed << " COUNT=1: " << program.describe() << ": "
                          << *verdict.failure);
    }
    ++runs.at(static_cast<std::size_t>(program.trouble));
    with_fault.at(static_cast<std::size_t>(program.trouble)) += verdict.faults > 0 ? 1 : 0;
    most_ranks = std::max(most_ranks, program.ranks);
  }
  CHECK(failures == 0);
  if (count < 10000 || failures > 0) return;
  // A generator that no longer reaches a kind of trouble would pass in silence.
  CHECK(most_ranks == 64);
  for (int i = 0; i < kTroubles; ++i) {
    const auto trouble = static_cast<Trouble>(i);
    INFO(std::string(name_of(trouble)));
    CHECK((trouble > Trouble::unreceived ? with_fault : runs).at(i) >= 50);
  }
}

TEST_CASE("a seed replays its run") {
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    const Program program(seed);
    const std::uint64_t trace = simulate(program, seed).trace;
    CHECK(simulate(Program(seed), seed).trace == trace);
    CHECK(simulate(program, seed + 1).trace != trace);
  }
}

}  // namespace rmpipp::sim
