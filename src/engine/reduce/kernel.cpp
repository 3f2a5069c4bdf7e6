#include "engine/reduce/kernel.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace rmpipp::reduce {
namespace {

using Integer = std::int32_t;
using Wide = std::int64_t;

constexpr Integer kIntegerNa = std::numeric_limits<Integer>::min();
constexpr Wide kWideNa = std::numeric_limits<Wide>::min();
constexpr Wide kTooLarge = Wide{1} << 31U;
constexpr std::uint64_t kRealNaBits = 0x7FF00000000007A2;

// Operands may lie anywhere in a message, so nothing here assumes alignment.
template <class T>
T load(const void* data, std::size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(data) + index * sizeof value, sizeof value);
  return value;
}

template <class T>
void store(std::byte* data, std::size_t index, T value) {
  std::memcpy(data + index * sizeof value, &value, sizeof value);
}

// NA outranks NaN, which outranks any number.
enum class Absence : std::uint8_t { none, nan, na };

Absence absence(Integer value) { return value == kIntegerNa ? Absence::na : Absence::none; }

Absence absence(double value) {
  if (!std::isnan(value)) return Absence::none;
  const auto low_word = static_cast<std::uint32_t>(load<std::uint64_t>(&value));
  return low_word == static_cast<std::uint32_t>(kRealNaBits) ? Absence::na : Absence::nan;
}

// Which NaN the hardware passes on depends on the order of the operands, so it is chosen here.
[[gnu::cold]] double missing(double left, double right) {
  if (absence(left) == Absence::na || absence(right) == Absence::na) {
    return load<double>(&kRealNaBits);
  }
  return std::numeric_limits<double>::quiet_NaN();
}

double sum(double left, double right) {
  const double total = left + right;
  return std::isnan(total) ? missing(left, right) : total;
}

double product(double left, double right) {
  const double total = left * right;
  return std::isnan(total) ? missing(left, right) : total;
}

double larger(double left, double right) {
  if (std::isunordered(left, right)) return missing(left, right);
  if (left == right) return std::signbit(left) ? right : left;
  return std::max(left, right);
}

double smaller(double left, double right) {
  if (std::isunordered(left, right)) return missing(left, right);
  if (left == right) return std::signbit(left) ? left : right;
  return std::min(left, right);
}

Wide sum(Wide left, Wide right) {
  return left == kWideNa || right == kWideNa ? kWideNa : left + right;
}

// A product that is too large stays so, unless a zero comes.
Wide product(Wide left, Wide right) {
  if (left == kWideNa || right == kWideNa) return kWideNa;
  return std::clamp(left * right, -kTooLarge, kTooLarge);
}

Integer larger(Integer left, Integer right) {
  return left == kIntegerNa || right == kIntegerNa ? kIntegerNa : std::max(left, right);
}

Integer smaller(Integer left, Integer right) { return std::min(left, right); }

template <class T>
struct Placed {
  T value;
  T rank;
};

// Ties go to the lowest rank.
template <class T, Reduction kind>
Placed<T> extreme(Placed<T> left, Placed<T> right) {
  if (absence(left.value) != absence(right.value)) {
    return absence(left.value) > absence(right.value) ? left : right;
  }
  if (left.value > right.value) return kind == Reduction::maxloc ? left : right;
  if (left.value < right.value) return kind == Reduction::maxloc ? right : left;
  return left.rank < right.rank ? left : right;
}

template <class Lane, Lane (*operation)(Lane, Lane)>
void fold(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    store(out, i, operation(load<Lane>(left, i), load<Lane>(right, i)));
  }
}

// Sums of doubles are most of what users reduce. The test for NaN keeps the compiler from
// vectorising the loop above, so here it is made once for a whole block.
template <>
void fold<double, sum>(const std::byte* left, const std::byte* right, std::byte* out,
                       std::size_t count) {
  using Two = double __attribute__((vector_size(2 * sizeof(double))));
  constexpr std::size_t kBlock = 8;
  std::size_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    const auto add = [&](std::size_t pair) {
      return load<Two>(left, i / 2 + pair) + load<Two>(right, i / 2 + pair);
    };
    const Two first = add(0);
    const Two second = add(1);
    const Two third = add(2);
    const Two fourth = add(3);
    if (const Two all = first + second + third + fourth; std::isunordered(all[0], all[1])) {
      for (std::size_t j = i; j < i + kBlock; ++j) {
        store(out, j, sum(load<double>(left, j), load<double>(right, j)));
      }
      continue;
    }
    store(out, i / 2, first);
    store(out, i / 2 + 1, second);
    store(out, i / 2 + 2, third);
    store(out, i / 2 + 3, fourth);
  }
  for (; i < count; ++i) store(out, i, sum(load<double>(left, i), load<double>(right, i)));
}

template <class Lane, Lane (*operation)(Lane, Lane)>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
void fold_for_mpi(void* in, void* in_out, int* count, void* /*type*/) {
  auto* out = static_cast<std::byte*>(in_out);
  fold<Lane, operation>(static_cast<std::byte*>(in), out, out, static_cast<std::size_t>(*count));
}

void widen_integers(const std::byte* operand, Rank /*rank*/, std::byte* lanes, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = load<Integer>(operand, i);
    store(lanes, i, value == kIntegerNa ? kWideNa : Wide{value});
  }
}

void narrow_integers(const std::byte* lanes, std::byte* result, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = load<Wide>(lanes, i);
    const bool fits = value > -kTooLarge && value < kTooLarge;
    store(result, i, fits ? static_cast<Integer>(value) : kIntegerNa);
  }
}

template <class T>
void locate(const std::byte* operand, Rank rank, std::byte* lanes, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    store(lanes, i, Placed<T>{load<T>(operand, i), static_cast<T>(rank)});
  }
}

template <class Lane, Lane (*operation)(Lane, Lane)>
Kernel kernel(Element element, decltype(Kernel::widen) widen = nullptr,
              decltype(Kernel::narrow) narrow = nullptr) {
  return {element, sizeof(Lane), fold<Lane, operation>, fold_for_mpi<Lane, operation>,
          widen,   narrow};
}

// `Total` is the lane of sums and products of `T`.
template <class T, class Total>
Kernel kernel_of(Reduction reduction, Element element, decltype(Kernel::widen) widen,
                 decltype(Kernel::narrow) narrow) {
  switch (reduction) {
    case Reduction::sum:
      return kernel<Total, sum>(element, widen, narrow);
    case Reduction::prod:
      return kernel<Total, product>(element, widen, narrow);
    case Reduction::max:
      return kernel<T, larger>(element);
    case Reduction::min:
      return kernel<T, smaller>(element);
    case Reduction::maxloc:
      return kernel<Placed<T>, extreme<T, Reduction::maxloc>>(element, locate<T>);
    case Reduction::minloc:
      return kernel<Placed<T>, extreme<T, Reduction::minloc>>(element, locate<T>);
    case Reduction::none:
      break;
  }
  throw Error("A reduction needs an operation, such as \"sum\".");
}

template <class T, bool (*is_special)(T)>
bool none_is(const std::byte* operand, std::size_t count) {
  bool found = false;
  for (std::size_t i = 0; i < count; ++i) found |= is_special(load<T>(operand, i));
  return !found;
}

template <class T>
bool is_missing(T value) {
  return absence(value) != Absence::none;
}

// Which of two zeros MPI takes for the larger depends on their order.
bool is_hard_to_rank(double value) {
  return std::isnan(value) || (value == 0 && std::signbit(value));
}

Kernel with_builtin(Kernel kernel, const Fingerprint& fingerprint) {
  using Operator = mpi::Builtin::Operator;
  const bool is_real = fingerprint.type == Format::real;
  const auto offer = [&](Operator operation, decltype(Kernel::are_ordinary) are_ordinary) {
    kernel.builtin = {operation, is_real};
    kernel.are_ordinary = are_ordinary;
  };
  const auto none_missing = is_real ? none_is<double, is_missing> : none_is<Integer, is_missing>;
  const auto none_hard = none_is<double, is_hard_to_rank>;
  switch (fingerprint.reduction) {
    case Reduction::sum:
      offer(Operator::sum, none_missing);
      break;
    case Reduction::prod:
      // A product of integers would wrap round.
      if (is_real) offer(Operator::product, none_missing);
      break;
    case Reduction::max:
      offer(Operator::max, is_real ? none_hard : none_missing);
      break;
    case Reduction::min:
      // NA is the smallest integer.
      offer(Operator::min, is_real ? none_hard : nullptr);
      break;
    default:
      break;
  }
  return kernel;
}

}  // namespace

Kernel kernel_for(const Fingerprint& fingerprint) {
  if (fingerprint.type == Format::real) {
    return with_builtin(
        kernel_of<double, double>(fingerprint.reduction, Element::real, nullptr, nullptr),
        fingerprint);
  }
  if (fingerprint.type == Format::integer) {
    return with_builtin(kernel_of<Integer, Wide>(fingerprint.reduction, Element::integer,
                                                 widen_integers, narrow_integers),
                        fingerprint);
  }
  throw Error("Only integers (type 1) and doubles (type 2) can be reduced.");
}

}  // namespace rmpipp::reduce
