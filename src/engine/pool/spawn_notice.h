// While a spawn is stuck in Open MPI, the master knows nothing of its slaves. So the first slave on
// each host says that it is there, on standard error, which the launcher passes on.
#pragma once

#include <future>
#include <thread>

#include "base/units.h"
#include "os/descriptor.h"

namespace rmpipp {

// Speaks once if it is not dismissed within `patience`.
class SpawnNotice {
 public:
  explicit SpawnNotice(Seconds patience);
  SpawnNotice(const SpawnNotice&) = delete;
  SpawnNotice& operator=(const SpawnNotice&) = delete;
  ~SpawnNotice() { dismiss(); }

  void dismiss();

  // A direct slave's R writes to its log. The first hands the launcher's standard error on to the
  // program that this process becomes, and the second takes it over there.
  static void bequeath(Seconds patience);
  static SpawnNotice inherit();

 private:
  SpawnNotice(Seconds patience, Descriptor output);

  std::promise<void> dismissal_;
  std::thread thread_;
};

// The last words of an unsupervised rank, on the launcher's standard error. R's own message does
// not name the rank, and goes to a log or nowhere. `cause` may be empty.
void announce_failed_exit(const std::string& rank, int status, const std::string& cause = "");

}  // namespace rmpipp
