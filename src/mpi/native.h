// For code that calls MPI itself.
#pragma once

#include <mpi.h>

#include <cstring>

#include "mpi/comm.h"

namespace rmpipp::mpi {

[[noreturn]] void fail(int code, const char* what);

// `what` completes "MPI could not ...".
inline void check(int code, const char* what) {
  if (code != MPI_SUCCESS) fail(code, what);
}

template <class Native>
Handle wrap(Native native) {
  static_assert(sizeof(Native) <= sizeof(Handle));  // NOLINT(bugprone-sizeof-expression)
  Handle handle{};
  std::memcpy(&handle, &native, sizeof(Native));  // NOLINT(bugprone-sizeof-expression)
  return handle;
}

template <class Native>
Native unwrap(Handle handle) {
  Native native{};
  std::memcpy(&native, &handle, sizeof(Native));  // NOLINT(bugprone-sizeof-expression)
  return native;
}

inline MPI_Comm native(const Comm& comm) { return unwrap<MPI_Comm>(comm.handle().value()); }

// `call` makes the MPI call that starts the operation, with the MPI_Request* that it is given.
template <class Call>
Pending begin(Pending::Kind kind, Owner buffer, const char* what, Call call) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(call(&request), what);
  return {wrap(request), kind, std::move(buffer)};
}

// Just before MPI ends.
void free_abandoned();

struct HostShare {
  std::string host;
  int ranks = 0;

  // As a spawn's list of hosts has it.
  [[nodiscard]] std::string entry() const { return host + ":" + std::to_string(ranks); }
};

// Each host that gets a rank when `count` are dealt to `hosts` in turn.
std::vector<HostShare> deal_to_hosts(const std::vector<std::string>& hosts, int count);

}  // namespace rmpipp::mpi
