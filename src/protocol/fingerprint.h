// What ranks compare before a collective moves any data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/archive.h"
#include "base/payload.h"

namespace rmpipp {

using Rank = std::int32_t;
using Tag = std::int32_t;
using Count = std::int64_t;
// Ranks with the same one share a host.
enum class HostId : std::int32_t {};

constexpr Rank kAnySource = -1;
constexpr Rank kNoRank = -2;
// The root of a collective on an intercommunicator names itself so, as with MPI_ROOT. The other
// ranks of its group give kNoRank.
constexpr Rank kThisRoot = -4;
constexpr Tag kAnyTag = -1;
constexpr Count kAnyCount = -1;

enum class Collective : std::uint8_t {
  barrier,
  broadcast,
  gather,
  gatherv,
  allgather,
  allgatherv,
  scatter,
  scatterv,
  reduce,
  allreduce,
  duplicate,
  create_grid,
  adopt
};
constexpr Collective last_of(Collective /*unused*/) { return Collective::adopt; }

enum class Reduction : std::uint8_t { none, sum, prod, max, min, maxloc, minloc };
constexpr Reduction last_of(Reduction /*unused*/) { return Reduction::minloc; }

enum class Algorithm : std::uint8_t {
  native,
  reduce_bcast,
  recursive_doubling,
  ring,
  rabenseifner,
  two_level,
  automatic  // the quickest of those above, as measured
};
constexpr Algorithm last_of(Algorithm /*unused*/) { return Algorithm::automatic; }

struct Fingerprint {
  // These must be the same on every rank.
  Collective operation = Collective::barrier;
  Rank root = kNoRank;         // within the communicator
  Format type = Format::none;  // none, integer, real, raw, text, or tree for objects
  Count count = kAnyCount;
  Reduction reduction = Reduction::none;
  Algorithm algorithm = Algorithm::native;
  std::string shape;  // anything else that must agree, as users write it: "dims = c(2, 2)"

  // The elements that each rank is to give (gathers) or get (scatters), where this rank says so.
  std::vector<Count> counts;
  // The elements that this rank gives to a gather, or has room for in a scatter.
  Count own_count = kAnyCount;

  // Must agree too. Of an object whose numbers are reduced, it has a line for each part: its path,
  // a tab and its form.
  std::string layout{};

  RMPIPP_FIELDS(operation, root, type, count, reduction, algorithm, shape, layout, counts,
                own_count)
};

// After its agreement, such a collective makes a communicator in a blocking call of MPI's.
inline bool is_constructor(const Fingerprint& print) {
  return print.operation == Collective::duplicate || print.operation == Collective::create_grid;
}

}  // namespace rmpipp
