#pragma once

#include <cstdint>

namespace rmpipp {

// A checksum of the package's sources, from configure. Processes talk only if theirs are equal.
extern const std::uint32_t kBuild;

}  // namespace rmpipp
