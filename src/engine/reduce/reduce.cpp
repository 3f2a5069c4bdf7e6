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

const std::byte* bytes_of(const Payload& operand, const Kernel& kernel, std::size_t size) {
  const Part& values = values_of(operand, kernel);
  if (values.size != size) throw Malformed("the operands of a reduction differ in length");
  return values.data;
}

void to_lanes(const Kernel& kernel, const std::byte* values, std::size_t count, Rank rank,
              std::byte* lanes) {
  if (kernel.widen != nullptr) {
    kernel.widen(values, rank, lanes, count);
  } else if (count > 0 && lanes != values) {
    std::memcpy(lanes, values, count * kernel.lane_size);
  }
}

Payload as_payload(Format format, Part part) {
  Payload payload{format, {}};
  payload.parts.push_back(std::move(part));
  return payload;
}

}  // namespace

RunningTotal::RunningTotal(const Fingerprint& fingerprint, const Payload& operand, Rank rank)
    : type_(fingerprint.type),
      kernel_(reduce::kernel_for(fingerprint)),
      count_(values_of(operand, kernel_).size / size_of(kernel_.element)),
      lanes_(allocate_part(kernel_.element,
                           count_ * kernel_.lane_size * (kernel_.widen != nullptr ? 2 : 1))) {
  lanes_.size = count_ * kernel_.lane_size;
  to_lanes(kernel_, operand.parts[0].data, count_, rank, lanes_.data);
}

void RunningTotal::fold(const std::byte* lanes) {
  kernel_.fold(lanes_.data, lanes, lanes_.data, count_);
}

void RunningTotal::add(const Payload& operand, Rank rank) {
  if (kernel_.widen == nullptr) return add(operand);
  std::byte* widened = lanes_.data + lanes_.size;
  kernel_.widen(bytes_of(operand, kernel_, count_ * size_of(kernel_.element)), rank, widened,
                count_);
  fold(widened);
}

void RunningTotal::add(const Payload& lanes) { fold(bytes_of(lanes, kernel_, lanes_.size)); }

Payload RunningTotal::take_lanes() { return as_payload(type_, std::move(lanes_)); }

Payload RunningTotal::take_result() {
  if (kernel_.narrow != nullptr) kernel_.narrow(lanes_.data, lanes_.data, count_);
  lanes_.size = kernel_.result_size(count_);
  return take_lanes();
}

Reducer::Reducer(const Fingerprint& fingerprint, Payload operand, Rank rank,
                 std::vector<HostId> hosts, const Allocator& allocate)
    : type_(fingerprint.type),
      chosen_(fingerprint.algorithm),
      root_(fingerprint.operation == Collective::reduce ? fingerprint.root : kNoRank),
      rank_(rank),
      hosts_(std::move(hosts)),
      gets_result_(root_ == kNoRank || root_ == rank) {
  const Kernel& kernel = lanes_.kernel = reduce::kernel_for(fingerprint);
  if (root_ != kNoRank && chosen_ == Algorithm::automatic) chosen_ = Algorithm::native;
  auto& [values, result, work, scratch] = *buffers_;
  values = values_of(operand, kernel);
  lanes_.count = values.size / size_of(kernel.element);

  const bool only_gives = chosen_ == Algorithm::native && !gets_result_;
  // Trials of algorithms need the operand again.
  const bool is_in_place = values.storage && values.storage->is_expendable() &&
                           kernel.widen == nullptr && chosen_ != Algorithm::automatic;
  if (gets_result_) {
    result = is_in_place ? values : allocate(kernel.element, kernel.result_size(lanes_.count));
  }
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
  if (hosts_.size() == 1 || lanes_.kernel.widen != nullptr) {
    to_lanes(lanes_.kernel, buffers_->operand.data, count, rank_, lanes_.work);
  }
  if (hosts_.size() == 1) return reduce::run_plan({}, some, comm);
  if (algorithm == Algorithm::native && ring_beats_mpi(count)) algorithm = Algorithm::ring;
  if (algorithm == Algorithm::native) return reduce::run_native(some, comm, root_);
  return reduce::run_plan(reduce::make_plan(algorithm, count, rank_, root_, hosts_), some, comm);
}

bool Reducer::is_ordinary() const {
  const Kernel& kernel = lanes_.kernel;
  return chosen_ == Algorithm::native && kernel.builtin && !ring_beats_mpi(lanes_.count) &&
         (kernel.are_ordinary == nullptr ||
          kernel.are_ordinary(buffers_->operand.data, lanes_.count));
}

void Reducer::start(const mpi::Comm& comm, reduce::Choices& choices, bool all_are_ordinary) {
  if (!all_are_ordinary) lanes_.kernel.builtin.reset();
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
