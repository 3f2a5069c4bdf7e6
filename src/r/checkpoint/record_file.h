// A checkpoint's journal: a file of checksummed records, to which one process appends.
// vignette("long-jobs") has the format.
#pragma once

#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <functional>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "base/payload.h"
#include "os/descriptor.h"

namespace rmpipp::checkpoint {

enum class RecordKind : std::uint32_t { results = 1, variables = 2, names = 3 };

// With results, a record has those of `count` elements from `first` on.
struct RecordLabel {
  RecordKind kind = RecordKind::results;
  std::int32_t first = 0;
  std::int32_t count = 0;
};

struct RecordPlace {
  RecordLabel label;
  std::uint64_t offset = 0;  // of its body
  std::uint64_t size = 0;
};

struct RecordListing {
  std::vector<RecordPlace> whole;
  std::uint64_t end = 0;    // of the last whole record
  bool is_damaged = false;  // before that
  bool is_cut_off = false;  // after it
};

class RecordReader {
 public:
  explicit RecordReader(const std::string& path);

  // Only the records that are `wanted` are checked and listed.
  RecordListing list(const std::function<bool(const RecordLabel&)>& wanted);
  Part read(std::uint64_t offset, std::size_t size);

 private:
  bool read_at(std::uint64_t offset, void* into, std::size_t size);
  std::uint64_t next_mark(std::uint64_t from);
  std::uint32_t checksum_at(std::uint64_t offset, std::uint64_t size);

  std::string path_;
  std::ifstream file_;
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
  std::vector<char> buffer_;
};

// What append() has taken outlives this process at once, and its host within a second or two.
class RecordWriter {
 public:
  // Throws std::system_error, with EWOULDBLOCK if another has the file.
  explicit RecordWriter(const std::string& path);
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;
  ~RecordWriter();

  // False on a file system without locks.
  [[nodiscard]] bool has_lock() const { return has_lock_; }
  // Both throw std::system_error. Records then go behind `end`.
  void cut_at(std::uint64_t end);
  void append(RecordLabel label, const Payload& body);

 private:
  void keep_synced();

  Descriptor file_;
  bool has_lock_ = false;
  std::uint64_t end_ = 0;
  std::mutex mutex_;
  std::condition_variable has_news_;
  bool is_dirty_ = false;
  bool is_closing_ = false;
  std::thread syncer_;
};

// True while a RecordWriter has the file.
bool is_being_written(const std::string& path);

// The file is then as it was or has `text`, whenever the host fails. Throws std::system_error.
void replace_file(const std::string& path, const std::string& draft, const std::string& text);

}  // namespace rmpipp::checkpoint
