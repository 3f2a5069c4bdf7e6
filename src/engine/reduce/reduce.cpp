#include "engine/reduce/reduce.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace rmpipp {
namespace {

using reduce::Kernel;

constexpr std::size_t kRingBlockBytes = std::size_t{32} << 10U;

const Part& values_of(const Payload& operand, const Kernel& kernel) {
  if (operand.parts.size() != 1 || operand.parts[0].size % size_of(kernel.element) != 0) {
    throw Malformed("the operand of a reduction is not a vector");
  }
  return operand.parts[0];
}

void to_lanes(const Kernel& kernel, const std::byte* values, std::size_t count, Rank rank,
              std::byte* lanes) {
  if (kernel.widen != nullptr) {
    kernel.widen(values, rank, lanes, count);
  } else if (count > 0) {
    std::memcpy(lanes, values, count * kernel.lane_size);
  }
}

Payload as_payload(Format format, Part part) {
  Payload payload{format, {}};
  payload.parts.push_back(std::move(part));
  return payload;
}

}  // namespace

Payload combine(const Fingerprint& fingerprint, const std::vector<Payload>& by_rank) {
  const Kernel kernel = reduce::kernel_for(fingerprint);
  const Part& first = values_of(by_rank.at(0), kernel);
  const std::size_t count = first.size / size_of(kernel.element);
  const std::size_t size = count * kernel.lane_size;
  Part total = allocate_part(kernel.element, kernel.widen != nullptr ? 2 * size : size);
  std::byte* widened = total.data + size;

  to_lanes(kernel, first.data, count, 0, total.data);
  for (std::size_t rank = 1; rank < by_rank.size(); ++rank) {
    const Part& values = values_of(by_rank[rank], kernel);
    if (values.size != first.size) throw Malformed("the operands of a reduction differ in length");
    if (kernel.widen != nullptr) kernel.widen(values.data, static_cast<Rank>(rank), widened, count);
    kernel.fold(total.data, kernel.widen != nullptr ? widened : values.data, total.data, count);
  }
  if (kernel.narrow != nullptr) kernel.narrow(total.data, total.data, count);
  total.size = kernel.result_size(count);
  return as_payload(fingerprint.type, std::move(total));
}

Reducer::Reducer(const Fingerprint& fingerprint, Payload operand, Rank rank, Rank size,
                 const Allocator& allocate)
    : type_(fingerprint.type),
      chosen_(fingerprint.algorithm),
      root_(fingerprint.operation == Collective::reduce ? fingerprint.root : kNoRank),
      rank_(rank),
      size_(size),
      gets_result_(root_ == kNoRank || root_ == rank) {
  const Kernel& kernel = lanes_.kernel = reduce::kernel_for(fingerprint);
  if (root_ != kNoRank && chosen_ == Algorithm::automatic) chosen_ = Algorithm::native;
  auto& [values, result, work, scratch] = *buffers_;
  values = values_of(operand, kernel);
  lanes_.count = values.size / size_of(kernel.element);

  const bool only_gives = chosen_ == Algorithm::native && !gets_result_;
  if (gets_result_) result = allocate(kernel.element, kernel.result_size(lanes_.count));
  if (gets_result_ && kernel.narrow == nullptr) {
    work = result;
  } else if (!only_gives || kernel.widen != nullptr) {
    work = allocate_part(Element::bytes, lanes_.count * kernel.lane_size);
  }
  if (!only_gives) scratch = allocate_part(Element::bytes, lanes_.scratch_size());
  lanes_.work = work.data;
  lanes_.scratch = scratch.data;
  lanes_.operand = kernel.widen != nullptr ? lanes_.work : values.data;
  lanes_.owner = buffers_;
}

// Open MPI's nonblocking allreduce is not tuned for shared memory: it maps a fresh buffer for each
// call, and on few ranks leaves all the arithmetic to one.
bool Reducer::ring_beats_mpi(std::size_t count) const {
  const auto is_elsewhere = [this](HostId host) { return host != hosts_[0]; };
  return root_ == kNoRank && count * lanes_.kernel.lane_size / hosts_.size() >= kRingBlockBytes &&
         std::none_of(hosts_.begin(), hosts_.end(), is_elsewhere);
}

std::unique_ptr<reduce::Run> Reducer::begin(const mpi::Comm& comm, Algorithm algorithm,
                                            std::size_t count) const {
  reduce::Lanes some = lanes_;
  some.count = count;
  if (size_ == 1 || lanes_.kernel.widen != nullptr) {
    to_lanes(lanes_.kernel, buffers_->operand.data, count, rank_, lanes_.work);
  }
  if (size_ == 1) return reduce::run_plan({}, some, comm);
  if (algorithm == Algorithm::native && ring_beats_mpi(count)) algorithm = Algorithm::ring;
  if (algorithm == Algorithm::native) return reduce::run_native(some, comm, root_);
  return reduce::run_plan(reduce::make_plan(algorithm, count, rank_, root_, hosts_), some, comm);
}

void Reducer::start(const mpi::Comm& comm, std::vector<HostId> hosts, reduce::Choices& choices) {
  hosts_ = std::move(hosts);
  const auto begin_one = [this, &comm](Algorithm algorithm, std::size_t count) {
    return begin(comm, algorithm, count);
  };
  run_ = chosen_ == Algorithm::automatic ? reduce::run_quickest(begin_one, lanes_, comm, choices)
                                         : begin_one(chosen_, lanes_.count);
}

Payload Reducer::result() {
  if (!gets_result_) return {};
  if (lanes_.kernel.narrow != nullptr) {
    lanes_.kernel.narrow(lanes_.work, buffers_->result.data, lanes_.count);
  }
  return as_payload(type_, buffers_->result);
}

}  // namespace rmpipp
