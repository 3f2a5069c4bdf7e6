// The scheduler's inner loop on a slave.
#include <Rcpp/Lightest>
#include <optional>

#include "base/random_streams.h"
#include "os/clock.h"
#include "r/api/r_call.h"
#include "r/codec/inspection.h"
#include "r/session/session.h"

using namespace rmpipp;

namespace {

// Where R keeps the state of its generator: a code for the kind, then the six words.
void set_random_seed(int kind, const RandomStream& stream) {
  static SEXP name = Rf_install(".Random.seed");
  SEXP seed = PROTECT(Rf_allocVector(INTSXP, 1 + RandomStream::kWords));
  INTEGER(seed)[0] = kind;
  stream.store(INTEGER(seed) + 1);
  Rf_defineVar(name, seed, R_GlobalEnv);
  UNPROTECT(1);
}

}  // namespace

// Seconds on a clock that never jumps.
// [[Rcpp::export(rng = false)]]
double cpp_steady_seconds() { return monotonic_now(); }

// Evaluates `call` in `frame` for i = done + 1, done + 2, ..., and stores each value in `values`
// itself, so that an R error loses none. `index` gives each element's number in the whole job,
// which is also the number of its random stream after `seed`, if there is one. Stops early at
// `deadline`, and returns the last i.
// [[Rcpp::export(rng = false)]]
int cpp_run_elements(SEXP call, SEXP frame, SEXP values, SEXP index, int done, SEXP seed,
                     double deadline, double limit) {
  const R_xlen_t count = Rf_xlength(values);
  std::optional<RandomStream> stream;
  if (!Rf_isNull(seed) && done < count) {
    stream.emplace(INTEGER(seed) + 1);
    stream->skip(static_cast<std::uint64_t>(INTEGER_ELT(index, done)) - 1);
  }
  with_r([&] {
    SEXP position = Rf_install("i");
    SEXP counter = R_NilValue;
    PROTECT_INDEX counter_slot = 0;
    PROTECT_WITH_INDEX(counter, &counter_slot);
    while (done < count) {
      if (stream) {
        stream->next();
        set_random_seed(INTEGER(seed)[0], *stream);
      }
      session::mark_element(INTEGER_ELT(index, done), limit);
      // Like lapply(), this reuses the counter unless the last element has kept hold of it.
      if (counter == R_NilValue || MAYBE_SHARED(counter)) {
        REPROTECT(counter = Rf_ScalarInteger(0), counter_slot);
        Rf_defineVar(position, counter, frame);
      }
      INTEGER(counter)[0] = done + 1;
      SET_VECTOR_ELT(values, done, R_forceAndCall(call, 1, frame));
      ++done;
      if (deadline < kForever && monotonic_now() > deadline) break;
    }
    UNPROTECT(1);
  });
  return done;
}

// Raises the errors and warnings that sending `value` would, and calls it `name` in them.
// [[Rcpp::export(rng = false)]]
void cpp_inspect(SEXP value, std::string name) { codec::inspect(value, name); }

// Raises an R error as soon as `value` proves to serialize to more than `limit` bytes. An error is
// the only way to stop R's serializer.
// [[Rcpp::export(rng = false)]]
void cpp_assert_smaller(SEXP value, double limit) {
  with_r([&] {
    const auto count = [](R_outpstream_t out, void* /*bytes*/, int size) {
      if ((*static_cast<double*>(out->data) -= size) < 0) (Rf_error)("too large");
    };
    R_outpstream_st out{};
    R_InitOutPStream(&out, &limit, R_pstream_binary_format, 3, nullptr, count, nullptr, R_NilValue);
    R_Serialize(value, &out);
    return R_NilValue;
  });
}
