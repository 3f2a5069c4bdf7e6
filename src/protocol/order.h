// What a slave is told with a command's payload, and the limits that it follows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "protocol/fingerprint.h"
#include "protocol/supply.h"

namespace rmpipp {

// As a limit, this is so large that the host's or its control group's own holds.
constexpr double kHostsMemory = 1e18;
// Stopping a batch that has added fewer bytes would not help, so none such is stopped.
constexpr double kNotableGrowth = 16 << 20U;

struct Limits {
  Seconds timeout = kForever;
  Seconds report_after = 300;
  Seconds silence = 60;
  Seconds grace = 3;
  Seconds spawn_timeout = 120;
  double buffer = 128 << 20U;    // bytes of unrequested messages that a rank holds
  double memory = kHostsMemory;  // bytes for a host's slaves in a map; kForever if not watched
  // No limit, but slaves follow this option too: ranks that differ in it cannot reduce together.
  std::optional<Algorithm> allreduce;
  RMPIPP_FIELDS(timeout, report_after, silence, grace, spawn_timeout, buffer, memory, allreduce)
};

enum class CommandKind : std::uint8_t {
  run,     // no reply
  ask,     // replies
  setup,   // replies, and runs again after a restart
  ship,    // assigns `name`, again after a restart
  leave,   // the slave's loop ends
  restore  // from the supervisor to a new R: attach these packages
};
constexpr CommandKind last_of(CommandKind /*unused*/) { return CommandKind::restore; }

struct Order {
  CommandKind kind = CommandKind::run;
  std::string name;     // of a shipment, else the command as reports show it
  std::string handler;  // the package's function that takes the payload; empty if that is code
  Limits limits;
  bool replay = false;
  std::vector<std::string> packages;  // for CommandKind::restore
  std::optional<MapSession> session{};
  RMPIPP_FIELDS(kind, name, handler, limits, replay, packages, session)

  [[nodiscard]] bool is_shipment() const { return kind == CommandKind::ship; }
  [[nodiscard]] bool has_reply() const {
    return kind != CommandKind::run && kind != CommandKind::leave;
  }
};

}  // namespace rmpipp
