// reports.txt has the right texts, each below a line "== name".
#include <regex.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "diagnose/explain.h"
#include "diagnose/report.h"
#include "diagnose/wording.h"
#include "simulator/random.h"
#include "units/checks.h"
#include "units/states.h"

namespace rmpipp::units {
namespace {

constexpr Seconds kLimit = 60;

std::string text_of(const std::string& path) {
  std::ifstream file(path);
  if (!file) FAIL("There is no " << path << ". Run the units from the top of the checkout.");
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string expected(const std::string& name) {
  const std::string all = text_of("tests/cpp/units/reports.txt") + "== ";
  const std::string heading = "== " + name + "\n";
  const std::string rest = all.substr(all.find(heading)).substr(heading.size());
  return rest.substr(0, rest.find("\n== ") + 1);
}

Report report_of(const Snapshot& job, const Fault& fault, Occasion occasion = Occasion::hang) {
  return {occasion, "timeout", fault.headline, fault.details, fault.ranks.list(), job, 0};
}

Report timeout_in(const Snapshot& job, Occasion occasion = Occasion::hang) {
  return report_of(job, explain_timeout(job, 0, kLimit), occasion);
}

// The fault's kind and ranks, and the report without its title and the ranks' own entries.
std::string summary(const Snapshot& job, const Fault& fault) {
  const std::string text = report_text(report_of(job, fault));
  const std::size_t headline = text.find("\n\n") + 2;
  const std::size_t table = text.find("\n\n", headline) + 2;
  const std::string kind = choose_name(fault.kind, "usage", "spawn", "slave_error", "slave_died",
                                       "deadlock", "mismatch", "timeout", "interrupted");
  return kind + " of " + Party(false, fault.ranks).name() + "\n" +
         text.substr(headline, text.find("\n\n", table) + 1 - headline);
}

Fault why_stuck(const Snapshot& job) { return explain_stuck(job, find_stuck(job), 0); }
std::string stuck_summary(const Snapshot& job) { return summary(job, why_stuck(job)); }

std::string mismatch_summary(const Snapshot& job) {
  std::vector<const Fingerprint*> prints;
  for (const RankState& state : job.ranks) prints.push_back(&state.wait.fingerprint);
  const auto mismatch = find_mismatch(prints, {0, static_cast<Rank>(prints.size())});
  return mismatch ? summary(job, explain_mismatch(job, *mismatch)) : "agreed";
}

RankState idle() { return in_state(Activity::idle); }

RankState at_line(int line, RankState state) {
  state.where.site = "fit.R:" + std::to_string(line);
  return state;
}

Fingerprint of_one(Collective operation, Format type) {
  Fingerprint print;
  print.operation = operation;
  print.root = 0;
  print.type = type;
  print.count = 1;
  return print;
}

Fingerprint one_sum() {
  return with(of_one(Collective::reduce, Format::real), &Fingerprint::reduction, Reduction::sum);
}

RankState reducing(const Fingerprint& print = one_sum()) { return collecting("mpi.reduce", print); }

RankState fitting() {
  RankState state = in_state(Activity::running, "fit_all()");
  state.host = "node07";
  state.pid = 9113;
  state.cpu = 100;
  state.rss = 1'200'000'000;
  state.where = {"fit.R:3", "loglik(p)", {"fit_block(i)", "optim(...)", "loglik(p)"}};
  state.recent = {{"mpi.send", "to 2, tag 5", 63}};
  state.unread = {{0, 2, {}, 8000}};
  state.log_path = "slave-3.log";
  state.log_tail = {"block 1", "block 2"};
  return state;
}

// True if the text is nothing but JSON's tokens, in well-formed UTF-8.
bool has_only_json_tokens(const std::string& text) {
  const std::string tail = "[\x80-\xbf]";
  const std::string letter =
      join({"[] !#-[^-\x7f]", R"(\\["\/bfnrt])", R"(\\u[0-9a-f]{4})", "[\xc2-\xdf]" + tail,
            "(\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef]" + tail + ")" + tail,
            "(\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3]" + tail + ")" + tail + tail},
           "|");
  const std::string pattern = "^(\"(" + letter + ")*\"|[][{},: \n0-9.]|true|false|null)*$";
  regex_t tokens;
  if (regcomp(&tokens, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) FAIL("a bad pattern");
  const bool matches = regexec(&tokens, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&tokens);
  return matches;
}

}  // namespace

TEST_CASE("deadlocks are explained") {
  const RankState finished = in_state(Activity::finished);
  const RankState bcast = collecting("mpi.bcast", of_one(Collective::broadcast, Format::integer));
  CHECK(stuck_summary(pool_job({bcast, idle(), idle(), idle(), idle()})) == expected("stray"));
  CHECK(stuck_summary(pool_job({awaiting_replies({1, 2, 3}), at_line(7, receiving({2})),
                                at_line(7, receiving({1})),
                                in_state(Activity::running, "fit(x)")})) == expected("pair"));
  CHECK(stuck_summary(pool_job({awaiting_replies({1}), receiving({2}), idle()})) ==
        expected("chain"));
  std::vector<RankState> ring;
  for (Rank rank = 1; rank <= 500; ++rank) ring.push_back(receiving({rank % 500}));
  CHECK(stuck_summary(spmd_job(ring)) == expected("ring"));
  CHECK(stuck_summary(spmd_job({collecting(), finished, collecting()})) == expected("finished"));
  CHECK(stuck_summary(pool_job({receiving({1}), collecting(), collecting()})) ==
        expected("crossed"));

  const auto holding = [](Rank from, Tag tag) {
    return with(receiving({1}, 5), &RankState::unread, {{from, tag, {}, 0}});
  };
  CHECK(stuck_summary(pool_job({holding(1, 4), idle()})) == expected("wrong tag"));
  CHECK(stuck_summary(pool_job({holding(2, 5), idle(), idle()})) == expected("wrong source"));
  const RankState listening = receiving({kAnySource}, kAnyTag);
  CHECK(stuck_summary(spmd_job(std::vector(50, listening))) == expected("anybody"));
  const RankState either = with(receiving({1, 2}, 1, Quorum::any), &RankState::call, "mpi.waitany");
  CHECK(stuck_summary(pool_job({either, idle(), idle()})) == expected("requests"));
  CHECK(stuck_summary(pool_job({receiving({0}), idle()})) == expected("oneself"));

  Snapshot apart = pool_job({collecting(), collecting()});
  apart.ranks[1].wait.comm = CommId{5};
  CHECK(contains(stuck_summary(apart), "on different communicators"));
  CHECK(contains(stuck_summary(pool_job({awaiting_replies({1}), finished})), "has left its loop"));
  const Fault deserted = why_stuck(spmd_job({listening, receiving({0}), finished}));
  CHECK(contains(deserted.headline, "rank 2 has finished, and ranks 0-1 wait for each other"));
  CHECK(deserted.ranks.list() == Ranks{2});
}

TEST_CASE("a rank that shares another's explanation keeps its own call and culprits") {
  std::vector<RankState> pairs;
  for (Rank rank = 0; rank < 200; ++rank) pairs.push_back(receiving({rank ^ 1}));
  pairs[77].call = "mpi.probe";
  const Snapshot job = spmd_job(pairs);
  Waits waits(job);
  const Fault fault = share_fault(why_stuck(job), job, waits, RankSet(find_stuck(job)), 0, 77);
  CHECK(fault.ranks.list() == Ranks{76});
  CHECK(fault.headline.find("mpi.probe() can never") == 0);
  CHECK(contains(join(fault.details, "\n"), "Rank 77 waits for rank 76"));
}

TEST_CASE("a slave's error is quoted as the cause") {
  RankState failed = idle();
  failed.error = {CommandId{4}, false, "object 'n' not found", {"fit(x)", "rnorm(n)"}};
  CHECK(stuck_summary(pool_job({receiving({kAnySource}), idle(), failed})) == expected("failed"));

  failed.error->replied = true;
  CHECK(why_stuck(pool_job({receiving({1}), failed})).kind == FaultKind::deadlock);
  const RankState in_same_command = with(receiving({1}), &RankState::command_id, CommandId{4});
  CHECK(why_stuck(pool_job({awaiting_replies({2}), failed, in_same_command})).kind ==
        FaultKind::slave_error);
}

TEST_CASE("a slave's death is quoted as the cause") {
  RankState dead = in_state(Activity::dead);
  Death& death = dead.death.emplace();
  death.rank = 2;
  death.host = "node07";
  death.pid = 9113;
  death.signal = 9;
  death.rss = 61'000'000'000;
  death.call = "fit(x)";
  death.log_path = "slave-2.log";
  death.log_tail = {"iteration 1", "iteration 2"};
  const Snapshot died = pool_job({receiving({2}), receiving({2}), dead});
  CHECK(stuck_summary(died) == expected("died"));
  CHECK(why_stuck(died).deaths.at(0).signal == 9);

  death.kind = DeathKind::given_up;
  death.signal = 0;
  death.exit_status = 1;
  death.call = "";
  const Snapshot given_up = pool_job({receiving({2}), idle(), dead});
  CHECK(stuck_summary(given_up) == expected("given up"));
  CHECK(why_stuck(given_up).deaths.at(0).kind == DeathKind::given_up);
}

TEST_CASE("a mismatch names the field and blames the minority") {
  const auto odd = [](const RankState& state) {
    return mismatch_summary(pool_job({reducing(), reducing(), state, reducing()}));
  };
  const Fingerprint sum = one_sum();
  CHECK(odd(at_line(9, reducing(with(sum, &Fingerprint::reduction, Reduction::max)))) ==
        expected("odd reduction"));
  CHECK(odd(reducing(with(sum, &Fingerprint::root, 1))) == expected("odd root"));
  CHECK(odd(reducing(with(sum, &Fingerprint::type, Format::integer))) == expected("odd type"));
  CHECK(odd(reducing(with(sum, &Fingerprint::count, 3))) == expected("odd count"));
  CHECK(odd(reducing()) == "agreed");
  CHECK(mismatch_summary(spmd_job({reducing(), collecting()})) == expected("tie"));

  const auto shares = [](Collective operation, Count last) {
    const auto share = [operation](Count own, std::vector<Count> counts = {}) {
      Fingerprint print;
      print.operation = operation;
      print.root = 0;
      print.own_count = own;
      print.counts = std::move(counts);
      return collecting(name_of(operation), print);
    };
    return mismatch_summary(pool_job({share(1, {1, 2, 2}), share(2), share(last)}));
  };
  CHECK(shares(Collective::gatherv, 3) == expected("gather share"));
  CHECK(shares(Collective::scatterv, 1) == expected("scatter share"));
  CHECK(shares(Collective::gatherv, 2) == "agreed");
  CHECK(shares(Collective::scatterv, 3) == "agreed");
}

TEST_CASE("delays name the ranks that the wait ends at") {
  std::vector states(501, with(reducing(), &RankState::rounds, {{{}, 16}}));
  states[3] = fitting();
  Snapshot job = pool_job(states);
  CHECK(summary(job, explain_timeout(job, 0, kLimit)) == expected("large"));

  job = pool_job({awaiting_replies({1}), in_state(Activity::running, "read(x)")});
  job.ranks[1].without_cpu = 290;
  CHECK(summary(job, explain_slow(job, 0)) == expected("asleep"));

  job = pool_job(
      {awaiting_replies({1, 2}), in_state(Activity::stopped), in_state(Activity::unreachable)});
  job.ranks[1].host = "node01";
  job.ranks[1].pid = 7;
  CHECK(summary(job, explain_silence(job, 0, find_culprits(job, 0), kLimit)) == expected("silent"));

  job = spmd_job({receiving({1}), {}});
  CHECK(summary(job, explain_timeout(job, 0, kLimit)) == expected("unanswered"));
}

TEST_CASE("a report shows each rank in full, as text and as JSON") {
  const Snapshot job = pool_job({awaiting_replies({1}), fitting(), idle()});
  CHECK(report_text(timeout_in(job)) == expected("full text"));
  CHECK(report_json(timeout_in(job)) == expected("full json"));
  const std::vector<StatusRow> rows = status_rows(job);
  REQUIRE(rows.size() == 2);
  CHECK((rows[0].activity == Activity::running && rows[0].rss == 1'200'000'000));
  CHECK((rows[1].activity == Activity::idle && rows[1].rss == 0));
}

TEST_CASE("any bytes give valid JSON") {
  const auto json_with = [](const std::string& text) {
    RankState state = in_state(Activity::running, text);
    state.host = state.log_path = text;
    state.log_tail = {text};
    state.cpu = std::nan("");
    return report_json(timeout_in(pool_job({receiving({1}), state})));
  };
  sim::Random random(1);
  for (int round = 0; round < 40; ++round) {
    std::string text(30, ' ');
    for (char& byte : text) {
      byte = static_cast<char>(
          random.pick({random.between(0, 31), random.pick({34, 92}), random.between(127, 130),
                       random.between(159, 160), random.between(191, 194),
                       random.pick({224, 237, 240, 244, 245, 255})}));
    }
    CHECK(has_only_json_tokens(json_with(text)));
  }
  for (const char* wrong : {"\"\xed\xa0\x80\"", "\"\t\"", R"("a"b")", R"("\x")", "nan"}) {
    CHECK_FALSE(has_only_json_tokens(wrong));
  }
  CHECK(contains(json_with("tab\t \"quoted\" \\ \u00e9\u4e16\U0001F600"),
                 R"("call": "tab\u0009 \"quoted\" \\ )"
                 "\u00e9\u4e16\U0001F600\""));
}

TEST_CASE("hang reports are numbered, a slow report is overwritten, and none is lost") {
  namespace fs = std::filesystem;
  std::string scratch = fs::temp_directory_path() / "reports-XXXXXX";
  REQUIRE(mkdtemp(scratch.data()) != nullptr);
  const std::string folder = scratch + "/job";
  const Snapshot job = pool_job({receiving({1}), fitting()});
  for (const Occasion occasion : {Occasion::hang, Occasion::slow, Occasion::hang, Occasion::slow}) {
    const Report report = timeout_in(job, occasion);
    fs::path path = save_report(report, folder).path;
    CHECK(text_of(path) == report_text(report));
    CHECK(text_of(path.replace_extension("json")) == report_json(report));
  }
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (const std::string name = entry.path().filename(); name[0] != '.') names.insert(name);
  }
  CHECK(join({names.begin(), names.end()}, " ") ==
        "hang-1.json hang-1.log hang-2.json hang-2.log slow.json slow.log");

  const SavedReport refused = save_report(timeout_in(job), folder + "/slow.log/below");
  CHECK(refused.path.empty());
  for (const char* part : {"cannot write to ", "Not a directory", "loglik"}) {
    CHECK(contains(refused.unsaved, part));
  }
  fs::remove_all(scratch);
}

}  // namespace rmpipp::units
