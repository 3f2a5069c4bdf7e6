// The bindings that let all ranks of a job agree on its name and its folder.
#include <unistd.h>

#include <string>

#include "os/process.h"
#include "os/run_folder.h"
#include "r/session/backend.h"

using namespace rmpipp;

// The host and pid of rank 0, or of this R before MPI has started.
// [[Rcpp::export(rng = false)]]
std::string cpp_first_process() {
  Engine* engine = session::running_engine();
  const Member first =
      engine != nullptr ? engine->membership().members[0] : Member{host_name(), getpid()};
  return first.host + "-" + std::to_string(first.pid);
}

// [[Rcpp::export(rng = false)]]
std::string cpp_claim_run_folder(const std::string& wanted) { return claim_run_folder(wanted); }

// [[Rcpp::export(rng = false)]]
bool cpp_is_run_folder(const std::string& folder) { return is_run_folder(folder); }

// [[Rcpp::export(rng = false)]]
void cpp_release_run_folder(const std::string& folder) { release_run_folder(folder); }
