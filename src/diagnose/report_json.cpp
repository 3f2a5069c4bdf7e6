// The report for programs. vignette("stuck") lists the fields.
#include "diagnose/json.h"
#include "diagnose/report.h"
#include "diagnose/waits.h"

namespace rmpipp {

// As text, since readers hold numbers as doubles, which have too few bits.
static Json json(CommId comm) { return json(std::to_string(static_cast<std::uint64_t>(comm))); }

static Json json(const Need& need) {
  return object({{"from", json_if(need.from != kAnySource, need.from)},
                 {"tag", json_if(need.tag != kAnyTag, need.tag)},
                 {"comm", need.comm}});
}

static Json json(const Unread& unread) {
  return object(
      {{"from", unread.from}, {"tag", unread.tag}, {"comm", unread.comm}, {"bytes", unread.bytes}});
}

static Json json(const PastOperation& past) {
  return object({{"call", past.call},
                 {"detail", past.detail},
                 {"seconds_ago", past.ago},
                 {"failed", past.failed}});
}

namespace {

// Goes up when a field is removed or changes its meaning.
constexpr int kFormatVersion = 1;

std::vector<Need> one_for_each_rank(const std::vector<Need>& folded) {
  std::vector<Need> needs;
  for (const Need& need : folded) {
    for (Rank i = 0; i < need.peers; ++i) {
      needs.push_back({need.from + i, need.tag, need.comm, need.group});
    }
  }
  return needs;
}

Json wait_json(const RankState& state, Waits& waits) {
  if (!is_waiting(state)) return {};
  const Wait& wait = state.wait;
  if (wait.kind != WaitKind::collective) {
    return object({{"kind", name_of(wait.kind)},
                   {"quorum", name_of(wait.quorum)},
                   {"needs", one_for_each_rank(wait.needs)}});
  }
  const Fingerprint& print = wait.fingerprint;
  return object(
      {{"kind", name_of(wait.kind)},
       {"comm", wait.comm},
       {"number", waits.collective_number(state)},
       {"operation", name_of(print.operation)},
       {"root", json_if(print.root != kNoRank, print.root)},
       {"type", json_if(print.type != Format::none, name_of(print.type))},
       {"count", json_if(print.count != kAnyCount, print.count)},
       {"reduction", json_if(print.reduction != Reduction::none, name_of(print.reduction))}});
}

Json error_json(const std::optional<SlaveError>& error) {
  if (!error) return {};
  return object({{"message", error->message}, {"traceback", error->traceback}});
}

Json death_json(const std::optional<Death>& death) {
  if (!death) return {};
  return object({{"kind", name_of(death->kind)},
                 {"pid", death->pid},
                 {"signal", json_if(death->signal != 0, death->signal)},
                 {"exit_status", json_if(death->signal == 0, death->exit_status)},
                 {"rss", death->rss},
                 {"call", death->call}});
}

Json rank_json(const RankState& state, Waits& waits) {
  return object({{"rank", state.rank},
                 {"host", state.host},
                 {"pid", json_if(state.pid > 0, state.pid)},
                 {"answered", state.answered},
                 {"supervised", state.supervised},
                 {"state", name_of(activity_of(state))},
                 {"seconds", state.seconds},
                 {"call", state.call},
                 {"element", json_if(state.element > 0, state.element)},
                 {"site", state.where.site},
                 {"code", state.where.code},
                 {"stack", json_if(!state.where.stack.empty(), state.where.stack)},
                 {"stack_age", json_if(!state.where.stack.empty(), state.where.age)},
                 {"waiting_for", waits.targets(state.rank).text()},
                 {"wait", wait_json(state, waits)},
                 {"cpu", json_if(state.cpu >= 0, state.cpu)},
                 {"seconds_without_cpu", state.without_cpu},
                 {"rss", json_if(state.rss > 0, state.rss)},
                 {"restarts", state.restarts},
                 {"error", error_json(state.error)},
                 {"death", death_json(state.death)},
                 {"unread", state.unread},
                 {"operations", state.recent},
                 {"log", state.log_path},
                 {"log_tail", state.log_tail}});
}

}  // namespace

std::string report_json(const Report& report) {
  Waits waits(report.snapshot);
  Lines ranks;
  for (const RankState& state : report.snapshot.ranks)
    ranks.push_back(rank_json(state, waits).text);
  const Json whole = object({{"format", "rmpipp-report"},
                             {"version", kFormatVersion},
                             {"verdict", report.verdict},
                             {"headline", report.headline},
                             {"details", report.details},
                             {"culprits", report.culprits},
                             {"has_master", report.snapshot.has_master},
                             {"snapshot_age", report.snapshot_age},
                             {"ranks", Json{"[\n  " + join(ranks, ",\n  ") + "\n ]"}}},
                            ",\n ");
  return whole.text + "\n";
}

}  // namespace rmpipp
