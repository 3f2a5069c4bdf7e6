// Collectives. Each Arrive gets one Go or one Fail from the coordinator.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "protocol/request.h"

namespace rmpipp {

// A rank's wait in a collective that a verdict has ended.
struct Voided {
  Rank rank = 0;
  WaitId wait{};
  RMPIPP_FIELDS(rank, wait)
};

struct Arrive {
  CommId comm{};
  Fingerprint fingerprint;
  bool rides = true;  // what this rank gives, if anything, is attached
  std::optional<Fault> forfeit;
  WaitId wait{};
  // The first arrival after a verdict tells of it, since it may overtake the others' withdrawals.
  std::vector<Voided> voided;
  RMPIPP_FIELDS(comm, fingerprint, rides, forfeit, wait, voided)
};

struct Withdraw {
  CommId comm{};
  Fault fault;
  std::vector<Rank> excused;  // ranks that will not come late to this collective
  RMPIPP_FIELDS(comm, fault, excused)
};

// Before a collective that blocks inside MPI, the coordinator asks each member whether its caller
// is still there. One that confirms can no longer withdraw.
struct Confirm {
  CommId comm{};
  RMPIPP_FIELDS(comm)
};

struct Confirmed {
  CommId comm{};
  RMPIPP_FIELDS(comm)
};

struct Go {
  CommId comm{};
  std::uint64_t round = 0;
  std::vector<Rank> riders;  // whose payloads are attached
  std::vector<Rank> late;    // who will send a Piece
  RMPIPP_FIELDS(comm, round, riders, late)
};

struct Fail {
  CommId comm{};
  std::uint64_t round = 0;
  Fault fault;
  RMPIPP_FIELDS(comm, round, fault)
};

struct Piece {
  CommId comm{};
  std::uint64_t round = 0;
  RMPIPP_FIELDS(comm, round)
};

}  // namespace rmpipp
