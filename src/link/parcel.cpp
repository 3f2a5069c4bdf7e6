#include "link/parcel.h"

#include <algorithm>
#include <new>
#include <utility>

#include "os/loan.h"
#include "os/process.h"

namespace rmpipp {
namespace {

// Below this, two copies through the ring beat a system call and a receipt.
constexpr std::size_t kLargePart = std::size_t{64} << 10U;
// About a millisecond's work.
constexpr std::size_t kFetchSlice = std::size_t{4} << 20U;
// A smaller copy takes less time than a reader could lose by finding that a loan has ended.
constexpr std::uint64_t kSmallestLoan = std::uint64_t{16} << 20U;
// R's longest vector, of its widest type.
constexpr std::uint64_t kMaxPart = std::uint64_t{1} << 56U;

}  // namespace

struct PartPlan {
  Element element = Element::bytes;
  std::uint64_t size = 0;
  std::uint64_t address = 0;  // in the sender, for a large part
  std::optional<SharedAddress> file;
  std::uint64_t offset = 0;  // in the file
  [[nodiscard]] bool is_large() const { return size >= kLargePart; }
  RMPIPP_FIELDS(element, size, address, file, offset)
};

OutgoingParcel::OutgoingParcel(Writer head, const std::vector<const Payload*>& payloads) {
  head.put(std::uint64_t{payloads.size()});
  for (const Payload* payload : payloads) {
    head.put(payload->format);
    head.put(std::uint64_t{payload->parts.size()});
    for (const Part& part : payload->parts) {
      PartPlan plan{part.element, part.size, reinterpret_cast<std::uintptr_t>(part.data), {}, 0};
      if (plan.is_large()) {
        if (const SharedFile* file = part.storage ? part.storage->shared_file() : nullptr) {
          plan.file = file->address();
          plan.offset = file->offset_of(part.data);
        }
        large_.push_back(part);
      } else {
        output_.add(part);
      }
      head.put(plan);
    }
  }
  if (!large_.empty()) {
    static std::uint64_t parcels = 0;
    const Origin process = own_origin();
    token_ = process.token + ++parcels;
    head.put(Origin{process.pid, reinterpret_cast<std::uintptr_t>(&token_), token_});
  }
  output_.start_frame(std::move(head.bytes()));
}

bool OutgoingParcel::advance(Conduit& conduit) {
  if (!output_.advance(conduit)) return false;
  if (large_.empty()) return true;
  if (!missing_.advance(conduit)) return false;
  for (const std::uint64_t index : missing_.reader().get<std::vector<std::uint64_t>>()) {
    if (index >= large_.size()) throw Malformed("it asks for a part that does not exist");
    output_.add(large_[index]);
    out_of_reach_ = true;
  }
  large_.clear();
  return output_.advance(conduit);
}

Reader* IncomingParcel::poll_head(Conduit& conduit) {
  return head_.advance(conduit) ? &reader_.emplace(head_.reader()) : nullptr;
}

void IncomingParcel::accept(const Allocator& allocate) {
  Reader& reader = reader_.value();
  plans_ = reader;
  for (auto payloads = reader.get<std::uint64_t>(); payloads > 0; --payloads) {
    Arrival& arrival = arrivals_.emplace_back();
    reader.get(arrival.payload.format);
    for (auto parts = reader.get<std::uint64_t>(); parts > 0; --parts) {
      accept_part(reader.get<PartPlan>(), arrival, allocate);
    }
    if (arrival.out_of_memory) arrival.payload.parts.clear();
  }
  if (large_count_ > 0) reader.get(origin_);
  if (reader.left() > 0) throw Malformed("it goes on past its end");
  reachable_ = !fetches_.empty() && can_read(origin_);
  last_file_.reset();
  stage_ = Stage::small_parts;
}

std::vector<std::weak_ptr<Loan>> IncomingParcel::borrow() {
  std::vector<std::weak_ptr<Loan>> loans;
  if (!reachable_ || arrivals_.size() != 1) return loans;
  Arrival& arrival = arrivals_[0];
  if (arrival.out_of_memory || arrival.size < kSmallestLoan) return loans;
  Reader& plans = plans_.value();
  plans.get<std::uint64_t>();  // the number of payloads
  plans.get<Format>();
  plans.get<std::uint64_t>();  // the number of parts
  for (Part& part : arrival.payload.parts) {
    const auto plan = plans.get<PartPlan>();
    auto loan =
        std::make_shared<Loan>(origin_, plan.address, part, plan.is_large() ? 0 : plan.size);
    loans.push_back(loan);
    part.storage = std::move(loan);
  }
  fetches_.clear();
  return loans;
}

void IncomingParcel::accept_part(const PartPlan& plan, Arrival& arrival,
                                 const Allocator& allocate) {
  if (plan.size > kMaxPart || plan.size % size_of(plan.element) != 0) {
    throw Malformed("a part has an impossible size");
  }
  arrival.size += plan.size;
  const std::uint64_t index = plan.is_large() ? large_count_++ : 0;
  if (auto view = map_part(plan)) {
    arrival.payload.parts.push_back(std::move(*view));
    return;
  }

  Part part{plan.element, nullptr, plan.size, nullptr};
  try {
    if (!arrival.out_of_memory && !failure_) part = allocate(plan.element, plan.size);
  } catch (const std::bad_alloc&) {
    arrival.out_of_memory = true;
  } catch (...) {
    failure_ = std::current_exception();
  }
  if (!plan.is_large()) {
    input_.add(part);
  } else if (part.data != nullptr) {
    fetches_.push_back({index, plan.address, part, 0});
  }
  arrival.payload.parts.push_back(std::move(part));
}

std::optional<Part> IncomingParcel::map_part(const PartPlan& plan) {
  if (!plan.file || !plan.is_large()) return std::nullopt;
  if (!last_file_ || last_file_->address().inode != plan.file->inode) {
    last_file_ = SharedFile::open(*plan.file);
  }
  if (!last_file_) return std::nullopt;
  try {
    return private_view(*last_file_, plan.element, plan.offset, plan.size);
  } catch (const std::bad_alloc&) {
    return std::nullopt;  // out of mappings, perhaps, and not of memory
  }
}

// True once every large part is here or is listed as missing.
bool IncomingParcel::fetch_slice() {
  for (std::size_t budget = kFetchSlice; next_fetch_ < fetches_.size(); ++next_fetch_) {
    Fetch& fetch = fetches_[next_fetch_];
    const std::size_t size = std::min(budget, fetch.into.size - fetch.done);
    reachable_ = reachable_ && read_remote(origin_.pid, fetch.address + fetch.done,
                                           fetch.into.data + fetch.done, size);
    if (!reachable_) {
      missing_.push_back(fetch.index);
      input_.add(fetch.into);
      continue;
    }
    fetch.done += size;
    budget -= size;
    if (fetch.done < fetch.into.size) return false;
  }
  return true;
}

bool IncomingParcel::advance(Conduit& conduit) {
  if (stage_ == Stage::small_parts) {
    if (!input_.advance(conduit)) return false;
    if (large_count_ == 0) return true;
    stage_ = Stage::fetch;
  }
  if (stage_ == Stage::fetch) {
    if (!fetch_slice()) return false;
    Writer list;
    list.put(missing_);
    output_.start_frame(std::move(list.bytes()));
    stage_ = Stage::missing_parts;
  }
  return output_.advance(conduit) && input_.advance(conduit);
}

void IncomingParcel::rethrow() const {
  if (failure_) std::rethrow_exception(failure_);
}

std::string describe_shortage(Rank rank, std::uint64_t size) {
  constexpr std::uint64_t kMegabyte = 1000000;
  return (rank == kNoRank ? "a slave" : "slave " + std::to_string(rank)) + " on " + host_name() +
         " ran out of memory for " + std::to_string((size + kMegabyte - 1) / kMegabyte) +
         " MB of data. Free some memory there, or move the data in smaller pieces.";
}

}  // namespace rmpipp
