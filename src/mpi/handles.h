// Owners of MPI's handles, and its error codes as exceptions.
#pragma once

#include <mpi.h>

#include <string>
#include <utility>

#include "base/error.h"

namespace rmpipp::mpi {

class Failure : public Error {
 public:
  Failure(int code, const std::string& what);
  // True if a rank of the job has died, which only a fault-tolerant Open MPI reports.
  [[nodiscard]] bool is_lost_rank() const;

 private:
  int class_ = 0;
};

// `what` completes "MPI could not ...".
inline void check(int code, const char* what) {
  if (code != MPI_SUCCESS) throw Failure(code, what);
}

// Started and not yet finalized.
bool is_running();

// The processes that have spawned this one; 0 if none did.
int count_parents();

class Comm {
 public:
  Comm() = default;
  // Takes over `handle`, and makes it return errors.
  explicit Comm(MPI_Comm handle);
  Comm(Comm&& other) noexcept : handle_(std::exchange(other.handle_, MPI_COMM_NULL)) {}
  Comm& operator=(Comm&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;
  ~Comm();

  [[nodiscard]] MPI_Comm get() const { return handle_; }
  explicit operator bool() const { return handle_ != MPI_COMM_NULL; }
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  // 0 unless it is an intercommunicator.
  [[nodiscard]] int remote_size() const;

  // These block until every member has called them.
  [[nodiscard]] Comm duplicate() const;
  [[nodiscard]] Comm merge(bool high) const;
  // Only the `count` ranks from `first` call this.
  [[nodiscard]] Comm range(int first, int count, int tag) const;
  void disconnect();

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
};

// One nonblocking operation. Its owner keeps the buffer alive for as long as it is active.
class Pending {
 public:
  Pending() = default;
  Pending(Pending&& other) noexcept : request_(std::exchange(other.request_, MPI_REQUEST_NULL)) {}
  Pending& operator=(Pending&& other) noexcept {
    std::swap(request_, other.request_);
    return *this;
  }
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  ~Pending() = default;

  // For the MPI call that starts the operation.
  MPI_Request* slot() { return &request_; }
  [[nodiscard]] bool active() const { return request_ != MPI_REQUEST_NULL; }
  // True once it is complete, and if it never began.
  bool test(MPI_Status* status = MPI_STATUS_IGNORE);
  // For receives only: MPI cannot cancel anything else.
  void cancel();

 private:
  MPI_Request request_ = MPI_REQUEST_NULL;
};

class Info {
 public:
  Info() { check(MPI_Info_create(&handle_), "create an info object"); }
  Info(const Info&) = delete;
  Info& operator=(const Info&) = delete;
  ~Info() { MPI_Info_free(&handle_); }

  void set(const std::string& key, const std::string& value) {
    check(MPI_Info_set(handle_, key.c_str(), value.c_str()), "set an info key");
  }
  [[nodiscard]] MPI_Info get() const { return handle_; }

 private:
  MPI_Info handle_ = MPI_INFO_NULL;
};

}  // namespace rmpipp::mpi
