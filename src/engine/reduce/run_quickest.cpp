#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "engine/reduce/run.h"
#include "os/clock.h"

namespace rmpipp::reduce {
namespace {

constexpr auto kCandidates = static_cast<std::size_t>(Algorithm::automatic);
constexpr std::size_t kLastClass = Choices().size() - 1;
constexpr std::size_t kLongestTrial = std::size_t{1} << kLastClass;
// Where trials are slow, as on a crowded host, a few rounds have to do.
constexpr std::size_t kFewestRounds = 3;
constexpr Seconds kPatience = 1;

std::size_t size_class(std::size_t bytes) {
  std::size_t power = 0;
  while (power < kLastClass && (bytes >> (power + 1)) != 0) ++power;
  return power;
}

// The candidates take turns, each from a common start, with the unfilled result as their scratch
// buffer. The one whose median time on its slowest rank is least then does the real work.
class Contest final : public Run {
 public:
  Contest(Begin begin, const Lanes& lanes, const mpi::Comm& comm, std::optional<Algorithm>& choice)
      : begin_(std::move(begin)),
        comm_(comm),
        choice_(choice),
        count_(lanes.count),
        trial_count_(std::min(count_, kLongestTrial / lanes.kernel.lane_size)),
        trials_(kCandidates * (trial_count_ * lanes.kernel.lane_size > kChunkBytes ? 9 : 25)) {
    synchronize();
  }

  bool advance() override {
    while (together_.test()) {
      if (!run_ && !begin_next()) continue;
      const std::uint64_t before = run_->chunks_done();
      const bool done = run_->advance();
      count_chunks(run_->chunks_done() - before);
      if (!done || choice_) return done;
      times_[trial_++ % kCandidates].push_back(monotonic_now() - started_);
      run_.reset();
      synchronize();
    }
    return false;
  }

 private:
  // True if it has begun something; else the ranks are comparing their times.
  bool begin_next() {
    if (compared_->front() != 0 && trial_ < trials_) {
      trials_ = trial_;
      synchronize();
      return false;
    }
    if (trial_ < trials_) {
      started_ = monotonic_now();
      run_ = begin_(static_cast<Algorithm>(trial_ % kCandidates), trial_count_);
      return true;
    }
    choice_ = static_cast<Algorithm>(std::min_element(compared_->begin(), compared_->end()) -
                                     compared_->begin());
    run_ = begin_(*choice_, count_);
    return true;
  }

  // Between trials the ranks compare whether they are late, and after the last their median times.
  void synchronize() {
    const bool may_stop = trial_ % kCandidates == 0 && trial_ >= kFewestRounds * kCandidates;
    compared_->fill(may_stop && monotonic_now() > deadline_ ? 1 : 0);
    for (std::size_t i = 0; trial_ == trials_ && i < kCandidates; ++i) {
      std::sort(times_[i].begin(), times_[i].end());
      (*compared_)[i] = times_[i][times_[i].size() / 2];
    }
    Fingerprint largest;
    largest.type = Format::real;
    largest.reduction = Reduction::max;
    auto* values = reinterpret_cast<std::byte*>(compared_->data());
    together_ = comm_.reduce(values, values, sizeof *compared_,
                             {kernel_for(largest).fold_for_mpi, sizeof(double)}, {}, compared_);
  }

  Begin begin_;
  const mpi::Comm& comm_;
  std::optional<Algorithm>& choice_;
  std::size_t count_;
  std::size_t trial_count_;
  std::size_t trials_;
  std::size_t trial_ = 0;
  Seconds deadline_ = monotonic_now() + kPatience;
  mpi::Pending together_;
  std::unique_ptr<Run> run_;
  Seconds started_ = 0;
  std::array<std::vector<Seconds>, kCandidates> times_;
  using Compared = std::array<double, kCandidates>;
  std::shared_ptr<Compared> compared_ = std::make_shared<Compared>();
};

}  // namespace

std::unique_ptr<Run> run_quickest(Begin begin, const Lanes& lanes, const mpi::Comm& comm,
                                  Choices& choices) {
  auto& choice = choices[size_class(lanes.count * lanes.kernel.lane_size)];
  if (choice) return begin(*choice, lanes.count);
  return std::make_unique<Contest>(std::move(begin), lanes, comm, choice);
}

}  // namespace rmpipp::reduce
