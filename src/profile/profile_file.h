// Keeps a recorder's file up to date from a thread of its own, so that a process that is killed
// in a long wait or computation loses only its last second.
#pragma once

#include <condition_variable>
#include <cstdio>
#include <memory>
#include <thread>

#include "profile/format.h"
#include "profile/recorder.h"

namespace rmpipp::profile {

class ProfileFile {
 public:
  // Makes the folder if need be. Throws std::runtime_error with a text for the user.
  ProfileFile(const std::string& folder, const Identity& identity);
  // Marks the file as finished. A forked child must never run this, since it has no thread.
  ~ProfileFile();

  Recorder& recorder() { return recorder_; }
  void write(Progress progress) noexcept;

 private:
  void keep_writing();
  bool write_at_end_of_log(std::string_view text);

  Recorder recorder_;
  // Only its descriptor is used, so a forked child has no buffer to write out again.
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::mutex writing_;
  std::size_t end_of_log_ = 0;
  std::string unwritten_;  // the log that a full disk has not taken yet

  std::mutex closing_;
  std::condition_variable wake_;
  bool closed_ = false;
  std::thread writer_;
};

}  // namespace rmpipp::profile
