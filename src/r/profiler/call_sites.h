// Finds the user's call behind a request, at a cost that does not grow with the depth of the stack.
#pragma once

#include <string>

#include "profile/record.h"

namespace rmpipp::profile {

struct Caller {
  const Site* site = nullptr;
  bool starts_call = false;  // false for all but the first request of one R call
};

// Evaluates R code, so it can throw.
Caller find_caller(const std::string& call);

}  // namespace rmpipp::profile
