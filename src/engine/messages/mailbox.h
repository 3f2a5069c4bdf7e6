// Users' messages that have arrived, and the receives that wait for them.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "engine/core/deaths.h"

namespace rmpipp {

struct Mail {
  Rank from = 0;
  Tag tag = 0;
  CommId comm{};
  CommandId command_id{};
  std::uint64_t serial = 0;  // order of arrival
  Payload payload;           // with `bulk`, only its format and sizes
  Charge charge;
  std::shared_ptr<BulkReceiver> bulk;
};

// A receive or a probe. Ranks are the job's.
struct Claim {
  Need need;
  CommandId command_id{};  // in which it was made
  Format expected = Format::raw;
  Count capacity = kAnyCount;
  std::optional<Mail> mail{};     // that it has matched, whose data may still be on its way
  std::optional<Item> refusal{};  // if it was cancelled, or the mail does not fit

  [[nodiscard]] bool is_open() const { return !mail && !refusal; }
  // Nothing until it is over.
  std::optional<Item> take_item();
};

class Mailbox {
 public:
  using Complaint = std::function<void(const Unread&)>;
  Mailbox(const Membership& job, const Deaths& deaths, Complaint of_unreceived)
      : job_(job), deaths_(deaths), of_unreceived_(std::move(of_unreceived)) {}

  void add_comm(CommId comm) { comms_.insert(comm); }
  void remove_comm(CommId comm);

  void deliver(Delivery& letter);
  // Claims are served in the order in which they are posted. One that its owner drops is gone.
  void post(const std::shared_ptr<Claim>& claim);
  std::optional<Item> peek(const Claim& claim);
  // Makes the mail of a claim that is given up its sender's oldest again.
  void put_back(Mail mail);
  void cancel_claims(CommandId made_in);

  // Drops the mail that was sent up to this command, for an R that is gone.
  void drop_through(CommandId command_id);
  // While it is closed, only posted receives take mail. Large mail that is dropped is complained
  // of.
  void close();
  void reopen() { is_closed_ = false; }

  [[nodiscard]] std::vector<Unread> unread() const;

 private:
  using Queue = std::list<Mail>;
  struct Found {
    Queue* queue = nullptr;
    Queue::iterator mail;
  };

  [[nodiscard]] bool matches(const Claim& claim, const Mail& mail) const;
  Found find(const Claim& claim);
  void discard(const std::function<bool(const Mail&)>& is_void);
  void complain(const Mail& mail);

  const Membership& job_;
  const Deaths& deaths_;
  Complaint of_unreceived_;
  std::set<CommId> comms_;
  std::map<Rank, Queue> by_sender_;
  std::list<std::weak_ptr<Claim>> claims_;
  std::uint64_t arrived_ = 0;
  std::uint64_t dropped_before_ = 0;  // the serial and the command of the last drop_through()
  CommandId dropped_through_{};
  bool is_closed_ = false;
  int complaints_ = 0;
};

}  // namespace rmpipp
