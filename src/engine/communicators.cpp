#include "engine/communicators.h"

#include <algorithm>

#include "engine/plain/plain_communicator.h"

namespace rmpipp {
namespace {

std::string text_of(CommNumber number) { return std::to_string(static_cast<std::int32_t>(number)); }

}  // namespace

void Communicators::add(CommNumber number, std::shared_ptr<Communicator> comm, Job* job) {
  if (comm) entries_[number] = {std::move(comm), job};
}

void Communicators::check_unused(CommNumber number) const {
  if (entries_.count(number) == 0) return;
  throw Error("Communicator " + text_of(number) + " is in use. Free it, or give another number.");
}

const Communicators::CommEntry* Communicators::find(CommNumber number) const {
  const auto entry = entries_.find(number);
  return entry != entries_.end() && entry->second.comm ? &entry->second : nullptr;
}

const Communicators::CommEntry& Communicators::at(CommNumber number) const {
  if (const CommEntry* entry = find(number)) return *entry;
  throw Error(
      entries_.count(number) == 0
          ? "Communicator " + text_of(number) + " does not exist."
          : "A slave's intercommunicator carries no messages. Use .comm to reach the master.");
}

std::pair<Job&, CheckedCommunicator&> Communicators::commanded(CommNumber number) const {
  const auto& [comm, job] = at(number);
  if (!comm->info.plain) return {*job, static_cast<CheckedCommunicator&>(*comm)};
  throw Error(context_.call.name + "() needs slaves from mpi.spawn.Rslaves(), but this " +
              "communicator carries plain MPI. Use mpi.bcast.Robj() on all of its ranks.");
}

std::optional<CommInfo> Communicators::describe(CommNumber number) const {
  if (const CommEntry* entry = find(number)) return entry->comm->info;
  if (entries_.count(number) == 0) return std::nullopt;
  const CommInfo& pool = at(kPoolComm).comm->info;
  return CommInfo{pool.rank - 1, pool.size - 1, 1, true, false, false, 1, 0, {}, {}};
}

Communicator* Communicators::derive(CommNumber from, CommNumber into, Fingerprint print,
                                    Rank size) {
  const auto [parent, job] = at(from);
  if (entries_.count(into) > 0)
    parent->forfeit("Its communicator " + text_of(into) + " is in use.");
  check_unused(into);
  const std::shared_ptr<Communicator> made = parent->derive(std::move(print), size);
  if (made) entries_[into] = {made, job};
  return made.get();
}

void Communicators::duplicate(const Duplicate& duplicate) {
  const CommInfo& info = at(duplicate.comm).comm->info;
  Fingerprint print;
  print.operation = Collective::duplicate;
  derive(duplicate.comm, duplicate.into, print, info.size)->info.axes = info.axes;
}

void Communicators::create_grid(const CreateGrid& grid) {
  const CommInfo& info = at(grid.comm).comm->info;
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

void Communicators::get_parent(const GetParent& parent, const Membership& home, Job* shadow) {
  if (home.is_slave()) {
    if (entries_[parent.into].comm) check_unused(parent.into);
    return;
  }
  const std::optional<mpi::Handle> handle = mpi::Comm::parent();
  if (!handle) return;
  for (const auto& [number, entry] : entries_) {
    if (!entry.comm || entry.comm->handle().handle() != handle) continue;
    if (number == parent.into) return;
    throw Error("The parent is communicator " + text_of(number) + " already. Use that number.");
  }
  check_unused(parent.into);
  entries_[parent.into] = {std::make_shared<PlainCommunicator>(
                               context_, loop_, mpi::Comm(*handle),
                               shadow != nullptr ? shadow->shadow() : std::weak_ptr<Shadow>()),
                           shadow};
}

void Communicators::merge(const Merge& merge) {
  const bool is_slaves_parent = entries_.count(merge.comm) > 0 && find(merge.comm) == nullptr;
  if (is_slaves_parent && merge.into == kPoolComm) return;
  if (!is_slaves_parent && at(merge.comm).comm->info.remote_size == 0) {
    throw Error("Communicator " + text_of(merge.comm) + " is no intercommunicator.");
  }
  check_unused(merge.into);
  CommEntry merged = at(is_slaves_parent ? kPoolComm : merge.comm);
  if (!is_slaves_parent)
    merged.comm = static_cast<PlainCommunicator&>(*merged.comm).merge(merge.high);
  entries_[merge.into] = std::move(merged);
}

Job* Communicators::release(const Release& release) {
  const CommEntry* entry = find(release.comm);
  if (entry != nullptr && release.comm == kWorld) {
    throw Error("Communicator 0 lasts as long as MPI, and is not freed.");
  }
  // The shadow is the tie that is left, and the last communicator takes it along.
  Job* const shadow = entry != nullptr && entry->comm->info.plain ? entry->job : nullptr;
  // Disconnecting a merged communicator hangs in Open MPI, and freeing it does as well.
  if (entry != nullptr && shadow == nullptr && release.disconnect &&
      entry->comm->info.remote_size > 0) {
    static_cast<PlainCommunicator&>(*entry->comm).disconnect();
  }
  entries_.erase(release.comm);
  const auto is_shadowed = [shadow](const auto& other) { return other.second.job == shadow; };
  return std::any_of(entries_.begin(), entries_.end(), is_shadowed) ? nullptr : shadow;
}

void Communicators::remove_pool(const Job& job) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const bool ends =
        job.membership().is_slave() || (next->second.job == &job && next->first != kWorld);
    next = ends ? entries_.erase(next) : std::next(next);
  }
}

}  // namespace rmpipp
