#include "os/run_folder.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <random>
#include <system_error>

#include "os/process.h"

namespace rmpipp {
namespace {

namespace fs = std::filesystem;

// A claimed folder holds this one, whose only entry is named for the run.
constexpr const char* kOwnerMark = ".run";
// An id is the time of the run's start, and then this many random bits.
constexpr unsigned kRandomBits = 32;

std::atomic<RunId>& current_run() {
  static std::atomic<RunId> id{RunId{static_cast<std::uint64_t>(std::time(nullptr)) << kRandomBits |
                                     std::random_device()()}};
  return id;
}

// As in "20260131T120000Z-0a1b2c3d", so that runs are listed in their order.
std::string run_name() {
  const auto id = static_cast<std::uint64_t>(run_id());
  const auto start = static_cast<std::time_t>(id >> kRandomBits);
  std::tm utc{};
  std::array<char, 32> name{};
  const std::size_t used =
      std::strftime(name.data(), name.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&start, &utc));
  std::snprintf(name.data() + used, name.size() - used, "-%08x", static_cast<std::uint32_t>(id));
  return name.data();
}

// The mark appears whole or not at all, on NFS too: renaming fails if a folder with an entry is in
// the way.
bool take_folder(const fs::path& folder) {
  std::error_code problem;
  if (!fs::exists(folder / kOwnerMark, problem)) {
    const fs::path draft =
        folder / (".draft-" + run_name() + "-" + host_name() + "-" + std::to_string(getpid()));
    if (fs::create_directories(draft / run_name(), problem)) {
      fs::rename(draft, folder / kOwnerMark, problem);
    }
    fs::remove_all(draft, problem);
  }
  return is_run_folder(folder);
}

}  // namespace

RunId run_id() { return current_run(); }
void join_run(RunId id) { current_run() = id; }

bool is_run_folder(const std::string& folder) {
  std::error_code absent;
  return fs::exists(fs::path(folder) / kOwnerMark / run_name(), absent);
}

std::string claim_run_folder(const std::string& wanted) {
  std::string folder = is_run_folder(wanted) ? wanted : wanted + "-" + run_name();
  if (is_run_folder(folder)) return folder;
  if (take_folder(wanted)) return wanted;
  take_folder(folder);
  return folder;
}

void release_run_folder(const std::string& folder) {
  std::error_code problem;
  const auto entries = std::distance(fs::directory_iterator(folder, problem), {});
  if (entries != 1 || !is_run_folder(folder)) return;
  fs::remove_all(fs::path(folder) / kOwnerMark, problem);
  // This fails if another run has moved in.
  fs::remove(folder, problem);
}

}  // namespace rmpipp
