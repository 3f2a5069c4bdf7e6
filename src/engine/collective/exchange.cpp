#include "engine/collective/exchange.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "engine/collective/pattern.h"
#include "os/limits.h"

namespace rmpipp {
namespace {

// The slices of all ranks in one gather come to so many chunks, unless they would be tiny.
constexpr std::size_t kChunksGathered = 4;
constexpr std::size_t kSmallestSlice = 4096;
// MPI counts bytes in an int.
constexpr std::size_t kLargestSlice = std::size_t{16} << 20U;

std::size_t choose_slice(const Bulk& bulk, std::size_t givers) {
  const std::size_t chunk = std::clamp<std::size_t>(bulk.chunk_size, 1, kLargestSlice);
  return std::min(chunk, std::max(kChunksGathered * chunk / givers, kSmallestSlice));
}

std::byte* at_least(Part& buffer, std::size_t size) {
  if (buffer.data == nullptr || buffer.size < size) buffer = allocate_part(Element::bytes, size);
  return buffer.data;
}

}  // namespace

ByteRun::ByteRun(Payload payload) : payload_(std::move(payload)) {
  for (const Part& part : payload_.parts) ends_.push_back(size() + part.size);
}

template <class Visit>
void ByteRun::walk(std::size_t offset, std::size_t size, Visit visit) const {
  auto end = std::upper_bound(ends_.begin(), ends_.end(), offset);
  for (std::size_t done = 0; done < size && end != ends_.end(); ++end) {
    const Part& part = payload_.parts[end - ends_.begin()];
    const std::size_t left = *end - offset - done;
    const std::size_t some = std::min(left, size - done);
    if (some > 0) visit(part.data + part.size - left, done, some);
    done += some;
  }
}

std::byte* ByteRun::find(std::size_t offset, std::size_t size) const {
  std::byte* found = nullptr;
  walk(offset, size, [&](std::byte* data, std::size_t /*done*/, std::size_t some) {
    if (some == size) found = data;
  });
  return found;
}

void ByteRun::read(std::size_t offset, std::size_t size, std::byte* into) const {
  walk(offset, size, [into](const std::byte* data, std::size_t done, std::size_t some) {
    std::memcpy(into + done, data, some);
  });
}

void ByteRun::write(std::size_t offset, std::size_t size, const std::byte* from) const {
  walk(offset, size, [from](std::byte* data, std::size_t done, std::size_t some) {
    std::memcpy(data, from + done, some);
  });
}

Exchange::Exchange(const mpi::Comm& comm, const Fingerprint& print, const Bulk& bulk, Payload own,
                   const Allocator& allocate)
    : comm_(comm),
      rank_(comm.rank()),
      root_(print.root),
      is_broadcast_(print.operation == Collective::broadcast),
      gets_(gets_any(print, rank_)),
      longest_(bulk.longest),
      slice_(choose_slice(bulk, is_broadcast_ ? 1 : comm.size())) {
  // The root of a gather has its own already.
  if (is_broadcast_ || root_ != rank_) memory_->own = ByteRun(std::move(own));
  if (gets_) make_room(bulk, allocate);
}

void Exchange::make_room(const Bulk& bulk, const Allocator& allocate) {
  std::vector<Source>& sources = memory_->sources;
  std::vector<const Outline*> outlines;
  std::size_t total = 0;
  for (const Outline& outline : bulk.payloads) {
    if (outline.giver == rank_) continue;
    outlines.push_back(&outline);
    Source& source = sources.emplace_back(Source{outline.giver});
    for (const Extent& part : outline.parts) source.size += part.size;
    total += source.size;
  }
  try {
    // Under a control group an allocation succeeds, and filling it gets a process killed.
    if (!memory_has_room(total)) throw std::bad_alloc();
    for (std::size_t i = 0; i < sources.size(); ++i) {
      Payload payload{outlines[i]->format, {}};
      for (const Extent& part : outlines[i]->parts) {
        payload.parts.push_back(allocate(part.element, part.size));
      }
      sources[i].run = ByteRun(std::move(payload));
    }
  } catch (const std::bad_alloc&) {
    for (Source& source : sources) source.run = {};
    problem_ = "Rank " + std::to_string(rank_) + " has no memory for a message of " +
               std::to_string((total >> 20U) + 1) +
               " MiB. Send less at a time, or give the job more memory.";
  }
}

std::size_t Exchange::slice_of(std::size_t size, std::size_t index) const {
  return std::min(slice_, size - std::min(size, index * slice_));
}

std::byte* Exchange::own_slice(Reservation& slot, std::size_t index) const {
  const ByteRun& own = memory_->own;
  const std::size_t size = slice_of(own.size(), index);
  if (std::byte* in_place = own.find(index * slice_, size)) return in_place;
  own.read(index * slice_, size, at_least(slot.outgoing, size));
  return slot.outgoing.data;
}

mpi::Pending Exchange::post_broadcast(Reservation& slot, std::size_t index) {
  const std::size_t size = slice_of(longest_, index);
  std::byte* data =
      gets_ ? memory_->sources.at(0).run.find(index * slice_, size) : own_slice(slot, index);
  slot.is_in_place = data != nullptr;
  return comm_.broadcast(slot.is_in_place ? data : at_least(slot.incoming, size), size, root_,
                         memory_);
}

mpi::Pending Exchange::post_gather(Reservation& slot, std::size_t index) {
  const std::size_t size = slice_of(memory_->own.size(), index);
  int total = 0;
  if (gets_) {
    slot.sizes.assign(comm_.size(), 0);
    slot.offsets.clear();
    slot.sizes[rank_] = static_cast<int>(size);
    for (const Source& source : memory_->sources) {
      slot.sizes.at(source.giver) = static_cast<int>(slice_of(source.size, index));
    }
    for (const int each : slot.sizes) slot.offsets.push_back(std::exchange(total, total + each));
  }
  const mpi::Slices all{at_least(slot.incoming, total), slot.sizes.data(), slot.offsets.data()};
  return comm_.gather(own_slice(slot, index), size, all,
                      root_ == kNoRank ? std::nullopt : std::optional(root_), memory_);
}

void Exchange::retire(const Reservation& slot, std::size_t index) {
  if (slot.is_in_place) return;
  for (const Source& source : memory_->sources) {
    source.run.write(index * slice_, slice_of(source.size, index),
                     slot.incoming.data + (is_broadcast_ ? 0 : slot.offsets[source.giver]));
  }
}

bool Exchange::advance() {
  const std::size_t slices = (longest_ + slice_ - 1) / slice_;
  // One window a turn, so that surveys are answered in between.
  const std::size_t end = std::min(slices, done_ + kWindow);
  for (; done_ < end; ++done_) {
    for (; posted_ < std::min(slices, done_ + kWindow); ++posted_) {
      Reservation& slot = memory_->slots[posted_ % kWindow];
      window_[posted_ % kWindow] =
          is_broadcast_ ? post_broadcast(slot, posted_) : post_gather(slot, posted_);
    }
    if (!window_[done_ % kWindow].test()) return false;
    retire(memory_->slots[done_ % kWindow], done_);
  }
  return done_ == slices;
}

Items Exchange::take_items() {
  Items items;
  for (const Source& source : memory_->sources) {
    items.push_back(item_from(source.giver, source.run.payload(), problem_));
  }
  return items;
}

}  // namespace rmpipp
