#include "link/stream.h"

#include <algorithm>
#include <utility>

namespace rmpipp {

void OutputQueue::start_frame(Bytes frame) {
  if (frame.size() > kMaxFrame) {
    throw Error("the description of this call takes over 1 GiB. Send the data in several calls.");
  }
  frame_ = std::move(frame);
  length_done_ = 0;
  done_ = 0;
}

bool OutputQueue::advance(Conduit& conduit) {
  if (!frame_.empty()) {
    const std::uint64_t length = frame_.size();
    length_done_ += conduit.write(reinterpret_cast<const std::byte*>(&length) + length_done_,
                                  sizeof length - length_done_);
    if (length_done_ < sizeof length) return false;
    done_ += conduit.write(frame_.data() + done_, length - done_);
    if (done_ < length) return false;
    frame_.clear();
    done_ = 0;
  }
  for (; next_ < parts_.size(); ++next_, done_ = 0) {
    const Part& part = parts_[next_];
    done_ += conduit.write(part.data + done_, part.size - done_);
    if (done_ < part.size) return false;
  }
  return true;
}

bool InputQueue::advance(Conduit& conduit) {
  for (; next_ < parts_.size(); ++next_, done_ = 0) {
    const Part& part = parts_[next_];
    done_ += conduit.read(part.data == nullptr ? nullptr : part.data + done_, part.size - done_);
    if (done_ < part.size) return false;
  }
  return true;
}

bool FrameReader::advance(Conduit& conduit) {
  length_done_ += conduit.read(reinterpret_cast<std::byte*>(&length_) + length_done_,
                               sizeof length_ - length_done_);
  if (length_done_ < sizeof length_) return false;
  if (length_ > kMaxFrame) throw Malformed("its length is out of range");
  const std::size_t done = bytes_.size();
  const std::size_t more = std::min(conduit.readable(), length_ - done);
  bytes_.resize(done + more);
  if (conduit.read(bytes_.data() + done, more) < more) throw Malformed("the link lost bytes");
  return bytes_.size() == length_;
}

}  // namespace rmpipp
