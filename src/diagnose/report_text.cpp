// The report for people: a summary of like ranks, then each rank in full.
#include <algorithm>

#include "diagnose/alike.h"
#include "diagnose/report.h"
#include "diagnose/wording.h"

namespace rmpipp {
namespace {

constexpr std::size_t kGroupsShown = 40;
constexpr std::size_t kWidestColumn = 24;
// An R stack that is older than this is marked as such.
constexpr Seconds kFreshStack = 2;

std::string padded(std::string text, std::size_t width) {
  text.resize(std::max(text.size(), width), ' ');
  return text;
}

std::string to_text(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) {
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  return valid_utf8(text);
}

std::vector<Rank> culprits_first(const Snapshot& snapshot, const std::vector<Rank>& culprits) {
  std::vector<Rank> ranks;
  for (const RankState& state : snapshot.ranks) ranks.push_back(state.rank);
  std::stable_partition(ranks.begin(), ranks.end(), [&](Rank rank) {
    return std::binary_search(culprits.begin(), culprits.end(), rank);
  });
  return ranks;
}

// "mpi.reduce #17 (sum, 1 double, root 0)"
std::string describe_call(Waits& waits, const RankState& state) {
  if (activity_of(state) == Activity::idle) return {};
  if (!waits_in_collective(state)) return state.call;
  const std::string fingerprint = describe(state.wait.fingerprint);
  return state.call + " #" + std::to_string(waits.collective_number(state)) +
         (fingerprint.empty() ? "" : " (" + fingerprint + ")");
}

std::string age_note(const Whereabouts& where) {
  return where.age > kFreshStack ? " (" + format_seconds(where.age) + " ago)" : "";
}

// What must be the same for ranks to share an entry, and is shown below its first line.
Lines remarks_on(const RankState& state) {
  Lines lines;
  if (!state.answered && activity_of(state) == Activity::running) {
    lines.emplace_back("busy outside rmpipp, so it cannot answer");
  }
  if (!state.where.stack.empty()) lines.push_back(describe_stack(state.where.stack));
  if (!state.where.site.empty()) lines.push_back("at " + state.where.site);
  if (state.error) append_lines(lines, {"after the error: " + state.error->message});
  if (state.death) lines.push_back("its R " + describe(*state.death));
  return lines;
}

// "running 62 s", or "running 3 s to 62 s"
std::string describe_time(const Snapshot& snapshot, const std::vector<Rank>& ranks) {
  const auto seconds = [&](Rank rank) { return state_of(snapshot, rank).seconds; };
  const auto [least, most] = std::minmax_element(
      ranks.begin(), ranks.end(), [&](Rank a, Rank b) { return seconds(a) < seconds(b); });
  const RankState& first = state_of(snapshot, ranks.front());
  std::string text = name_of(activity_of(first));
  if (!first.answered && seconds(*most) <= 0) return text;
  if (seconds(*most) - seconds(*least) > std::max(1.0, seconds(*most) / 10)) {
    text += " " + format_seconds(seconds(*least)) + " to";
  }
  return text + " " + format_seconds(seconds(*most));
}

struct ReportRow {
  std::string ranks;
  std::string time;
  std::string what;
  Lines remarks;
};

ReportRow entry_for(const Snapshot& snapshot, Waits& waits, const Alike& group) {
  const RankState& first = state_of(snapshot, group.ranks.front());
  const bool alone = group.ranks.size() == 1;
  Lines what;
  if (const std::string call = describe_call(waits, first); !call.empty())
    what.push_back("in " + call);
  if (const std::string elements = describe_elements(snapshot, group.ranks); !elements.empty()) {
    what.push_back("at " + elements);
  }
  if (!group.awaited.empty()) what.push_back("for " + group.awaited);
  if (const std::string process = describe_process(first);
      alone && !is_waiting(first) && !process.empty()) {
    what.push_back(process);
  }
  Lines remarks = remarks_on(first);
  if (!first.where.stack.empty() && first.answered) remarks.front() += age_note(first.where);
  if (lacks_cpu(first)) remarks.push_back("no CPU used for " + format_seconds(first.without_cpu));
  return {(alone ? "rank  " : "ranks ") + RankSet(group.ranks).text(),
          describe_time(snapshot, group.ranks), join(what, ", "), remarks};
}

void add_field(Lines& lines, const std::string& label, const Lines& values) {
  constexpr std::size_t kIndent = 15;
  const std::size_t first = lines.size();
  append_lines(lines, values, std::string(kIndent, ' '));
  if (lines.size() > first) lines[first].replace(2, label.size(), label);
}

void add_field(Lines& lines, const std::string& label, const std::string& value) {
  if (!value.empty()) add_field(lines, label, Lines{value});
}

Lines describe_unread(const RankState& state) {
  Lines lines;
  for (const Unread& unread : state.unread) {
    lines.push_back("from rank " + std::to_string(unread.from) + ", tag " +
                    std::to_string(unread.tag) + ", " + format_bytes(unread.bytes));
  }
  return lines;
}

Lines describe_recent(const RankState& state) {
  Lines lines;
  const auto text_of = [](const PastOperation& past) {
    return past.call + (past.detail.empty() ? "" : " " + past.detail) +
           (past.failed ? " (failed)" : "");
  };
  const std::vector<PastOperation>& recent = state.recent;
  for (std::size_t first = 0, end = 0; first < recent.size(); first = end) {
    const std::string text = text_of(recent[first]);
    while (end < recent.size() && text_of(recent[end]) == text) ++end;
    lines.push_back(padded(format_seconds(recent[end - 1].ago) + " ago", 11) + " " + text +
                    (end - first > 1 ? ", " + std::to_string(end - first) + " times" : ""));
  }
  return lines;
}

void add_rank(Lines& lines, const Snapshot& snapshot, Waits& waits, Rank rank) {
  const RankState& state = state_of(snapshot, rank);
  const Whereabouts& where = state.where;
  lines.emplace_back();
  lines.push_back("rank " + std::to_string(rank) +
                  (snapshot.has_master && rank == 0 ? " (master): " : ": ") +
                  describe_time(snapshot, {rank}) + (state.answered ? "" : ", has not answered"));
  add_field(lines, "process", describe_process(state));
  if (lacks_cpu(state)) add_field(lines, "no CPU for", format_seconds(state.without_cpu));
  if (state.restarts > 0) add_field(lines, "restarts", std::to_string(state.restarts));
  add_field(lines, "call", describe_call(waits, state));
  if (state.element != 0) {
    add_field(lines, "element",
              std::to_string(state.element) + ", for " + format_seconds(state.element_seconds));
  }
  add_field(lines, "line", where.site.empty() ? where.code : where.site + "  " + where.code);
  if (const RankSet& targets = waits.targets(rank); !targets.empty()) {
    add_field(lines, "waits for", Party(false, targets).name());
  }
  if (!where.stack.empty()) {
    add_field(lines, "R stack", where.stack);
    add_field(lines, "", age_note(where).empty() ? "" : age_note(where).substr(1));
  } else if (activity_of(state) != Activity::idle) {
    add_field(lines, "R stack", "none could be had");
  }
  if (state.error) {
    add_field(lines, "error", state.error->message);
    add_field(lines, "traceback", state.error->traceback);
  }
  if (state.death) add_field(lines, "death", "its R " + describe(*state.death));
  add_field(lines, "unread", describe_unread(state));
  add_field(lines, "operations", describe_recent(state));
  Lines log;
  if (!state.log_path.empty()) log.push_back(state.log_path);
  append_lines(log, state.log_tail, "| ");
  add_field(lines, "log", log);
}

}  // namespace

std::string summarize(const Snapshot& snapshot, const std::vector<Rank>& culprits) {
  const std::vector<Rank> blamed = RankSet(culprits).list();
  Waits waits(snapshot);
  const auto traits = [&](const RankState& state) {
    const bool is_blamed = std::binary_search(blamed.begin(), blamed.end(), state.rank);
    return join({is_blamed ? "!" : "", name_of(activity_of(state)), describe_call(waits, state),
                 lacks_cpu(state) ? "!" : "", join(remarks_on(state), "\n")},
                "\n");
  };
  const auto groups = group_alike(snapshot, culprits_first(snapshot, blamed), false, traits);

  std::vector<ReportRow> entries;
  std::size_t ranks_width = 0;
  std::size_t time_width = 0;
  Count not_shown = 0;
  for (const Alike& group : groups) {
    if (entries.size() == kGroupsShown) {
      not_shown += static_cast<Count>(group.ranks.size());
      continue;
    }
    entries.push_back(entry_for(snapshot, waits, group));
    ranks_width = std::clamp(entries.back().ranks.size(), ranks_width, kWidestColumn);
    time_width = std::max(entries.back().time.size(), time_width);
  }
  Lines lines;
  for (const ReportRow& entry : entries) {
    append_lines(lines, {padded(entry.ranks, ranks_width) + "  " + padded(entry.time, time_width) +
                         "  " + entry.what});
    append_lines(lines, entry.remarks, std::string(ranks_width + 2, ' '));
  }
  if (not_shown > 0) lines.push_back("and " + format_count(not_shown, "more rank"));
  return to_text(lines);
}

std::string report_text(const Report& report) {
  Lines head{"rmpipp report: " + report.verdict, "", report.headline};
  append_lines(head, report.details, "  ");
  if (report.snapshot_age >= 1) {
    head.push_back("  These are the last known states, from " +
                   format_seconds(report.snapshot_age) + " earlier.");
  }
  head.emplace_back();

  Waits waits(report.snapshot);
  Lines ranks;
  for (const Rank rank : culprits_first(report.snapshot, RankSet(report.culprits).list())) {
    add_rank(ranks, report.snapshot, waits, rank);
  }
  return to_text(head) + summarize(report.snapshot, report.culprits) + to_text(ranks);
}

}  // namespace rmpipp
