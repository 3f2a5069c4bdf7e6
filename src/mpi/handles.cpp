#include "mpi/handles.h"

#include <array>

#include "mpi/quirks.h"

namespace rmpipp::mpi {
namespace {

std::string describe(int code, const std::string& what) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return "MPI could not " + what + " (" + text.data() + ").";
}

}  // namespace

Failure::Failure(int code, const std::string& what) : Error(describe(code, what)) {
  MPI_Error_class(code, &class_);
}

bool Failure::is_lost_rank() const { return means_lost_rank(class_); }

bool is_running() {
  int started = 0;
  int finalized = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finalized);
  return started != 0 && finalized == 0;
}

int count_parents() {
  MPI_Comm parent = MPI_COMM_NULL;
  int size = 0;
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) MPI_Comm_remote_size(parent, &size);
  return size;
}

Comm::Comm(MPI_Comm handle) : handle_(handle) {
  if (handle_ != MPI_COMM_NULL) MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
}

Comm::~Comm() {
  const bool is_ours =
      handle_ != MPI_COMM_NULL && handle_ != MPI_COMM_WORLD && handle_ != MPI_COMM_SELF;
  if (is_ours && is_running()) MPI_Comm_free(&handle_);
}

int Comm::rank() const {
  int rank = 0;
  check(MPI_Comm_rank(handle_, &rank), "tell this process's rank");
  return rank;
}

int Comm::size() const {
  int size = 0;
  check(MPI_Comm_size(handle_, &size), "tell a communicator's size");
  return size;
}

int Comm::remote_size() const {
  int is_inter = 0;
  int size = 0;
  check(MPI_Comm_test_inter(handle_, &is_inter), "tell a communicator's kind");
  if (is_inter != 0) check(MPI_Comm_remote_size(handle_, &size), "tell the remote size");
  return size;
}

Comm Comm::duplicate() const {
  MPI_Comm copy = MPI_COMM_NULL;
  check(MPI_Comm_dup(handle_, &copy), "duplicate a communicator");
  return Comm(copy);
}

Comm Comm::merge(bool high) const {
  MPI_Comm merged = MPI_COMM_NULL;
  check(MPI_Intercomm_merge(handle_, high ? 1 : 0, &merged), "merge an intercommunicator");
  return Comm(merged);
}

Comm Comm::range(int first, int count, int tag) const {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group some = MPI_GROUP_NULL;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): MPI's own signature
  int ranges[1][3] = {{first, first + count - 1, 1}};
  MPI_Comm_group(handle_, &all);
  MPI_Group_range_incl(all, 1, ranges, &some);
  MPI_Comm made = MPI_COMM_NULL;
  const int code = MPI_Comm_create_group(handle_, some, tag, &made);
  MPI_Group_free(&some);
  MPI_Group_free(&all);
  check(code, "create a communicator");
  return Comm(made);
}

void Comm::disconnect() {
  if (handle_ != MPI_COMM_NULL) check(MPI_Comm_disconnect(&handle_), "disconnect a communicator");
}

bool Pending::test(MPI_Status* status) {
  if (!active()) return true;
  int done = 0;
  check(MPI_Test(&request_, &done, status), "complete a transfer");
  return done != 0;
}

void Pending::cancel() {
  if (!active()) return;
  MPI_Cancel(&request_);
  MPI_Wait(&request_, MPI_STATUS_IGNORE);
}

}  // namespace rmpipp::mpi
