// The state of all ranks, as text for people and as JSON. Neither R nor MPI is called here, so
// any thread may write a report.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/fault.h"

namespace rmpipp {

enum class Occasion : std::uint8_t {
  hang,       // hang-1.log, hang-2.log, ...
  slow,       // slow.log, overwritten
  terminated  // terminated.log, overwritten
};

struct Report {
  Occasion occasion = Occasion::hang;
  std::string verdict;  // "deadlock", "mismatch", "slow", ...
  std::string headline;
  std::vector<std::string> details;
  std::vector<Rank> culprits;
  Snapshot snapshot;
  Seconds snapshot_age = 0;
  Seconds lease = 0;  // for how long after the snapshot its writer was to judge the job
};

// A line or three for each group of ranks that are alike, culprits first.
std::string summarize(const Snapshot& snapshot, const std::vector<Rank>& culprits);

std::string report_text(const Report& report);
std::string report_json(const Report& report);

struct SavedReport {
  std::string path;     // of the text; empty if the folder cannot be written
  std::string unsaved;  // then: why, and the text, for standard error
};

// Creates `directory` if need be, and writes the text and the JSON beside it.
SavedReport save_report(const Report& report, const std::string& directory);

struct MapProgress {
  std::string call;
  std::string sentence;
  std::optional<Count> elements;  // a loop may not know
  Count finished = 0;             // with those that have failed or were restored
  Count failed = 0;
  Count restored = 0;
  Seconds seconds = 0;
};

enum class JobState : std::uint8_t { running, failed, terminated };
constexpr JobState last_of(JobState /*unused*/) { return JobState::terminated; }

// What `rmpipp status` shows.
struct JobStatus {
  JobState state = JobState::running;
  std::string script;
  std::string directory;
  std::string slurm_job;
  std::string slurm_end;
  Seconds seconds = 0;
  std::optional<MapProgress> map;
  Snapshot snapshot;
  Seconds snapshot_age = 0;
  std::uint64_t stack_surveys = 0;
};

constexpr const char* kStatusFile = "status.json";
std::string status_json(const JobStatus& status);
// Gives the folder that it is in, or nothing if it cannot be written.
std::string save_status(const JobStatus& status, const std::string& directory);

}  // namespace rmpipp
