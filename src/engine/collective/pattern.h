// Whose payload each member of a collective gets. Ranks are within the communicator.
#pragma once

#include "protocol/fingerprint.h"

namespace rmpipp {

inline bool is_reduction(const Fingerprint& print) {
  return print.operation == Collective::reduce || print.operation == Collective::allreduce;
}

inline bool is_scatter(const Fingerprint& print) {
  return print.operation == Collective::scatter || print.operation == Collective::scatterv;
}

inline bool is_gather(const Fingerprint& print) {
  return print.operation == Collective::gather || print.operation == Collective::gatherv;
}

inline bool is_allgather(const Fingerprint& print) {
  return print.operation == Collective::allgather || print.operation == Collective::allgatherv;
}

// Not for reductions.
inline bool flows(const Fingerprint& print, Rank from, Rank to) {
  switch (print.operation) {
    case Collective::broadcast:
      return from == print.root && to != from;
    case Collective::scatter:
    case Collective::scatterv:
      return from == print.root;
    case Collective::gather:
    case Collective::gatherv:
      return to == print.root;
    default:
      return is_allgather(print);
  }
}

inline bool gets_any(const Fingerprint& print, Rank rank) {
  if (print.operation == Collective::broadcast) return rank != print.root;
  return rank == print.root || !(is_gather(print) || print.operation == Collective::reduce);
}

// Riding with the agreement saves a round of messages, but all that rides passes through the first
// rank.
constexpr std::size_t kMostThatRides = 2048;

// `bytes` are all that one rank gives.
inline bool may_ride(const Fingerprint& print, std::size_t bytes, Rank size) {
  constexpr std::size_t kMostShared = std::size_t{24} << 10U;
  // Announcing a payload takes as many bytes.
  constexpr std::size_t kAlwaysRides = 64;
  if (is_reduction(print) && print.algorithm != Algorithm::native &&
      print.algorithm != Algorithm::automatic) {
    return false;
  }
  if (is_scatter(print) && bytes <= kAlwaysRides * size) return true;
  return bytes <= kMostThatRides &&
         (!is_allgather(print) || bytes <= kAlwaysRides || bytes * size <= kMostShared);
}

// How many payloads `rank` has to give.
inline std::size_t payloads_owed(const Fingerprint& print, Rank rank, Rank size) {
  if (is_scatter(print)) return rank == print.root ? size : 0;
  if (print.operation == Collective::broadcast) return rank == print.root ? 1 : 0;
  return is_reduction(print) || flows(print, rank, print.root) ? 1 : 0;
}

}  // namespace rmpipp
