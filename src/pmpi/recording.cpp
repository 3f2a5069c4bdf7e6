#include "pmpi/recording.h"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>

namespace rmpipp::pmpi {

namespace {

std::unique_ptr<Recording> current;

// rmpipp records its own jobs by their R calls, and its polling would only bury them.
bool is_rmpipp(const void* caller) {
  const std::string place = describe_address(caller);
  return place.find("/rmpipp.so+0x") != std::string::npos ||
         place.find("/rmpipp-supervisor+0x") != std::string::npos;
}

// The file and its thread are the parent's.
void forget_in_forked_child() { [[maybe_unused]] const Recording* parents = current.release(); }

}  // namespace

Recording::Recording(const std::string& folder)
    : file_(folder, {ranks.own_rank(), profile::Role::program, profile::launchers_run()}) {}

const profile::Site& Recording::site(const char* call, const void* caller) {
  const profile::Site*& site = sites_[{call, caller}];
  if (site == nullptr) site = &profile::intern_site(call, describe_address(caller));
  return *site;
}

void Recording::meet(MPI_Comm comm, profile::Nanoseconds before, profile::Nanoseconds after) {
  if (comm != constants().world || ranks.was_spawned() || meetings_ >= profile::kMeetingLimit) {
    return;
  }
  recorder().add_meeting({"collective " + std::to_string(++meetings_), before, after});
}

Recording* recording() { return current.get(); }

void start_recording(const void* caller, profile::Nanoseconds init_began) noexcept {
  try {
    const char* folder = std::getenv("RMPIPP_PROFILE");
    if (folder == nullptr || *folder == '\0' || is_rmpipp(caller)) return;
    if (!is_compatible()) {
      throw std::runtime_error("this program uses another MPI than rmpipp, so it has no profile.");
    }
    const profile::Nanoseconds init_ended = profile::now();
    current = std::make_unique<Recording>(folder);
    pthread_atfork(nullptr, nullptr, forget_in_forked_child);
    // MPI's start ends with a barrier. A spawned world meets its parents there.
    current->recorder().add_meeting(
        {current->ranks.was_spawned() ? "spawn" : "init", init_began, init_ended});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rmpipp: %s\n", error.what());
  }
}

void finish_recording() { current.reset(); }

}  // namespace rmpipp::pmpi
