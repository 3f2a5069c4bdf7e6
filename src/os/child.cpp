#include "os/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>

namespace rmpipp {
namespace {

constexpr off_t kMemoryLogKept = 1 << 20;
constexpr unsigned kPollsBetweenTrims = 64;

std::string& trampoline_program() {
  static std::string path = "/proc/self/exe";
  return path;
}

[[noreturn]] void fail(int code) {
  throw Error(std::string("a process for R could not be started: ") + std::strerror(code) +
              ". Check the limits on processes, open files and memory (ulimit -a).");
}

std::vector<std::string> child_environment(const Launch& launch, const Inheritance& changes) {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const char* equals = std::strchr(*entry, '=');
    if (equals != nullptr) variables.emplace(std::string(*entry, equals - *entry), equals + 1);
  }
  for (const Setting& setting : launch.environment) variables[setting.key] = setting.value;
  for (const Setting& setting : changes.added) variables[setting.key] = setting.value;

  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) {
    const auto hides = [&key = name](const std::string& prefix) {
      return key.rfind(prefix, 0) == 0;
    };
    if (std::none_of(changes.hidden_prefixes.begin(), changes.hidden_prefixes.end(), hides)) {
      entries.emplace_back(name).append("=").append(value);
    }
  }
  return entries;
}

class Spawner {
 public:
  Spawner() {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
    // The group must exist by the time that anyone signals it.
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETPGROUP);
  }
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner() {
    posix_spawn_file_actions_destroy(&actions_);
    posix_spawnattr_destroy(&attributes_);
  }

  // The child has these as its descriptors 1, 2, 3 and so on.
  void pass(const std::vector<int>& descriptors) {
    int target = STDOUT_FILENO;
    for (const int descriptor : descriptors) {
      // A copy above all targets, so that no step overwrites the source of a later one.
      const int above = STDOUT_FILENO + static_cast<int>(descriptors.size());
      const Descriptor& copy = copies_.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, above));
      if (!copy) fail(errno);
      posix_spawn_file_actions_adddup2(&actions_, copy.get(), target++);
    }
  }

  pid_t start(std::vector<std::string> arguments, std::vector<std::string> environment) {
    pid_t pid = 0;
    const int code = posix_spawn(&pid, trampoline_program().c_str(), &actions_, &attributes_,
                                 c_strings(arguments).data(), c_strings(environment).data());
    if (code != 0) fail(code);
    return pid;
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  std::vector<Descriptor> copies_;
};

}  // namespace

void set_trampoline_program(std::string path) { trampoline_program() = std::move(path); }

pid_t start_detached(std::vector<std::string> arguments) {
  const Descriptor nowhere = open_log("/dev/null");
  arguments.insert(arguments.begin(), "rmpipp-supervisor");
  Spawner spawner;
  spawner.pass({nowhere.get(), nowhere.get()});
  return spawner.start(std::move(arguments), child_environment({}, {}));
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Descriptor open_log(const std::string& path) {
  constexpr mode_t kMode = 0666;
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, kMode));
}

Child::Child(const Launch& launch, const std::string& log_path, const std::vector<int>& descriptors,
             const Inheritance& environment)
    : output_path_(log_path) {
  const Descriptor log = open_log(log_path);
  if (!log) {
    memory_log_ = Descriptor(memfd_create("rmpipp-log", MFD_CLOEXEC));
    if (!memory_log_) fail(errno);
    fchmod(memory_log_.get(), S_IRUSR | S_IWUSR);
    fcntl(memory_log_.get(), F_SETFL, O_APPEND);
    output_path_ = "/proc/self/fd/" + std::to_string(memory_log_.get());
  }
  const int output = log ? log.get() : memory_log_.get();

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(errno);
  const Descriptor far_end(ends[0]);
  lifeline_ = Descriptor(ends[1]);

  std::vector<int> passed{output, output};
  passed.insert(passed.end(), descriptors.begin(), descriptors.end());
  passed.push_back(far_end.get());
  std::vector<std::string> arguments{"rmpipp-supervisor", std::string(kChildFlag),
                                     std::to_string(getpid()), std::to_string(passed.size()),
                                     launch.directory};
  arguments.insert(arguments.end(), launch.command.begin(), launch.command.end());

  Spawner spawner;
  spawner.pass(passed);
  pid_ = spawner.start(std::move(arguments), child_environment(launch, environment));
}

Child::~Child() {
  kill();
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<Exit> Child::poll_exit() {
  if (exit_) return exit_;
  if (memory_log_ && ++polls_ % kPollsBetweenTrims == 0) trim_memory_log();

  // The zombie stays until the destructor, so that its pid cannot come to mean another process.
  siginfo_t info{};
  if (waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0) {
    if (errno == ECHILD) exit_ = Exit{};
  } else if (info.si_pid != 0) {
    exit_ = info.si_code == CLD_EXITED ? Exit{0, info.si_status} : Exit{info.si_status, 0};
    kill();
  }
  return exit_;
}

void Child::interrupt() const { ::kill(pid_, SIGINT); }

void Child::kill() const {
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // in case it has left its group
}

void Child::trim_memory_log() {
  struct stat status {};
  if (fstat(memory_log_.get(), &status) == 0 && status.st_size > kMemoryLogKept) {
    fallocate(memory_log_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              status.st_size - kMemoryLogKept);
  }
}

}  // namespace rmpipp
