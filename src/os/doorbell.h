// How a process that sleeps is woken by another of its host: a futex in shared memory.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/units.h"
#include "os/descriptor.h"
#include "os/mapping.h"
#include "os/memory_claim.h"

namespace rmpipp {

// All zeros is a new one. It has one owner, which sleeps, and anyone may ring. Nothing but the
// owner's speed depends on what it holds, so it may be shared with a process that is not trusted.
class alignas(64) Doorbell {
 public:
  // Ends the owner's sleep, or else its next one. Call it after what it tells of has been stored.
  // It is safe in a signal handler.
  void ring() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (state_.load(std::memory_order_relaxed) != Wakefulness::rung &&
        state_.exchange(Wakefulness::rung) == Wakefulness::asleep) {
      wake_owner();
    }
  }
  // Until a ring or a signal, for at most `duration`.
  void sleep(Seconds duration);

  // MPI can take a while to show a message, so its sender announces it before it is sent.
  void announce() { announced_.fetch_add(1, std::memory_order_relaxed); }
  [[nodiscard]] bool expects_message() const { return announced_ != arrived_; }
  void note_arrival() {
    if (expects_message()) ++arrived_;
  }
  // Those that were sent as a job ended never arrive.
  void forget_announcements() { arrived_ = announced_; }

 private:
  enum class Wakefulness : std::uint32_t { awake, asleep, rung };

  void wake_owner();

  std::atomic<Wakefulness> state_{Wakefulness::awake};
  std::atomic<std::uint32_t> announced_{0};
  std::uint32_t arrived_ = 0;
};

// What the other ranks of a host can reach of a process.
struct Doorstep {
  Doorbell bell;
  PostedClaim claim;
};

// This process's, in a file that others can map.
struct OwnDoorstep {
  Descriptor file;  // empty if memory or descriptors were short, so that nobody else can ring
  Doorstep* step = nullptr;
};
// The first call makes it, and it lasts as long as the process.
const OwnDoorstep& own_doorstep();
inline Doorbell& own_doorbell() { return own_doorstep().step->bell; }

// Another process's.
class MappedDoorstep {
 public:
  MappedDoorstep() = default;
  // Empty if `file` is, or if it cannot be mapped.
  explicit MappedDoorstep(const Descriptor& file) {
    if (file) mapping_ = {file.get(), 0, sizeof(Doorstep), PROT_READ | PROT_WRITE, MAP_SHARED};
  }

  explicit operator bool() const { return static_cast<bool>(mapping_); }
  [[nodiscard]] Doorstep* get() const { return reinterpret_cast<Doorstep*>(mapping_.data()); }
  [[nodiscard]] Doorbell* bell() const { return mapping_ ? &get()->bell : nullptr; }

 private:
  Mapping mapping_;
};

}  // namespace rmpipp
