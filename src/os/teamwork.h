// One core cannot clear and fill fresh memory as fast as the memory takes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace rmpipp {

// How many threads fill_together() uses for a large range; 1 in a process that is bound to a core.
std::size_t team_size();

// Calls `fill(start, size)` for pieces that cover the range and share no huge page. It must not
// throw, and runs on several threads if the range is large. False if a call gave false.
bool fill_together(std::uint64_t start, std::size_t size,
                   const std::function<bool(std::uint64_t, std::size_t)>& fill);

}  // namespace rmpipp
