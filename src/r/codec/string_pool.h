// Each distinct string of an object travels once, and is referred to by its number.
#pragma once

#include <Rinternals.h>

#include <cstdint>
#include <vector>

#include "r/codec/growing_bytes.h"

namespace rmpipp::codec {

using StringNumber = std::uint32_t;

// R keeps one CHARSXP for each text and encoding, so its address identifies it. The caller keeps
// the strings alive.
class StringPool {
 public:
  StringNumber number_of(SEXP string) {
    const Slot& slot = slot_for(string);
    return slot.string == string ? slot.number : add(string);
  }

  // Writes a StringNumber for each string. `numbers` need not be aligned.
  void number_all(const SEXP* strings, std::size_t count, std::byte* numbers);

  [[nodiscard]] StringNumber count() const { return count_; }
  // The strings, and then the name of the native encoding if the meaning of any depends on it.
  void write_to(GrowingBytes& into) const;

 private:
  struct Slot {
    SEXP string = nullptr;
    StringNumber number = 0;
  };

  // Open addressing with Fibonacci hashing.
  [[nodiscard]] std::size_t home_of(SEXP string) const {
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15U;
    return (reinterpret_cast<std::uintptr_t>(string) * kGoldenRatio) >> (64U - bits_);
  }

  Slot& slot_for(SEXP string) {
    std::size_t index = home_of(string);
    while (slots_[index].string != string && slots_[index].string != nullptr) {
      index = (index + 1) & ((std::size_t{1} << bits_) - 1);
    }
    return slots_[index];
  }

  StringNumber add(SEXP string);
  void grow();

  unsigned bits_ = 5;
  std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << bits_);
  StringNumber count_ = 0;
  GrowingBytes bytes_;
  bool depends_on_locale_ = false;
};

// The `count` strings of a pool's bytes, as an unprotected character vector. As in R's reader,
// unmarked ones are translated if the sender's native encoding is not this one's.
SEXP read_strings(Reader reader, std::uint64_t count);

}  // namespace rmpipp::codec
