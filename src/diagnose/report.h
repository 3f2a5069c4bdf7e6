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

}  // namespace rmpipp
