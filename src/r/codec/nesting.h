// The limit on how deeply a value may be nested, which keeps recursion within the C stack.
#pragma once

#include <R_ext/Utils.h>

#include <string>

#include "base/error.h"

namespace rmpipp::codec {

constexpr int kMaxDepth = 5000;

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_depth() {
  throw Error("A value that is nested more than " + std::to_string(kMaxDepth) +
              " levels deep cannot be shipped. Flatten it, for instance into one list.");
}

inline void check_depth(int depth) {
  constexpr int kLevelsPerStackCheck = 32;
  if (depth % kLevelsPerStackCheck == kLevelsPerStackCheck - 1) R_CheckStack();
  if (depth > kMaxDepth) refuse_depth();
}

}  // namespace rmpipp::codec
