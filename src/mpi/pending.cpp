#include <algorithm>

#include "mpi/native.h"

namespace rmpipp::mpi {
namespace {

struct Abandoned {
  MPI_Request request;
  Pending::Kind kind;
  Owner buffer;
};

// Never freed: MPI may use a buffer until the process ends.
std::vector<Abandoned>& abandoned() {
  static auto* const all = new std::vector<Abandoned>;
  return *all;
}

}  // namespace

bool Pending::test() {
  if (!handle_) return true;
  auto request = unwrap<MPI_Request>(*handle_);
  int done = 0;
  MPI_Status status;
  const int code = MPI_Test(&request, &done, &status);
  if (request == MPI_REQUEST_NULL) {
    handle_.reset();
    buffer_.reset();
  }
  check(code, "complete a transfer");
  if (done == 0 || kind_ != Kind::receive) return done != 0;
  MPI_Count bytes = 0;
  MPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  source_ = status.MPI_SOURCE;
  size_ = static_cast<std::size_t>(bytes);
  return true;
}

void Pending::abandon() noexcept {
  if (!is_running()) return;
  auto request = unwrap<MPI_Request>(*handle_);
  int done = 0;
  if (kind_ == Kind::receive) MPI_Cancel(&request);
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  if (request != MPI_REQUEST_NULL) abandoned().push_back({request, kind_, std::move(buffer_)});
}

void tend_abandoned() {
  std::vector<Abandoned>& all = abandoned();
  int done = 0;
  for (Abandoned& one : all) {
    if (one.request != MPI_REQUEST_NULL) MPI_Test(&one.request, &done, MPI_STATUS_IGNORE);
  }
  const auto has_ended = [](const Abandoned& one) { return one.request == MPI_REQUEST_NULL; };
  all.erase(std::remove_if(all.begin(), all.end(), has_ended), all.end());
}

void free_abandoned() {
  for (Abandoned& one : abandoned()) {
    if (one.kind != Pending::Kind::collective) MPI_Request_free(&one.request);
  }
}

}  // namespace rmpipp::mpi
