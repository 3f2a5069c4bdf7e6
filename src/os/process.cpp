#include "os/process.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "os/descriptor.h"

namespace rmpipp {
namespace {

constexpr off_t kTailBytes = 16 << 10;
constexpr std::size_t kMaxDescendants = 1024;

struct StatLine {
  char state = '?';
  pid_t parent = 0;
  std::uint64_t ticks = 0;  // its own and those of the children that it has reaped
  std::uint64_t start_time = 0;
  std::uint64_t rss_pages = 0;
  [[nodiscard]] bool alive() const { return state != 'Z' && state != 'X'; }
};

// The fields are numbered as in proc(5).
std::optional<StatLine> read_stat_line(pid_t pid) {
  const std::string path = "/proc/" + std::to_string(pid) + "/stat";
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> buffer{};
  if (!file || read(file.get(), buffer.data(), buffer.size() - 1) <= 0) return std::nullopt;
  const std::string text(buffer.data());
  const std::size_t name_end = text.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;

  std::istringstream rest(text.substr(name_end + 1));
  StatLine line;
  std::array<std::int64_t, 25> field{};
  rest >> line.state;
  for (std::size_t i = 4; i < field.size(); ++i) rest >> field.at(i);
  if (!rest) return std::nullopt;
  line.parent = static_cast<pid_t>(field[4]);
  line.ticks = static_cast<std::uint64_t>(field[14] + field[15] + field[16] + field[17]);
  line.start_time = static_cast<std::uint64_t>(field[22]);
  line.rss_pages = static_cast<std::uint64_t>(field[24]);
  return line;
}

std::uint64_t ticks_of_descendants(pid_t root) {
  std::uint64_t ticks = 0;
  std::vector<pid_t> family{root};
  for (std::size_t i = 0; i < family.size(); ++i) {
    const std::string parent = std::to_string(family[i]);
    std::ifstream children("/proc/" + parent + "/task/" + parent + "/children");
    for (pid_t child = 0; family.size() < kMaxDescendants && children >> child;) {
      family.push_back(child);
      if (const auto line = read_stat_line(child)) ticks += line->ticks;
    }
  }
  return ticks;
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

pid_t own_pid() { return getpid(); }

std::vector<int> open_descriptors() {
  std::vector<int> numbers;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    numbers.push_back(std::stoi(entry.path().filename()));
  }
  return numbers;
}

pid_t parent_of(pid_t pid) { return read_stat_line(pid).value_or(StatLine{}).parent; }

std::string name_of(pid_t pid) {
  std::string name;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/comm"), name);
  return name;
}

ProcessStats read_stats(pid_t pid) {
  const auto line = read_stat_line(pid);
  if (!line || !line->alive()) return {};
  ProcessStats stats;
  stats.alive = true;
  stats.stopped = line->state == 'T' || line->state == 't';
  stats.cpu_seconds = static_cast<double>(line->ticks + ticks_of_descendants(pid)) /
                      static_cast<double>(sysconf(_SC_CLK_TCK));
  stats.rss = line->rss_pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  return stats;
}

Residence read_residence(pid_t pid) {
  std::uint64_t size = 0;
  std::uint64_t resident = 0;
  std::uint64_t shared = 0;
  std::ifstream("/proc/" + std::to_string(pid) + "/statm") >> size >> resident >> shared;
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  return {page * static_cast<double>(resident - shared), page * static_cast<double>(shared)};
}

std::vector<std::string> tail_of(const std::string& path, std::size_t lines) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const off_t start = std::max<off_t>(0, status.st_size - kTailBytes);
  std::string text(static_cast<std::size_t>(status.st_size - start), '\0');
  const ssize_t count = pread(file.get(), text.data(), text.size(), start);
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  text.erase(std::remove(text.begin(), text.end(), '\0'), text.end());

  std::vector<std::string> tail;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    // Keep what a terminal would show of a progress bar.
    line.erase(line.find_last_not_of('\r') + 1);
    tail.push_back(line.substr(line.rfind('\r') + 1));
  }
  const std::size_t whole = tail.size() - (start > 0 && tail.size() > 1 ? 1 : 0);
  tail.erase(tail.begin(), tail.end() - static_cast<std::ptrdiff_t>(std::min(lines, whole)));
  return tail;
}

ProcessWatch::ProcessWatch(pid_t pid) : pid_(pid) {
  if (const auto line = read_stat_line(pid)) start_time_ = line->start_time;
}

bool ProcessWatch::gone() const {
  if (const auto line = read_stat_line(pid_)) {
    return !line->alive() || (start_time_ && line->start_time != *start_time_);
  }
  // Failing to read is no proof: this process may be out of descriptors.
  return ::kill(pid_, 0) != 0;
}

}  // namespace rmpipp
