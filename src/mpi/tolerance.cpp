#include "mpi/tolerance.h"

#include <mpi-ext.h>

#include <numeric>

namespace rmpipp::mpi {

#ifdef OMPI_HAVE_MPI_EXT_FTMPI

bool survives_lost_ranks() {
  static const bool survives = [] {
    const int* value = nullptr;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_FT, static_cast<void*>(&value), &found);
    return found != 0 && *value != 0;
  }();
  return survives;
}

std::vector<int> lost_ranks(MPI_Comm comm) {
  MPI_Group lost = MPI_GROUP_NULL;
  MPI_Group all = MPI_GROUP_NULL;
  int count = 0;
  check(MPIX_Comm_get_failed(comm, &lost), "list the lost ranks");
  MPI_Comm_group(comm, &all);
  MPI_Group_size(lost, &count);
  std::vector<int> positions(count);
  std::vector<int> ranks(count);
  std::iota(positions.begin(), positions.end(), 0);
  if (count > 0) MPI_Group_translate_ranks(lost, count, positions.data(), all, ranks.data());
  MPI_Group_free(&all);
  if (count > 0) MPI_Group_free(&lost);
  return ranks;
}

void revoke(MPI_Comm comm) { MPIX_Comm_revoke(comm); }

Vote::Vote(MPI_Comm comm, bool assent) : flag_(std::make_unique<int>(assent ? 1 : 0)) {
  check(MPIX_Comm_iagree(comm, flag_.get(), pending_.slot()), "start an agreement");
}

#else

bool survives_lost_ranks() { return false; }
std::vector<int> lost_ranks(MPI_Comm /*comm*/) { return {}; }
void revoke(MPI_Comm /*comm*/) {}
Vote::Vote(MPI_Comm /*comm*/, bool /*assent*/) {
  throw Error("This Open MPI has no fault tolerance. Use version 5.");
}

#endif

std::optional<bool> Vote::outcome() {
  try {
    if (!pending_.test()) return std::nullopt;
  } catch (const Failure& failure) {
    // A vote reports the ranks that were lost, and its outcome holds all the same.
    if (!failure.is_lost_rank()) throw;
    pending_ = {};
  }
  return *flag_ != 0;
}

}  // namespace rmpipp::mpi
