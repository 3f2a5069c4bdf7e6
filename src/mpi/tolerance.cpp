#include "mpi/tolerance.h"

#include <numeric>

#include "mpi/native.h"
// After mpi.h.
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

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

std::vector<int> lost_ranks(const Comm& comm) {
  MPI_Group lost = MPI_GROUP_NULL;
  MPI_Group all = MPI_GROUP_NULL;
  int count = 0;
  // Lets MPI take in the news.
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &count, MPI_STATUS_IGNORE);
  check(MPIX_Comm_get_failed(native(comm), &lost), "list the lost ranks");
  MPI_Comm_group(native(comm), &all);
  MPI_Group_size(lost, &count);
  std::vector<int> positions(count);
  std::vector<int> ranks(count);
  std::iota(positions.begin(), positions.end(), 0);
  if (count > 0) MPI_Group_translate_ranks(lost, count, positions.data(), all, ranks.data());
  MPI_Group_free(&all);
  if (count > 0) MPI_Group_free(&lost);
  return ranks;
}

void revoke(const Comm& comm) { MPIX_Comm_revoke(native(comm)); }

Vote::Vote(const Comm& comm, bool assent) : flag_(std::make_shared<int>(assent ? 1 : 0)) {
  pending_ = begin(Pending::Kind::collective, flag_, "start an agreement", [&](auto* request) {
    return MPIX_Comm_iagree(native(comm), flag_.get(), request);
  });
}

#else

bool survives_lost_ranks() { return false; }
std::vector<int> lost_ranks(const Comm& /*comm*/) { return {}; }
void revoke(const Comm& /*comm*/) {}
Vote::Vote(const Comm& /*comm*/, bool /*assent*/) {
  throw Error("This MPI has no fault tolerance. Use Open MPI 5.");
}

#endif

std::optional<bool> Vote::outcome() {
  try {
    if (!pending_.test()) return std::nullopt;
  } catch (const LostRank&) {
    // A vote reports the ranks that were lost, and its outcome holds all the same.
    pending_ = {};
  }
  return *flag_ != 0;
}

}  // namespace rmpipp::mpi
