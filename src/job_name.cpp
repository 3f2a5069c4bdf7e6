// The binding that lets all ranks of a job agree on its name.
#include <unistd.h>

#include <string>

#include "os/process.h"
#include "session/backend.h"

using namespace rmpipp;

// The host and pid of rank 0, or of this R before MPI has started.
// [[Rcpp::export(rng = false)]]
std::string cpp_first_process() {
  session::InProcess* own = session::own_engine();
  const Member first = own != nullptr && !own->engine().is_finalized()
                           ? own->engine().home().member(0)
                           : Member{host_name(), getpid()};
  return first.host + "-" + std::to_string(first.pid);
}
