// Putting a report on disk. Several ranks may do so at once, in one folder.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "diagnose/report.h"
#include "diagnose/waits.h"
#include "os/run_folder.h"

namespace rmpipp {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

// Null if the file exists.
File create_new(const std::string& path) {
  File file(std::fopen(path.c_str(), "wxe"));
  if (!file && errno != EEXIST) throw_errno();
  return file;
}

// Makes the first of prefix1suffix, prefix2suffix, ... that does not exist, and gives its path
// without the suffix. A file that cannot be written in full is removed.
std::string write_numbered(const std::string& prefix, const char* suffix, const std::string& text) {
  for (int number = 1;; ++number) {
    std::string stem = prefix + std::to_string(number);
    const File file = create_new(stem + suffix);
    if (!file) continue;
    if (std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
        std::fflush(file.get()) != 0) {
      const int problem = errno;
      unlink((stem + suffix).c_str());
      throw std::system_error(problem, std::generic_category());
    }
    return stem;
  }
}

// A reader sees the old file or the new one, never a part. With `yields`, a file that exists stays.
void put_file(const std::string& path, const std::string& text, bool yields) {
  const std::string draft = write_numbered(path + ".draft-", "", text);
  if (yields && (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST)) {
    unlink(draft.c_str());
    return;
  }
  std::error_code problem;
  fs::rename(draft, path, problem);
  if (!problem) return;
  unlink(draft.c_str());
  throw std::system_error(problem);
}

// On SIGTERM several ranks of an SPMD job write at once, and the one that was watching must win.
bool yields_to_others(const Report& report) {
  constexpr Seconds kRecent = 2;
  if (report.occasion != Occasion::terminated || report.snapshot.has_master) return false;
  const std::vector<RankState>& ranks = report.snapshot.ranks;
  return report.snapshot_age >= std::max(kRecent, report.lease) ||
         std::none_of(ranks.begin(), ranks.end(), is_waiting);
}

std::string overwritten_stem(Occasion occasion, const std::string& directory) {
  return fs::path(directory) / (occasion == Occasion::slow ? "slow" : "terminated");
}

}  // namespace

SavedReport save_report(const Report& report, const std::string& directory) {
  const std::string text = report_text(report);
  try {
    const std::string folder = claim_run_folder(directory);
    fs::create_directories(folder);  // for the reason, if the claim has failed
    const bool yields = yields_to_others(report);
    std::string stem;
    if (report.occasion == Occasion::hang) {
      stem = write_numbered(fs::path(folder) / "hang-", ".log", text);
    } else {
      stem = overwritten_stem(report.occasion, folder);
      put_file(stem + ".log", text, yields);
    }
    put_file(stem + ".json", report_json(report), yields);
    return {stem + ".log", ""};
  } catch (const std::system_error& problem) {
    return {"", "rmpipp cannot write to " + directory + " (" + problem.code().message() +
                    "), so the report follows here. options(rmpipp.log_dir) sets the folder.\n" +
                    text};
  }
}

std::string save_status(const JobStatus& status, const std::string& directory) {
  try {
    std::string folder = claim_run_folder(directory);
    put_file(fs::path(folder) / kStatusFile, status_json(status), false);
    return folder;
  } catch (const std::system_error&) {
    return {};
  }
}

}  // namespace rmpipp
