// Collectives. The members of a communicator count its rounds, each of which ends alike for all:
// arrivals go up a tree and a Go comes down it, or a Fail comes straight from whoever decides.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/request.h"

namespace rmpipp {

// A round that a verdict has ended.
struct Voided {
  CommId comm{};
  std::uint64_t round = 0;
  RMPIPP_FIELDS(comm, round)
};

struct Extent {
  Element element = Element::bytes;
  std::uint64_t size = 0;
  RMPIPP_FIELDS(element, size)
};

// A payload without its bytes.
struct Outline {
  Rank giver = 0;  // within the communicator
  Format format = Format::none;
  std::vector<Extent> parts;
  RMPIPP_FIELDS(giver, format, parts)
};

// What is too large to ride with the agreement, and moves after it.
struct Bulk {
  std::vector<Outline> payloads;  // none for a reduction, or for a rank that gets none of them
  std::uint64_t longest = 0;
  std::uint64_t chunk_size = 0;  // the smallest that any giver has
  bool is_ordinary = false;      // MPI's own operation gives R's answer for these operands
  RMPIPP_FIELDS(payloads, longest, chunk_size, is_ordinary)
};

// Ranks with another fingerprint than the one that speaks for them.
struct Dissent {
  Fingerprint fingerprint;
  std::vector<Rank> ranks;
  RMPIPP_FIELDS(fingerprint, ranks)
};

// The sender and all ranks below it have come. Their small payloads are attached, joined or
// reduced.
struct Arrive {
  CommId comm{};
  std::uint64_t round = 0;
  Fingerprint fingerprint;
  std::vector<Dissent> dissents;
  bool is_outdated = false;  // some came before they knew of a restart that others know of
  std::optional<Bulk> bulk;
  RMPIPP_FIELDS(comm, round, fingerprint, dissents, is_outdated, bulk)
};

// Whose calls a failed round ends. The others wait on, in the next round.
enum class Affected : std::uint8_t {
  commands,  // each member's next, unless a command after `until` has led to it
  present,   // the same, and all that are waiting
  bereaved   // those that need a slave that has died
};
constexpr Affected last_of(Affected /*unused*/) { return Affected::bereaved; }

struct Setback {
  Fault fault;
  Affected reach = Affected::commands;
  CommandId until{};
  RMPIPP_FIELDS(fault, reach, until)
};

// Asks that the round fail. It passes by the tree, whose inner ranks may be computing.
struct Withdraw {
  CommId comm{};
  std::uint64_t round = 0;
  Setback setback;
  RMPIPP_FIELDS(comm, round, setback)
};

// Before a collective that blocks inside MPI, each member is asked whether its caller is still
// there. One that confirms can no longer withdraw.
struct Confirm {
  CommId comm{};
  std::uint64_t round = 0;
  RMPIPP_FIELDS(comm, round)
};

struct Confirmed {
  CommId comm{};
  std::uint64_t round = 0;
  RMPIPP_FIELDS(comm, round)
};

// Attached are the small payloads that the receiver and the ranks below it get.
struct Go {
  CommId comm{};
  std::uint64_t round = 0;
  std::optional<Bulk> bulk;
  std::string problem;  // why those have no parts
  RMPIPP_FIELDS(comm, round, bulk, problem)
};

struct Fail {
  CommId comm{};
  std::uint64_t round = 0;
  Setback setback;
  RMPIPP_FIELDS(comm, round, setback)
};

struct Piece {
  CommId comm{};
  std::uint64_t round = 0;
  RMPIPP_FIELDS(comm, round)
};

}  // namespace rmpipp
