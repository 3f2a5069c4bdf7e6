#include "supervisor/memory_outlook.h"
#include "units/checks.h"

namespace rmpipp::units {

constexpr double kMega = 1e6;
constexpr double kPlenty = 1e12;

TEST_CASE("memory that slaves share counts once") {
  const std::vector<MemoryClaim> claims(4, {50 * kMega, 800 * kMega});
  const MemoryOutlook outlook = assess_memory(claims, 1200 * kMega, kPlenty);
  CHECK(outlook.room > 100 * kMega);
  CHECK(outlook.room < 200 * kMega);
}

TEST_CASE("the youngest batch that has grown gives way, and no other while it is leaving") {
  std::vector<MemoryClaim> claims{{500 * kMega, 0, 450 * kMega, 1},
                                  {400 * kMega, 0, 350 * kMega, 3},
                                  {300 * kMega, 0, 250 * kMega, 2},
                                  {50 * kMega, 0, kMega, 4}};
  const MemoryOutlook over = assess_memory(claims, 1200 * kMega, kPlenty);
  CHECK(over.room < 0);
  CHECK(over.youngest == 1);
  claims[1].is_leaving = true;
  CHECK(assess_memory(claims, 1200 * kMega, kPlenty).room > 0);
  CHECK(assess_memory(claims, kHostsMemory, 0).room > 0);
}

TEST_CASE("the host's own limit holds where it is the smaller") {
  const std::vector<MemoryClaim> claims{{500 * kMega, 0, 450 * kMega, 1}};
  const MemoryOutlook outlook = assess_memory(claims, kHostsMemory, 20 * kMega);
  CHECK(outlook.limit == 520 * kMega);
  CHECK(outlook.room < 0);
  CHECK_FALSE(assess_memory(claims, kHostsMemory, 500 * kMega).is_near);
}

}  // namespace rmpipp::units
