// The life of a call, and point-to-point messages.
#include "pmpi/call.h"

#include <algorithm>

#include "pmpi/naps.h"

namespace rmpipp::pmpi {

namespace {

// MPI may call back into the program, or into its own public functions.
thread_local bool inside_call = false;
thread_local Naps naps;

std::uint64_t bytes_in(const MPI_Status& status) {
  int cancelled = 0;
  MPI_Count bytes = 0;
  RMPIPP_REAL(MPI_Test_cancelled)(&status, &cancelled);
  RMPIPP_REAL(MPI_Get_elements_x)(&status, constants().byte, &bytes);
  return cancelled != 0 ? 0 : std::max<MPI_Count>(bytes, 0);
}

int job_rank(const CommRanks& comm, int rank) {
  return rank >= 0 && rank < comm.size() ? comm.peers[rank] : kUnknownRank;
}

}  // namespace

std::uint64_t Blocks::of(int rank) const {
  const int count = counts_ == nullptr ? count_ : counts_[rank];
  if (count <= 0) return 0;
  MPI_Count size = 0;
  RMPIPP_REAL(MPI_Type_size_x)(types_ == nullptr ? type_ : types_[rank], &size);
  return static_cast<std::uint64_t>(count) * static_cast<std::uint64_t>(size);
}

std::uint64_t Blocks::of_all(int ranks) const {
  if (counts_ == nullptr) return of() * static_cast<std::uint64_t>(ranks);
  std::uint64_t bytes = 0;
  for (int rank = 0; rank < ranks; ++rank) bytes += of(rank);
  return bytes;
}

RecordedCall::RecordedCall(const char* name, Spent spent, const void* caller) : spent_(spent) {
  if (inside_call || recording() == nullptr) return;
  inside_call = true;
  recording_ = recording();
  {
    const std::lock_guard lock(recording_->mutex);
    event_.site = &recording_->site(name, caller);
  }
  event_.starts_call = true;
  event_.began = profile::now();
  if (const auto nap = spent == Spent::polling ? naps.start_of_nap(event_.began) : std::nullopt) {
    event_.began = *nap;
    ends_nap_ = true;
  }
  recording_->recorder().enter(*event_.site, event_.began, true);
}

bool RecordedCall::returned(int result) {
  if (recording_ == nullptr) return false;
  event_.duration = profile::now() - event_.began;
  event_.waited = spent_ == Spent::transferring ? 0 : event_.duration;
  lock_ = std::unique_lock(recording_->mutex);
  return result == MPI_SUCCESS;
}

RecordedCall::~RecordedCall() {
  if (recording_ == nullptr) return;
  inside_call = false;
  naps.note_call(event_.began + event_.duration, spent_ == Spent::polling && found_nothing_);
  const bool is_shown = spent_ != Spent::polling || ends_nap_;
  recording_->recorder().record(event_,
                                is_shown ? profile::Timeline::show : profile::Timeline::omit);
}

MPI_Status* RecordedCall::keep(MPI_Status* statuses, int count) {
  statuses_ = statuses;
  if (recording_ != nullptr && statuses == MPI_STATUS_IGNORE && count > 0) {
    own_statuses_.resize(count);
    statuses_ = own_statuses_.data();
  }
  return statuses_;
}

MPI_Request* RecordedCall::watch(MPI_Request* requests, int count) {
  if (recording_ != nullptr && requests != nullptr && count > 0) {
    requests_.assign(requests, requests + count);
  }
  return requests;
}

MPI_Comm* RecordedCall::forget(MPI_Comm* comm) {
  if (recording() != nullptr && comm != nullptr) {
    const std::lock_guard lock(recording()->mutex);
    recording()->ranks.forget(*comm);
  }
  return comm;
}

void RecordedCall::deliver(const CommRanks& comm, int to, std::uint64_t bytes) {
  const int rank = job_rank(comm, to);
  if (rank != kUnknownRank) recording_->recorder().add_sent(*event_.site, {rank, 1}, bytes);
}

void RecordedCall::send(Blocks data, int to, MPI_Comm comm) {
  if (to == MPI_PROC_NULL) return;
  const std::uint64_t bytes = data.of();
  event_.bytes += bytes;
  deliver(recording_->ranks.describe(comm), to, bytes);
}

void RecordedCall::receive() { event_.bytes += bytes_in(*statuses_); }

void RecordedCall::post_receive(MPI_Request request, bool persistent) {
  recording_->deferred[request] = {event_.site, persistent, true};
}

void RecordedCall::prepare_send(Blocks data, int to, MPI_Comm comm, MPI_Request request) {
  recording_->deferred[request] = {event_.site, true, false,
                                   job_rank(recording_->ranks.describe(comm), to),
                                   to == MPI_PROC_NULL ? 0 : data.of()};
}

void RecordedCall::start() {
  for (MPI_Request request : requests_) {
    const auto found = recording_->deferred.find(request);
    if (found == recording_->deferred.end()) continue;
    Deferred& deferred = found->second;
    deferred.site = event_.site;
    event_.bytes += deferred.bytes;
    if (deferred.to != kUnknownRank) {
      recording_->recorder().add_sent(*event_.site, {deferred.to, 1}, deferred.bytes);
    }
  }
}

// The bytes of a nonblocking receive belong to the call that posted it, not to the wait.
void RecordedCall::settle(int request, const MPI_Status& status) {
  const auto found = recording_->deferred.find(requests_[request]);
  if (found == recording_->deferred.end()) return;
  const Deferred& deferred = found->second;
  if (deferred.receives) recording_->recorder().add_bytes(*deferred.site, bytes_in(status));
  if (!deferred.persistent) recording_->deferred.erase(found);
}

void RecordedCall::complete_all(bool done) {
  found_nothing_ = !done;
  for (int i = 0; done && i < static_cast<int>(requests_.size()); ++i) settle(i, statuses_[i]);
}

void RecordedCall::complete(const int* indices, int count) {
  found_nothing_ = count == 0;
  for (int i = 0; i < count; ++i) {
    if (indices[i] != MPI_UNDEFINED) settle(indices[i], statuses_[i]);
  }
}

void RecordedCall::free_request() {
  for (MPI_Request request : requests_) recording_->deferred.erase(request);
}

}  // namespace rmpipp::pmpi
