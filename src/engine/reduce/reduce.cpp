#include "engine/reduce/reduce.h"

#include <cstring>
#include <utility>

#include "engine/reduce/run.h"

namespace rmpipp {
namespace {

using reduce::Kernel;

const Part& values_of(const Payload& operand, const Kernel& kernel) {
  if (operand.parts.size() != 1 || operand.parts[0].size % size_of(kernel.element) != 0) {
    throw Malformed("the operand of a reduction is not a vector");
  }
  return operand.parts[0];
}

void to_lanes(const Kernel& kernel, const Part& values, Rank rank, std::byte* lanes) {
  if (kernel.widen != nullptr) {
    kernel.widen(values.data, rank, lanes, values.size / size_of(kernel.element));
  } else if (values.size > 0) {
    std::memcpy(lanes, values.data, values.size);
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

  to_lanes(kernel, first, 0, total.data);
  for (std::size_t rank = 1; rank < by_rank.size(); ++rank) {
    const Part& values = values_of(by_rank[rank], kernel);
    if (values.size != first.size) throw Malformed("the operands of a reduction differ in length");
    if (kernel.widen != nullptr) to_lanes(kernel, values, static_cast<Rank>(rank), widened);
    kernel.fold(total.data, kernel.widen != nullptr ? widened : values.data, total.data, count);
  }
  if (kernel.narrow != nullptr) kernel.narrow(total.data, total.data, count);
  total.size = kernel.result_size(count);
  return as_payload(fingerprint.type, std::move(total));
}

struct Reducer::State {
  Fingerprint fingerprint;
  Rank rank = 0;
  Rank size = 0;
  bool gets_result = false;
  Part operand;
  Part result;
  Part work;
  Part scratch;
  reduce::Lanes lanes;
  std::unique_ptr<reduce::Run> run;
};

Reducer::Reducer(const Fingerprint& fingerprint, Payload operand, Rank rank, Rank size,
                 const Allocate& allocate)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  reduce::Lanes& lanes = state.lanes;
  const Kernel& kernel = lanes.kernel = reduce::kernel_for(fingerprint);
  state.fingerprint = fingerprint;
  state.rank = rank;
  state.size = size;
  state.gets_result = fingerprint.operation == Collective::allreduce || fingerprint.root == rank;
  state.operand = values_of(operand, kernel);
  lanes.count = state.operand.size / size_of(kernel.element);

  const bool native = fingerprint.algorithm == Algorithm::native;
  if (state.gets_result) state.result = allocate(kernel.element, kernel.result_size(lanes.count));
  if (state.gets_result && kernel.narrow == nullptr) {
    state.work = state.result;
  } else if (!native || kernel.widen != nullptr) {
    state.work = allocate_part(Element::bytes, lanes.count * kernel.lane_size);
  }
  if (!native) state.scratch = allocate_part(Element::bytes, lanes.scratch_size());
  lanes.work = state.work.data;
  lanes.scratch = state.scratch.data;
  lanes.operand = kernel.widen != nullptr ? lanes.work : state.operand.data;
}

Reducer::Reducer(Reducer&&) noexcept = default;
Reducer& Reducer::operator=(Reducer&&) noexcept = default;
Reducer::~Reducer() = default;

void Reducer::start(MPI_Comm comm, const std::vector<std::int32_t>& host_of_rank, int tag) {
  State& state = *state_;
  const Fingerprint& fingerprint = state.fingerprint;
  const reduce::Lanes& lanes = state.lanes;
  if (state.size == 1 || lanes.kernel.widen != nullptr) {
    to_lanes(lanes.kernel, state.operand, state.rank, lanes.work);
  }
  if (state.size == 1) {
    state.run = reduce::run_plan({}, lanes, comm, tag);
  } else if (fingerprint.algorithm == Algorithm::native) {
    const bool to_all = fingerprint.operation == Collective::allreduce;
    state.run = reduce::run_native(lanes, comm, state.rank, to_all ? kNoRank : fingerprint.root);
  } else {
    state.run = reduce::run_plan(
        reduce::make_plan(fingerprint, lanes.count, state.rank, host_of_rank), lanes, comm, tag);
  }
}

bool Reducer::advance() { return state_->run->advance(); }

std::uint64_t Reducer::progress() const { return state_->run ? state_->run->chunks_done() : 0; }

Payload Reducer::result() {
  State& state = *state_;
  if (!state.gets_result) return {};
  const reduce::Lanes& lanes = state.lanes;
  if (lanes.kernel.narrow != nullptr) {
    lanes.kernel.narrow(lanes.work, state.result.data, lanes.count);
  }
  return as_payload(state.fingerprint.type, state.result);
}

}  // namespace rmpipp
