#include "supervisor/memory_watch.h"

#include <unistd.h>

#include <cmath>

#include "os/clock.h"
#include "os/process.h"
#include "supervisor/memory_outlook.h"

namespace rmpipp {
namespace {

// About twice as fast as one core can fill fresh pages.
constexpr double kFastestGrowth = 6e9;
constexpr Seconds kShortestBetweenLooks = 0.002;
constexpr Seconds kLongestBetweenLooks = 1;

}  // namespace

MemoryWatch::MemoryWatch(pid_t r, Board& board, std::vector<const Doorstep*> neighbours)
    : r_(r),
      board_(board),
      neighbours_(std::move(neighbours)),
      fastest_growth_(kFastestGrowth *
                      std::min(static_cast<double>(neighbours_.size() + 1),
                               static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)))) {
  board_.ranks_on_host = static_cast<Count>(neighbours_.size() + 1);
}

MemoryWatch::~MemoryWatch() { own_doorstep().step->claim.post({}); }

Seconds MemoryWatch::until_next_look() const {
  return looked_at_ + (is_in_map_ ? pause_ : kLongestBetweenLooks) - monotonic_now();
}

void MemoryWatch::post_claim() {
  const Residence r = read_residence(r_);
  const Residence supervisor = read_residence(getpid());
  const double growth = board_.element != 0 ? r.own - board_.batch_residence : 0;
  claim_ = {r.own + supervisor.own, std::max(r.shared, supervisor.shared), std::max(0.0, growth),
            board_.batch_began};
  own_doorstep().step->claim.post(claim_);
}

std::optional<Overflow> MemoryWatch::look(std::optional<double> limit) {
  if (claim_.is_leaving) return std::nullopt;
  is_in_map_ = limit && std::isfinite(*limit);
  const bool has_new_limit = is_in_map_ && std::exchange(limit_, *limit) != *limit;
  const bool is_outdated = claim_.growth >= kNotableGrowth &&
                           (board_.element == 0 || board_.batch_began != claim_.since);
  if (until_next_look() > 0 && !has_new_limit && !is_outdated) return std::nullopt;
  looked_at_ = monotonic_now();
  post_claim();
  if (!is_in_map_) {
    limit_ = 0;
    board_.memory_capacity = kForever;
    board_.is_host_full = false;
    return std::nullopt;
  }

  std::vector<MemoryClaim> claims{claim_};
  for (const Doorstep* neighbour : neighbours_) claims.push_back(neighbour->claim.read());
  const MemoryOutlook outlook =
      assess_memory(claims, limit_, static_cast<double>(available_memory()));
  pause_ = std::clamp(outlook.room / fastest_growth_, kShortestBetweenLooks, kLongestBetweenLooks);
  board_.memory_capacity = outlook.capacity;
  board_.is_host_full =
      outlook.is_near && outlook.growing > (claim_.growth >= kNotableGrowth ? 1 : 0);
  if (outlook.room >= 0 || outlook.youngest != 0) return std::nullopt;
  claim_.is_leaving = true;
  own_doorstep().step->claim.post(claim_);
  return Overflow{claim_.growth, outlook.capacity, outlook.limit};
}

}  // namespace rmpipp
