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

ProcessDoorbell make_doorbell() {
  Descriptor file = create_memory_file("rmpipp-doorbell", sizeof(Doorbell));
  // A page that could not be had later would raise SIGBUS.
  if (file && fallocate(file.get(), 0, 0, sizeof(Doorbell)) != 0) file = {};
  static const auto* const shared = new MappedDoorbell(file);
  static Doorbell unshared;
  return *shared ? ProcessDoorbell{std::move(file), shared->get()} : ProcessDoorbell{{}, &unshared};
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
const ProcessDoorbell& own_doorbell() {
  static const auto* const own = new ProcessDoorbell(make_doorbell());
  return *own;
}

}  // namespace rmpipp
