#include "r/session/batch_meter.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "diagnose/wording.h"
#include "os/clock.h"
#include "os/process.h"

namespace rmpipp::session {
namespace {

constexpr off_t kMostPrinted = 1 << 20;

// Gives the present figure. Where the kernel refuses, peaks are those of R's whole life.
double reset_peak_residence() {
  static const Descriptor control(open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = write(control.get(), "5", 1);
  return peak_residence();
}

off_t size_of_log() {
  struct stat status {};
  return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

}  // namespace

double peak_residence() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

BatchMeter::BatchMeter() : residence_(read_residence(getpid()).own), log_size_(size_of_log()) {
  open_.peak = reset_peak_residence();
  open_.began = last_ = monotonic_now();
}

void BatchMeter::close(Count done, Seconds now, double peak) {
  if (done <= open_.first) return;
  stints_.push_back({open_.first, done - open_.first, open_.began, now - open_.began, peak});
  open_.first = done;
  open_.began = now;
}

void BatchMeter::close_stints(Count done, Seconds now) {
  if (now - last_ >= kShortestStint) close(done - 1, last_, open_.peak);
  close(done, now, peak_residence());
  open_.peak = reset_peak_residence();
}

const std::vector<Stint>& BatchMeter::finish(Count done) {
  close_stints(done, monotonic_now());
  return stints_;
}

double BatchMeter::growth() const {
  double peak = 0;
  for (const Stint& stint : stints_) peak = std::max(peak, stint.peak);
  return std::max(0.0, peak - read_residence(getpid()).shared - residence_);
}

std::string BatchMeter::printed() const {
  const off_t end = size_of_log();
  if (end <= log_size_) return {};
  const off_t start = std::max(log_size_, end - kMostPrinted);
  const Descriptor log(open("/proc/self/fd/1", O_RDONLY | O_CLOEXEC));
  std::string text(static_cast<std::size_t>(end - start), '\0');
  text.resize(std::max<ssize_t>(0, pread(log.get(), text.data(), text.size(), start)));
  if (start > log_size_) {
    text.insert(0, "(the first " + format_bytes(start - log_size_) + " are left out)\n");
  }
  return valid_utf8(text);
}

}  // namespace rmpipp::session
