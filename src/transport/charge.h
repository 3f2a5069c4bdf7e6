#pragma once

#include <cstdint>
#include <utility>

namespace rmpipp {

// What a rank holds of messages that nothing has asked for.
struct Holdings {
  std::uint64_t bytes = 0;
  std::uint64_t commands = 0;
  bool has_changed = false;  // so that something may fit now
};

// One message's share of that, for as long as it is held.
class Charge {
 public:
  Charge() = default;
  Charge(Holdings& holdings, std::uint64_t bytes, bool is_command)
      : holdings_(&holdings), bytes_(bytes), commands_(is_command ? 1 : 0) {
    holdings.bytes += bytes_;
    holdings.commands += commands_;
  }
  Charge(Charge&& other) noexcept { *this = std::move(other); }
  Charge& operator=(Charge&& other) noexcept {
    std::swap(holdings_, other.holdings_);
    std::swap(bytes_, other.bytes_);
    std::swap(commands_, other.commands_);
    return *this;
  }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() {
    if (holdings_ == nullptr) return;
    *holdings_ = {holdings_->bytes - bytes_, holdings_->commands - commands_, true};
  }

 private:
  Holdings* holdings_ = nullptr;
  std::uint64_t bytes_ = 0;
  std::uint64_t commands_ = 0;
};

}  // namespace rmpipp
