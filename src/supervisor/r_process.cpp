#include "supervisor/r_process.h"

#include <algorithm>
#include <filesystem>

#include "engine/pool/launch_code.h"
#include "mpi/launched.h"
#include "os/limits.h"
#include "os/process.h"
#include "supervisor/memory_watch.h"
#include "supervisor/thread_share.h"
#include "transport/link/supervisor_end.h"

namespace rmpipp {
namespace {

constexpr std::size_t kLinesBeforeCrash = 3;
constexpr std::size_t kLongestCrashReport = 500;

// R's report of a crash ends with its outermost calls, so show its beginning instead.
std::vector<std::string> last_words(const std::string& path) {
  std::vector<std::string> lines = tail_of(path, kLongestCrashReport);
  lines.erase(std::remove(lines.begin(), lines.end(), ""), lines.end());
  std::size_t first = lines.size() - std::min(lines.size(), kLogLines);
  if (!lines.empty() && lines.back().find("R is aborting now") != std::string::npos) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].rfind(" *** caught ", 0) == 0) first = i - std::min(i, kLinesBeforeCrash);
    }
  }
  lines.erase(lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(first));
  lines.resize(std::min(lines.size(), kLogLines));
  return lines;
}

class RProcess final : public WorkerProcess {
 public:
  RProcess(const Membership& job, const Launch& launch, const std::string& log_path)
      : link_(job.rank),
        // R is no MPI rank, and neither is an MPI program that it starts.
        child_(launch, log_path, link_.descriptors(),
               {SupervisorEnd::environment(), mpi::rank_prefixes()}),
        vitals_(child_.pid()),
        memory_(child_.pid(), link_.board(), job.near),
        log_path_(child_.has_log() ? log_path : "") {}

  bool pump() override {
    return unless_damaged([this] { return link_.pump(); });
  }
  std::optional<Request> poll_request() override {
    return unless_damaged([this] { return link_.poll_request(); });
  }
  void post_reply(Reply reply) override {
    unless_damaged([&] { link_.post_reply(std::move(reply)); });
  }
  void sleep(Seconds duration) override {
    link_.sleep(std::min(duration, std::max(memory_.until_next_look(), 1e-3)));
  }
  bool has_abandoned_request() override { return link_.board().abandon; }
  Mark mark() override {
    const Board& board = link_.board();
    const std::uint64_t serial = board.element_serial;
    const Mark mark{board.element, board.element_limit, serial, board.batch_deadline};
    return board.element_serial == serial ? mark : Mark{0, kForever, serial};
  }
  std::optional<Overflow> watch_memory(std::optional<double> limit) override {
    return memory_.look(limit);
  }

  std::optional<Exit> poll_exit() override { return child_.poll_exit(); }
  bool is_stopped() override {
    vitals_.sample();
    return vitals_.stopped();
  }
  void interrupt() override { child_.interrupt(); }
  void kill() override { child_.kill(); }

  [[nodiscard]] pid_t pid() const override { return child_.pid(); }
  bool locate(Seconds age) override {
    const std::optional<Whereabouts> where = link_.board().whereabouts();
    if (where && where->age <= age) return true;
    if (!link_.board().whereabouts_wanted.exchange(true)) link_.nudge();
    return false;
  }
  void describe(RankState& state, bool detailed) override {
    add_vitals(state, vitals_);
    state.log_path = log_path_;
    if (vitals_.stopped()) state.activity = Activity::stopped;
    if (!detailed) return;
    state.log_tail = tail_of(child_.output_path(), kLogLines);
    const std::optional<Whereabouts> where = link_.board().whereabouts();
    if (where && where->age <= state.seconds && state.activity != Activity::idle) {
      state.where = *where;
    }
  }
  void describe(Death& death) override {
    death.rss = vitals_.rss();
    death.log_path = log_path_;
    death.log_tail = last_words(child_.output_path());
  }

 private:
  // An R that has damaged its link has to go.
  template <class Use>
  auto unless_damaged(Use use) -> decltype(use()) {
    try {
      return use();
    } catch (const Malformed&) {
      child_.kill();
      return decltype(use())();
    }
  }

  SupervisorEnd link_;
  Child child_;
  Vitals vitals_;
  MemoryWatch memory_;
  std::string log_path_;
};

}  // namespace

std::unique_ptr<WorkerProcess> start_r(Launch launch, const Membership& job) {
  std::vector<pid_t> slaves_on_host;
  for (Rank rank = 1; rank < job.size(); ++rank) {
    if (job.hosts[rank] == job.hosts[job.rank]) slaves_on_host.push_back(job.members[rank].pid);
  }
  share_threads(launch, cpu_share(slaves_on_host));
  // The master reads a large result where it lies, in R.
  if (job.hosts[0] == job.hosts[job.rank] && !ProcessWatch(job.members[0].pid).gone()) {
    launch.environment.push_back({kReaderVariable, std::to_string(job.members[0].pid)});
  }
  const std::string log_path = log_path_of(launch, job.rank);
  std::error_code ignored;
  if (!log_path.empty()) {
    std::filesystem::create_directories(std::filesystem::path(log_path).parent_path(), ignored);
  }
  return std::make_unique<RProcess>(job, launch, log_path);
}

}  // namespace rmpipp
