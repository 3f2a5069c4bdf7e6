#include <cmath>
#include <cstring>
#include <limits>

#include "engine/reduce/kernel.h"
#include "units/checks.h"

namespace rmpipp::units {
namespace {

using Integers = std::vector<std::int32_t>;
constexpr std::int32_t kMost = std::numeric_limits<std::int32_t>::max();
constexpr std::int32_t kNa = std::numeric_limits<std::int32_t>::min();

// The result for one operand of each rank, folded from the last rank down.
template <class T>
std::vector<T> reduced(Reduction reduction, const std::vector<std::vector<T>>& operands) {
  Fingerprint print;
  print.type = std::is_integral_v<T> ? Format::integer : Format::real;
  print.reduction = reduction;
  const reduce::Kernel kernel = reduce::kernel_for(print);
  const std::size_t count = operands[0].size();
  Bytes total;
  for (auto rank = static_cast<Rank>(operands.size()) - 1; rank >= 0; --rank) {
    const auto* operand = reinterpret_cast<const std::byte*>(operands[rank].data());
    Bytes lanes(operand, operand + count * sizeof(T));
    lanes.resize(count * kernel.lane_size);
    if (kernel.widen != nullptr) kernel.widen(operand, rank, lanes.data(), count);
    if (!total.empty()) kernel.fold(total.data(), lanes.data(), lanes.data(), count);
    total = lanes;
  }
  if (kernel.narrow != nullptr) kernel.narrow(Bytes(total).data(), total.data(), count);
  std::vector<T> result(kernel.result_size(count) / sizeof(T));
  std::memcpy(result.data(), total.data(), kernel.result_size(count));
  return result;
}

std::vector<std::uint64_t> bits_of(const std::vector<double>& numbers) {
  std::vector<std::uint64_t> bits(numbers.size());
  std::memcpy(bits.data(), numbers.data(), numbers.size() * sizeof(double));
  return bits;
}

double real_na() {
  const std::uint64_t bits = 0x7FF00000000007A2;
  double value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace

TEST_CASE("integers overflow only if their final result does") {
  CHECK(reduced<int>(Reduction::sum, {{-kMost, 0, 0}, {kMost, kMost, kNa}, {kMost, 1, 1}}) ==
        Integers{kMost, kNa, kNa});
  CHECK(reduced<int>(Reduction::prod, {{0, 1, 0}, {kMost, 2, kNa}, {kMost, 3, 1}, {kMost, 4, 1}}) ==
        Integers{0, 24, kNa});
  CHECK(reduced<int>(Reduction::max, {{1, kNa}, {2, 2}}) == Integers{2, kNa});
  CHECK(reduced<int>(Reduction::min, {{1, kNa}, {2, 2}}) == Integers{1, kNa});
}

TEST_CASE("a tie for an extreme goes to the lowest rank") {
  const std::vector<Integers> operands{{1, 1}, {7, 1}, {7, kNa}};
  CHECK(reduced(Reduction::maxloc, operands) == Integers{7, 1, kNa, 2});
  CHECK(reduced<double>(Reduction::minloc, {{3}, {2}, {2}}) == std::vector<double>{2, 1});
}

TEST_CASE("doubles fold to the same bits in either order, and NA outranks NaN") {
  const double nan = std::nan("");
  const std::vector<double> awkward{0.0, -0.0, 0.1, INFINITY, -INFINITY, nan, -nan, real_na(), 3};
  std::vector<double> left;
  std::vector<double> right;
  for (const double one : awkward) {
    left.insert(left.end(), awkward.size(), one);
    right.insert(right.end(), awkward.begin(), awkward.end());
  }
  for (const Reduction kind : {Reduction::sum, Reduction::prod, Reduction::max, Reduction::min}) {
    CAPTURE(kind);
    CHECK(bits_of(reduced<double>(kind, {left, right})) ==
          bits_of(reduced<double>(kind, {right, left})));
    CHECK(bits_of(reduced<double>(kind, {{nan}, {real_na()}})) == bits_of({real_na()}));
  }
}

TEST_CASE("a sum of doubles is the same in whole blocks and in the rest") {
  std::vector<double> numbers(19);
  std::vector<double> doubled(19);
  for (int i = 0; i < 19; ++i) doubled[i] = 2 * (numbers[i] = i);
  numbers[10] = doubled[10] = real_na();
  CHECK(bits_of(reduced<double>(Reduction::sum, {numbers, numbers})) == bits_of(doubled));
}

TEST_CASE("MPI's own operation is offered only where it gives R's answer") {
  const auto suits = [](Reduction reduction, const auto& operand) {
    Fingerprint print;
    print.type = sizeof operand[0] == sizeof(double) ? Format::real : Format::integer;
    print.reduction = reduction;
    const reduce::Kernel kernel = reduce::kernel_for(print);
    const auto* bytes = reinterpret_cast<const std::byte*>(operand.data());
    return kernel.builtin &&
           (kernel.are_ordinary == nullptr || kernel.are_ordinary(bytes, operand.size()));
  };
  using Reals = std::vector<double>;
  for (const Reduction reduction :
       {Reduction::sum, Reduction::prod, Reduction::max, Reduction::min}) {
    const bool is_extreme = reduction == Reduction::max || reduction == Reduction::min;
    CHECK(suits(reduction, Reals{1, 0, -HUGE_VAL}));
    CHECK_FALSE(suits(reduction, Reals{1, real_na()}));
    CHECK_FALSE(suits(reduction, Reals{std::nan(""), 1}));
    CHECK(suits(reduction, Reals{-0.0}) == !is_extreme);
    CHECK(suits(reduction, Integers{1, kMost}) == (reduction != Reduction::prod));
    CHECK(suits(reduction, Integers{1, kNa}) == (reduction == Reduction::min));
  }
  CHECK_FALSE(suits(Reduction::maxloc, Reals{1}));
}

}  // namespace rmpipp::units
