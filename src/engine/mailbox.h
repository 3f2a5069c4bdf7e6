// Users' messages that have arrived, and the receives that wait for them.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "engine/transport/message.h"

namespace rmpipp {

struct Mail {
  Rank from = 0;
  Tag tag = 0;
  CommId comm{};
  Era era{};
  std::uint64_t serial = 0;  // order of arrival
  Payload payload;
  std::string problem;
};

// A receive or a probe. Ranks are the job's.
struct Claim {
  Need need;
  Era era{};  // in which it was made
  Format expected = Format::raw;
  Count capacity = kAnyCount;
  std::optional<Item> item;  // set when it is over
};

class Mailbox {
 public:
  // False if a restart lies between the claim's era and the mail's.
  using SameLife = std::function<bool(const Claim&, const Mail&)>;
  explicit Mailbox(SameLife same_life) : same_life_(std::move(same_life)) {}

  void deliver(Mail mail);
  // Makes it its sender's oldest message again.
  void put_back(Mail mail) { by_sender_[mail.from].push_front(std::move(mail)); }
  // Claims are served in the order in which they are posted. One that its owner drops is gone.
  void post(const std::shared_ptr<Claim>& claim);
  [[nodiscard]] bool has_claim_on(CommId comm) const;
  std::optional<Item> peek(const Claim& claim);

  void discard(const std::function<bool(const Mail&)>& is_void);
  [[nodiscard]] std::vector<Unread> unread() const;

 private:
  using Queue = std::list<Mail>;
  struct Found {
    Queue* queue = nullptr;
    Queue::iterator mail;
  };

  [[nodiscard]] bool matches(const Claim& claim, const Mail& mail) const;
  Found find(const Claim& claim);

  SameLife same_life_;
  std::map<Rank, Queue> by_sender_;
  std::list<std::weak_ptr<Claim>> claims_;
  std::uint64_t arrived_ = 0;
};

}  // namespace rmpipp
