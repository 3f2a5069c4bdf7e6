// The scheduler's inner loop on a slave, and its accounts.
#include <Rcpp/Lightest>
#include <atomic>
#include <optional>

#include "base/random_streams.h"
#include "engine/core/watchdog.h"
#include "os/clock.h"
#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/profiler/hooks.h"
#include "r/session/backend.h"
#include "r/session/batch_meter.h"
#include "r/session/session.h"

using namespace rmpipp;

namespace {

// While a batch of a map runs.
std::optional<session::BatchMeter> meter;

// Where R keeps the state of its generator: a code for the kind, then the six words.
void set_random_seed(int kind, const RandomStream& stream) {
  static SEXP name = Rf_install(".Random.seed");
  SEXP seed = PROTECT(Rf_allocVector(INTSXP, 1 + RandomStream::kWords));
  INTEGER(seed)[0] = kind;
  stream.store(INTEGER(seed) + 1);
  Rf_defineVar(name, seed, R_GlobalEnv);
  UNPROTECT(1);
}

// Element 1 has the stream after `seed`. If that has the attribute "substreams", elements have
// BiocParallel's instead, of which the first is `seed` itself.
RandomStream stream_of(SEXP seed, double index) {
  static SEXP name = Rf_install("substreams");
  if (TYPEOF(seed) != INTSXP || XLENGTH(seed) != 1 + RandomStream::kWords || !(index >= 1)) {
    throw Error("This is no seed of L'Ecuyer's generator, or no number of an element.");
  }
  const bool has_substreams = Rf_getAttrib(seed, name) != R_NilValue;
  using Spacing = RandomStream::Spacing;
  RandomStream stream(INTEGER(seed) + 1, has_substreams ? Spacing::substreams : Spacing::streams);
  stream.skip(static_cast<std::uint64_t>(index) - (has_substreams ? 1 : 0));
  return stream;
}

// Whoever finds the deadline passed and then reads the mark can be sure that no later element
// begins, because the mark is out before the clock is read here.
bool is_overdue_after_mark(int done, Seconds deadline) {
  if (deadline == kForever && !meter) return false;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const Seconds now = monotonic_now();
  if (meter) meter->note(done, now);
  return now > deadline;
}

Board* supervisors_board() {
  session::OverLink* supervisor = session::supervisor_link();
  return supervisor != nullptr ? &supervisor->link().board() : nullptr;
}

}  // namespace

// Seconds on a clock that never jumps.
// [[Rcpp::export(rng = false)]]
double cpp_steady_seconds() { return monotonic_now(); }

// False if the host is too short of memory for another batch.
// [[Rcpp::export(rng = false)]]
bool cpp_begin_batch(bool is_map) {
  meter.reset();
  if (!is_map) return true;
  Board* board = supervisors_board();
  if (board != nullptr && board->is_host_full) return false;
  meter.emplace();
  if (board == nullptr) return true;
  board->batch_residence = meter->residence();
  board->batch_began = monotonic_now();
  return true;
}

// After `done` elements from `first` on. `stints` has the first element, count, seconds and peak
// memory of each, and `fits` is how many such batches the host has room for.
// [[Rcpp::export(rng = false)]]
SEXP cpp_end_batch(int first, int done) {
  using Rcpp::Named;
  session::BatchMeter ended = std::exchange(meter, std::nullopt).value();
  std::vector<double> stints;
  for (const session::Stint& stint : ended.finish(done)) {
    stints.insert(stints.end(), {static_cast<double>(first + stint.first),
                                 static_cast<double>(stint.count), stint.seconds, stint.peak});
    profile::record_chore(first + stint.first, stint.count, stint.began, stint.seconds);
  }
  const Board* board = supervisors_board();
  const double growth = ended.growth();
  const bool is_watched = board != nullptr && growth >= kNotableGrowth;
  const double fits = is_watched ? board->memory_capacity / growth : kForever;
  return Rcpp::List::create(
      Named("stints") = stints, Named("printed") = Rcpp::String(ended.printed(), CE_UTF8),
      Named("fits") = fits,
      Named("is_tight") = is_watched && fits < 2 * static_cast<double>(board->ranks_on_host));
}

// How far the running map has got, for `rmpipp status` and the report on SIGTERM. `counts` are of
// its elements (NA if unknown), and of the finished, failed and restored ones. None once it is
// over.
// [[Rcpp::export(rng = false)]]
void cpp_note_progress(std::string call, std::string sentence, std::vector<double> counts,
                       double seconds) {
  if (counts.empty()) return watchdog::note_progress(std::nullopt);
  const auto count = [&counts](std::size_t i) { return static_cast<Count>(counts.at(i)); };
  watchdog::note_progress(MapProgress{std::move(call), std::move(sentence),
                                      ISNAN(counts[0]) ? std::nullopt : std::optional(count(0)),
                                      count(1), count(2), count(3), seconds});
}

// The .Random.seed of element `index` of a map whose first is `seed`.
// [[Rcpp::export(rng = false)]]
std::vector<int> cpp_stream_of(SEXP seed, double index) {
  std::vector<int> state(1 + RandomStream::kWords);
  stream_of(seed, index).store(&state[1]);
  state[0] = INTEGER(seed)[0];
  return state;
}

// Evaluates `call` in `frame` for i = done + 1, done + 2, ..., and stores each value in `values`
// itself, so that an R error loses none. `index` gives each element's number in the whole job,
// which is also the number of its random stream after `seed`, if there is one. Only the first
// element begins after `deadline`. Returns the last i.
// [[Rcpp::export(rng = false)]]
int cpp_run_elements(SEXP call, SEXP frame, SEXP values, SEXP index, int done, SEXP seed,
                     double deadline, double limit) {
  const R_xlen_t count = Rf_xlength(values);
  // All but the function and `...`.
  const int own_arguments = Rf_length(call) - 2;
  std::optional<RandomStream> stream;
  if (!Rf_isNull(seed) && done < count) stream = stream_of(seed, INTEGER_ELT(index, done));
  with_r([&] {
    SEXP position = Rf_install("i");
    SEXP counter = R_NilValue;
    PROTECT_INDEX counter_slot = 0;
    PROTECT_WITH_INDEX(counter, &counter_slot);
    while (done < count) {
      // Behind the last element nothing waits that another slave could do.
      session::mark_element(INTEGER_ELT(index, done), limit,
                            done + 1 < count ? deadline : kForever);
      if (done > 0 && is_overdue_after_mark(done, deadline)) break;
      if (stream) {
        set_random_seed(INTEGER(seed)[0], *stream);
        stream->next();
      }
      // Like lapply(), this reuses the counter unless the last element has kept hold of it.
      if (counter == R_NilValue || MAYBE_SHARED(counter)) {
        REPROTECT(counter = Rf_ScalarInteger(0), counter_slot);
        Rf_defineVar(position, counter, frame);
      }
      INTEGER(counter)[0] = done + 1;
      SET_VECTOR_ELT(values, done, R_forceAndCall(call, own_arguments, frame));
      ++done;
    }
    UNPROTECT(1);
  });
  return done;
}

// [[Rcpp::export(rng = false)]]
bool cpp_is_compiled(SEXP closure) { return TYPEOF(body_of(closure)) == BCODESXP; }

// [[Rcpp::export(rng = false)]]
double cpp_peak_memory() { return session::peak_residence(); }
