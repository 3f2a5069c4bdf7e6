#include "profile/format.h"

#include <array>
#include <charconv>
#include <string_view>
#include <type_traits>

namespace rmpipp::profile {

namespace {

// All but printable ASCII is written as %XX, so that no text can break a line or depend on a
// locale.
void append_field(std::string& out, std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  for (const unsigned char byte : text) {
    if (byte >= ' ' && byte <= '~' && byte != '%') {
      out += static_cast<char>(byte);
    } else {
      out += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
}

template <class Number, class = std::enable_if_t<std::is_integral_v<Number>>>
void append_field(std::string& out, Number number) {
  std::array<char, 24> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

template <class... Field>
void append_line(std::string& out, std::string_view kind, const Field&... fields) {
  out += kind;
  ((out += '\t', append_field(out, fields)), ...);
  out += '\n';
}

void append_event(std::string& out, const Process& process, const Event& event) {
  append_line(out, "event", event.site->index, event.work == Work::serializing ? 1 : 0,
              event.starts_call ? 1 : 0, event.began - process.started, event.duration,
              event.waited, event.bytes);
}

std::string_view name_of(Role role) {
  if (role == Role::rank) return "rank";
  return role == Role::slave ? "slave" : "program";
}

}  // namespace

std::string format_header(const Process& process) {
  std::string out;
  append_line(out, "rmpipp-profile", kFormatVersion);
  append_line(out, "process", process.rank, name_of(process.role), process.host, process.pid,
              process.started_since_1970, process.run);
  return out;
}

std::string format_log(const Process& process, const Log& log) {
  std::string out;
  for (const Site* site : log.sites) append_line(out, "site", site->index, site->call, site->place);
  for (const Meeting& meeting : log.meetings) {
    append_line(out, "meeting", meeting.key, meeting.before - process.started,
                meeting.after - process.started);
  }
  for (const Event& event : log.events) append_event(out, process, event);
  for (const Chore& chore : log.chores) {
    append_line(out, "work", chore.first, chore.count, chore.began - process.started,
                chore.duration);
  }
  return out;
}

std::string format_balance(const Process& process, const Balance& balance, Progress progress) {
  std::string out;
  if (balance.unfinished) append_event(out, process, *balance.unfinished);
  for (const Total& total : balance.totals) {
    if (total.site == nullptr) continue;
    append_line(out, "total", total.site->index, total.count, total.bytes, total.serializing,
                total.transferring, total.waiting, total.largest, total.largest_name);
  }
  for (const auto& [peers, bytes] : balance.sent) {
    append_line(out, "sent", peers.first, peers.count, bytes);
  }
  if (balance.timeline_stopped) {
    append_line(out, "stopped", *balance.timeline_stopped - process.started);
  }
  append_line(out, "end", balance.until - process.started, progress == Progress::finished ? 1 : 0);
  return out;
}

}  // namespace rmpipp::profile
