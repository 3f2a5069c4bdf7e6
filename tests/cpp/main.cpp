#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include "base/build.h"

const std::uint32_t rmpipp::kBuild = 1;
