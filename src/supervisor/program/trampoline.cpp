#include "supervisor/program/trampoline.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <vector>

#include "os/process.h"
#include "os/remote_memory.h"

namespace rmpipp {
namespace {

constexpr int kCannotRun = 127;
// Added to the score by which the out-of-memory killer chooses.
constexpr int kExpendability = 500;
constexpr int kMaxOomScore = 1000;

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// The parent's death signal reaches only this process. When the supervisor's end of the pipe
// closes, however it ended, the kernel kills whatever R has forked as well.
void tie_group_to(int lifeline) {
  fcntl(lifeline, F_SETOWN, -getpid());
  fcntl(lifeline, F_SETSIG, SIGKILL);
  fcntl(lifeline, F_SETFL, O_ASYNC);
}

// Losing R costs a task, and losing its supervisor or the master costs the job.
void volunteer_for_oom_killer() {
  const char* path = "/proc/self/oom_score_adj";
  int score = 0;
  std::ifstream(path) >> score;
  std::ofstream(path) << std::min(score + kExpendability, kMaxOomScore);
}

int become(std::vector<std::string> command, const std::string& directory) {
  reset_signals();
  close(STDIN_FILENO);
  open("/dev/null", O_RDONLY);
  if (!directory.empty() && chdir(directory.c_str()) != 0) {
    std::fprintf(stderr, "rmpipp: cannot enter the master's working directory '%s': %s\n",
                 directory.c_str(), std::strerror(errno));
  }
  if (command.empty()) command.emplace_back();
  execvp(command[0].c_str(), c_strings(command).data());
  std::fprintf(stderr, "rmpipp: cannot run '%s': %s\n", command[0].c_str(), std::strerror(errno));
  return kCannotRun;
}

}  // namespace

void close_above(int last_kept) {
  for (const int descriptor : open_descriptors()) {
    if (descriptor > last_kept) close(descriptor);
  }
}

// The arguments after the flag are the parent's pid, the last inherited descriptor (which is the
// lifeline), the working directory, and the command.
int run_trampoline(int argc, char** argv) {
  constexpr int kCommandStart = 5;
  if (argc < kCommandStart) return kCannotRun;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (std::to_string(getppid()) != argv[2]) return kCannotRun;
  const int lifeline = std::stoi(argv[3]);
  tie_group_to(lifeline);
  close_above(lifeline);
  volunteer_for_oom_killer();
  if (const char* reader = std::getenv(kReaderVariable)) let_read(std::stoi(reader));
  unsetenv(kReaderVariable);
  return become({argv + kCommandStart, argv + argc}, argv[4]);
}

int exec_launch(const Launch& launch, const std::string& log_path) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const Setting& setting : launch.environment) {
    setenv(setting.key.c_str(), setting.value.c_str(), 1);
  }
  Descriptor log = open_log(log_path);
  // Without a wish for a log, output is dropped. If the log cannot be written, mpirun shows it.
  if (log_path.empty()) log = open_log("/dev/null");
  if (log) {
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
  }
  return become(launch.command, launch.directory);
}

}  // namespace rmpipp
