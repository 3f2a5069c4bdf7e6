// A supervisor's R process.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/descriptor.h"
#include "os/launch.h"

namespace rmpipp {

// The first argument with which a Child runs this program again; main() then calls
// run_trampoline().
constexpr std::string_view kChildFlag = "--child";
// In a Launch's environment: the pid of a process that may read the child's memory.
constexpr const char* kReaderVariable = "RMPIPP_READER";
// Inherited descriptors are numbered from here in the child, in order.
constexpr int kFirstInherited = 3;

struct Exit {
  int signal = 0;  // 0 if it exited
  int status = 0;
};

// How a child's environment differs from this process's and its Launch's.
struct Inheritance {
  std::vector<Setting> added;
  std::vector<std::string> hidden_prefixes;
};

// The child leads a process group, all of which ends with this object or with this process.
class Child {
 public:
  // Output is appended to `log_path`, or kept in memory if that is empty or cannot be written. A
  // command that cannot run says why in its output and exits with 127. Throws Error if no process
  // can be started at all.
  Child(const Launch& launch, const std::string& log_path, const std::vector<int>& descriptors,
        const Inheritance& environment);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // For tail_of(), while this object lives.
  [[nodiscard]] const std::string& output_path() const { return output_path_; }
  // False if the output is kept in memory.
  [[nodiscard]] bool has_log() const { return !memory_log_; }

  std::optional<Exit> poll_exit();
  void interrupt() const;
  void kill() const;

 private:
  void trim_memory_log();

  pid_t pid_ = 0;
  std::string output_path_;
  Descriptor memory_log_;
  Descriptor lifeline_;  // a pipe whose closing kills the child's group
  std::optional<Exit> exit_;
  unsigned polls_ = 0;
};

// The program that a Child runs with kChildFlag, if that is not the one that this process runs.
void set_trampoline_program(std::string path);

// Runs that program with these arguments and no output, in a process group of its own. Nothing ties
// it to this process.
pid_t start_detached(std::vector<std::string> arguments);

// Opens a log for appending. Empty if that fails.
Descriptor open_log(const std::string& path);

// As exec() takes them: pointers into `strings`, and then a null one.
std::vector<char*> c_strings(std::vector<std::string>& strings);

}  // namespace rmpipp
