// The programs that start ranks: what each tells its ranks, and how mpi_run() calls it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mpi/quirks.h"

namespace rmpipp::mpi {

using Words = std::vector<std::string>;

struct Launcher {
  std::string name;
  std::optional<Family> family;  // whose ranks it connects; none if that depends on its options
  // Names of environment variables. Of several, the first that is set counts.
  Words sign;  // set by no launcher that comes later in the table
  Words rank;  // set only if the rank is connected
  Words size;
  Words rank_on_host;
  Words ranks_on_host;
  Words universe;
  Words spawned;
  Words prefixes;  // of all variables that make a process a rank
  Words processes;
  bool can_spawn = true;
  // For R/launch-mpirun.R, which explains the keys. Empty if mpi_run() does not call it.
  std::map<std::string, Words> usage;
};

// As they are to this build's MPI.
const std::vector<Launcher>& launchers();

}  // namespace rmpipp::mpi
