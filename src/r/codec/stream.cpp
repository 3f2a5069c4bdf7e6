#include "r/codec/stream.h"

#include "r/codec/codec.h"
#include "r/codec/packing.h"
#include "r/codec/revival.h"
#include "r/codec/tree.h"

namespace rmpipp::codec {
namespace {

struct StreamSource {
  PartCursor cursor;
  bool& needs_revival;
};

void read_bytes(R_inpstream_t stream, void* into, int size) {
  R_CheckStack();
  auto& source = *static_cast<StreamSource*>(stream->data);
  if (size < 0 || !source.cursor.read(into, size)) {
    Rf_error("a damaged message arrived: it ends too early");
  }
  // R reads a string in one piece.
  const std::string_view piece(static_cast<const char*>(into), size);
  if (piece == kSelfReference || piece == kHashTableClass || piece == kStandInClass) {
    source.needs_revival = true;
  }
}

int read_char(R_inpstream_t stream) {
  unsigned char byte = 0;
  read_bytes(stream, &byte, 1);
  return byte;
}

}  // namespace

void StreamWriter::write(SEXP value) {
  serialize_to([this](const std::byte* data, std::size_t size) { take(data, size); }, value);
  if (out_of_memory_) throw std::bad_alloc();
}

void StreamWriter::take(const std::byte* data, std::size_t size) {
  if (out_of_memory_) return;
  try {
    if (large_.empty() || !borrow(data, size)) copied_.append(data, size);
  } catch (const std::bad_alloc&) {
    out_of_memory_ = true;  // an exception must not pass through R's frames
  }
}

bool StreamWriter::borrow(const std::byte* data, std::size_t size) {
  if (!stretches_.empty() && stretches_.back().offset == copied_.size()) {
    Stretch& stretch = stretches_.back();
    if (data != stretch.vector->data + stretch.size || size > stretch.vector->size - stretch.size)
      return false;
    stretch.size += size;
    return true;
  }
  constexpr std::size_t kSmallestPiece = 4096;  // R's pieces are larger, unless the vector is not
  if (size < std::min(kSmallestPiece, segment_threshold())) return false;
  const auto found = large_.find(data);
  if (found == large_.end() || size > found->second.size) return false;
  stretches_.push_back({copied_.size(), &found->second, size});
  return true;
}

void StreamWriter::move_to(std::vector<Part>& parts) {
  const Part copied = copied_.release();
  std::size_t done = 0;
  const auto add_copied = [&](std::size_t end) {
    if (end > done)
      parts.push_back({Element::bytes, copied.data + done, end - done, copied.storage});
    done = end;
  };
  for (const Stretch& stretch : stretches_) {
    add_copied(stretch.offset);
    parts.push_back({Element::bytes, stretch.vector->data, stretch.size, stretch.vector->storage});
  }
  add_copied(copied.size);
}

std::uint64_t stream_checksum(const std::vector<Part>& parts, std::size_t first) {
  constexpr std::uint64_t kPrime = 0x100000001B3U;
  std::uint64_t sum = 0;
  for (std::size_t i = first; i < parts.size(); ++i) {
    const bool copied = (i - first) % 2 == 0;
    sum = sum * kPrime + (copied ? checksum(parts[i].data, parts[i].size) : parts[i].size);
  }
  return sum;
}

SEXP read_stream(const std::vector<Part>& parts, std::size_t first, bool& needs_revival) {
  StreamSource source{{parts, first}, needs_revival};
  R_inpstream_st stream{};
  R_InitInPStream(&stream, &source, R_pstream_any_format, read_char, read_bytes, nullptr,
                  R_NilValue);
  return R_Unserialize(&stream);
}

PartCursor::PartCursor(const std::vector<Part>& parts, std::size_t first)
    : next_part_(parts.data() + first) {
  for (std::size_t i = first; i < parts.size(); ++i) left_ += parts[i].size;
}

bool PartCursor::read_across(std::byte* into, std::size_t size) {
  if (size > left_) return false;
  for (std::size_t done = 0; done < size;) {
    while (here_ == 0) {
      next_ = next_part_->data;
      here_ = next_part_->size;
      ++next_part_;
    }
    const std::size_t piece = std::min(size - done, here_);
    if (into != nullptr) std::memcpy(into + done, next_, piece);
    advance(piece);
    done += piece;
  }
  return true;
}

}  // namespace rmpipp::codec
