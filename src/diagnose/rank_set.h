// A set of ranks as runs, so that "everybody but me" costs the same in a job of any size.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "protocol/state.h"

namespace rmpipp {

class RankSet {
 public:
  RankSet() = default;
  // The runs may overlap, be empty and come in any order.
  explicit RankSet(std::vector<Group> runs);
  explicit RankSet(const std::vector<Rank>& ranks);

  [[nodiscard]] const std::vector<Group>& runs() const { return runs_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::vector<Rank> list() const;
  // "1-4,7". A long list is cut short and ends in "...".
  [[nodiscard]] std::string text() const;

 private:
  std::vector<Group> runs_;
  std::size_t size_ = 0;
};

}  // namespace rmpipp
