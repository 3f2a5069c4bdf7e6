#include "engine/messages/messenger.h"

namespace rmpipp {

class Messenger::Sending final : public Transfer {
 public:
  Sending(Messenger& owner, Rank to, SerialRange sent) : owner_(owner), to_(to), sent_(sent) {}

  [[nodiscard]] Waiter* waiter() const override { return &owner_.waiter_; }
  void describe(Wait& wait) const override {
    wait.kind = WaitKind::transfer;
    wait.needs.push_back(moving_with(to_));
  }

 private:
  std::optional<Item> poll() override {
    const Wire& wire = owner_.wire_;
    // A supervisor goes on sending while its R computes.
    const bool is_safe =
        owner_.context_.host->is_supervisor() && wire.is_buffered(to_, sent_.first);
    if (!is_safe && !wire.undelivered(sent_).empty()) return std::nullopt;
    return item_from(kNoRank, {}, wire.refusal(sent_));
  }

  Messenger& owner_;
  Rank to_;
  SerialRange sent_;
};

// A receive, or a probe if its claim is not posted.
class Messenger::Claiming final : public Transfer {
 public:
  Claiming(Messenger& owner, Claim claim, bool is_posted)
      : owner_(owner), claim_(std::make_shared<Claim>(std::move(claim))), is_posted_(is_posted) {
    if (is_posted) owner.mailbox_.post(claim_);
  }

  [[nodiscard]] Waiter* waiter() const override { return &owner_.waiter_; }
  void describe(Wait& wait) const override {
    if (claim_->mail) wait.kind = WaitKind::transfer;
    wait.needs.push_back(claim_->mail ? moving_with(claim_->mail->from) : claim_->need);
  }
  [[nodiscard]] std::vector<Death> deaths() const override {
    if (!claim_->is_open()) return {};
    if (claim_->need.from == kAnySource) return owner_.waiter_.deaths_behind_polls();
    return owner_.deaths_.among({claim_->need.from, 1}, owner_.job_.rank, claim_->command_id);
  }
  void cancel() override {
    if (claim_->is_open()) claim_->refusal.emplace().cancelled = true;
  }
  void give_up() override {
    if (claim_->mail) owner_.mailbox_.put_back(std::move(*claim_->mail));
  }

 private:
  std::optional<Item> poll() override {
    if (!is_posted_) return owner_.mailbox_.peek(*claim_);
    if (claim_->mail) owner_.waiter_.note_received(claim_->mail->from);
    return claim_->take_item();
  }

  Messenger& owner_;
  std::shared_ptr<Claim> claim_;
  bool is_posted_;
};

Claim Messenger::claim_on(CommId comm, Group group, Rank from, Tag tag) const {
  return {{from == kAnySource ? from : group.first + from, tag, comm, group},
          wire_.stamp.command_id};
}

std::unique_ptr<Transfer> Messenger::send(CommId comm, Group group, const Send& send,
                                          Payloads payloads) {
  const Serial mark = wire_.mark();
  wire_.send(group.first + send.to, Letter{comm, send.tag}, std::move(payloads));
  return std::make_unique<Sending>(*this, group.first + send.to, wire_.since(mark));
}

std::unique_ptr<Transfer> Messenger::receive(CommId comm, Group group, const Receive& receive) {
  Claim claim = claim_on(comm, group, receive.from, receive.tag);
  claim.expected = receive.expected;
  claim.capacity = receive.capacity;
  return std::make_unique<Claiming>(*this, std::move(claim), true);
}

std::unique_ptr<Transfer> Messenger::probe(CommId comm, Group group, const Probe& probe) {
  return std::make_unique<Claiming>(*this, claim_on(comm, group, probe.from, probe.tag), false);
}

}  // namespace rmpipp
