// How the slaves of a map get values from their master, and keep them for later maps.
#pragma once

#include <cstdint>
#include <string>

#include "base/payload.h"
#include "base/units.h"

namespace rmpipp {

// A master numbers its maps, from 1.
enum class MapId : std::uint64_t {};
// A master numbers what it supplies, from 1.
enum class SupplyId : std::uint64_t {};

// Shipments are there too.
constexpr const char* kGlobalPlace = ".GlobalEnv";

struct ValueName {
  std::string place;
  std::string name;
  RMPIPP_FIELDS(place, name)
  bool operator<(const ValueName& other) const { return fields() < other.fields(); }
  bool operator==(const ValueName& other) const { return fields() == other.fields(); }
};

// A slave waits for a value as it is in `map`.
struct Want {
  Rank rank = 0;
  MapId map{};
  ValueName value;
  Digest held = kNoDigest;  // of what the slave has under that name
  SupplyId seen{};          // the last that had reached it
  RMPIPP_FIELDS(rank, map, value, held, seen)
};

// The value is the payload, or without one what the slave holds. kNoDigest says to drop that.
struct Supplied {
  SupplyId id{};
  MapId map{};
  ValueName value;
  Digest digest = kNoDigest;
  RMPIPP_FIELDS(id, map, value, digest)
};

// A command of a map names the description of the master's session that it runs in.
struct MapSession {
  MapId map{};
  Digest description = kNoDigest;
  RMPIPP_FIELDS(map, description)
};

}  // namespace rmpipp
