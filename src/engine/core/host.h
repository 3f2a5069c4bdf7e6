// What an engine needs of the process that it runs in: an R, or a supervisor.
#pragma once

#include <optional>
#include <string>

#include "os/vitals.h"
#include "protocol/request.h"

namespace rmpipp {

class Host {
 public:
  Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  // True if the engine keeps running while R computes.
  [[nodiscard]] virtual bool is_supervisor() const = 0;
  // Where arriving data lands. Throws std::bad_alloc.
  virtual Part allocate(Element element, std::size_t size) = 0;

  // Called on each turn of a wait. True if it moved data.
  virtual bool tend() = 0;
  // True if R no longer wants the result of the current request.
  virtual bool interrupted() = 0;
  // For a wait that has begun with the limits of an earlier request. Nothing keeps those.
  virtual std::optional<Limits> current_limits() { return std::nullopt; }
  // This process's doorbell ends it early.
  virtual void sleep(Seconds duration) = 0;

  // Starts to find out where R is. True once that is known, or known to be out of reach.
  virtual bool locate(Seconds asked_at) = 0;
  // Adds what is known of R to the engine's account of this rank.
  virtual void describe(RankState& state, bool detailed) = 0;

  virtual std::string report_directory() = 0;
  // Writes to standard error.
  virtual void say(const std::string& text) = 0;
};

// For Host::describe().
inline void add_vitals(RankState& state, Vitals& vitals) {
  vitals.sample();
  state.pid = vitals.pid();
  state.cpu = vitals.cpu();
  state.rss = vitals.rss();
  state.without_cpu = std::min(vitals.without_cpu(), state.seconds);
}

}  // namespace rmpipp
