#include "mpi/launchers.h"

namespace rmpipp::mpi {
namespace {

// Version 5 hands the launch to PRRTE, whose settings have a flag of their own, and whose daemons
// can crash in a spawn across hosts.
Launcher open_mpis_mpirun() {
  const bool has_prrte = library().major_version >= 5;
  const std::string setting = has_prrte ? "--prtemca" : "--mca";
  Launcher it;
  it.name = "Open MPI's mpirun";
  it.family = Family::open_mpi;
  it.sign = it.size = {"OMPI_COMM_WORLD_SIZE"};
  it.rank = {"OMPI_COMM_WORLD_RANK"};
  it.rank_on_host = {"OMPI_COMM_WORLD_LOCAL_RANK"};
  it.ranks_on_host = {"OMPI_COMM_WORLD_LOCAL_SIZE"};
  it.universe = {"OMPI_UNIVERSE_SIZE"};
  it.spawned = {"OMPI_PARENT_PORT"};
  it.prefixes = {"OMPI_", "PMIX_", "PRTE_", "ORTE_"};
  it.processes = {"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "prte"};
  it.usage = {
      {"programs", {"mpirun", "mpirun.openmpi"}},
      {"banner", {R"(\(Open ?(?:MPI|RTE)\) ([0-9]+\.[0-9]+\.[0-9]+))"}},
      {"package", {"openmpi-bin"}},
      {"agent", {"PRTE_MCA_plm_ssh_agent", "OMPI_MCA_plm_rsh_agent"}},
      {"hostfile", {"--hostfile"}},
      {"counts", {" slots=%.0f", " max_slots=%.0f"}},
      {"export", {"-x"}},
      {"mark", {setting, "rmpipp_launch"}},
      {"daemons", {"orted", "prted"}},
      {"no_tree", {setting, has_prrte ? "plm_ssh_no_tree_spawn" : "plm_rsh_no_tree_spawn", "1"}},
      {"unbound", {"--bind-to", "none"}},
      {"oversubscribe", {"--oversubscribe"}},
      {"tolerance", {"recover|with-ft|ft_enable|non_?-?zero", "^(OMPI|PRTE)_MCA_"}},
      {"signals", {"SIGUSR2", "SIGUSR1", "SIGINT", "SIGHUP"}},
      {"spawns", {has_prrte ? "on one host" : "always"}},
      {"can",
       {"count cores", "pass input", "end on failure", "refuse hosts",
        "tell its library's version"}}};
  return it;
}

// MPICH's, Intel MPI's and MVAPICH's. Their `mpirun` may be a script that drops signals.
Launcher hydra() {
  Launcher it;
  it.name = "MPICH's mpiexec";
  it.family = Family::mpich;
  it.sign = it.ranks_on_host = {"MPI_LOCALNRANKS"};
  it.rank = {"PMI_RANK", "PMI_ID"};
  it.size = {"PMI_SIZE"};
  it.rank_on_host = {"MPI_LOCALRANKID"};
  it.universe = {"MPIEXEC_UNIVERSE_SIZE"};
  it.spawned = {"PMI_SPAWNED"};
  it.prefixes = {"PMI_", "MPI_LOCAL", "HYDRA_BSTRAP_", "MPIEXEC_UNIVERSE_SIZE"};
  // The kernel keeps 15 bytes of a name.
  it.processes = {"mpiexec", "mpirun", "hydra_pmi_proxy", "hydra_bstrap_pr"};
  it.usage = {{"programs", {"mpiexec", "mpiexec.hydra"}},
              {"banner", {R"((?:HYDRA build details|Intel\(R\) MPI).* Version:? ([0-9.]*[0-9]))"}},
              {"package", {"mpich"}},
              {"agent", {"HYDRA_LAUNCHER_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC"}},
              {"hostfile", {"-machinefile"}},
              {"counts", {":%.0f"}},
              {"own_mark", {"--control-port"}},
              {"daemons", {"hydra_pmi_proxy"}},
              {"signals", {"SIGUSR1", "SIGINT"}},
              {"spawns", {"never"}}};
  return it;
}

// Of Open MPI, only version 4 can be built for Slurm's older interface, PMI-2.
Launcher srun() {
  Launcher it;
  it.name = "srun";
  it.sign = it.size = it.universe = {"SLURM_STEP_NUM_TASKS"};
  it.rank = {"PMIX_RANK"};
  if (library().family != Family::open_mpi || library().major_version < 5) {
    it.rank.emplace_back("PMI_RANK");
  }
  it.rank_on_host = {"SLURM_LOCALID"};
  it.prefixes = {"SLURM_STEP_ID", "SLURM_STEPID", "SLURM_STEP_NUM_", "SLURM_PMI"};
  it.can_spawn = false;
  it.usage = {{"programs", {"srun"}},
              {"banner", {R"(^slurm\S* ([0-9.]*[0-9]))"}},
              {"flags", {"--kill-on-bad-exit", "--input=0"}},
              {"hostfile", {"--nodelist"}},
              {"oversubscribe", {"--overcommit"}},
              {"interface", {library().family == Family::open_mpi ? "pmix" : "pmi2"}},
              {"signals", {"SIGUSR2", "SIGUSR1"}},
              {"spawns", {"never"}},
              {"can", {"count cores", "pass input", "end on failure"}}};
  return it;
}

// Such as MVAPICH's mpirun_rsh and Cray's PALS.
Launcher any_other() {
  Launcher it;
  it.name = "a launcher for MPICH";
  it.family = Family::mpich;
  it.sign = it.size = {"MV2_COMM_WORLD_SIZE", "PMI_SIZE"};
  it.rank = {"MV2_COMM_WORLD_RANK", "PMI_RANK"};
  it.rank_on_host = {"MV2_COMM_WORLD_LOCAL_RANK", "PMI_LOCAL_RANK"};
  it.ranks_on_host = {"MV2_COMM_WORLD_LOCAL_SIZE", "PMI_LOCAL_SIZE"};
  it.prefixes = {"MV2_COMM_WORLD_", "PMI_", "PALS_"};
  return it;
}

}  // namespace

// The first two start their daemons by srun, whose variables their ranks then have too.
const std::vector<Launcher>& launchers() {
  // Never freed: the exit handler needs it.
  static const auto* const table =
      new std::vector<Launcher>{open_mpis_mpirun(), hydra(), srun(), any_other()};
  return *table;
}

}  // namespace rmpipp::mpi
