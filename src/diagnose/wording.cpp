#include "diagnose/wording.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <map>

#include "diagnose/waits.h"

namespace rmpipp {
namespace {

constexpr Seconds kLongWithoutCpu = 30;
constexpr std::size_t kOuterCallsShown = 3;
constexpr std::size_t kInnerCallsShown = 5;

// The length of the well-formed sequence that `bytes` begins with, or 0. See RFC 3629.
std::size_t sequence_length(std::string_view bytes) {
  const auto at = [&](std::size_t i) { return static_cast<unsigned char>(bytes[i]); };
  const unsigned lead = at(0);
  if (lead < 0x80) return lead == 0 ? 0 : 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : (lead < 0xF0 ? 3 : 4);
  if (bytes.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((at(i) & 0xC0U) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xE0 && at(1) < 0xA0) || (lead == 0xF0 && at(1) < 0x90);
  const bool no_character = (lead == 0xED && at(1) > 0x9F) || (lead == 0xF4 && at(1) > 0x8F);
  return overlong || no_character ? 0 : length;
}

std::string signal_name(int signal) {
  static const std::map<int, const char*> names = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"},
      {SIGSEGV, "SIGSEGV"}, {SIGPIPE, "SIGPIPE"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"},
      {SIGXFSZ, "SIGXFSZ"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}};
  const auto found = names.find(signal);
  const std::string number = "signal " + std::to_string(signal);
  return found == names.end() ? number : number + " (" + found->second + ")";
}

std::string name_ranks(const std::string& noun, const RankSet& ranks) {
  return noun + (ranks.size() == 1 ? " " : "s ") + ranks.text();
}

}  // namespace

std::string join(const Lines& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string capitalize(std::string text) {
  if (!text.empty() && text[0] >= 'a' && text[0] <= 'z') text[0] -= 'a' - 'A';
  return text;
}

void append_lines(Lines& to, const Lines& lines, const std::string& prefix) {
  for (const std::string& text : lines) {
    std::size_t start = 0;
    do {
      const std::size_t end = std::min(text.find('\n', start), text.size());
      to.push_back(prefix + text.substr(start, end - start));
      start = end + 1;
    } while (start < text.size());
  }
}

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const std::size_t length = sequence_length(bytes);
    text += length > 0 ? bytes.substr(0, length) : "\xEF\xBF\xBD";
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

std::string format_fixed(double value, int decimals) {
  const double scaled = std::min(std::abs(value) * std::pow(10, decimals), 1e18);
  std::string digits = std::to_string(std::llround(scaled));
  if (decimals > 0) {
    digits.insert(0, std::max(0, decimals + 1 - static_cast<int>(digits.size())), '0');
    digits.insert(digits.size() - decimals, ".");
  }
  return value < 0 ? "-" + digits : digits;
}

std::string format_seconds(Seconds seconds) {
  if (!std::isfinite(seconds)) return "for ever";
  if (seconds >= 7200) return format_fixed(seconds / 3600, 1) + " h";
  if (seconds >= 600) return format_fixed(seconds / 60, 0) + " min";
  const bool has_tenths = seconds < 10 && std::llround(seconds * 10) % 10 != 0;
  return format_fixed(seconds, has_tenths ? 1 : 0) + " s";
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1000) return format_count(static_cast<Count>(bytes), "byte");
  double size = static_cast<double>(bytes) / 1000;
  for (const char* unit : {" kB", " MB", " GB"}) {
    if (size < 999.5) return format_fixed(size, size < 9.95 ? 1 : 0) + unit;
    size /= 1000;
  }
  return format_fixed(size, 1) + " TB";
}

std::string format_count(Count count, const std::string& thing) {
  return std::to_string(count) + " " + thing + (count == 1 ? "" : "s");
}

const char* name_of(Activity activity) {
  return choose_name(activity, "starting", "idle", "running", "waiting", "stopped", "dead",
                     "unreachable", "finished");
}

const char* name_of(WaitKind kind) {
  return choose_name(kind, "messages", "results", "collective", "transfer", "opaque");
}

const char* name_of(Deed deed) { return choose_name(deed, "send", "receive", "call it"); }

const char* name_of(Quorum quorum) { return choose_name(quorum, "all", "any", "some"); }

const char* name_of(Collective operation) {
  return choose_name(operation, "mpi.barrier", "mpi.bcast", "mpi.gather", "mpi.gatherv",
                     "mpi.allgather", "mpi.allgatherv", "mpi.scatter", "mpi.scatterv", "mpi.reduce",
                     "mpi.allreduce", "mpi.comm.dup", "mpi.cart.create", "mpi.spawn.Rslaves");
}

const char* name_of(Reduction reduction) {
  return choose_name(reduction, "none", "sum", "prod", "max", "min", "maxloc", "minloc");
}

const char* name_of(Algorithm algorithm) {
  return choose_name(algorithm, "native", "reduce_bcast", "recursive_doubling", "ring",
                     "rabenseifner", "two_level", "auto");
}

const char* name_of(Format type) {
  return choose_name(type, "none", "R object", "serialized R object", "integer", "double", "raw",
                     "string", "character vector");
}

const char* name_of(DeathKind kind) { return choose_name(kind, "crashed", "given_up", "lost"); }

std::string call_text(const std::string& call) {
  if (call.empty()) return "this call";
  const bool is_ours = call.rfind("mpi", 0) == 0 && call.find_first_of("( ") == std::string::npos;
  return is_ours ? call + "()" : call;
}

std::string describe(const Fingerprint& fingerprint) {
  Lines parts;
  if (fingerprint.reduction != Reduction::none) parts.emplace_back(name_of(fingerprint.reduction));
  if (fingerprint.type != Format::none) {
    const bool is_number = fingerprint.type == Format::integer || fingerprint.type == Format::real;
    const std::string type = name_of(fingerprint.type);
    parts.push_back(fingerprint.count == kAnyCount
                        ? type
                        : format_count(fingerprint.count, is_number ? type : "byte"));
  }
  if (fingerprint.root != kNoRank) parts.push_back("root " + std::to_string(fingerprint.root));
  if (!fingerprint.shape.empty()) parts.push_back(fingerprint.shape);
  return join(parts, ", ");
}

std::string describe(const Death& death) {
  if (death.kind == DeathKind::lost) return "was lost";
  if (death.signal != 0) return "was killed by " + signal_name(death.signal);
  return "exited with status " + std::to_string(death.exit_status);
}

std::string describe_process(const RankState& state) {
  Lines parts;
  if (!state.host.empty()) parts.push_back("on " + state.host);
  if (state.pid > 0) parts.push_back("pid " + std::to_string(state.pid));
  if (state.cpu >= 0) parts.push_back(format_fixed(state.cpu, 0) + "% CPU");
  if (state.rss > 0) parts.push_back(format_bytes(state.rss));
  return join(parts, ", ");
}

std::string describe_elements(const Snapshot& snapshot, const std::vector<Rank>& ranks) {
  constexpr std::size_t kElementsShown = 8;
  Lines elements;
  for (const Rank rank : ranks) {
    const Count element = state_of(snapshot, rank).element;
    if (element != 0) elements.push_back(std::to_string(element));
  }
  const std::size_t count = elements.size();
  if (count == 0) return {};
  elements.resize(std::min(count, kElementsShown));
  return (count == 1 ? "element " : "elements ") + join(elements, ", ") +
         (count > kElementsShown ? " and " + std::to_string(count - kElementsShown) + " more" : "");
}

std::string describe_stack(const Lines& stack) {
  if (stack.size() <= kOuterCallsShown + kInnerCallsShown + 1) return join(stack, " > ");
  Lines shown(stack.begin(), stack.begin() + kOuterCallsShown);
  shown.push_back("(" + std::to_string(stack.size() - kOuterCallsShown - kInnerCallsShown) +
                  " more)");
  shown.insert(shown.end(), stack.end() - kInnerCallsShown, stack.end());
  return join(shown, " > ");
}

bool lacks_cpu(const RankState& state) {
  return state.answered && state.activity == Activity::running &&
         state.without_cpu >= kLongWithoutCpu;
}

Party::Party(bool has_master, const RankSet& ranks) : plural_(ranks.size() != 1) {
  if (ranks.empty()) {
    name_ = "other ranks";
  } else if (!has_master || ranks.runs().front().first != 0) {
    name_ = name_ranks(has_master ? "slave" : "rank", ranks);
  } else {
    std::vector<Group> runs = ranks.runs();
    runs.front() = {1, runs.front().size - 1};
    const RankSet slaves(std::move(runs));
    name_ = slaves.empty() ? "the master" : "the master and " + name_ranks("slave", slaves);
  }
}

}  // namespace rmpipp
