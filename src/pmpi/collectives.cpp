// What collectives move, in the user's terms: a payload counts once, whatever route MPI gives it.
#include <algorithm>

#include "pmpi/call.h"

namespace rmpipp::pmpi {

namespace {

bool is_root(const CommRanks& comm, int root) {
  return comm.inter ? root == MPI_ROOT : root == comm.rank;
}

}  // namespace

void RecordedCall::deliver_to_others(const CommRanks& comm, std::uint64_t bytes) {
  for (const profile::RankRun& run : comm.others) {
    recording_->recorder().add_sent(*event_.site, run, bytes);
  }
}

void RecordedCall::deliver_to_each(const CommRanks& comm, Blocks blocks) {
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (comm.inter || rank != comm.rank) deliver(comm, rank, blocks.of(rank));
  }
}

void RecordedCall::meet(MPI_Comm comm) {
  recording_->meet(comm, event_.began, event_.began + event_.duration);
}

void RecordedCall::spawn(MPI_Comm children) {
  if (children == constants().no_comm) return;
  recording_->ranks.add_children(children);
  recording_->recorder().add_meeting({"spawn", event_.began, event_.began + event_.duration});
}

void RecordedCall::broadcast(Blocks data, int root, MPI_Comm comm) {
  if (root == MPI_PROC_NULL) return;
  const CommRanks& members = recording_->ranks.describe(comm);
  event_.bytes = data.of();
  if (is_root(members, root)) deliver_to_others(members, event_.bytes);
}

void RecordedCall::reduce(Blocks data, int root, MPI_Comm comm) {
  if (root == MPI_PROC_NULL) return;
  const CommRanks& members = recording_->ranks.describe(comm);
  event_.bytes = data.of();
  if (!is_root(members, root)) deliver(members, root, event_.bytes);
}

void RecordedCall::allreduce(Blocks data, MPI_Comm comm) {
  event_.bytes = data.of();
  deliver_to_others(recording_->ranks.describe(comm), event_.bytes);
  if (spent_ == Spent::waiting && event_.bytes > 0) meet(comm);
}

void RecordedCall::scan(Blocks data, MPI_Comm comm) {
  const CommRanks& members = recording_->ranks.describe(comm);
  event_.bytes = data.of();
  for (int rank = members.rank + 1; rank < members.size(); ++rank) {
    deliver(members, rank, event_.bytes);
  }
}

void RecordedCall::reduce_scatter(Blocks results, MPI_Comm comm) {
  const CommRanks& members = recording_->ranks.describe(comm);
  event_.bytes = results.of_all(members.local_size);
  // On an intercommunicator only the other side knows how the data is divided.
  if (!members.inter) deliver_to_each(members, results);
}

void RecordedCall::gather(Blocks sent, Blocks received, int root, MPI_Comm comm) {
  const CommRanks& members = recording_->ranks.describe(comm);
  if (is_root(members, root)) {
    event_.bytes = received.of_all(members.size());
  } else {
    reduce(sent, root, comm);
  }
}

void RecordedCall::scatter(Blocks sent, Blocks received, int root, MPI_Comm comm) {
  const CommRanks& members = recording_->ranks.describe(comm);
  if (is_root(members, root)) {
    event_.bytes = sent.of_all(members.size());
    deliver_to_each(members, sent);
  } else {
    broadcast(received, root, comm);
  }
}

void RecordedCall::allgather(Blocks sent, Blocks received, MPI_Comm comm) {
  const CommRanks& members = recording_->ranks.describe(comm);
  event_.bytes = received.of_all(members.size());
  // Within one group `sent` means nothing if the call is in place.
  deliver_to_others(members, members.inter ? sent.of() : received.of(members.rank));
}

void RecordedCall::alltoall(const void* buffer, Blocks sent, Blocks received, MPI_Comm comm) {
  const CommRanks& members = recording_->ranks.describe(comm);
  if (buffer == MPI_IN_PLACE) sent = received;
  event_.bytes = std::max(sent.of_all(members.size()), received.of_all(members.size()));
  deliver_to_each(members, sent);
}

}  // namespace rmpipp::pmpi
