#pragma once

#include <cstdint>
#include <vector>

#include "base/payload.h"

namespace rmpipp::codec {

enum class Checked : std::uint8_t { wholly, partly };

// R's reader allocates whatever a length asks for and trusts the types that it finds. This walks
// serialized bytes without allocating, and throws Malformed where R could come to harm. It stops
// at a type or a version that it does not know.
Checked check_stream(const std::vector<Part>& parts);

}  // namespace rmpipp::codec
