// Bindings that complete requests and read statuses.
#include <Rcpp/Lightest>

#include "r/arguments/arguments.h"
#include "r/arguments/requests.h"
#include "r/arguments/typed.h"
#include "r/session/session.h"

using namespace rmpipp;
using namespace rmpipp::calls;

namespace {

// MPI_UNDEFINED in Open MPI.
constexpr int kUndefined = -32766;

Status& checked_status(SEXP status) {
  return status_at(static_cast<StatusNumber>(check_number(status, "status")));
}

std::vector<RequestNumber> first_requests(SEXP count) {
  return active_requests(0, check_number(count, "count"));
}

// Gives the number of the request that was completed, kUndefined if none is active, or NA.
int complete_one(const char* call, const std::vector<RequestNumber>& active, Status& status,
                 bool blocking) {
  const auto completed = complete_requests(call, active, Quorum::any, blocking);
  if (active.empty()) {
    status = {};
    return kUndefined;
  }
  if (completed.empty()) return NA_INTEGER;
  status = completed[0].status;
  return static_cast<int>(completed[0].number);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
bool cpp_complete_request(SEXP request, SEXP status, bool blocking) {
  const std::int64_t number = check_number(request, "request");
  return complete_one(blocking ? "mpi.wait" : "mpi.test", active_requests(number, number + 1),
                      checked_status(status), blocking) != NA_INTEGER;
}

// [[Rcpp::export(rng = false)]]
int cpp_complete_any(SEXP count, SEXP status, bool blocking) {
  return complete_one(blocking ? "mpi.waitany" : "mpi.testany", first_requests(count),
                      checked_status(status), blocking);
}

// [[Rcpp::export(rng = false)]]
bool cpp_complete_all(SEXP count, bool blocking) {
  const auto active = first_requests(count);
  const auto completed =
      complete_requests(blocking ? "mpi.waitall" : "mpi.testall", active, Quorum::all, blocking);
  for (const auto& [number, status] : completed) {
    status_at(static_cast<StatusNumber>(number)) = status;
  }
  return completed.size() == active.size();
}

// Gives the numbers of the requests that were completed, or NULL if none is active.
// [[Rcpp::export(rng = false)]]
SEXP cpp_complete_some(SEXP count, bool blocking) {
  const auto active = first_requests(count);
  std::vector<int> numbers;
  for (const auto& [number, status] : complete_requests(blocking ? "mpi.waitsome" : "mpi.testsome",
                                                        active, Quorum::some, blocking)) {
    status_at(static_cast<StatusNumber>(numbers.size())) = status;
    numbers.push_back(static_cast<int>(number));
  }
  return active.empty() ? R_NilValue : Rcpp::wrap(numbers);
}

// [[Rcpp::export(rng = false)]]
void cpp_cancel_request(SEXP request) {
  cancel_request(static_cast<RequestNumber>(check_number(request, "request")));
}

// [[Rcpp::export(rng = false)]]
bool cpp_status_cancelled(SEXP status) { return checked_status(status).cancelled; }

// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_status_envelope(SEXP status) {
  const Status& found = checked_status(status);
  return std::vector<int>{found.source, found.tag};
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_status_count(SEXP type, SEXP status) {
  const std::size_t width = width_of(check_type(type));
  const std::uint64_t bytes = checked_status(status).bytes;
  return to_length(bytes % width == 0 ? static_cast<Count>(bytes / width) : kUndefined);
}
