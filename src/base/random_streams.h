// Streams of L'Ecuyer's generator MRG32k3a, as parallel::nextRNGStream() makes them, and
// substreams.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace rmpipp {

// One of the generator's two linear recurrences: three words that a matrix moves on.
template <std::uint64_t kModulus>
class Recurrence {
 public:
  using Words = std::array<std::uint64_t, 3>;

  // The newest word is a * oldest + b * middle + c * newest.
  Recurrence(std::uint64_t a, std::uint64_t b, std::uint64_t c)
      : rows_{{{0, 1, 0}, {0, 0, 1}, {a, b, c}}} {}

  [[nodiscard]] Words move(const Words& words) const {
    return {dot(rows_[0], words), dot(rows_[1], words), dot(rows_[2], words)};
  }

  // The recurrence that moves 2^`times` as far.
  [[nodiscard]] Recurrence doubled(int times = 1) const {
    Recurrence result = *this;
    for (; times > 0; --times) {
      const Recurrence half = result;
      for (std::size_t j = 0; j < 3; ++j) {
        const Words column = half.move({half.rows_[0][j], half.rows_[1][j], half.rows_[2][j]});
        for (std::size_t i = 0; i < 3; ++i) result.rows_[i][j] = column[i];
      }
    }
    return result;
  }

  [[nodiscard]] Words move(Words words, std::uint64_t times) const {
    for (Recurrence power = *this; times > 0; times /= 2, power = power.doubled()) {
      if (times % 2 == 1) words = power.move(words);
    }
    return words;
  }

 private:
  static std::uint64_t dot(const Words& x, const Words& y) {
    return (x[0] * y[0] % kModulus + x[1] * y[1] % kModulus + x[2] * y[2] % kModulus) % kModulus;
  }

  std::array<Words, 3> rows_;
};

class RandomStream {
 public:
  static constexpr int kWords = 6;
  // They are 2 to this power draws apart.
  enum class Spacing : std::uint8_t { substreams = 76, streams = 127 };

  // R holds the unsigned words in ints.
  RandomStream(const int* words, Spacing spacing) : jumps_(&jumps(spacing)) {
    for (std::size_t i = 0; i < 3; ++i) {
      first_[i] = static_cast<std::uint32_t>(words[i]);
      second_[i] = static_cast<std::uint32_t>(words[i + 3]);
    }
  }

  void store(int* words) const {
    for (std::size_t i = 0; i < 3; ++i) {
      words[i] = static_cast<int>(static_cast<std::uint32_t>(first_[i]));
      words[i + 3] = static_cast<int>(static_cast<std::uint32_t>(second_[i]));
    }
  }

  void next() {
    first_ = jumps_->first.move(first_);
    second_ = jumps_->second.move(second_);
  }

  // The same as `streams` calls of next(), in logarithmic time.
  void skip(std::uint64_t streams) {
    first_ = jumps_->first.move(first_, streams);
    second_ = jumps_->second.move(second_, streams);
  }

 private:
  static constexpr std::uint64_t kFirstModulus = 4294967087;
  static constexpr std::uint64_t kSecondModulus = 4294944443;
  using First = Recurrence<kFirstModulus>;
  using Second = Recurrence<kSecondModulus>;

  struct Jumps {
    explicit Jumps(Spacing spacing)
        : first(First(kFirstModulus - 810728, 1403580, 0).doubled(static_cast<int>(spacing))),
          second(Second(kSecondModulus - 1370589, 0, 527612).doubled(static_cast<int>(spacing))) {}
    First first;
    Second second;
  };

  static const Jumps& jumps(Spacing spacing) {
    static const Jumps streams(Spacing::streams);
    static const Jumps substreams(Spacing::substreams);
    return spacing == Spacing::streams ? streams : substreams;
  }

  const Jumps* jumps_;
  First::Words first_{};
  Second::Words second_{};
};

}  // namespace rmpipp
