// Messages with payloads of any size between the ranks of a job.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "transport/budget.h"
#include "transport/relay.h"

namespace rmpipp {

struct Delivery {
  Delivery() = default;
  Delivery(Rank sender, Frame& frame)
      : from(sender),
        stamp(frame.stamp),
        message(std::move(frame.message)),
        payloads(std::move(frame.contents.payloads)) {}

  Rank from = 0;
  Stamp stamp;
  Message message;
  Payloads payloads;
  std::string problem;  // why the payloads have no parts, naming the rank
  Charge charge;        // of a letter or a command
  // Of a letter that has come as an envelope. Its payload has only a format and sizes.
  std::shared_ptr<BulkReceiver> bulk;
};

class Wire {
 public:
  struct Setup {
    std::vector<HostId> hosts;  // of each rank
    std::vector<SharedRing> rings;
    Allocator allocate;
    std::size_t chunk_size;
    double budget;
    Neighbourhood near{};
  };
  Wire(const mpi::Comm& comm, const ActiveClock& clock, Setup setup);

  // What is sent carries this.
  Stamp stamp;

  template <class Kind>
  void send(Rank to, Kind&& message, Payloads payloads = {}) {
    send(to, stamp, std::forward<Kind>(message), std::move(payloads));
  }
  template <class Kind>
  void send(Rank to, Stamp as_of, Kind&& message, Payloads payloads) {
    Frame frame{0, as_of, std::forward<Kind>(message), {}, {std::move(payloads), {}}};
    post(to, frame);
  }
  // To another rank, and leaves `payloads` as they are without a copy.
  template <class Kind>
  void send_keeping(Rank to, Kind&& message, Payloads& payloads) {
    Frame frame{0, stamp, std::forward<Kind>(message), {}, {std::move(payloads), {}}};
    post(to, frame);
    payloads = std::move(frame.contents.payloads);
  }
  // `to` does not hold this rank.
  void multicast(const std::vector<Rank>& to, Message message, Payloads payloads, Fanout fanout);
  // To all other ranks below `size`.
  void announce(Rank size, const Message& message);

  // Takes in what has arrived and moves bulk data. True if more than the detector's traffic moved.
  bool advance();
  // False if the doorbell rings for all that can happen here.
  [[nodiscard]] bool needs_polling() const {
    return channels_.needs_polling() || !station_.started.empty() || !busy_senders_.empty() ||
           budget_.holds_back() || has_own_message();
  }
  [[nodiscard]] const Neighbourhood& near() const { return channels_.near(); }
  // The next message. Each sender's come in order, and none from a later generation but a master's.
  std::unique_ptr<Delivery> take();
  [[nodiscard]] bool has_own_message() const { return own_messages_ > 0; }

  // The serial of the next send.
  [[nodiscard]] Serial mark() const { return next_serial_; }
  [[nodiscard]] SerialRange since(Serial mark = 1) const { return {mark, next_serial_}; }
  // The ranks that still need this engine for a message of `range`.
  [[nodiscard]] std::vector<Rank> undelivered(SerialRange range) const;
  // Why a receiver could not take a message of `range`; empty if all could.
  [[nodiscard]] std::string refusal(SerialRange range) const;
  // True if the message has left, or lies in a short queue and needs no more of its receiver.
  [[nodiscard]] bool is_buffered(Rank to, Serial serial) const;

  [[nodiscard]] const std::vector<Channel>& counts() const { return counts_; }  // by peer
  [[nodiscard]] Seconds heard_at(Rank of) const { return channels_.heard_at(of); }
  Budget& budget() { return budget_; }

 private:
  using Queue = std::deque<std::unique_ptr<Delivery>>;

  [[nodiscard]] bool is_inline(const Payloads& payloads) const;
  void post(Rank to, Frame& frame);
  void transmit(Rank to, Serial serial, Frame& frame);
  void offer(const std::vector<Rank>& to, Frame& frame, Fanout fanout);
  void accept(Rank from, Frame& frame);
  std::shared_ptr<BulkReceiver> accept_offer(Rank from, Frame& frame);
  void settle(Rank from, const Message& message);
  bool advance_receivers();
  bool advance_senders();
  [[nodiscard]] bool is_due(const Delivery& delivery) const;
  std::unique_ptr<Delivery> next_due();

  Rank rank_;
  std::vector<HostId> hosts_;
  std::size_t chunk_size_;
  std::vector<Channel> counts_;
  Channels channels_;
  Budget budget_;
  BulkReceiver::Station station_;
  std::map<TransferKey, BulkSender> senders_;
  std::set<TransferKey> busy_senders_;  // relays, and others that are asked for something
  Queue urgent_;
  Queue arrivals_;
  std::map<Rank, Queue> held_;  // behind one that is not due yet
  std::size_t own_messages_ = 0;
  std::deque<std::pair<Serial, std::string>> refusals_;
  Serial next_serial_ = 1;
};

}  // namespace rmpipp
