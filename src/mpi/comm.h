// MPI as the engine uses it. The simulator has its own implementation of this file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "os/launch.h"

namespace rmpipp {
class Door;
}

namespace rmpipp::mpi {

class Failure : public Error {
 public:
  using Error::Error;
};

// A rank of the job has died, which only a fault-tolerant Open MPI reports.
class LostRank : public Failure {
 public:
  using Failure::Failure;
};

// Every call that blocks asks for one, and only the engine's Door has one.
class Permit {
  friend class rmpipp::Door;
  explicit Permit() = default;
};

// Holds a handle of MPI's; see native.h.
enum class Handle : std::uintptr_t {};
// Keeps a buffer alive.
using Owner = std::shared_ptr<const void>;

constexpr int kAnyPeer = -1;

// One nonblocking operation. If it is dropped before its end, it goes on unseen and keeps its
// buffer, since MPI can cancel nothing but a receive that has no message yet.
class Pending {
 public:
  enum class Kind : std::uint8_t { send, receive, collective };

  Pending() = default;
  Pending(Handle handle, Kind kind, Owner buffer)
      : handle_(handle), kind_(kind), buffer_(std::move(buffer)) {}
  Pending(Pending&& other) noexcept { *this = std::move(other); }
  Pending& operator=(Pending&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(kind_, other.kind_);
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  ~Pending() {
    if (handle_) abandon();
  }

  [[nodiscard]] bool active() const { return handle_.has_value(); }
  // True once it is complete, and if it never began.
  bool test();
  // Of a receive that is complete.
  [[nodiscard]] int source() const { return source_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  void abandon() noexcept;

  std::optional<Handle> handle_;
  Kind kind_ = Kind::send;
  Owner buffer_;
  int source_ = 0;
  std::size_t size_ = 0;
};

// Frees the buffers of dropped operations that have ended.
void tend_abandoned();

// One of MPI's own operations, which a fabric may do in hardware.
struct Builtin {
  enum class Operator : std::uint8_t { sum, product, max, min };
  Operator operation;
  bool is_real;  // else of signed integers
};

// A commutative operation on elements of 4, 8 or 16 bytes.
struct Fold {
  void (*apply)(void* in, void* in_out, int* count, void* type);
  std::size_t element_size;
  std::optional<Builtin> builtin{};  // to use in place of `apply`
};

// Where the bytes of each rank go in a gather.
struct Slices {
  std::byte* data;
  const int* sizes;
  const int* offsets;
};

// Those ranks of a spawn that have the same settings.
struct Batch {
  int count = 0;
  std::vector<Setting> info;
};
using Batches = std::vector<Batch>;

class Comm {
 public:
  Comm() = default;
  // Takes over `handle`, and makes it return errors.
  explicit Comm(Handle handle);
  Comm(Comm&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  Comm& operator=(Comm&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;
  ~Comm();

  static Comm world();
  static Comm self();
  // The intercommunicator with the processes that have spawned this one, if any have.
  static std::optional<Handle> parent();
  static Comm spawn(Permit permit, std::vector<std::string> command, const Batches& batches);

  // Gives up the handle without freeing it.
  void release() { handle_.reset(); }
  explicit operator bool() const { return handle_.has_value(); }
  [[nodiscard]] std::optional<Handle> handle() const { return handle_; }
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  // 0 unless it is an intercommunicator.
  [[nodiscard]] int remote_size() const;
  [[nodiscard]] std::int32_t fortran_handle() const;

  // Sizes are in bytes, and below 2^31.
  [[nodiscard]] Pending send(const std::byte* data, std::size_t size, int to, int tag,
                             Owner buffer) const;
  [[nodiscard]] Pending receive(std::byte* into, std::size_t size, int from, int tag,
                                Owner buffer) const;
  // To all ranks if there is no root. `from` may be `into`, which is null off the root.
  [[nodiscard]] Pending reduce(const std::byte* from, std::byte* into, std::size_t size, Fold fold,
                               std::optional<int> root, Owner buffers) const;
  [[nodiscard]] Pending broadcast(std::byte* data, std::size_t size, int root, Owner buffer) const;
  // To all ranks if there is no root. `all` matters only to those that get it.
  [[nodiscard]] Pending gather(const std::byte* own, std::size_t size, Slices all,
                               std::optional<int> root, Owner buffers) const;

  [[nodiscard]] Comm duplicate(Permit permit) const;
  [[nodiscard]] Comm merge(Permit permit, bool high) const;
  // Only the `count` ranks from `first` call this.
  [[nodiscard]] Comm range(Permit permit, int first, int count) const;
  void disconnect(Permit permit);
  template <class T>
  [[nodiscard]] std::vector<T> allgather(Permit permit, const T& own) const {
    std::vector<T> all(size());
    allgather(permit, &own, all.data(), sizeof own);
    return all;
  }

  // Ends the job.
  void abort() const;

 private:
  void allgather(Permit permit, const void* own, void* all, std::size_t size) const;

  std::optional<Handle> handle_;
};

// Does nothing if something else has started MPI. Throws Error if that has ended it too.
void start(Permit permit);
void finish(Permit permit);
bool has_started();
// Started and not yet finalized.
bool is_running();

// The processes that have spawned this one; 0 if none did.
int count_parents();
int universe_size();
// `extents` with its zeros filled in.
std::vector<int> balance_grid(int ranks, std::vector<int> extents);

}  // namespace rmpipp::mpi
