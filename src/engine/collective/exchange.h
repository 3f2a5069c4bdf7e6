// One rank's part in a large broadcast, gather or allgather by MPI's own algorithms, which sites
// tune for their fabric. Each payload moves as a run of bytes, one slice with each call. The calls
// do not block, so a rank goes on answering surveys however slow the link is.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "mpi/comm.h"
#include "protocol/collective_messages.h"

namespace rmpipp {

// The parts of a payload, end to end.
class ByteRun {
 public:
  ByteRun() = default;
  explicit ByteRun(Payload payload);

  [[nodiscard]] std::size_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  // Null unless those bytes lie in one part.
  [[nodiscard]] std::byte* find(std::size_t offset, std::size_t size) const;
  void read(std::size_t offset, std::size_t size, std::byte* into) const;
  void write(std::size_t offset, std::size_t size, const std::byte* from) const;
  [[nodiscard]] const Payload& payload() const { return payload_; }

 private:
  template <class Visit>
  void walk(std::size_t offset, std::size_t size, Visit visit) const;

  Payload payload_;
  std::vector<std::size_t> ends_;  // of each part
};

class Exchange {
 public:
  // `own` is empty unless this rank is among the givers of `bulk`. A rank that has no memory for
  // what it gets takes part all the same.
  Exchange(const mpi::Comm& comm, const Fingerprint& print, const Bulk& bulk, Payload own,
           const Allocator& allocate);

  // Never blocks. True when done.
  bool advance();
  // Grows whenever data has moved.
  [[nodiscard]] std::uint64_t progress() const { return done_; }
  // What the other givers have sent.
  Items take_items();

 private:
  static constexpr std::size_t kWindow = 4;

  struct Source {
    Rank giver = 0;
    std::size_t size = 0;
    ByteRun run{};  // empty without memory
  };
  // What one call of MPI's has in use.
  struct Reservation {
    Part outgoing;
    Part incoming;
    std::vector<int> sizes;  // by rank
    std::vector<int> offsets;
    bool is_in_place = false;
  };
  struct CallBuffers {
    ByteRun own;
    std::vector<Source> sources;
    std::array<Reservation, kWindow> slots;
  };

  void make_room(const Bulk& bulk, const Allocator& allocate);
  [[nodiscard]] std::size_t slice_of(std::size_t size, std::size_t index) const;
  std::byte* own_slice(Reservation& slot, std::size_t index) const;
  mpi::Pending post_broadcast(Reservation& slot, std::size_t index);
  mpi::Pending post_gather(Reservation& slot, std::size_t index);
  void retire(const Reservation& slot, std::size_t index);

  const mpi::Comm& comm_;
  Rank rank_;
  Rank root_;
  bool is_broadcast_;
  bool gets_;
  std::size_t longest_;
  std::size_t slice_;
  std::string problem_;
  std::shared_ptr<CallBuffers> memory_ = std::make_shared<CallBuffers>();
  std::array<mpi::Pending, kWindow> window_{};
  std::size_t posted_ = 0;
  std::size_t done_ = 0;
};

}  // namespace rmpipp
