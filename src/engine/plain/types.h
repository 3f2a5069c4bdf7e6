// How R's vectors look to a C program.
#pragma once

#include <mpi.h>

#include <climits>
#include <cstddef>
#include <string>

#include "watch/fingerprint.h"

namespace rmpipp::plain {

// Of the empty message by which a spawned process and its parent say that they use rmpipp.
constexpr int kHelloTag = 0x524D50;

// Never blocks.
inline bool take_hello(MPI_Comm comm, int from) {
  int found = 0;
  int bytes = 0;
  MPI_Status status;
  MPI_Iprobe(from, kHelloTag, comm, &found, &status);
  if (found != 0) MPI_Get_count(&status, MPI_BYTE, &bytes);
  if (found == 0 || bytes != 0) return false;
  MPI_Recv(nullptr, 0, MPI_BYTE, from, kHelloTag, comm, MPI_STATUS_IGNORE);
  return true;
}

inline MPI_Datatype datatype_of(Format format) {
  if (format == Format::integer) return MPI_INT;
  if (format == Format::real) return MPI_DOUBLE;
  return format == Format::text ? MPI_CHAR : MPI_BYTE;
}

inline int peer_of(Rank rank) {
  if (rank == kAnySource) return MPI_ANY_SOURCE;
  return rank == kNoRank ? MPI_PROC_NULL : rank;
}

inline std::string too_many(Count count) {
  return "Plain MPI carries at most 2147483647 elements at once, not " + std::to_string(count) +
         ". Send the data in pieces.";
}

inline int as_count(Count count) {
  if (count > INT_MAX) throw Error(too_many(count));
  return static_cast<int>(count);
}

inline int count_of(const Part& part, Format format) {
  return as_count(static_cast<Count>(part.size / size_of(element_of(format))));
}

}  // namespace rmpipp::plain
