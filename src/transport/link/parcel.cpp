#include "transport/link/parcel.h"

#include <new>
#include <utility>

#include "os/loan.h"
#include "os/process.h"

namespace rmpipp {
namespace {

// Up to this, copies through the ring beat a system call and a receipt.
constexpr std::size_t kMostInParcel = std::size_t{64} << 10U;
// A smaller copy takes less time than a reader could lose by finding that a loan has ended.
constexpr std::uint64_t kSmallestLoan = std::uint64_t{16} << 20U;

// True once `move(data, size)` has moved all of the parts.
template <class Move>
bool move_through_ring(const std::vector<Part>& parts, Cursor& cursor, Move move) {
  while (!cursor.at_end(parts)) {
    const std::size_t size = cursor.next_size(parts);
    const std::size_t moved = move(cursor.data(parts), size);
    cursor.skip(parts, moved);
    if (moved < size) return false;
  }
  return true;
}

}  // namespace

void OutgoingParcel::add_payloads(Writer writer, const Payloads& payloads) {
  std::optional<Location> location;
  if (total_size(payloads) > kMostInParcel) {
    static std::uint64_t parcels = 0;
    parts_ = parts_of(payloads);
    Origin& origin = location.emplace(location_of(parts_)).origin;
    token_ = origin.token += ++parcels;
    origin.token_address = reinterpret_cast<std::uintptr_t>(&token_);
  }
  frame_ = end_frame(std::move(writer), payloads, location);
}

bool OutgoingParcel::advance(Ring& ring) {
  written_ += ring.write(frame_.data() + written_, frame_.size() - written_);
  if (written_ < frame_.size() || parts_.empty()) return written_ == frame_.size();
  if (std::byte answer{}; !receipt_) {
    if (ring.read(&answer, 1) == 0) return false;
    receipt_ = static_cast<ParcelReceipt>(answer);
  }
  const auto write = [&ring](std::byte* data, std::size_t size) { return ring.write(data, size); };
  return !was_out_of_reach() || move_through_ring(parts_, streamed_, write);
}

void IncomingParcel::accept_payloads(Reader& reader, Sharing sharing, const Allocator& allocate) {
  stage_ = ParcelStage::done;
  const std::size_t inline_size = reader.left();
  try {
    contents_ = read_contents(reader, allocate);
    if (!contents_.location) return;
    stage_ = ParcelStage::answering;
    landing_.emplace(std::move(contents_.payloads), sharing);
    if (landing_->choose(&*contents_.location, allocate) == BulkPath::read)
      stage_ = ParcelStage::reading;
  } catch (const Malformed&) {
    throw;
  } catch (const std::bad_alloc&) {
    shortage_ = landing_ ? landing_->size() : inline_size;
    landing_.reset();
  } catch (...) {
    failure_ = std::current_exception();
    landing_.reset();
  }
}

std::vector<std::weak_ptr<Loan>> IncomingParcel::borrow() {
  std::vector<std::weak_ptr<Loan>> loans;
  if (stage_ != ParcelStage::reading || landing_->size() < kSmallestLoan) return loans;
  const Location& lender = *contents_.location;
  for (Part& part : landing_->parts()) {
    auto loan = std::make_shared<Loan>(lender.origin, lender.addresses[loans.size()], part);
    loans.push_back(loan);
    part.storage = std::move(loan);
  }
  landing_->landed().part = loans.size();
  stage_ = ParcelStage::answering;
  return loans;
}

bool IncomingParcel::advance(Ring& ring) {
  if (stage_ == ParcelStage::reading && (!landing_->read_some() || landing_->is_complete())) {
    stage_ = ParcelStage::answering;
  }
  if (stage_ == ParcelStage::answering) {
    const bool wants_parts = landing_ && !landing_->is_complete();
    const auto answer =
        static_cast<std::byte>(wants_parts ? ParcelReceipt::wants_parts : ParcelReceipt::has_parts);
    if (ring.write(&answer, 1) == 0) return false;
    if (wants_parts) landing_->landed() = {};
    stage_ = wants_parts ? ParcelStage::streaming : ParcelStage::done;
  }
  const auto read = [&ring](std::byte* into, std::size_t size) { return ring.read(into, size); };
  if (stage_ == ParcelStage::streaming &&
      move_through_ring(landing_->parts(), landing_->landed(), read)) {
    stage_ = ParcelStage::done;
  }
  return stage_ == ParcelStage::done;
}

Payloads IncomingParcel::take() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return landing_ ? landing_->take(true) : std::move(contents_.payloads);
}

void IncomingParcel::reset() {
  stage_ = ParcelStage::frame;
  frame_.clear();
  contents_ = {};
  landing_.reset();
  shortage_.reset();
}

std::string describe_shortage(Rank rank, std::uint64_t size) {
  constexpr std::uint64_t kMegabyte = 1000000;
  return (rank == kNoRank ? "a slave" : "slave " + std::to_string(rank)) + " on " + host_name() +
         " ran out of memory for " + std::to_string((size + kMegabyte - 1) / kMegabyte) +
         " MB of data. Free some memory there, or move the data in smaller pieces.";
}

}  // namespace rmpipp
