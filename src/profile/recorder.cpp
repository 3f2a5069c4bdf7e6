#include "profile/recorder.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

namespace rmpipp::profile {

namespace {

void add_to(Total& total, const Event& event) {
  total.count += event.starts_call ? 1 : 0;
  total.bytes += event.bytes;
  total.waiting += event.waited;
  (event.work == Work::serializing ? total.serializing : total.transferring) +=
      event.duration - event.waited;
}

}  // namespace

const Site& intern_site(const std::string& call, const std::string& place) {
  // Never destroyed: the last write of a profile comes after static objects have ended.
  static auto& sites = *new std::map<std::pair<std::string, std::string>, Site>;
  return sites.try_emplace({call, place}, Site{sites.size(), call, place}).first->second;
}

std::string launchers_run() {
  const char* name = std::getenv("PMIX_NAMESPACE");
  return name == nullptr ? "" : name;
}

Recorder::Recorder(const Identity& identity) {
  utsname system{};
  uname(&system);
  static_cast<Identity&>(process_) = identity;
  process_.host = system.nodename;
  process_.pid = getpid();
  start_clock();
}

void Recorder::start_clock() {
  process_.started = now();
  process_.started_since_1970 =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

Total& Recorder::total_of(const Site& site) {
  if (site.index >= balance_.totals.size()) balance_.totals.resize(site.index + 1);
  Total& total = balance_.totals[site.index];
  if (total.site == nullptr) {
    total.site = &site;
    log_.sites.push_back(&site);
  }
  return total;
}

void Recorder::enter(const Site& site, Nanoseconds began, bool starts_call) {
  const std::lock_guard lock(mutex_);
  total_of(site);
  balance_.unfinished = Event{&site, Work::communicating, starts_call, began};
}

void Recorder::record(const Event& event, Timeline timeline) {
  const std::lock_guard lock(mutex_);
  balance_.unfinished.reset();
  if (event.began < process_.started) return;
  add_to(total_of(*event.site), event);
  if (timeline == Timeline::omit) return;
  if (events_ < kTimelineLimit) {
    ++events_;
    log_.events.push_back(event);
  } else if (!balance_.timeline_stopped) {
    balance_.timeline_stopped = event.began;
  }
}

void Recorder::add_bytes(const Site& site, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  total_of(site).bytes += bytes;
}

void Recorder::add_sent(const Site& site, RankRun peers, std::uint64_t bytes,
                        std::string_view name) {
  const std::lock_guard lock(mutex_);
  balance_.sent[peers] += bytes;
  Total& total = total_of(site);
  if (bytes > total.largest) {
    total.largest = bytes;
    total.largest_name = name;
  }
}

void Recorder::add_meeting(Meeting meeting) {
  const std::lock_guard lock(mutex_);
  log_.meetings.push_back(std::move(meeting));
}

void Recorder::add_chore(const Chore& chore) {
  const std::lock_guard lock(mutex_);
  if (chore.began < process_.started) return;
  if (chore.count == 0 || chores_++ < kTimelineLimit) log_.chores.push_back(chore);
}

void Recorder::restart() {
  const std::lock_guard lock(mutex_);
  log_.sites.clear();
  log_.events.clear();
  log_.chores.clear();
  balance_ = {};
  events_ = chores_ = 0;
  start_clock();
}

std::pair<Log, Balance> Recorder::take() {
  const std::lock_guard lock(mutex_);
  Balance balance = balance_;
  balance.until = now();
  if (auto& event = balance.unfinished) {
    event->duration = event->waited = balance.until - event->began;
    add_to(balance.totals[event->site->index], *event);
    if (balance.timeline_stopped) event.reset();
  }
  return {std::exchange(log_, {}), std::move(balance)};
}

}  // namespace rmpipp::profile
