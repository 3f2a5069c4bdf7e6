// What R and its supervisor tell each other outside of requests. It lies in shared memory.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "protocol/state.h"

namespace rmpipp {

static_assert(std::atomic<Seconds>::is_always_lock_free,
              "atomics that take a lock do not work between processes");

struct Board {
  // R was interrupted in its current request and wants an answer now. Each request clears it.
  std::atomic<bool> abandon{false};
  // Set by the supervisor.
  std::atomic<bool> whereabouts_wanted{false};
  // Set by R: the element of a map that it is on, its time limit, the time after which its batch
  // begins no more elements, and a count of such marks.
  std::atomic<Count> element{0};
  std::atomic<Seconds> element_limit{0};
  std::atomic<Seconds> batch_deadline{kForever};
  std::atomic<std::uint64_t> element_serial{0};
  // Set by R: when its batch began, and its private memory then.
  std::atomic<Seconds> batch_began{0};
  std::atomic<double> batch_residence{0};
  // Set by the supervisor; see supervisor/memory_outlook.h.
  std::atomic<double> memory_capacity{kForever};
  std::atomic<bool> is_host_full{false};
  std::atomic<Count> ranks_on_host{1};

  // For R. Long lines are cut, and a deep stack loses its middle.
  void publish(const Whereabouts& where);
  // The last that were published. None if there are none, or if R is writing them just now.
  [[nodiscard]] std::optional<Whereabouts> whereabouts() const;

 private:
  static constexpr std::size_t kCapacity = std::size_t{32} << 10U;

  std::atomic<std::uint64_t> version_{0};  // odd while R writes
  std::atomic<std::uint64_t> size_{0};
  std::atomic<Seconds> published_at_{0};
  std::array<std::byte, kCapacity> text_;
};

}  // namespace rmpipp
