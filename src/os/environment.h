// Environment variables that are read before every message, where getenv() would be too slow.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

namespace rmpipp {

template <std::size_t N>
class WatchedVariables {
 public:
  using Strings = std::array<const char*, N>;

  explicit WatchedVariables(const Strings& names) : names_(names) {}

  // Null for a variable that is not set.
  const Strings& values() {
    if (!is_current()) {
      entries_.clear();
      for (char** entry = environ; *entry != nullptr; ++entry) entries_.push_back(*entry);
      entries_.push_back(nullptr);
      std::transform(names_.begin(), names_.end(), values_.begin(), std::getenv);
    }
    return values_;
  }

 private:
  // Setting a variable gives its entry a new address. The final null ends the comparison in time.
  [[nodiscard]] bool is_current() const {
    return !entries_.empty() &&
           std::mismatch(entries_.begin(), entries_.end(), environ).first == entries_.end();
  }

  Strings names_;
  Strings values_{};
  std::vector<char*> entries_;
};

}  // namespace rmpipp
