#pragma once

#include <limits>

namespace rmpipp {

using Seconds = double;
constexpr Seconds kForever = std::numeric_limits<Seconds>::infinity();

}  // namespace rmpipp
