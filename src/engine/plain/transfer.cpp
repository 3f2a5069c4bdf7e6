#include <algorithm>
#include <new>
#include <string>
#include <utility>

#include "engine/plain/plain.h"
#include "engine/plain/types.h"
#include "mpi/handles.h"

namespace rmpipp {
namespace {

class Sending final : public PlainTransfer {
 public:
  Sending(MPI_Comm comm, const Send& send, const Payload& payload) : data_(join_parts(payload)) {
    mpi::check(MPI_Isend(data_.data, plain::count_of(data_, payload.format),
                         plain::datatype_of(payload.format), plain::peer_of(send.to), send.tag,
                         comm, request_.slot()),
               "send a message");
  }

  bool advance() override { return request_.test(); }
  Item item() override { return {}; }
  bool cancel() override { return false; }

 private:
  Part data_;
  mpi::Pending request_;
};

// Looks at a message before it takes it, so as to allocate for it or to leave it unread.
class Receiving final : public PlainTransfer {
 public:
  Receiving(MPI_Comm comm, const Receive& receive, Allocate allocate)
      : comm_(comm), receive_(receive), allocate_(std::move(allocate)) {
    if (receive.from != kNoRank) unmatched().push_back(this);
  }
  ~Receiving() override { stop_looking(); }

  bool advance() override {
    while (is_looking()) {
      const auto message = plain_probe(comm_, {receive_.comm, receive_.from, receive_.tag});
      if (!message) return false;
      // As in MPI, a message belongs to the oldest receive that it fits.
      auto* oldest = *std::find_if(unmatched().begin(), unmatched().end(), [&](const auto* other) {
        return other->wants(comm_, *message);
      });
      oldest->take(*message);
    }
    return request_.test();
  }

  [[nodiscard]] bool is_matched() const override { return !is_looking(); }
  Item item() override { return std::move(item_); }

  bool cancel() override {
    if (!is_looking()) return false;
    stop_looking();
    item_.cancelled = true;
    return true;
  }

 private:
  // The receives without a message, oldest first. Never destroyed: some may outlive main().
  static std::vector<Receiving*>& unmatched() {
    static auto* receives = new std::vector<Receiving*>;
    return *receives;
  }

  [[nodiscard]] bool is_looking() const {
    return std::find(unmatched().begin(), unmatched().end(), this) != unmatched().end();
  }

  void stop_looking() {
    unmatched().erase(std::remove(unmatched().begin(), unmatched().end(), this), unmatched().end());
  }

  [[nodiscard]] bool wants(MPI_Comm comm, const Item& message) const {
    return comm == comm_ && (receive_.from == kAnySource || receive_.from == message.from) &&
           (receive_.tag == kAnyTag || receive_.tag == message.tag);
  }

  // Why the message cannot be taken, or nothing.
  [[nodiscard]] std::string misfit() const {
    const std::size_t width = size_of(element_of(receive_.expected));
    const auto count = static_cast<Count>(item_.bytes / width);
    if (item_.bytes % width != 0) {
      return "has " + std::to_string(item_.bytes) + " bytes, which do not make whole elements of " +
             "the type asked for. Receive it as raw bytes (type 4).";
    }
    if (receive_.capacity != kAnyCount && count > receive_.capacity) {
      return "has " + std::to_string(count) + " elements, but the buffer has room for " +
             std::to_string(receive_.capacity) + ". Receive it into a longer one.";
    }
    return count > INT_MAX ? "is too long. " + plain::too_many(count) : "";
  }

  void take(const Item& message) {
    stop_looking();
    item_ = message;
    std::string problem = misfit();
    try {
      if (problem.empty()) item_.payload.parts = {allocate_(Element::raw, item_.bytes)};
    } catch (const std::bad_alloc&) {
      problem = "has " + std::to_string(item_.bytes) + " bytes, and there is no memory for them.";
    }
    if (!problem.empty()) {
      item_.problem = "The message from rank " + std::to_string(item_.from) + " " + problem;
      return;
    }
    data_ = item_.payload.parts[0];
    int found = 0;
    MPI_Message matched = MPI_MESSAGE_NULL;
    mpi::check(MPI_Improbe(item_.from, item_.tag, comm_, &found, &matched, MPI_STATUS_IGNORE),
               "match a message");
    mpi::check(MPI_Imrecv(data_.data, plain::count_of(data_, receive_.expected),
                          plain::datatype_of(receive_.expected), &matched, request_.slot()),
               "receive a message");
  }

  MPI_Comm comm_;
  Receive receive_;
  Allocate allocate_;
  Item item_;
  Part data_;
  mpi::Pending request_;
};

}  // namespace

std::unique_ptr<PlainTransfer> PlainTransfer::send(MPI_Comm comm, const Send& send,
                                                   Payload payload) {
  return std::make_unique<Sending>(comm, send, payload);
}

std::unique_ptr<PlainTransfer> PlainTransfer::receive(MPI_Comm comm, const Receive& receive,
                                                      const Allocate& allocate) {
  return std::make_unique<Receiving>(comm, receive, allocate);
}

std::optional<Item> plain_probe(MPI_Comm comm, const Probe& probe) {
  if (probe.from == kNoRank) return Item{};
  int found = 0;
  MPI_Status status;
  const int tag = probe.tag == kAnyTag ? MPI_ANY_TAG : probe.tag;
  mpi::check(MPI_Iprobe(plain::peer_of(probe.from), tag, comm, &found, &status),
             "look for a message");
  if (found == 0) return std::nullopt;
  // A hello that came too late is not for the user.
  if (status.MPI_TAG == plain::kHelloTag && probe.tag == kAnyTag &&
      plain::take_hello(comm, status.MPI_SOURCE)) {
    return plain_probe(comm, probe);
  }
  MPI_Count bytes = 0;
  mpi::check(MPI_Get_elements_x(&status, MPI_BYTE, &bytes), "measure a message");
  Item item;
  item.from = status.MPI_SOURCE;
  item.tag = status.MPI_TAG;
  item.bytes = static_cast<std::uint64_t>(bytes);
  item.payload.format = Format::raw;
  return item;
}

}  // namespace rmpipp
