// Draws that depend on the seed alone, unlike those of the standard distributions.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace rmpipp::sim {

class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}

  // From `low` to `high`, both included.
  int between(int low, int high) { return low + static_cast<int>(bits_() % (high - low + 1)); }
  double fraction() { return static_cast<double>(bits_() >> 11U) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  // Each order of magnitude is as likely as any other.
  double spread(double low, double high) { return low * std::pow(high / low, fraction()); }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits_() % choices.size()];
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace rmpipp::sim
