#include "profile/profile_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "os/signals.h"

namespace rmpipp::profile {

namespace {

constexpr std::chrono::seconds kWriteInterval{1};

// A restarted slave and a later run get files of their own.
std::string file_name(const Process& process) {
  return "rank-" + std::to_string(process.rank) + "-" +
         std::to_string(process.started_since_1970 / 1000) + ".rmpipp";
}

}  // namespace

ProfileFile::ProfileFile(const std::string& folder, const Identity& identity)
    : recorder_(identity), unwritten_(format_header(recorder_.process())) {
  std::error_code ignored;  // opening the file tells the cause
  std::filesystem::create_directories(folder, ignored);
  file_.reset(std::fopen((folder + "/" + file_name(recorder_.process())).c_str(), "wxe"));
  if (!file_) {
    const std::string cause = std::strerror(errno);
    throw std::runtime_error("rank " + std::to_string(identity.rank) +
                             " cannot write its profile to '" + folder + "' (" + cause +
                             ") and runs without one. Set RMPIPP_PROFILE to a writable folder.");
  }
  write(Progress::running);
  const SignalsBlocked blocked;
  writer_ = std::thread([this] { keep_writing(); });
}

ProfileFile::~ProfileFile() {
  {
    const std::lock_guard lock(closing_);
    closed_ = true;
  }
  wake_.notify_one();
  writer_.join();
  write(Progress::finished);
}

void ProfileFile::keep_writing() {
  std::unique_lock lock(closing_);
  while (!wake_.wait_for(lock, kWriteInterval, [this] { return closed_; })) {
    write(Progress::running);
  }
}

// The new log and balance go over the old balance, so a job of weeks has a file of bounded size.
void ProfileFile::write(Progress progress) noexcept {
  try {
    const std::lock_guard lock(writing_);
    const auto [log, balance] = recorder_.take();
    unwritten_ += format_log(recorder_.process(), log);
    if (write_at_end_of_log(unwritten_ + format_balance(recorder_.process(), balance, progress))) {
      end_of_log_ += std::exchange(unwritten_, {}).size();
    }
  } catch (const std::exception&) {
    // Out of memory. The job matters more than its profile.
  }
}

bool ProfileFile::write_at_end_of_log(std::string_view text) {
  const int descriptor = fileno(file_.get());
  auto offset = static_cast<off_t>(end_of_log_);
  while (!text.empty()) {
    const ssize_t written = pwrite(descriptor, text.data(), text.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) break;
    text.remove_prefix(static_cast<std::size_t>(written));
    offset += written;
  }
  return ftruncate(descriptor, offset) == 0 && text.empty();
}

}  // namespace rmpipp::profile
