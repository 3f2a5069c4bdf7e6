// Bindings that start and end MPI and pools, and that tell how this process was launched.
#include <Rcpp/Lightest>

#include "mpi/launched.h"
#include "os/child.h"
#include "os/process.h"
#include "r/session/backend.h"
#include "r/session/limits.h"
#include "r/session/session.h"

using namespace rmpipp;

namespace {

using Strings = std::vector<std::string>;

Launch to_launch(const Rcpp::List& plan) {
  Launch launch;
  launch.command = Rcpp::as<Strings>(plan["command"]);
  const Rcpp::CharacterVector values = plan["environment"];
  const auto keys = Rcpp::as<Strings>(values.names());
  for (const std::string& key : keys) {
    launch.environment.push_back(
        {key, Rcpp::as<std::string>(values[static_cast<R_xlen_t>(launch.environment.size())])});
  }
  launch.directory = Rcpp::as<std::string>(plan["directory"]);
  launch.report_directory = Rcpp::as<std::string>(plan["report_directory"]);
  launch.log_prefix = Rcpp::as<std::string>(plan["log_prefix"]);
  return launch;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
void cpp_load(std::string supervisor) {
  set_trampoline_program(std::move(supervisor));
  session::load();
}

// NA stands for what the launcher does not tell.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_launch_facts() {
  using Rcpp::Named;
  Engine* engine = session::running_engine();
  return Rcpp::List::create(
      Named("rank") = mpi::launched_rank().value_or(NA_INTEGER),
      Named("size") = mpi::launched_world_size().value_or(NA_INTEGER),
      Named("universe") = mpi::launched_universe_size().value_or(NA_INTEGER),
      Named("spawned") = mpi::was_spawned(), Named("slave") = session::is_slave(),
      Named("started") = mpi::is_running() || session::own_engine() != nullptr,
      Named("adopted") = engine != nullptr && engine->membership().has_master,
      Named("cpus") = usable_cpus(), Named("standby") = mpi::has_standby());
}

// Each of these two gives the lines of an error, or none.

// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_explain_unconnected() { return mpi::explain_unconnected(); }

// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_explain_no_spawn(int slaves) {
  const std::optional<std::string> obstacle = mpi::obstacle_to_spawn();
  if (!obstacle) return {};
  Strings lines = mpi::advise_against_spawn(slaves);
  lines.insert(lines.begin(), *obstacle);
  return lines;
}

// [[Rcpp::export(rng = false)]]
bool cpp_is_launcher(const std::string& process_name) { return mpi::is_launcher(process_name); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_limits() { return session::limits_to_r(session::read_limits()); }

// [[Rcpp::export(rng = false)]]
int cpp_count_slots() { return session::perform("mpi.universe.size", CountSlots{}).slots; }

// [[Rcpp::export(rng = false)]]
void cpp_adopt() { session::perform("mpi.spawn.Rslaves", Adopt{}); }

// Gives the number of slaves beyond the free slots.
// [[Rcpp::export(rng = false)]]
int cpp_open_pool(int comm, int count, std::vector<std::string> hosts, bool supervised,
                  std::string supervisor, Rcpp::List launch, bool keeps_world) {
  OpenPool open{CommNumber{comm},  count,      std::move(hosts), supervised, std::move(supervisor),
                to_launch(launch), keeps_world};
  return session::perform("mpi.spawn.Rslaves", std::move(open)).beyond_slots;
}

// Gives TRUE if the pool has seen a fault.
// [[Rcpp::export(rng = false)]]
bool cpp_close_pool(int comm) {
  return session::perform("mpi.close.Rslaves", ClosePool{CommNumber{comm}}).has_seen_fault;
}

// [[Rcpp::export(rng = false)]]
void cpp_finalize(std::string call) {
  session::InProcess* own = session::own_engine();
  const bool is_awaited = mpi::is_awaited();
  if (own != nullptr ? own->engine().is_finalized() || !mpi::is_running() : !is_awaited) return;
  session::perform(call.c_str(), Finalize{});
}

// [[Rcpp::export(rng = false)]]
void cpp_join_before_exit(bool is_mpi_script) { session::join_before_exit(is_mpi_script); }

// Old .Last functions look for these two by name.

extern "C" SEXP mpi_initialize() {
  BEGIN_BINDING
  session::find_comm(kWorld);
  return Rf_ScalarInteger(1);
  END_BINDING
}

extern "C" SEXP mpi_finalize() {
  BEGIN_BINDING
  cpp_finalize("mpi.finalize");
  return Rf_ScalarInteger(1);
  END_BINDING
}
