#include "engine/greeting.h"

#include <unistd.h>

#include <array>

#include "engine/transport/message.h"
#include "mpi/readers.h"
#include "os/process.h"
#include "os/run_folder.h"

namespace rmpipp {
namespace {

// This layout is the same in every version.
struct Greeting {
  std::uint32_t byte_order = 0x01020304;
  std::uint32_t protocol = kProtocolVersion;
  std::int32_t pid = getpid();
  std::array<char, 256> host{};
};

}  // namespace

std::vector<Member> greet(const mpi::Comm& comm) {
  Greeting own;
  host_name().copy(own.host.data(), own.host.size() - 1);
  std::vector<Greeting> all(comm.size());
  mpi::check(
      MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, comm.get()),
      "greet the other ranks");
  std::vector<Member> members;
  std::vector<pid_t> on_this_host;
  for (Greeting& other : all) {
    other.host.back() = '\0';
    const std::string who = "Rank " + std::to_string(members.size()) + " on " + other.host.data();
    if (other.byte_order != own.byte_order) {
      throw Error(who + " has another byte order than " + own.host.data() +
                  ". Run the job on hosts of one kind.");
    }
    if (other.protocol != own.protocol) {
      throw Error(who + " speaks protocol version " + std::to_string(other.protocol) + ", and " +
                  own.host.data() + " version " + std::to_string(own.protocol) +
                  ". Install the same rmpipp on every host.");
    }
    members.push_back({other.host.data(), other.pid});
    if (other.host == own.host) on_this_host.push_back(other.pid);
  }
  mpi::let_ranks_read(on_this_host);
  RunId run = run_id();
  mpi::check(MPI_Bcast(&run, sizeof run, MPI_BYTE, 0, comm.get()), "greet the other ranks");
  join_run(run);
  return members;
}

}  // namespace rmpipp
