#include "engine/plain/plain_communicator.h"

#include "engine/plain/plain.h"

namespace rmpipp {
namespace {

// MPI sends this much without waiting for the receiver.
constexpr std::size_t kEagerBytes = std::size_t{32} << 10U;

}  // namespace

PlainCommunicator::PlainCommunicator(const Context& context, ProgressLoop& loop, mpi::Comm handle,
                                     std::weak_ptr<Shadow> shadow, Rank shift)
    : context_(context),
      loop_(loop),
      handle_(std::move(handle)),
      shadow_(std::move(shadow)),
      shift_(shift) {
  info.rank = handle_.rank();
  info.size = handle_.size();
  info.remote_size = handle_.remote_size();
  info.plain = true;
  info.fortran_handle = handle_.fortran_handle();
}

Rank PlainCommunicator::rank_in(const Shadow& shadow, Rank peer) const {
  return peer == kAnySource ? peer : (peer + shift_) % shadow.job().size();
}

std::unique_ptr<Transfer> PlainCommunicator::watch(std::unique_ptr<Transfer> plain, Rank peer,
                                                   Tag tag, Deed deed) {
  const auto shadow = shadow_.lock();
  return shadow ? shadow->watch(std::move(plain), rank_in(*shadow, peer), tag, deed)
                : std::move(plain);
}

std::unique_ptr<Transfer> PlainCommunicator::send(const Send& send, Payloads payloads) {
  return watch(plain::send(handle_, send, payloads.at(0)), send.to, send.tag, Deed::receive);
}

std::unique_ptr<Transfer> PlainCommunicator::receive(const Receive& receive) {
  return watch(plain::receive(handle_, receive, context_.allocator()), receive.from, receive.tag,
               Deed::send);
}

std::unique_ptr<Transfer> PlainCommunicator::probe(const Probe& probe) {
  return watch(plain::probe(handle_, probe), probe.from, probe.tag, Deed::send);
}

// A rank that only gives a little data does not wait, since MPI would not have held it either.
void PlainCommunicator::await_members(const Fingerprint& print, std::size_t bytes) {
  const auto shadow = shadow_.lock();
  if (!shadow) return;
  const auto is = [&print](auto... operations) { return ((print.operation == operations) || ...); };
  const bool spreads = is(Collective::broadcast, Collective::scatter, Collective::scatterv);
  const bool joins = is(Collective::gather, Collective::gatherv, Collective::reduce);
  const bool is_root = print.root == (info.remote_size > 0 ? kThisRoot : info.rank);
  const bool is_parents =
      is_root ? shadow->job().rank == 0 : print.root >= 0 && rank_in(*shadow, print.root) == 0;
  shadow->await_members(spreads && is_parents ? 1 : 0,
                        bytes > kEagerBytes || !(is_root ? spreads : joins));
}

Door PlainCommunicator::open_door() const {
  return {watch_over(context_.call,
                     "This communicator carries plain MPI, so rmpipp cannot tell "
                     "which rank has not called it."),
          loop_};
}

Items PlainCommunicator::collect(Fingerprint print, Payloads payloads) {
  std::size_t bytes = 0;
  for (const Payload& payload : payloads) bytes += payload.size();
  await_members(print, bytes);
  return plain::collect(open_door().permit(), handle_, print, payloads, context_.allocator());
}

std::shared_ptr<Communicator> PlainCommunicator::derive(Fingerprint /*print*/, Rank size) {
  await_members();
  if (info.rank >= size) return nullptr;
  if (size < info.size) {
    return std::make_shared<PlainCommunicator>(context_, loop_,
                                               handle_.range(open_door().permit(), 0, size));
  }
  return std::make_shared<PlainCommunicator>(
      context_, loop_, handle_.duplicate(open_door().permit()), shadow_, shift_);
}

std::shared_ptr<Communicator> PlainCommunicator::merge(bool high) {
  await_members();
  mpi::Comm merged = handle_.merge(open_door().permit(), high);
  const auto shadow = shadow_.lock();
  const Rank shift = shadow ? shadow->job().size() + shadow->job().rank - merged.rank() : 0;
  return std::make_shared<PlainCommunicator>(context_, loop_, std::move(merged), shadow_, shift);
}

void PlainCommunicator::disconnect() { handle_.disconnect(open_door().permit()); }

}  // namespace rmpipp
