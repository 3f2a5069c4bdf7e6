// The profile of this process, from MPI_Init to MPI_Finalize.
#pragma once

#include <mutex>
#include <unordered_map>

#include "pmpi/job_ranks.h"
#include "profile/profile_file.h"

namespace rmpipp::pmpi {

// A request whose bytes are not counted when it is made.
struct Deferred {
  const profile::Site* site = nullptr;
  bool persistent = false;
  bool receives = false;
  int to = kUnknownRank;  // of a persistent send
  std::uint64_t bytes = 0;
};

class Recording {
 public:
  explicit Recording(const std::string& folder);

  profile::Recorder& recorder() { return file_.recorder(); }
  void flush() { file_.write(profile::Progress::running); }

  // The program may call MPI from several threads, so all that follows needs this.
  std::mutex mutex;
  JobRanks ranks;
  std::unordered_map<MPI_Request, Deferred> deferred;

  const profile::Site& site(const char* call, const void* caller);
  // For a collective that no rank of `comm` leaves before all have come.
  void meet(MPI_Comm comm, profile::Nanoseconds before, profile::Nanoseconds after);

 private:
  profile::ProfileFile file_;
  std::map<std::pair<const char*, const void*>, const profile::Site*> sites_;
  int meetings_ = 0;
};

// Null unless this process is being recorded.
Recording* recording();

void start_recording(const void* caller, profile::Nanoseconds init_began) noexcept;
void finish_recording();

}  // namespace rmpipp::pmpi
