// Runs of bytes that pass through a conduit piece by piece.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/payload.h"
#include "link/conduit.h"

namespace rmpipp {

// The bytes of a frame, not counting the parts that it describes.
constexpr std::uint64_t kMaxFrame = std::uint64_t{1} << 30U;

class OutputQueue {
 public:
  // Sends a length and then the bytes. The queue must be empty. Throws Error beyond kMaxFrame.
  void start_frame(Bytes frame);
  void add(Part part) { parts_.push_back(std::move(part)); }

  // True once everything is written.
  bool advance(Conduit& conduit);
  [[nodiscard]] bool empty() const { return frame_.empty() && next_ == parts_.size(); }

 private:
  Bytes frame_;
  std::size_t length_done_ = 0;
  std::vector<Part> parts_;
  std::size_t next_ = 0;
  std::size_t done_ = 0;
};

class InputQueue {
 public:
  // The bytes of a part without data are discarded.
  void add(Part part) { parts_.push_back(std::move(part)); }
  // True once everything is read.
  bool advance(Conduit& conduit);

 private:
  std::vector<Part> parts_;
  std::size_t next_ = 0;
  std::size_t done_ = 0;
};

// Grows only as bytes arrive, so a damaged length cannot cause a large allocation.
class FrameReader {
 public:
  // True once the frame is whole.
  bool advance(Conduit& conduit);
  [[nodiscard]] Reader reader() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::uint64_t length_ = 0;
  std::size_t length_done_ = 0;
  Bytes bytes_;
};

}  // namespace rmpipp
