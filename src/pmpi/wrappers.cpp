// MPI's profiling interface: each MPI_X here times the call and hands it to MPI's own PMPI_X.
#include "pmpi/call.h"

using rmpipp::pmpi::RecordedCall;
using rmpipp::pmpi::Spent;
using rmpipp::profile::now;

using Comm = MPI_Comm;
using In = const void*;
using Ints = const int*;
using Request = MPI_Request;
using Status = MPI_Status;
using Type = MPI_Datatype;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
#define WRAP(name, spent, parameters, arguments, moved)                  \
  extern "C" int name parameters {                                       \
    RecordedCall call(#name, Spent::spent, __builtin_return_address(0)); \
    const int result = RMPIPP_REAL(name) arguments;                      \
    if (call.returned(result)) moved;                                    \
    return result;                                                       \
  }

#define AND_REQUEST_PARAMETER(...) (__VA_ARGS__, Request * request)
#define AND_REQUEST(...) (__VA_ARGS__, request)

#define COLLECTIVE(blocking, nonblocking, parameters, arguments, moved) \
  WRAP(blocking, waiting, parameters, arguments, moved)                 \
  WRAP(nonblocking, transferring, AND_REQUEST_PARAMETER parameters, AND_REQUEST arguments, moved)

#define SEND(blocking, nonblocking, persistent, spent)                          \
  WRAP(blocking, spent, (In in, int n, Type type, int to, int tag, Comm comm),  \
       (in, n, type, to, tag, comm), call.send({n, type}, to, comm))            \
  WRAP(nonblocking, transferring,                                               \
       (In in, int n, Type type, int to, int tag, Comm comm, Request* request), \
       (in, n, type, to, tag, comm, request), call.send({n, type}, to, comm))   \
  WRAP(persistent, transferring,                                                \
       (In in, int n, Type type, int to, int tag, Comm comm, Request* request), \
       (in, n, type, to, tag, comm, request), call.prepare_send({n, type}, to, comm, *request))

#include "pmpi/table.h"
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)

extern "C" int MPI_Init(int* argc, char*** argv) {
  const auto began = now();
  const int result = RMPIPP_REAL(MPI_Init)(argc, argv);
  if (result == MPI_SUCCESS) rmpipp::pmpi::start_recording(__builtin_return_address(0), began);
  return result;
}

extern "C" int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  const auto began = now();
  const int result = RMPIPP_REAL(MPI_Init_thread)(argc, argv, required, provided);
  if (result == MPI_SUCCESS) rmpipp::pmpi::start_recording(__builtin_return_address(0), began);
  return result;
}

extern "C" int MPI_Finalize() {
  rmpipp::pmpi::finish_recording();
  return RMPIPP_REAL(MPI_Finalize)();
}

extern "C" int MPI_Abort(MPI_Comm comm, int errorcode) {
  if (auto* recording = rmpipp::pmpi::recording()) recording->flush();
  return RMPIPP_REAL(MPI_Abort)(comm, errorcode);
}
