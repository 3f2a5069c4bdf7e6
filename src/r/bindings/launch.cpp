// What mpi_run() and mpi_doctor() cannot do in R.
#include <poll.h>
#include <unistd.h>

#include <Rcpp/Lightest>
#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <optional>
#include <vector>

#include "mpi/quirks.h"
#include "os/remote_memory.h"

namespace {

struct Caught {
  int number;
  std::atomic<bool> pending{false};
  std::optional<struct sigaction> previous{};
};

std::array<Caught, 5> caught{{{SIGHUP}, {SIGINT}, {SIGTERM}, {SIGUSR1}, {SIGUSR2}}};

void note_signal(int number) {
  for (Caught& signal : caught) {
    if (signal.number == number) signal.pending = true;
  }
}

}  // namespace

// From now on these signals are only noted. One that is ignored, as under nohup, stays so.
// [[Rcpp::export(rng = false)]]
void cpp_catch_signals() {
  struct sigaction noting {};
  noting.sa_handler = note_signal;
  noting.sa_flags = SA_RESTART;
  for (Caught& signal : caught) {
    struct sigaction current {};
    sigaction(signal.number, nullptr, &current);
    if (signal.previous || current.sa_handler == SIG_IGN) continue;
    signal.previous = current;
    signal.pending = false;
    sigaction(signal.number, &noting, nullptr);
  }
}

// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_take_signals() {
  std::vector<int> numbers;
  for (Caught& signal : caught) {
    if (signal.pending.exchange(false)) numbers.push_back(signal.number);
  }
  return numbers;
}

// [[Rcpp::export(rng = false)]]
void cpp_release_signals() {
  for (Caught& signal : caught) {
    if (signal.previous) sigaction(signal.number, &*signal.previous, nullptr);
    signal.previous.reset();
  }
}

// What can be read within a millisecond. The reader of processx fails on a zero byte.
// [[Rcpp::export(rng = false)]]
Rcpp::RawVector cpp_read_bytes(int descriptor) {
  std::vector<Rbyte> bytes(1 << 16);
  pollfd source{descriptor, POLLIN, 0};
  if (poll(&source, 1, 1) <= 0) return Rcpp::RawVector(0);
  const ssize_t count = read(descriptor, bytes.data(), bytes.size());
  return Rcpp::RawVector(bytes.begin(), bytes.begin() + std::max<ssize_t>(count, 0));
}

// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_built_with_open_mpi() { return rmpipp::mpi::built_version(); }

// [[Rcpp::export(rng = false)]]
bool cpp_may_read(int pid) { return rmpipp::may_read(pid); }
