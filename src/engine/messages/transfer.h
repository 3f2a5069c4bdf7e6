// A send, a receive or a probe that is under way.
#pragma once

#include <optional>

#include "engine/waiting/waiter.h"

namespace rmpipp {

class Transfer {
 public:
  Transfer() = default;
  // One that is over at once.
  explicit Transfer(Item item) : item_(std::move(item)) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  virtual ~Transfer() = default;

  // Never blocks.
  bool is_over() { return item_ || (item_ = poll()); }
  // What came of it; nothing until is_over() has been true.
  std::optional<Item>& item() { return item_; }

  // Of the job that can judge a wait for this; null if none can.
  [[nodiscard]] virtual Waiter* waiter() const { return nullptr; }
  // Adds what it still needs.
  virtual void describe(Wait& /*wait*/) const {}
  // The deaths for which it can never end.
  [[nodiscard]] virtual std::vector<Death> deaths() const { return {}; }
  // True if it gets nowhere unless is_over() is called.
  [[nodiscard]] virtual bool needs_polling() const { return false; }
  // True if it is a plain receive that has found its message.
  [[nodiscard]] virtual bool is_matched() const { return false; }
  // Ends a receive that has no message yet.
  virtual void cancel() {}
  // A fault has ended the wait for it, and a message that came with that stays to be read.
  virtual void give_up() {}

 private:
  virtual std::optional<Item> poll() { return std::nullopt; }

  std::optional<Item> item_;
};

}  // namespace rmpipp
