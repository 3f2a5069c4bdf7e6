#include "mpi/launched.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "os/limits.h"

namespace rmpipp::mpi {
namespace {

std::optional<int> first_number(const Words& variables) {
  for (const std::string& variable : variables) {
    const char* text = std::getenv(variable.c_str());
    if (text != nullptr && *text != '\0') return static_cast<int>(std::strtol(text, nullptr, 10));
  }
  return std::nullopt;
}

bool has_any(const Words& variables) { return first_number(variables).has_value(); }

const Launcher* any_launcher() {
  const auto found = std::find_if(launchers().begin(), launchers().end(),
                                  [](const Launcher& one) { return has_any(one.sign); });
  return found == launchers().end() ? nullptr : &*found;
}

std::optional<int> told(Words Launcher::*variables) {
  const Launcher* by = launcher();
  return by == nullptr ? std::nullopt : first_number(by->*variables);
}

// The program of this MPI's own launcher.
std::string own_program() {
  const auto is_own = [](const Launcher& one) { return one.family == library().family; };
  return std::find_if(launchers().begin(), launchers().end(), is_own)->usage.at("programs").at(0);
}

Words explain_copies(const Launcher& by, int copies) {
  const std::string headline = by.name + " has started " + std::to_string(copies) + " copies of R";
  if (const auto known = by.usage.find("interface"); known != by.usage.end()) {
    const std::string& interface = known->second.at(0);
    return {headline + (interface == "pmix" ? " without PMIx" : " without PMI-2") +
                ", so they are not connected.",
            "Start the job with `srun --mpi=" + interface +
                "` (`srun --mpi=list` shows whether Slurm has it),",
            "or without srun, as `" + own_program() + " -n 1 Rscript master.R`."};
  }
  return {headline + ", but rmpipp uses " + library().name + ", so they are not connected.",
          "Start the job with that MPI's own " + own_program() +
              " (load its module), or with `rmpipp run`.",
          "Or install rmpipp again while the other MPI's mpicc is on the PATH."};
}

}  // namespace

const Launcher* launcher() {
  const Launcher* by = any_launcher();
  const bool connects = by != nullptr &&
                        by->family.value_or(library().family) == library().family &&
                        has_any(by->rank);
  return connects ? by : nullptr;
}

bool has_standby() {
  return std::getenv(kStandbyVariable) != nullptr && launched_rank() == 0 && !was_spawned();
}

std::optional<int> launched_world_size() { return has_standby() ? 1 : told(&Launcher::size); }

std::optional<int> launched_rank() { return told(&Launcher::rank); }

std::optional<int> launched_ranks_on_host() { return told(&Launcher::ranks_on_host); }

std::optional<int> launched_universe_size() {
  return told(has_standby() ? &Launcher::size : &Launcher::universe);
}

std::optional<int> scheduled_slots() {
  if (auto slots = first_number({"SLURM_NTASKS", "LSB_DJOB_NUMPROC", "NSLOTS"})) return slots;
  const char* path = std::getenv("PBS_NODEFILE");
  std::ifstream file(path != nullptr ? path : "");
  const auto lines = std::distance(std::istream_iterator<std::string>(file), {});
  return lines > 0 ? std::optional(static_cast<int>(lines)) : std::nullopt;
}

bool is_first_on_host() { return told(&Launcher::rank_on_host).value_or(0) == 0; }

bool was_spawned() {
  const Launcher* by = launcher();
  return by != nullptr && has_any(by->spawned);
}

bool is_awaited() { return told(&Launcher::size).value_or(1) > 1 || was_spawned(); }

// Debian's names end in ".openmpi" or the like. Slurm's daemon is left out, since it adopts orphans
// too.
bool is_launcher(const std::string& process_name) {
  const std::string stem = process_name.substr(0, process_name.find('.'));
  return std::any_of(launchers().begin(), launchers().end(), [&stem](const Launcher& one) {
    return std::find(one.processes.begin(), one.processes.end(), stem) != one.processes.end();
  });
}

// The launcher may have bound a rank to one CPU of many, but never a spawned one.
double crowding() {
  const auto cpus = was_spawned() ? usable_cpus() : sysconf(_SC_NPROCESSORS_ONLN);
  return launched_ranks_on_host().value_or(1) / static_cast<double>(cpus);
}

// In a shell from `srun --pty`, only the first task goes on to run R.
Words explain_unconnected() {
  const Launcher* by = any_launcher();
  if (by == nullptr || by == launcher()) return {};
  const int copies = first_number(by->size).value_or(1);
  const bool is_in_shell = !by->family && has_any({"SLURM_PTY_PORT"});
  return copies > 1 && !is_in_shell ? explain_copies(*by, copies) : Words();
}

Words explain_unconnected(int world_size) {
  const int copies = told(&Launcher::size).value_or(1);
  return world_size == 1 && copies > 1 ? explain_copies(*launcher(), copies) : Words();
}

void forget_foreign_launcher() {
  for (const Launcher* by = nullptr; (by = any_launcher()) != launcher();) {
    Words names;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string text(*entry);
      const auto starts = [&text](const std::string& prefix) { return text.rfind(prefix, 0) == 0; };
      if (std::any_of(by->prefixes.begin(), by->prefixes.end(), starts)) {
        names.push_back(text.substr(0, text.find('=')));
      }
    }
    for (const std::string& name : names) unsetenv(name.c_str());
  }
}

std::optional<std::string> obstacle_to_spawn() {
  const Launcher* by = launcher();
  if (by == nullptr) return obstacle_to_lone_spawn();
  if (by->can_spawn) return std::nullopt;
  const int ranks = first_number(by->size).value_or(1);
  return by->name + " has started " + (ranks == 1 ? "one rank" : std::to_string(ranks) + " ranks") +
         ", and under " + by->name + " MPI cannot spawn more.";
}

Words advise_against_spawn(int slaves) {
  const std::string ranks = " -n " + std::to_string(slaves + 1) + " Rscript master.R`";
  const Launcher* by = launcher();
  if (by != nullptr && !by->can_spawn) {
    return {"Give srun a task for each slave too (`--ntasks`): `srun" + ranks + ".",
            "To spawn on this task's own cores, give srun `--mpi=none`: Slurm's default may be "
            "another."};
  }
  return {"Start the slaves together with the master, which needs no spawn:",
          "`rmpipp run --spawn no master.R`, or `" + own_program() + ranks + "."};
}

Words rank_prefixes() {
  Words all{kStandbyVariable};
  for (const Launcher& one : launchers()) {
    all.insert(all.end(), one.prefixes.begin(), one.prefixes.end());
  }
  return all;
}

}  // namespace rmpipp::mpi
