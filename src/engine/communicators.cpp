// The table of communicators, and the requests that add to it or take from it.
#include "engine/engine.h"
#include "engine/watchdog.h"

namespace rmpipp {
namespace {

constexpr int kDeriveTag = 2;

std::string text_of(CommNumber number) { return std::to_string(static_cast<std::int32_t>(number)); }

// All members have seen the same round, so they agree on this without a message.
CommId child_of(CommId parent, std::uint64_t round) {
  std::uint64_t mixed = (static_cast<std::uint64_t>(parent) + 1) * 0x9E3779B97F4A7C15ULL + round;
  mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  return CommId{mixed ^ (mixed >> 27U)};
}

watchdog::Guard guard_constructor(const Context& context) {
  return {"in " + context.call + "()", "Every rank of the communicator has to call it.",
          context.limits.report_after, watchdog::Remedy::report};
}

}  // namespace

Engine::Communicator& Engine::comm_at(CommNumber number) {
  const auto comm = comms_.find(number);
  if (comm == comms_.end()) throw Error("Communicator " + text_of(number) + " does not exist.");
  if (comm->second.stands_for_parent) {
    throw Error("A slave's intercommunicator carries no messages. Use .comm to reach the master.");
  }
  return comm->second;
}

void Engine::check_unused(CommNumber number) const {
  if (comms_.count(number) == 0) return;
  throw Error("Communicator " + text_of(number) + " is in use. Free it, or give another number.");
}

Engine::Communicator& Engine::add_checked(CommNumber number, Job& job, CommId id, Group group,
                                          mpi::Comm handle) {
  Communicator& comm = comms_[number] = {};
  comm.job = &job;
  comm.id = id;
  comm.group = group;
  comm.info.rank = job.rank() - group.first;
  comm.info.size = group.size;
  comm.info.first = group.first;
  comm.info.fortran_handle = MPI_Comm_c2f(handle.get());
  for (Rank rank = 0; rank < group.size; ++rank) {
    comm.info.members.push_back(job.member(group.first + rank));
  }
  comm.assembly = &job.add_assembly(id, group, std::move(handle));
  return comm;
}

Engine::Communicator& Engine::add_plain(CommNumber number, mpi::Comm handle) {
  Communicator& comm = comms_[number];
  comm.info.rank = handle.rank();
  comm.info.size = handle.size();
  comm.info.remote_size = handle.remote_size();
  comm.info.plain = true;
  comm.info.fortran_handle = MPI_Comm_c2f(handle.get());
  comm.plain = std::move(handle);
  return comm;
}

void Engine::remove_comm(CommNumber number) {
  const auto comm = comms_.find(number);
  if (comm == comms_.end()) return;
  if (comm->second.job != nullptr) comm->second.job->remove_assembly(comm->second.id);
  comms_.erase(comm);
}

Engine::Communicator* Engine::derive(CommNumber from, CommNumber into, Fingerprint print,
                                     Rank size) {
  Communicator& parent = comm_at(from);
  if (parent.job != nullptr && comms_.count(into) > 0) {
    parent.assembly->forfeit("Its communicator " + text_of(into) + " is in use.");
  }
  check_unused(into);
  if (parent.job != nullptr) collect(parent, std::move(print));
  await_members(parent);
  if (parent.info.rank >= size) return nullptr;
  const watchdog::Guard guard = guard_constructor(context_);
  mpi::Comm handle = size == parent.info.size ? parent.handle().duplicate()
                                              : parent.handle().range(0, size, kDeriveTag);
  if (parent.job == nullptr) {
    Communicator& made = add_plain(into, std::move(handle));
    if (size == parent.info.size) made.shadow = parent.shadow;
    return &made;
  }
  return &add_checked(into, *parent.job, child_of(parent.id, parent.assembly->round()),
                      {parent.group.first, size}, std::move(handle));
}

void Engine::run(const Duplicate& duplicate, Payloads& /*none*/, Reply& /*reply*/) {
  const CommInfo& info = comm_at(duplicate.comm).info;
  Fingerprint print;
  print.operation = Collective::duplicate;
  derive(duplicate.comm, duplicate.into, print, info.size)->info.axes = info.axes;
}

void Engine::run(const CreateGrid& grid, Payloads& /*none*/, Reply& /*reply*/) {
  const CommInfo& info = comm_at(grid.comm).info;
  if (info.remote_size > 0) throw Error("A grid needs an intracommunicator. Merge this one first.");
  std::string extents;
  std::string periods;
  double cells = 1;
  for (const Axis& axis : grid.axes) {
    extents += (extents.empty() ? "" : ", ") + std::to_string(axis.extent);
    periods += std::string(periods.empty() ? "" : ", ") + (axis.periodic ? "TRUE" : "FALSE");
    cells *= axis.extent;
  }
  if (cells < 1 || cells > info.size) {
    throw Error("A grid of c(" + extents + ") does not fit " + std::to_string(info.size) +
                " ranks. Let mpi.dims.create() choose one.");
  }
  Fingerprint print;
  print.operation = Collective::create_grid;
  print.shape = "dims = c(" + extents + "), periods = c(" + periods + ")";
  if (Communicator* made = derive(grid.comm, grid.into, print, static_cast<Rank>(cells))) {
    made->info.axes = grid.axes;
  }
}

void Engine::run(const Release& release, Payloads& /*none*/, Reply& /*reply*/) {
  const auto found = comms_.find(release.comm);
  if (found == comms_.end()) return;
  if (release.comm == kWorld) throw Error("Communicator 0 lasts as long as MPI, and is not freed.");
  Communicator& comm = found->second;
  if (comm.info.pool) {
    // A slave's ends with its R.
    if (!comm.job->is_slave()) close_pool(*comm.job, true);
    return;
  }
  if (Job* shadow = comm.shadow.job) {
    // The shadow is the tie that is left, and the last communicator takes it along.
    const bool cuts_tie = release.disconnect && comm.info.remote_size > 0;
    remove_comm(release.comm);
    return leave_shadow(*shadow, cuts_tie);
  }
  // Disconnecting a merged communicator hangs in Open MPI, and freeing it does as well.
  if (comm.plain && release.disconnect && comm.info.remote_size > 0) {
    const watchdog::Guard guard = guard_constructor(context_);
    comm.plain.disconnect();
  }
  remove_comm(release.comm);
}

void Engine::run(const GetParent& parent, Payloads& /*none*/, Reply& /*reply*/) {
  if (home().is_slave()) {
    Communicator& comm = comms_[parent.into];
    if (comm.job != nullptr || comm.plain) check_unused(parent.into);
    comm.stands_for_parent = true;
    comm.info = {home().rank() - 1, home().size() - 1, 1, true, false, false, 1, 0, {}, {}};
    return;
  }
  MPI_Comm handle = MPI_COMM_NULL;
  mpi::check(MPI_Comm_get_parent(&handle), "find this process's parent");
  if (handle == MPI_COMM_NULL) return;
  for (const auto& [number, comm] : comms_) {
    if (comm.plain.get() != handle) continue;
    if (number == parent.into) return;
    throw Error("The parent is communicator " + text_of(number) + " already. Use that number.");
  }
  check_unused(parent.into);
  add_plain(parent.into, mpi::Comm(handle)).shadow = {parents_shadow(), 0};
}

void Engine::run(const Merge& merge, Payloads& /*none*/, Reply& /*reply*/) {
  const auto found = comms_.find(merge.comm);
  if (found != comms_.end() && found->second.stands_for_parent) {
    if (merge.into == kPoolComm) return;
    check_unused(merge.into);
    const Communicator& pool = comms_.at(kPoolComm);
    comms_[merge.into] = {pool.job, pool.id, pool.group, pool.assembly, {}, pool.info, false};
    return;
  }
  Communicator& comm = comm_at(merge.comm);
  if (comm.info.remote_size == 0) {
    throw Error("Communicator " + text_of(merge.comm) + " is no intercommunicator.");
  }
  check_unused(merge.into);
  await_members(comm);
  const watchdog::Guard guard = guard_constructor(context_);
  Communicator& merged = add_plain(merge.into, comm.plain.merge(merge.high));
  if (Job* shadow = comm.shadow.job) {
    merged.shadow = {shadow, shadow->size() + shadow->rank() - merged.info.rank};
  }
}

void Engine::run(const BalanceGrid& grid, Payloads& /*none*/, Reply& reply) {
  std::vector<int> extents(grid.extents.begin(), grid.extents.end());
  mpi::check(MPI_Dims_create(grid.ranks, static_cast<int>(extents.size()), extents.data()),
             "divide the ranks among these dimensions");
  reply.numbers.assign(extents.begin(), extents.end());
}

void Engine::run(const Abort& abort, Payloads& /*none*/, Reply& /*reply*/) {
  const auto comm = comms_.find(abort.comm);
  const bool is_usable = comm != comms_.end() && !comm->second.stands_for_parent;
  MPI_Abort(is_usable ? comm->second.handle().get() : MPI_COMM_WORLD, 1);
}

}  // namespace rmpipp
