#include "transport/greeting.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/build.h"
#include "mpi/readers.h"
#include "os/limits.h"
#include "os/process.h"
#include "os/remote_memory.h"
#include "os/run_folder.h"
#include "os/shared_file.h"

namespace rmpipp {
namespace {

// This layout is the same in every version.
struct Greeting {
  std::uint32_t byte_order = 0x01020304;
  std::uint32_t protocol = kBuild;
  std::int32_t pid = own_pid();
  std::array<char, 256> host{};
};

// Empty if it cannot be had in full, since a page that was missing later would raise SIGBUS.
Descriptor backed_file(const char* label, std::uint64_t size) {
  Descriptor file = shortcuts_allowed() ? create_memory_file(label, size) : Descriptor();
  if (file && fallocate(file.get(), 0, 0, static_cast<off_t>(size)) != 0) file = {};
  return file;
}

}  // namespace

std::vector<Member> greet(mpi::Permit permit, const mpi::Comm& comm) {
  Greeting own;
  host_name().copy(own.host.data(), own.host.size() - 1);
  std::vector<Member> members;
  std::vector<pid_t> on_this_host;
  for (Greeting& other : comm.allgather(permit, own)) {
    other.host.back() = '\0';
    const auto who = [&] {
      return "Rank " + std::to_string(members.size()) + " on " + other.host.data();
    };
    if (other.byte_order != own.byte_order) {
      throw Error(who() + " has another byte order than " + own.host.data() +
                  ". Run the job on hosts of one kind.");
    }
    if (other.protocol != own.protocol) {
      throw Error(who() + " speaks protocol version " + std::to_string(other.protocol) + ", and " +
                  own.host.data() + " version " + std::to_string(own.protocol) +
                  ": they run different builds. Install the same rmpipp on every host.");
    }
    members.push_back({other.host.data(), other.pid});
    if (other.host == own.host) on_this_host.push_back(other.pid);
  }
  mpi::let_ranks_read(on_this_host);
  join_run(comm.allgather(permit, run_id())[0]);
  return members;
}

Neighbourhood meet_neighbours(mpi::Permit permit, const mpi::Comm& comm,
                              const std::vector<Member>& members) {
  const Rank rank = comm.rank();
  const Descriptor& own = own_doorstep().file;
  const std::vector<SharedAddress> addresses =
      comm.allgather(permit, own ? address_of(own) : SharedAddress{});
  Neighbourhood near;
  std::vector<pid_t> on_this_host;
  bool reaches_all = true;
  for (Rank other = 0; other < static_cast<Rank>(members.size()); ++other) {
    if (members[other].host != members[rank].host) continue;
    on_this_host.push_back(members[other].pid);
    if (other == rank || !own) continue;
    MappedDoorstep& bell = near.doorsteps[other];
    bell = MappedDoorstep(open_shared(addresses[other], O_RDWR));
    reaches_all = reaches_all && bell;
  }
  const std::vector<char> rings = comm.allgather<char>(permit, own && reaches_all ? 1 : 0);
  for (Rank other = 0; other < static_cast<Rank>(members.size()); ++other) {
    if (rings[other] == 0 || rings[rank] == 0) near.doorsteps.erase(other);
  }
  near.is_whole_job = near.doorsteps.size() + 1 == members.size();
  near.is_crowded = outnumber_cpus(on_this_host);
  return near;
}

Mapping share_memory(mpi::Permit permit, const mpi::Comm& comm, std::size_t size) {
  Descriptor file = comm.rank() == 0 ? backed_file("rmpipp-rendezvous", size) : Descriptor();
  const SharedAddress address =
      comm.allgather(permit, file ? address_of(file) : SharedAddress{})[0];
  if (comm.rank() != 0 && shortcuts_allowed()) file = open_shared(address, O_RDWR);
  Mapping memory;
  if (file) memory = {file.get(), 0, size, PROT_READ | PROT_WRITE, MAP_SHARED};
  const std::vector<char> has_it = comm.allgather<char>(permit, memory ? 1 : 0);
  return std::count(has_it.begin(), has_it.end(), 0) == 0 ? std::move(memory) : Mapping();
}

std::vector<SharedRing> connect_rings(mpi::Permit permit, const mpi::Comm& comm,
                                      const std::vector<Member>& members) {
  const Rank rank = comm.rank();
  std::vector<Rank> near;
  for (Rank other = 1; other < comm.size(); ++other) {
    if (members[other].host == members[0].host) near.push_back(other);
  }
  const std::uint64_t stride = page_aligned(sizeof(Ring::Memory));
  const std::uint64_t size = near.size() * stride;
  Descriptor file = rank == 0 && size > 0 ? backed_file("rmpipp-rings", size) : Descriptor();

  std::vector<SharedRing> rings;
  const auto map_rings = [&] {
    for (std::size_t i = 0; file && i < near.size(); ++i) {
      if (rank != 0 && near[i] != rank) continue;
      Mapping mapping(file.get(), i * stride, stride, PROT_READ | PROT_WRITE, MAP_SHARED);
      if (!mapping) return rings.clear();
      const Ring ring(*reinterpret_cast<Ring::Memory*>(mapping.data()),
                      rank == 0 ? Ring::End::maker : Ring::End::guest);
      rings.push_back({rank == 0 ? near[i] : 0, std::move(mapping), ring});
    }
  };
  const SharedAddress address =
      comm.allgather(permit, file ? address_of(file) : SharedAddress{})[0];
  if (rank != 0 && members[rank].host == members[0].host) file = open_shared(address, O_RDWR);
  map_rings();
  const std::vector<char> has_rings = comm.allgather<char>(permit, rings.empty() ? 0 : 1);
  const auto is_one_sided = [&](const SharedRing& shared) { return has_rings[shared.peer] == 0; };
  rings.erase(std::remove_if(rings.begin(), rings.end(), is_one_sided), rings.end());
  return rings;
}

}  // namespace rmpipp
