// A part that still lies in a process that waits for this one. Others on the host can read it
// there, so this process makes its own copy only when it has to.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/payload.h"
#include "os/remote_memory.h"

namespace rmpipp {

// The lender's token holds only for as long as its memory does. So a read counts if can_read() is
// true after it.
class Loan final : public Storage {
 public:
  // `own` is the room for the copy.
  Loan(Origin lender, std::uint64_t address, Part own)
      : lender_(lender), address_(address), own_(std::move(own)) {}

  // Null for any other part.
  static Loan* of(const Part& part) { return dynamic_cast<Loan*>(part.storage.get()); }
  static bool is_uncopied(const Part& part) {
    return of(part) != nullptr && !of(part)->is_copied();
  }

  [[nodiscard]] const Origin& lender() const { return lender_; }
  [[nodiscard]] std::uint64_t address() const { return address_; }
  [[nodiscard]] std::size_t copied() const { return copied_; }
  [[nodiscard]] bool is_copied() const { return copied_ == own_.size; }
  // True if the lender ended before the copy was made.
  [[nodiscard]] bool is_lost() const { return lost_; }
  [[nodiscard]] bool is_open() const { return !is_copied() && !lost_; }

  // Copies about a millisecond's worth.
  void copy_some() {
    constexpr std::size_t kSlice = std::size_t{4} << 20U;
    const std::size_t size = std::min(kSlice, own_.size - copied_);
    lost_ = !read_remote(lender_.pid, address_ + copied_, own_.data + copied_, size) ||
            !can_read(lender_);
    if (!lost_) copied_ += size;
  }

 private:
  Origin lender_;
  std::uint64_t address_;
  Part own_;
  std::size_t copied_ = 0;
  bool lost_ = false;
};

}  // namespace rmpipp
