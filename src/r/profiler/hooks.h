// Where the profiler meets the rest of the package. While it is off, each hook is one branch.
#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/request.h"

namespace rmpipp::profile {

// True while anything records. Only recordings.cpp sets it.
inline bool recording = false;

// Starts to record into the folder in option rmpipp.profile or RMPIPP_PROFILE, if there is one.
// `comm` is a slave's pool, or else communicator 0. A second call does nothing. It never throws:
// trouble is reported on R's standard error.
void start_from_environment(const CommInfo& comm);

// For `count` elements of a map from `first` on, or with none, for the loading of packages.
void record_chore(Count first, Count count, Seconds began, Seconds seconds);

// Times one request. Its payloads may be moved away once this is made. It looks at R's call stack,
// so making or finishing it can throw like any call into R. Without finish(), only time is
// recorded.
class Operation {
 public:
  explicit Operation(const Request& request) {
    if (recording) begin(request);
  }
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation() {
    if (open_) abandon();
  }

  // `comm` describes the communicator that the request names, if it names one that still exists.
  void finish(const Reply& reply, const CommInfo* comm) {
    if (open_) complete(reply, comm);
  }

 private:
  void begin(const Request& request);
  void complete(const Reply& reply, const CommInfo* comm);
  void abandon() noexcept;
  void end(const Reply* reply, const CommInfo* comm, std::int64_t ended) noexcept;

  bool open_ = false;
};

// Encoding is charged to the request that follows it, and decoding to the one before.
enum class Coding : std::uint8_t { encode, decode };

class Serializing {
 public:
  // `name` is that of the object to encode.
  explicit Serializing(Coding direction, std::string_view name = {}) : direction_(direction) {
    if (recording) begin(name);
  }
  Serializing(const Serializing&) = delete;
  Serializing& operator=(const Serializing&) = delete;
  ~Serializing() {
    if (began_ != 0) end();
  }

 private:
  void begin(std::string_view name);
  void end() const noexcept;

  Coding direction_;
  std::int64_t began_ = 0;
};

}  // namespace rmpipp::profile
