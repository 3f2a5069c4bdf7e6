#pragma once

#include <vector>

#include "base/payload.h"

namespace rmpipp::codec {

// R's reader allocates whatever a length asks for and trusts the types that it finds. This walks
// serialized bytes without allocating, and throws Malformed where R could come to harm.
void check_stream(const std::vector<Part>& parts);

}  // namespace rmpipp::codec
