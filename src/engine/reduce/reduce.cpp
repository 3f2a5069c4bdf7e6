#include "engine/reduce/reduce.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/reduce/run.h"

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

struct Reducer::State {
  Format type = Format::none;
  Algorithm chosen = Algorithm::native;
  Rank root = kNoRank;  // of a reduce
  Rank rank = 0;
  Rank size = 0;
  bool gets_result = false;
  Part operand;
  Part result;
  Part work;
  Part scratch;
  reduce::Lanes lanes;
  MPI_Comm comm = MPI_COMM_NULL;
  std::vector<std::int32_t> host_of_rank;
  int tag = 0;
  std::unique_ptr<reduce::Run> run;

  // Open MPI's nonblocking allreduce is not tuned for shared memory: it maps a fresh buffer for
  // each call, and on few ranks leaves all the arithmetic to one.
  [[nodiscard]] bool ring_beats_mpi(std::size_t count) const {
    const auto is_elsewhere = [this](std::int32_t host) { return host != host_of_rank[0]; };
    return root == kNoRank &&
           count * lanes.kernel.lane_size / host_of_rank.size() >= kRingBlockBytes &&
           std::none_of(host_of_rank.begin(), host_of_rank.end(), is_elsewhere);
  }

  [[nodiscard]] std::unique_ptr<reduce::Run> begin(Algorithm algorithm, std::size_t count) const {
    reduce::Lanes some = lanes;
    some.count = count;
    if (size == 1 || lanes.kernel.widen != nullptr) {
      to_lanes(lanes.kernel, operand.data, count, rank, lanes.work);
    }
    if (size == 1) return reduce::run_plan({}, some, comm, tag);
    if (algorithm == Algorithm::native && ring_beats_mpi(count)) algorithm = Algorithm::ring;
    if (algorithm == Algorithm::native) return reduce::run_native(some, comm, rank, root);
    return reduce::run_plan(reduce::make_plan(algorithm, count, rank, root, host_of_rank), some,
                            comm, tag);
  }
};

Reducer::Reducer(const Fingerprint& fingerprint, Payload operand, Rank rank, Rank size,
                 const Allocate& allocate)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  reduce::Lanes& lanes = state.lanes;
  const Kernel& kernel = lanes.kernel = reduce::kernel_for(fingerprint);
  state.type = fingerprint.type;
  state.chosen = fingerprint.algorithm;
  if (fingerprint.operation == Collective::reduce) {
    state.root = fingerprint.root;
    if (state.chosen == Algorithm::automatic) state.chosen = Algorithm::native;
  }
  state.rank = rank;
  state.size = size;
  state.gets_result = state.root == kNoRank || state.root == rank;
  state.operand = values_of(operand, kernel);
  lanes.count = state.operand.size / size_of(kernel.element);

  const bool only_gives = state.chosen == Algorithm::native && !state.gets_result;
  if (state.gets_result) state.result = allocate(kernel.element, kernel.result_size(lanes.count));
  if (state.gets_result && kernel.narrow == nullptr) {
    state.work = state.result;
  } else if (!only_gives || kernel.widen != nullptr) {
    state.work = allocate_part(Element::bytes, lanes.count * kernel.lane_size);
  }
  if (!only_gives) state.scratch = allocate_part(Element::bytes, lanes.scratch_size());
  lanes.work = state.work.data;
  lanes.scratch = state.scratch.data;
  lanes.operand = kernel.widen != nullptr ? lanes.work : state.operand.data;
}

Reducer::Reducer(Reducer&&) noexcept = default;
Reducer& Reducer::operator=(Reducer&&) noexcept = default;
Reducer::~Reducer() = default;

void Reducer::start(MPI_Comm comm, const std::vector<std::int32_t>& host_of_rank, int tag) {
  State& state = *state_;
  state.comm = comm;
  state.host_of_rank = host_of_rank;
  state.tag = tag;
  if (state.chosen != Algorithm::automatic) {
    state.run = state.begin(state.chosen, state.lanes.count);
    return;
  }
  const auto begin = [&state](Algorithm algorithm, std::size_t count) {
    return state.begin(algorithm, count);
  };
  state.run = reduce::run_quickest(begin, state.lanes, comm);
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
  return as_payload(state.type, state.result);
}

}  // namespace rmpipp
