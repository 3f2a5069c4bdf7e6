// Bindings that describe, make and end communicators.
#include <Rcpp/Lightest>

#include "r/arguments/arguments.h"
#include "r/session/session.h"

using namespace rmpipp;
using namespace rmpipp::calls;

namespace {

template <class Field, class Record>
std::vector<Field> column(const std::vector<Record>& records, Field Record::*field) {
  std::vector<Field> values;
  values.reserve(records.size());
  for (const Record& record : records) values.push_back(record.*field);
  return values;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
int cpp_comm_rank(SEXP comm) { return session::comm_info(check_comm(comm)).rank; }

// 0 for a number that is not in use.
// [[Rcpp::export(rng = false)]]
int cpp_comm_size(SEXP comm) {
  const CommInfo* info = session::find_comm(check_comm(comm));
  return info != nullptr ? info->size : 0;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_comm_facts(SEXP comm) {
  using Rcpp::Named;
  const CommInfo& info = session::comm_info(check_comm(comm));
  return Rcpp::List::create(Named("rank") = info.rank, Named("size") = info.size,
                            Named("remote_size") = info.remote_size, Named("plain") = info.plain,
                            Named("pool") = info.pool, Named("supervised") = info.supervised,
                            Named("fortran_handle") = info.fortran_handle,
                            Named("dims") = column(info.axes, &Axis::extent),
                            Named("periods") = column(info.axes, &Axis::periodic));
}

// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_comm_hosts(SEXP comm) {
  return column(session::comm_info(check_comm(comm)).members, &Member::host);
}

// [[Rcpp::export(rng = false)]]
void cpp_duplicate_comm(SEXP comm, SEXP into) {
  session::perform("mpi.comm.dup", Duplicate{check_comm(comm), check_comm(into)});
}

// [[Rcpp::export(rng = false)]]
void cpp_create_grid(SEXP comm, SEXP into, const std::vector<int>& dims,
                     const std::vector<bool>& periods) {
  CreateGrid grid{check_comm(comm), check_comm(into), {}};
  for (std::size_t i = 0; i < dims.size(); ++i) grid.axes.push_back({dims[i], periods.at(i)});
  session::perform("mpi.cart.create", std::move(grid));
}

// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_balance_grid(int ranks, const std::vector<int>& dims) {
  return session::perform("mpi.dims.create", BalanceGrid{ranks, dims}).extents;
}

// [[Rcpp::export(rng = false)]]
void cpp_release_comm(SEXP comm, bool disconnect) {
  session::perform(disconnect ? "mpi.comm.disconnect" : "mpi.comm.free",
                   Release{Peers(comm).number(), disconnect});
}

// [[Rcpp::export(rng = false)]]
void cpp_get_parent(SEXP comm) {
  session::perform("mpi.comm.get.parent", GetParent{check_comm(comm)});
}

// [[Rcpp::export(rng = false)]]
void cpp_merge_comm(SEXP intercomm, bool high, SEXP comm) {
  session::perform("mpi.intercomm.merge",
                   Merge{check_comm(intercomm, "intercomm"), high, check_comm(comm)});
}

// [[Rcpp::export(rng = false)]]
void cpp_spawn_program(const std::vector<std::string>& command, int count,
                       const std::vector<std::string>& keys, const std::vector<std::string>& values,
                       SEXP intercomm, bool may_be_r) {
  SpawnProgram spawn{command, count, {}, check_comm(intercomm, "intercomm"), may_be_r};
  for (std::size_t i = 0; i < keys.size(); ++i) spawn.info.push_back({keys[i], values.at(i)});
  session::perform("mpi.comm.spawn", std::move(spawn));
}

// [[Rcpp::export(rng = false)]]
void cpp_abort_job(SEXP comm) { session::perform("mpi.abort", Abort{Peers(comm).number()}); }
