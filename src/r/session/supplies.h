// What R/mirror.R needs in order to give slaves the values that they ask for.
#pragma once

#include <Rinternals.h>

#include "protocol/request.h"

namespace rmpipp::session {

// Has R meet the wants of slaves meanwhile. They may be of a map whose handler makes this call.
SlaveReplies await_replies(const char* call, const AwaitReplies& wanted);

// R has a digest as 8 raw bytes, and a map's number as a double.
SEXP digest_to_r(Digest digest);
Digest digest_from_r(SEXP bytes);
inline MapId map_from_r(double number) { return MapId{static_cast<std::uint64_t>(number)}; }

}  // namespace rmpipp::session
