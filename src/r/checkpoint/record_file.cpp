#include "r/checkpoint/record_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdio>

#include "base/error.h"
#include "os/clock.h"
#include "os/signals.h"

namespace rmpipp::checkpoint {
namespace {

using Mark = std::array<char, 4>;
constexpr Mark kMark{'R', 'M', 'P', 'J'};
constexpr std::size_t kReadAtOnce = std::size_t{1} << 20U;
// A job that has just been killed may take a moment to let go, and so does a reader.
constexpr Seconds kPatienceForLock = 2;
constexpr std::chrono::seconds kBetweenSyncs{1};

struct RecordHeader {
  Mark mark = kMark;
  RecordLabel label;
  std::uint64_t size = 0;
  std::uint32_t body_checksum = 0;
  std::uint32_t checksum = 0;
};
static_assert(sizeof(RecordHeader) == 32 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

std::uint32_t add_to(std::uint32_t checksum, const void* data, std::size_t size) {
  return size == 0 ? checksum : crc32_z(checksum, static_cast<const Bytef*>(data), size);
}

// With its offset, so that a journal inside a result is never taken for records.
std::uint32_t checksum_of(const RecordHeader& header, std::uint64_t offset) {
  return add_to(add_to(0, &offset, sizeof offset), &header, offsetof(RecordHeader, checksum));
}

[[noreturn]] void fail_with_errno() { throw std::system_error(errno, std::generic_category()); }

// Beyond `ulimit -f`, a write then fails and does not end the process.
class SizeLimitSpared {
 public:
  SizeLimitSpared() = default;
  SizeLimitSpared(const SizeLimitSpared&) = delete;
  SizeLimitSpared& operator=(const SizeLimitSpared&) = delete;
  ~SizeLimitSpared() { std::signal(SIGXFSZ, before_); }

 private:
  sighandler_t before_ = std::signal(SIGXFSZ, SIG_IGN);
};

void write_at(const Descriptor& file, std::uint64_t offset, const void* data, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t written = pwrite(file.get(), static_cast<const char*>(data) + done, size - done,
                                   static_cast<off_t>(offset + done));
    if (written < 0 && errno != EINTR) fail_with_errno();
    done += std::max<ssize_t>(written, 0);
  }
}

}  // namespace

RecordReader::RecordReader(const std::string& path)
    : path_(path), file_(path, std::ios::binary | std::ios::ate), buffer_(kReadAtOnce) {
  if (!file_) throw Error("The checkpoint's journal " + path + " cannot be read.");
  position_ = size_ = file_.tellg();
}

bool RecordReader::read_at(std::uint64_t offset, void* into, std::size_t size) {
  // A seek would drop what the stream has read ahead.
  if (offset >= position_ && offset - position_ <= sizeof(RecordHeader)) {
    file_.ignore(static_cast<std::streamsize>(offset - position_));
  } else {
    file_.seekg(static_cast<std::streamoff>(offset));
  }
  position_ = offset + size;
  return static_cast<bool>(
      file_.read(static_cast<char*>(into), static_cast<std::streamsize>(size)));
}

std::uint64_t RecordReader::next_mark(std::uint64_t from) {
  while (from + kMark.size() <= size_) {
    const std::size_t size = std::min<std::uint64_t>(buffer_.size(), size_ - from);
    if (!read_at(from, buffer_.data(), size)) break;
    const char* found =
        std::search(buffer_.data(), buffer_.data() + size, kMark.begin(), kMark.end());
    if (found != buffer_.data() + size) return from + (found - buffer_.data());
    from += size - kMark.size() + 1;
  }
  return size_;
}

std::uint32_t RecordReader::checksum_at(std::uint64_t offset, std::uint64_t size) {
  std::uint32_t checksum = 0;
  for (std::uint64_t done = 0; done < size && file_; done += buffer_.size()) {
    const std::size_t some = std::min<std::uint64_t>(buffer_.size(), size - done);
    if (read_at(offset + done, buffer_.data(), some)) {
      checksum = add_to(checksum, buffer_.data(), some);
    }
  }
  return checksum;
}

RecordListing RecordReader::list(const std::function<bool(const RecordLabel&)>& wanted) {
  RecordListing listing;
  RecordHeader header;
  for (std::uint64_t at = 0; at + sizeof header <= size_ && read_at(at, &header, sizeof header);) {
    const std::uint64_t body = at + sizeof header;
    if (header.checksum != checksum_of(header, at) || header.size > size_ - body) {
      at = next_mark(at + 1);
      continue;
    }
    const bool is_wanted = wanted(header.label);
    if (!is_wanted || checksum_at(body, header.size) == header.body_checksum) {
      if (is_wanted) listing.whole.push_back({header.label, body, header.size});
      listing.is_damaged = listing.is_damaged || at != listing.end;
      listing.end = body + header.size;
    }
    at = body + header.size;
  }
  // Else the rest would pass for a cut-off record, and be lost.
  if (file_.bad()) throw Error("Reading the checkpoint's journal " + path_ + " has failed.");
  listing.is_cut_off = listing.end < size_;
  return listing;
}

Part RecordReader::read(std::uint64_t offset, std::size_t size) {
  Part body = allocate_part(Element::bytes, size);
  if (!read_at(offset, body.data, size)) {
    throw Error("The checkpoint's journal " + path_ + " has changed while it was read.");
  }
  return body;
}

RecordWriter::RecordWriter(const std::string& path)
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (!file_) fail_with_errno();
  const Seconds deadline = monotonic_now() + kPatienceForLock;
  for (;; sleep_for(0.02)) {
    has_lock_ = flock(file_.get(), LOCK_EX | LOCK_NB) == 0;
    if (has_lock_ || errno != EWOULDBLOCK) break;
    if (monotonic_now() > deadline) throw std::system_error(EWOULDBLOCK, std::generic_category());
  }
  const SignalsBlocked blocked;
  syncer_ = std::thread([this] { keep_synced(); });
}

RecordWriter::~RecordWriter() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  has_news_.notify_one();
  syncer_.join();
  // A forked child may still have the descriptor.
  flock(file_.get(), LOCK_UN);
}

// A shared file system can take long over this, and the slaves must not wait for it.
void RecordWriter::keep_synced() {
  std::unique_lock lock(mutex_);
  while (!is_closing_ || is_dirty_) {
    has_news_.wait_for(lock, kBetweenSyncs, [this] { return is_closing_; });
    if (!std::exchange(is_dirty_, false)) continue;
    lock.unlock();
    fdatasync(file_.get());
    lock.lock();
  }
}

void RecordWriter::cut_at(std::uint64_t end) {
  end_ = end;
  if (ftruncate(file_.get(), static_cast<off_t>(end)) != 0) fail_with_errno();
}

void RecordWriter::append(RecordLabel label, const Payload& body) {
  RecordHeader header{kMark, label, body.size()};
  for (const Part& part : body.parts) {
    header.body_checksum = add_to(header.body_checksum, part.data, part.size);
  }
  header.checksum = checksum_of(header, end_);
  const SizeLimitSpared spared;
  std::uint64_t at = end_;
  try {
    write_at(file_, at, &header, sizeof header);
    at += sizeof header;
    for (const Part& part : body.parts)
      write_at(file_, std::exchange(at, at + part.size), part.data, part.size);
  } catch (const std::system_error&) {
    cut_at(end_);
    throw;
  }
  end_ = at;
  const std::lock_guard lock(mutex_);
  is_dirty_ = true;
}

bool is_being_written(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

void replace_file(const std::string& path, const std::string& draft, const std::string& text) {
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) fail_with_errno();
  const SizeLimitSpared spared;
  write_at(file, 0, text.data(), text.size());
  if (fdatasync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0) {
    fail_with_errno();
  }
}

}  // namespace rmpipp::checkpoint
