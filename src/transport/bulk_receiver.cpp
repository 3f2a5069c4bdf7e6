#include "transport/bulk_receiver.h"

#include <new>

namespace rmpipp {
namespace {

// Frames use tag 0. Every Open MPI transport offers at least this many more.
constexpr std::uint64_t kStreamTags = 1U << 20U;

}  // namespace

BulkReceiver::BulkReceiver(Station& station, Rank origin, const Offer& offer, Contents contents)
    : station_(station),
      key_{origin, offer.id},
      offer_(offer),
      at_origin_(std::move(contents.location).value()),
      landing_(std::move(contents.payloads), offer.share ? Sharing::host : Sharing::none),
      source_(offer.provider) {}

BulkReceiver::~BulkReceiver() {
  if (!is_started()) station_.declined.push_back(key_);
}

void BulkReceiver::start(Charge charge) {
  charge_ = std::move(charge);
  if (is_started()) return;
  stage_ = BulkStage::started;
  station_.started.emplace(key_, shared_from_this());
}

bool BulkReceiver::is_near(Rank rank) const {
  return station_.hosts.at(rank) == station_.hosts[station_.rank];
}

void BulkReceiver::ask_for_location() {
  stage_ = BulkStage::locating;
  has_asked_origin_ = source_ == key_.origin;
  station_.channels.tell(source_, Pull{key_, std::nullopt});
}

void BulkReceiver::located(const std::optional<Location>& location) {
  if (stage_ != BulkStage::locating) return;
  if (location && location->addresses.size() == landing_.parts().size()) {
    fetch_from(source_, &*location);
  } else {
    fetch_from(key_.origin, &at_origin_);
  }
}

void BulkReceiver::fetch_from(Rank source, const Location* location) {
  source_ = source;
  try {
    const BulkPath path = landing_.choose(is_near(source) ? location : nullptr, station_.allocate);
    stage_ = BulkStage::reading;
    if (path == BulkPath::stream) fetch_otherwise();
  } catch (const std::bad_alloc&) {
    run_out_of_memory();
    finish();
  }
}

void BulkReceiver::fetch_otherwise() {
  // The offer may have named a Loan, of which the origin then makes a copy.
  if (source_ == key_.origin && is_near(source_) && !has_asked_origin_) return ask_for_location();
  stage_ = BulkStage::streaming;
  asked_ = landing_.landed() = {};
  tag_ = static_cast<Tag>(1 + station_.streams_begun++ % kStreamTags);
  station_.channels.tell(source_, Pull{key_, tag_});
}

void BulkReceiver::run_out_of_memory() {
  problem_ = "Rank " + std::to_string(station_.rank) + " has no memory for a message of " +
             std::to_string((size() >> 20U) + 1) + " MiB from rank " + std::to_string(key_.origin) +
             ". Send less at a time, or give the job more memory.";
}

// The rest of a stream for which memory ran out has to be received all the same.
mpi::Pending BulkReceiver::receive_chunk(std::size_t size) {
  Part room = landing_.parts()[asked_.part];
  room.data += asked_.offset;
  if (problem_.empty() && !landing_.reserve(room.data, size)) run_out_of_memory();
  if (!problem_.empty()) room = allocate_part(Element::bytes, size);
  return station_.comm.receive(room.data, size, source_, tag_, std::move(room.storage));
}

bool BulkReceiver::stream_some() {
  const std::vector<Part>& parts = landing_.parts();
  Cursor& landed = landing_.landed();
  bool moved = false;
  for (; !window_.empty() && window_.front().test(); window_.pop_front(), moved = true) {
    const std::size_t size = landed.next_size(parts, offer_.chunk_size);
    if (window_.front().size() != size) {
      is_lost_ = source_ == key_.origin;
      problem_ = "Rank " + std::to_string(source_) +
                 " has no memory to pass a message on to rank " + std::to_string(station_.rank) +
                 ". Send less at a time, or give it more memory.";
    }
    landed.skip(parts, size);
    station_.channels.note_life(source_);
  }
  while (window_.size() < kChunkWindow && !asked_.at_end(parts)) {
    const std::size_t size = asked_.next_size(parts, offer_.chunk_size);
    window_.push_back(receive_chunk(size));
    asked_.skip(parts, size);
  }
  station_.channels.show_life(source_);
  if (source_ != key_.origin) station_.channels.show_life(key_.origin);
  return moved;
}

bool BulkReceiver::advance() {
  if (stage_ == BulkStage::started && source_ != key_.origin && is_near(source_))
    ask_for_location();
  if (stage_ == BulkStage::started) fetch_from(source_, &at_origin_);
  bool moved = stage_ == BulkStage::reading;
  if (moved && !landing_.is_complete() && !landing_.read_some()) fetch_otherwise();
  if (stage_ == BulkStage::streaming) moved = stream_some() || moved;
  if ((stage_ == BulkStage::reading || stage_ == BulkStage::streaming) && landing_.is_complete())
    finish();
  return moved || is_done();
}

void BulkReceiver::pass_on_to(BulkSender& relay) {
  relay.note_landed(landing_.parts(), landing_.landed().passed, is_done(), !problem_.empty());
}

void BulkReceiver::finish() {
  stage_ = BulkStage::done;
  station_.channels.tell(key_.origin, Taken{key_, problem_});
  if (offer_.provider != key_.origin) station_.channels.tell(offer_.provider, Taken{key_, {}});
}

}  // namespace rmpipp
