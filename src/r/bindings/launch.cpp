// What mpi_run() and mpi_doctor() cannot do in R. A map catches signals too.
#include <poll.h>
#include <unistd.h>

#include <Rcpp/Lightest>
#include <algorithm>
#include <map>
#include <vector>

#include "mpi/launched.h"
#include "os/descriptor.h"
#include "os/remote_memory.h"
#include "os/signals.h"

namespace {

using rmpipp::noted_signals;

// What each signal that is being noted did before.
std::map<int, struct sigaction> earlier_actions;

constexpr std::uint32_t bit_of(int signal) { return 1U << static_cast<unsigned>(signal); }

}  // namespace

// A map must not load the package tools for these, since each slave would then load it too.
// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_user_signals() { return {SIGUSR1, SIGUSR2}; }

// From now on these signals are only noted. One that is ignored, as under nohup, stays so.
// [[Rcpp::export(rng = false)]]
void cpp_catch_signals(std::vector<int> signals) {
  struct sigaction noting {};
  noting.sa_handler = [](int signal) { noted_signals |= bit_of(signal); };
  noting.sa_flags = SA_RESTART;
  for (const int signal : signals) {
    struct sigaction current {};
    sigaction(signal, nullptr, &current);
    if (current.sa_handler == SIG_IGN || !earlier_actions.emplace(signal, current).second) continue;
    sigaction(signal, &noting, nullptr);
  }
}

// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_take_signals() {
  const std::uint32_t noted = noted_signals.exchange(0);
  std::vector<int> signals;
  for (const auto& [signal, earlier] : earlier_actions) {
    if ((noted & bit_of(signal)) != 0) signals.push_back(signal);
  }
  return signals;
}

// [[Rcpp::export(rng = false)]]
void cpp_release_signals() {
  for (const auto& [signal, earlier] : earlier_actions) sigaction(signal, &earlier, nullptr);
  earlier_actions.clear();
  noted_signals = 0;
}

// Past any sink.
// [[Rcpp::export(rng = false)]]
void cpp_write_to_stderr(const std::string& text) { rmpipp::write_to_stderr(text); }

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
Rcpp::List cpp_mpi_library() {
  const rmpipp::mpi::Library& library = rmpipp::mpi::library();
  return Rcpp::List::create(
      Rcpp::Named("name") = library.name,
      Rcpp::Named("version") = std::vector<int>{library.major_version, library.minor_version});
}

// The launchers that mpi_run() can call for this MPI, its own first.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_launchers() {
  Rcpp::List usable;
  const rmpipp::mpi::Family own = rmpipp::mpi::library().family;
  for (const rmpipp::mpi::Launcher& launcher : rmpipp::mpi::launchers()) {
    if (launcher.usage.empty() || launcher.family.value_or(own) != own) continue;
    auto entry = launcher.usage;
    entry.insert({{"name", {launcher.name}},
                  {"rank", launcher.rank},
                  {"size", launcher.size},
                  {"universe", launcher.universe}});
    usable.push_back(entry);
  }
  return usable;
}

// [[Rcpp::export(rng = false)]]
bool cpp_is_scheduled() { return rmpipp::mpi::scheduled_slots().has_value(); }

// [[Rcpp::export(rng = false)]]
bool cpp_may_read(int pid) { return rmpipp::may_read(pid); }
