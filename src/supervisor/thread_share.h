// Keeps the slaves of a host from each starting a thread for every CPU.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>

#include "os/launch.h"
#include "os/limits.h"

namespace rmpipp {

inline void share_threads(Launch& launch, int cpus) {
  const auto is_set = [&launch](const char* variable) {
    return std::getenv(variable) != nullptr ||
           std::any_of(launch.environment.begin(), launch.environment.end(),
                       [variable](const Setting& setting) { return setting.key == variable; });
  };
  // The BLAS libraries follow this one unless their own is set.
  if (is_set("OMP_NUM_THREADS")) return;
  const std::string share = std::to_string(std::max(1, cpus));
  for (const char* variable :
       {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"}) {
    if (!is_set(variable)) launch.environment.push_back({variable, share});
  }
}

}  // namespace rmpipp
