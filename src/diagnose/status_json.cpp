// status.json, which R/viewer-read.R reads. vignette("looking-in") lists the fields.
#include <chrono>
#include <map>

#include "diagnose/json.h"
#include "diagnose/report.h"
#include "diagnose/waits.h"

namespace rmpipp {
namespace {

// Goes up when a field is removed or changes its meaning.
constexpr int kStatusVersion = 1;

Json progress_json(const std::optional<MapProgress>& map) {
  if (!map) return {};
  return object({{"call", map->call},
                 {"elements", json_if(map->elements.has_value(), map->elements.value_or(0))},
                 {"finished", map->finished},
                 {"failed", map->failed},
                 {"restored", map->restored},
                 {"seconds", map->seconds}});
}

}  // namespace

std::string status_json(const JobStatus& status) {
  Waits waits(status.snapshot);
  // Ranks mostly share their stacks, so each is written once.
  std::map<Lines, std::size_t> numbers;
  std::vector<Json> stacks;
  std::vector<Json> ranks;
  for (const RankState& state : status.snapshot.ranks) {
    const Whereabouts& where = state.where;
    if (!where.stack.empty() && numbers.emplace(where.stack, stacks.size() + 1).second) {
      stacks.push_back(json(where.stack));
    }
    ranks.push_back(object({{"rank", state.rank},
                            {"host", state.host},
                            {"pid", json_if(state.pid > 0, state.pid)},
                            {"answered", state.answered},
                            {"state", name_of(activity_of(state))},
                            {"call", state.call},
                            {"waiting_for", waits.targets(state.rank).text()},
                            {"element", json_if(state.element > 0, state.element)},
                            {"seconds", state.element > 0 ? state.element_seconds : state.seconds},
                            {"site", where.site},
                            {"stack", where.stack.empty() ? Json{} : json(numbers[where.stack])},
                            {"stack_age", json_if(!where.stack.empty(), where.age)},
                            {"cpu", json_if(state.cpu >= 0, state.cpu)},
                            {"rss", json_if(state.rss > 0, state.rss)},
                            {"restarts", state.restarts}}));
  }
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return object({{"format", "rmpipp-status"},
                 {"version", kStatusVersion},
                 {"state", choose_name(status.state, "running", "failed", "terminated")},
                 {"script", status.script},
                 {"written", now.count()},
                 {"seconds", status.seconds},
                 {"slurm_job", status.slurm_job},
                 {"slurm_end", status.slurm_end},
                 {"map", progress_json(status.map)},
                 {"has_master", status.snapshot.has_master},
                 {"ranks_age", status.snapshot_age},
                 {"surveys", status.stack_surveys},
                 {"ranks", ranks},
                 {"stacks", stacks}},
                ",\n ")
             .text +
         "\n";
}

}  // namespace rmpipp
