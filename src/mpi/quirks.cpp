#include "mpi/quirks.h"

#include <cstdlib>
#include <initializer_list>

namespace rmpipp::mpi {
namespace {

std::optional<int> first_number(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const char* text = std::getenv(variable)) {
      return static_cast<int>(std::strtol(text, nullptr, 10));
    }
  }
  return std::nullopt;
}

}  // namespace

bool means_lost_rank([[maybe_unused]] int error_class) {
#ifdef MPI_ERR_PROC_FAILED
  return error_class == MPI_ERR_PROC_FAILED || error_class == MPI_ERR_PROC_FAILED_PENDING ||
         error_class == MPI_ERR_REVOKED;
#else
  return false;
#endif
}

void place_spawn(Info& info, const std::vector<std::string>& hosts, bool oversubscribe) {
  info.set("bind_to", "none");
  if (oversubscribe) info.set("map_by", "slot:OVERSUBSCRIBE");
  std::string list;
  for (const std::string& host : hosts) list += (list.empty() ? "" : ",") + host;
  if (!list.empty()) info.set("host", list);
}

std::optional<int> launched_world_size() {
  if (auto size = first_number({"OMPI_COMM_WORLD_SIZE"})) return size;
  if (std::getenv("PMIX_RANK") == nullptr) return std::nullopt;
  return first_number({"SLURM_STEP_NUM_TASKS"});
}

std::optional<int> launched_rank() { return first_number({"OMPI_COMM_WORLD_RANK", "PMIX_RANK"}); }

std::optional<int> launched_ranks_on_host() { return first_number({"OMPI_COMM_WORLD_LOCAL_SIZE"}); }

std::optional<int> launched_universe_size() { return first_number({"OMPI_UNIVERSE_SIZE"}); }

bool was_spawned() { return std::getenv("OMPI_PARENT_PORT") != nullptr; }

}  // namespace rmpipp::mpi
