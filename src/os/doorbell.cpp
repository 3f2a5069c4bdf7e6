#include "os/doorbell.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

namespace rmpipp {
namespace {

constexpr Seconds kLongestFutexWait = 3600;

OwnDoorstep make_doorstep() {
  Descriptor file = create_memory_file("rmpipp-doorbell", sizeof(Doorstep));
  // A page that could not be had later would raise SIGBUS.
  if (file && fallocate(file.get(), 0, 0, sizeof(Doorstep)) != 0) file = {};
  static const auto* const shared = new MappedDoorstep(file);
  static Doorstep unshared;
  return *shared ? OwnDoorstep{std::move(file), shared->get()} : OwnDoorstep{{}, &unshared};
}

}  // namespace

void Doorbell::sleep(Seconds duration) {
  if (state_.exchange(Wakefulness::asleep) != Wakefulness::rung) {
    duration = std::clamp(duration, Seconds{0}, kLongestFutexWait);
    const auto whole = static_cast<time_t>(duration);
    const timespec limit{whole, static_cast<long>((duration - static_cast<Seconds>(whole)) * 1e9)};
    syscall(SYS_futex, &state_, FUTEX_WAIT, static_cast<std::uint32_t>(Wakefulness::asleep),
            &limit);
  }
  // A ring that this erases has told of something that the caller is about to see.
  state_.exchange(Wakefulness::awake);
}

void Doorbell::wake_owner() { syscall(SYS_futex, &state_, FUTEX_WAKE, 1); }

// Never freed: an exit handler may still wait.
const OwnDoorstep& own_doorstep() {
  static const auto* const own = new OwnDoorstep(make_doorstep());
  return *own;
}

}  // namespace rmpipp
