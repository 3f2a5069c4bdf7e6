// How R's vectors look to a C program.
#pragma once

#include <climits>
#include <cstddef>
#include <string>

#include "mpi/native.h"
#include "protocol/fingerprint.h"

namespace rmpipp::plain {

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
