#include <array>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "engine/reduce/run.h"
#include "mpi/handles.h"

namespace rmpipp::reduce {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kCandidates = static_cast<std::size_t>(Algorithm::automatic);
// A size class is a power of two of bytes. All larger sizes share the last, and are tried at that.
constexpr std::size_t kLastClass = 23;
constexpr std::size_t kLongestTrial = std::size_t{1} << kLastClass;
// Where trials are slow, as on a crowded host, a few rounds have to do.
constexpr std::size_t kFewestRounds = 3;
constexpr std::chrono::seconds kPatience{1};

using Choices = std::array<std::optional<Algorithm>, kLastClass + 1>;

// The choices hang on the communicator itself, so they end with it and outlive a slave's R.
Choices& choices_of(MPI_Comm comm) {
  static const int key = [] {
    const auto release = [](MPI_Comm, int, void* choices, void*) {
      delete static_cast<Choices*>(choices);
      return MPI_SUCCESS;
    };
    int created = MPI_KEYVAL_INVALID;
    mpi::check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &created, nullptr),
               "create an attribute");
    return created;
  }();
  Choices* choices = nullptr;
  int found = 0;
  mpi::check(MPI_Comm_get_attr(comm, key, &choices, &found), "read an attribute");
  if (found != 0) return *choices;
  auto fresh = std::make_unique<Choices>();
  mpi::check(MPI_Comm_set_attr(comm, key, fresh.get()), "set an attribute");
  return *fresh.release();
}

std::size_t size_class(std::size_t bytes) {
  std::size_t power = 0;
  while (power < kLastClass && (bytes >> (power + 1)) != 0) ++power;
  return power;
}

// The candidates take turns, each from a common start, with the unfilled result as their scratch
// buffer. The one whose median time on its slowest rank is least then does the real work.
class Contest final : public Run {
 public:
  Contest(Begin begin, const Lanes& lanes, MPI_Comm comm, std::optional<Algorithm>& choice)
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
      times_[trial_++ % kCandidates].push_back(Clock::now() - started_);
      run_.reset();
      synchronize();
    }
    return false;
  }

 private:
  // True if it has begun something; else the ranks are comparing their times.
  bool begin_next() {
    if (is_late_ != 0 && trial_ < trials_) {
      trials_ = trial_;
      synchronize();
      return false;
    }
    if (trial_ < trials_) {
      started_ = Clock::now();
      run_ = begin_(static_cast<Algorithm>(trial_ % kCandidates), trial_count_);
      return true;
    }
    choice_ = static_cast<Algorithm>(std::min_element(medians_.begin(), medians_.end()) -
                                     medians_.begin());
    run_ = begin_(*choice_, count_);
    return true;
  }

  void synchronize() {
    if (trial_ < trials_) {
      const bool may_stop = trial_ % kCandidates == 0 && trial_ >= kFewestRounds * kCandidates;
      is_late_ = may_stop && Clock::now() > deadline_ ? 1 : 0;
      mpi::check(
          MPI_Iallreduce(MPI_IN_PLACE, &is_late_, 1, MPI_INT, MPI_MAX, comm_, together_.slot()),
          "start a trial");
      return;
    }
    for (std::size_t i = 0; i < kCandidates; ++i) {
      std::sort(times_[i].begin(), times_[i].end());
      medians_[i] = times_[i][times_[i].size() / 2].count();
    }
    mpi::check(MPI_Iallreduce(MPI_IN_PLACE, medians_.data(), static_cast<int>(kCandidates),
                              MPI_INT64_T, MPI_MAX, comm_, together_.slot()),
               "compare the algorithms' times");
  }

  Begin begin_;
  MPI_Comm comm_;
  std::optional<Algorithm>& choice_;
  std::size_t count_;
  std::size_t trial_count_;
  std::size_t trials_;
  std::size_t trial_ = 0;
  Clock::time_point deadline_ = Clock::now() + kPatience;
  int is_late_ = 0;
  mpi::Pending together_;
  std::unique_ptr<Run> run_;
  Clock::time_point started_;
  std::array<std::vector<Clock::duration>, kCandidates> times_;
  std::array<std::int64_t, kCandidates> medians_{};
};

}  // namespace

std::unique_ptr<Run> run_quickest(Begin begin, const Lanes& lanes, MPI_Comm comm) {
  auto& choice = choices_of(comm)[size_class(lanes.count * lanes.kernel.lane_size)];
  if (choice) return begin(*choice, lanes.count);
  return std::make_unique<Contest>(std::move(begin), lanes, comm, choice);
}

}  // namespace rmpipp::reduce
