// A direct slave needs its Launch before it can start MPI, so that travels as an argument.
#pragma once

#include <string>
#include <string_view>

#include "os/launch.h"
#include "protocol/fingerprint.h"

namespace rmpipp {

// The supervisor program's first argument says what it is to be.
constexpr std::string_view kSpawnedFlag = "--spawned";
constexpr std::string_view kAdoptedFlag = "--adopted";
// inst/launch/rank.sh has these two: a rank that stands by, and a rank 0 that lets those go.
constexpr std::string_view kStandbyFlag = "--standby";
constexpr std::string_view kDismissFlag = "--dismiss";
constexpr std::string_view kDirectFlag = "--direct";

// Letters only, since launchers split and requote their arguments.
inline std::string to_argument(const Launch& launch) {
  Writer writer;
  writer.put(launch);
  std::string text;
  for (const std::byte byte : writer.bytes()) {
    text += static_cast<char>('a' + std::to_integer<int>(byte >> 4U));
    text += static_cast<char>('a' + std::to_integer<int>(byte & std::byte{15}));
  }
  return text;
}

inline Launch from_argument(std::string_view text) {
  Bytes bytes;
  for (std::size_t i = 0; i + 1 < text.size(); i += 2) {
    bytes.push_back(static_cast<std::byte>((text[i] - 'a') * 16 + (text[i + 1] - 'a')));
  }
  return Reader(bytes.data(), bytes.size()).get<Launch>();
}

inline std::string log_path_of(const Launch& launch, Rank rank) {
  return launch.log_prefix.empty() ? "" : launch.log_prefix + std::to_string(rank) + ".log";
}

}  // namespace rmpipp
