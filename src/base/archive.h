// Turns plain structs into bytes and back, in native byte order. Reading checks every length
// against the bytes that are left, so damaged input cannot cause a large allocation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/error.h"

// Lists the members of a struct that travel. An enum with named values travels if it has a
// `last_of()` overload; a strong integer type (an enum without values) needs none.
#define RMPIPP_FIELDS(...)                        \
  auto fields() { return std::tie(__VA_ARGS__); } \
  auto fields() const { return std::tie(__VA_ARGS__); }

namespace rmpipp {

using Bytes = std::vector<std::byte>;

template <class T>
constexpr bool is_scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T, class = void>
inline constexpr bool has_last_value = false;
template <class T>
inline constexpr bool has_last_value<T, std::void_t<decltype(last_of(T{}))>> = true;

class Writer {
 public:
  // Writes into the memory of `spare`, so that a run of small messages allocates nothing.
  explicit Writer(Bytes spare = {}) : bytes_(std::move(spare)) {}

  void append(const void* data, std::size_t size) {
    if (size > bytes_.size() - size_) return grow_by(static_cast<const std::byte*>(data), size);
    if (size > 0) std::memcpy(bytes_.data() + size_, data, size);
    size_ += size;
  }

  template <class T>
  void put(const T& value) {
    if constexpr (is_scalar<T>) {
      append(&value, sizeof value);
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([this](const auto&... field) { (put(field), ...); }, value.fields());
    }
  }
  void put(const std::string& text) {
    put(std::uint64_t{text.size()});
    append(text.data(), text.size());
  }
  template <class T>
  void put(const std::vector<T>& values) {
    put(std::uint64_t{values.size()});
    for (const T& value : values) put(value);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class... T>
  void put(const std::variant<T...>& value) {
    put(static_cast<std::uint8_t>(value.index()));
    std::visit([this](const auto& alternative) { put(alternative); }, value);
  }

  Bytes& bytes() {
    bytes_.resize(size_);
    return bytes_;
  }

 private:
  [[gnu::noinline]] void grow_by(const std::byte* data, std::size_t size) {
    constexpr std::size_t kAhead = 256;
    bytes_.resize(size_);
    size_ += size;
    if (bytes_.capacity() < size_ + kAhead) bytes_.reserve(size_ + size_ / 2 + kAhead);
    bytes_.insert(bytes_.end(), data, data + size);
    bytes_.resize(size_ + kAhead);
  }

  Bytes bytes_;
  std::size_t size_ = 0;  // the rest is room
};

class Reader {
 public:
  Reader(const std::byte* data, std::size_t size) : next_(data), left_(size) {}

  [[nodiscard]] std::size_t left() const { return left_; }

  const std::byte* take(std::size_t size) {
    if (size > left_) throw Malformed("it ends too early");
    const std::byte* taken = next_;
    next_ += size;
    left_ -= size;
    return taken;
  }

  template <class T>
  T get() {
    T value{};
    get(value);
    return value;
  }

  template <class T>
  void get(T& value) {
    if constexpr (is_scalar<T>) {
      std::memcpy(&value, take(sizeof value), sizeof value);
      if constexpr (has_last_value<T>) {
        if (value > last_of(T{})) throw Malformed("it holds an unknown code");
      }
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([this](auto&... field) { (get(field), ...); }, value.fields());
    }
  }
  void get(bool& value) { value = get<std::uint8_t>() != 0; }
  void get(std::string& text) {
    const auto size = get<std::uint64_t>();
    text.assign(reinterpret_cast<const char*>(take(size)), size);
  }
  template <class T>
  void get(std::vector<T>& values) {
    const auto size = get<std::uint64_t>();
    if (size > left_) throw Malformed("a list is longer than the message");
    values.clear();
    for (std::uint64_t i = 0; i < size; ++i) values.push_back(get<T>());
  }
  template <class T>
  void get(std::optional<T>& value) {
    value.reset();
    if (get<bool>()) get(value.emplace());
  }
  template <class... T>
  void get(std::variant<T...>& value) {
    const auto index = get<std::uint8_t>();
    if (index >= sizeof...(T)) throw Malformed("it is of an unknown kind");
    std::uint8_t candidate = 0;
    ((candidate++ == index ? get(value.template emplace<T>()) : void()), ...);
  }

 private:
  const std::byte* next_;
  std::size_t left_;
};

}  // namespace rmpipp
