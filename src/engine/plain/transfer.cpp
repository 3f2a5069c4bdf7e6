#include <algorithm>
#include <new>
#include <string>
#include <utility>

#include "engine/plain/plain.h"
#include "engine/plain/types.h"

namespace rmpipp::plain {
namespace {

bool take_hello(MPI_Comm comm, int from) {
  int found = 0;
  int bytes = 0;
  MPI_Status status;
  MPI_Iprobe(from, kHelloTag, comm, &found, &status);
  if (found != 0) MPI_Get_count(&status, MPI_BYTE, &bytes);
  if (found == 0 || bytes != 0) return false;
  MPI_Recv(nullptr, 0, MPI_BYTE, from, kHelloTag, comm, MPI_STATUS_IGNORE);
  return true;
}

std::optional<Item> peek(MPI_Comm comm, Rank from, Tag tag) {
  int found = 0;
  MPI_Status status;
  mpi::check(MPI_Iprobe(peer_of(from), tag == kAnyTag ? MPI_ANY_TAG : tag, comm, &found, &status),
             "look for a message");
  if (found == 0) return std::nullopt;
  // A hello that came too late is not for the user.
  if (status.MPI_TAG == kHelloTag && tag == kAnyTag && take_hello(comm, status.MPI_SOURCE)) {
    return peek(comm, from, tag);
  }
  MPI_Count bytes = 0;
  mpi::check(MPI_Get_elements_x(&status, MPI_BYTE, &bytes), "measure a message");
  Item item = item_from(status.MPI_SOURCE, {Format::raw, {}});
  item.tag = status.MPI_TAG;
  item.bytes = static_cast<std::uint64_t>(bytes);
  return item;
}

class Probing final : public Transfer {
 public:
  Probing(MPI_Comm comm, const Probe& probe) : comm_(comm), probe_(probe) {}

 private:
  std::optional<Item> poll() override { return peek(comm_, probe_.from, probe_.tag); }

  MPI_Comm comm_;
  Probe probe_;
};

class PlainSending final : public Transfer {
 public:
  explicit PlainSending(mpi::Pending request) : request_(std::move(request)) {}
  [[nodiscard]] bool needs_polling() const override { return true; }

 private:
  std::optional<Item> poll() override {
    return request_.test() ? std::optional(Item{}) : std::nullopt;
  }

  mpi::Pending request_;
};

// Looks at a message before it takes it, so as to allocate for it or to leave it unread.
class Receiving final : public Transfer {
 public:
  Receiving(MPI_Comm comm, const Receive& receive, Allocator allocate)
      : comm_(comm), receive_(receive), allocate_(std::move(allocate)) {
    unmatched().push_back(this);
  }
  ~Receiving() override { stop_looking(); }

  [[nodiscard]] bool needs_polling() const override { return true; }
  [[nodiscard]] bool is_matched() const override { return !is_looking(); }
  void cancel() override {
    if (is_looking()) found_.cancelled = true;
    stop_looking();
  }

 private:
  std::optional<Item> poll() override {
    while (is_looking()) {
      const auto message = peek(comm_, receive_.from, receive_.tag);
      if (!message) return std::nullopt;
      // As in MPI, a message belongs to the oldest receive that it fits.
      auto* oldest = *std::find_if(unmatched().begin(), unmatched().end(), [&](const auto* other) {
        return other->wants(comm_, *message);
      });
      oldest->take(*message);
    }
    return request_.test() ? std::optional(std::move(found_)) : std::nullopt;
  }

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
    const auto count = static_cast<Count>(found_.bytes / width);
    if (found_.bytes % width != 0) {
      return "has " + std::to_string(found_.bytes) +
             " bytes, which do not make whole elements of " +
             "the type asked for. Receive it as raw bytes (type 4).";
    }
    if (receive_.capacity != kAnyCount && count > receive_.capacity) {
      return "has " + std::to_string(count) + " elements, but the buffer has room for " +
             std::to_string(receive_.capacity) + ". Receive it into a longer one.";
    }
    return count > INT_MAX ? "is too long. " + too_many(count) : "";
  }

  void take(const Item& message) {
    stop_looking();
    found_ = message;
    std::string problem = misfit();
    try {
      if (problem.empty()) found_.payload.parts = {allocate_(Element::raw, found_.bytes)};
    } catch (const std::bad_alloc&) {
      problem = "has " + std::to_string(found_.bytes) + " bytes, and there is no memory for them.";
    }
    if (!problem.empty()) {
      found_.problem = "The message from rank " + std::to_string(found_.from) + " " + problem;
      return;
    }
    const Part& room = found_.payload.parts[0];
    int found = 0;
    MPI_Message matched = MPI_MESSAGE_NULL;
    mpi::check(MPI_Improbe(found_.from, found_.tag, comm_, &found, &matched, MPI_STATUS_IGNORE),
               "match a message");
    const auto start = [&](MPI_Request* request) {
      return MPI_Imrecv(room.data, count_of(room, receive_.expected),
                        datatype_of(receive_.expected), &matched, request);
    };
    request_ = mpi::begin(mpi::Pending::Kind::receive, room.storage, "receive a message", start);
  }

  MPI_Comm comm_;
  Receive receive_;
  Allocator allocate_;
  Item found_;
  mpi::Pending request_;
};

}  // namespace

bool take_hello(const mpi::Comm& comm, Rank from) { return take_hello(mpi::native(comm), from); }

std::unique_ptr<Transfer> send(const mpi::Comm& comm, const Send& send, const Payload& payload) {
  const Part data = join_parts(payload);
  const auto start = [&](MPI_Request* request) {
    return MPI_Isend(data.data, count_of(data, payload.format), datatype_of(payload.format),
                     send.to, send.tag, mpi::native(comm), request);
  };
  return std::make_unique<PlainSending>(
      mpi::begin(mpi::Pending::Kind::send, data.storage, "send a message", start));
}

std::unique_ptr<Transfer> receive(const mpi::Comm& comm, const Receive& receive,
                                  Allocator allocate) {
  return std::make_unique<Receiving>(mpi::native(comm), receive, std::move(allocate));
}

std::unique_ptr<Transfer> probe(const mpi::Comm& comm, const Probe& probe) {
  return std::make_unique<Probing>(mpi::native(comm), probe);
}

}  // namespace rmpipp::plain
