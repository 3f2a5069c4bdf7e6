#include "engine/checked_communicator.h"

namespace rmpipp {
namespace {

// All members have seen the same round, so they agree on this without a message.
CommId child_of(CommId parent, std::uint64_t round) {
  std::uint64_t mixed = (static_cast<std::uint64_t>(parent) + 1) * 0x9E3779B97F4A7C15ULL + round;
  mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  return CommId{mixed ^ (mixed >> 27U)};
}

}  // namespace

CheckedCommunicator::CheckedCommunicator(Services services, CommId id, Group group,
                                         mpi::Comm handle)
    : services_(services), id_(id), own_(services.collectives.add(id, group, std::move(handle))) {
  services.mailbox.add_comm(id);
  info.rank = services.job.rank - group.first;
  info.size = group.size;
  info.first = group.first;
  info.fortran_handle = own_.handle().fortran_handle();
  const auto first = services.job.members.begin() + group.first;
  info.members.assign(first, first + group.size);
}

CheckedCommunicator::~CheckedCommunicator() {
  services_.collectives.remove(id_);
  services_.mailbox.remove_comm(id_);
}

std::shared_ptr<Communicator> CheckedCommunicator::derive(Fingerprint print, Rank size) {
  auto [handle, round] = services_.collectives.construct(own_, std::move(print), size);
  if (!handle) return nullptr;
  return std::make_shared<CheckedCommunicator>(services_, child_of(id_, round),
                                               Group{group().first, size}, std::move(handle));
}

}  // namespace rmpipp
