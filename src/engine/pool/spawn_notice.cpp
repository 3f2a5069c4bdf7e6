#include "engine/pool/spawn_notice.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <sstream>
#include <string>

#include "diagnose/wording.h"
#include "mpi/launched.h"
#include "os/process.h"

namespace rmpipp {
namespace {

constexpr const char* kNoticeVariable = "RMPIPP_SPAWN_NOTICE";
constexpr Seconds kYear = 3e7;

int launchers_output = STDERR_FILENO;

bool would_speak(Seconds patience) { return patience < kYear && mpi::is_first_on_host(); }

}  // namespace

SpawnNotice::SpawnNotice(Seconds patience)
    : SpawnNotice(patience, Descriptor(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO))) {}

SpawnNotice::SpawnNotice(Seconds patience, Descriptor output) {
  if (!would_speak(patience)) return;
  std::string text = "rmpipp: " + host_name() + " has started its slaves (" +
                     std::to_string(mpi::launched_ranks_on_host().value_or(1)) +
                     "), and they have waited " + format_seconds(patience) +
                     " for the others and the master.\n";
  thread_ = std::thread([patience, text = std::move(text), output = std::move(output),
                         end = dismissal_.get_future()] {
    if (end.wait_for(std::chrono::duration<double>(patience)) == std::future_status::timeout) {
      [[maybe_unused]] const ssize_t written = write(output.get(), text.data(), text.size());
    }
  });
}

void SpawnNotice::dismiss() {
  if (!thread_.joinable()) return;
  dismissal_.set_value();
  thread_.join();
}

void SpawnNotice::bequeath(Seconds patience) {
  const std::string legacy =
      std::to_string(dup(STDERR_FILENO)) + " " + std::to_string(std::min(patience, kYear));
  setenv(kNoticeVariable, legacy.c_str(), 1);
}

SpawnNotice SpawnNotice::inherit() {
  const char* legacy = std::getenv(kNoticeVariable);
  int output = -1;
  Seconds patience = kForever;
  if (legacy != nullptr) std::istringstream(legacy) >> output >> patience;
  unsetenv(kNoticeVariable);
  if (output >= 0) launchers_output = fcntl(output, F_DUPFD_CLOEXEC, STDERR_FILENO);
  return {patience, Descriptor(output)};
}

void announce_failed_exit(const std::string& rank, int status, const std::string& cause) {
  const std::string text = "rmpipp: " + rank + " on " + host_name() + " has ended with status " +
                           std::to_string(status) + ", which ends the job.\n" +
                           (cause.empty() ? "" : "  " + cause + "\n");
  [[maybe_unused]] const ssize_t written = write(launchers_output, text.data(), text.size());
}

}  // namespace rmpipp
