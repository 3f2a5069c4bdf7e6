// R's own serialization, in native byte order, to and from parts. For use inside with_r().
#pragma once

#include <Rinternals.h>

#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "r/codec/growing_bytes.h"

namespace rmpipp::codec {

// Views of large vectors, by the address of their first element.
using LargeVectors = std::unordered_map<const void*, Part>;

// Copies what R writes, except for the contents of `large` vectors, which R hands out in place.
class StreamWriter {
 public:
  explicit StreamWriter(LargeVectors large) : large_(std::move(large)) {}

  void write(SEXP value);
  // Adds copied and borrowed parts by turns, starting with a copied one.
  void move_to(std::vector<Part>& parts);

 private:
  struct Stretch {
    std::size_t offset;  // among the copied bytes
    const Part* vector;
    std::size_t size;
  };

  void take(const std::byte* data, std::size_t size);
  bool borrow(const std::byte* data, std::size_t size);

  LargeVectors large_;
  GrowingBytes copied_;
  std::vector<Stretch> stretches_;
  bool out_of_memory_ = false;
};

// Covers the sizes of a StreamWriter's parts and the copied bytes. The borrowed ones are mere
// numbers to R, and reading them would cost as much as sending them.
std::uint64_t stream_checksum(const std::vector<Part>& parts, std::size_t first);

// The object in the parts from `first` on, unprotected. R trusts them, so check them before.
// Sets `needs_revival` if it may hold work for revive().
SEXP read_stream(const std::vector<Part>& parts, std::size_t first, bool& needs_revival);

// Runs R's serializer. `sink(data, size)` must not throw; `hook` is R's persistence hook.
template <class Sink>
void serialize_to(Sink sink, SEXP value, SEXP (*hook)(SEXP, SEXP) = nullptr,
                  SEXP hook_data = R_NilValue) {
  constexpr int kVersion = 3;
  R_outpstream_st stream{};
  R_InitOutPStream(
      &stream, &sink, R_pstream_binary_format, kVersion, nullptr,
      [](R_outpstream_t self, void* data, int size) {
        R_CheckStack();  // R's serializer recurses without looking
        (*static_cast<Sink*>(self->data))(static_cast<const std::byte*>(data),
                                          static_cast<std::size_t>(size));
      },
      hook, hook_data);
  R_Serialize(value, &stream);
}

// Reads parts as if they were end to end.
class PartCursor {
 public:
  PartCursor(const std::vector<Part>& parts, std::size_t first);

  [[nodiscard]] std::size_t left() const { return left_; }

  // False if there are too few bytes. Skips them if `into` is null.
  bool read(void* into, std::size_t size) {
    if (size > here_ || size == 0) return read_across(static_cast<std::byte*>(into), size);
    if (into != nullptr) std::memcpy(into, next_, size);
    advance(size);
    return true;
  }

 private:
  bool read_across(std::byte* into, std::size_t size);
  void advance(std::size_t size) {
    next_ += size;
    here_ -= size;
    left_ -= size;
  }

  const Part* next_part_;
  const std::byte* next_ = nullptr;
  std::size_t here_ = 0;  // left in the current part
  std::size_t left_ = 0;
};

}  // namespace rmpipp::codec
