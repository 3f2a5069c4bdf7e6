#include "engine/checked_communicator.h"

namespace rmpipp {

CheckedCommunicator::CheckedCommunicator(Services services, Participant& own)
    : services_(services), id_(own.comm()), own_(own) {
  const Group group = own.group();
  services.mailbox.add_comm(id_);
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
  Participant* made = services_.collectives.construct(own_, std::move(print), size);
  return made == nullptr ? nullptr : std::make_shared<CheckedCommunicator>(services_, *made);
}

}  // namespace rmpipp
