// While a spawn is stuck in Open MPI, the master knows nothing of its slaves. So the first slave on
// each host says that it is there, on standard error, which the launcher passes on.
#pragma once

#include <chrono>
#include <cstdio>
#include <future>
#include <string>
#include <thread>

#include "mpi/quirks.h"
#include "os/process.h"
#include "watch/wording.h"

namespace rmpipp {

// Speaks once if it is not dismissed within `patience`.
class Witness {
 public:
  explicit Witness(Seconds patience) {
    constexpr Seconds kYear = 3e7;
    if (patience > kYear || !mpi::is_first_on_host()) return;
    std::string text = "rmpipp: " + host_name() + " has started its slaves (" +
                       std::to_string(mpi::launched_ranks_on_host().value_or(1)) +
                       "), and they have waited " + format_seconds(patience) +
                       " for the others and the master.\n";
    thread_ = std::thread([patience, text = std::move(text), end = dismissal_.get_future()] {
      if (end.wait_for(std::chrono::duration<double>(patience)) == std::future_status::timeout) {
        std::fputs(text.c_str(), stderr);
      }
    });
  }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() { dismiss(); }

  void dismiss() {
    if (!thread_.joinable()) return;
    dismissal_.set_value();
    thread_.join();
  }

 private:
  std::promise<void> dismissal_;
  std::thread thread_;
};

}  // namespace rmpipp
