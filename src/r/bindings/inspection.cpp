// What sending a value would come to, without sending it.
#include "r/codec/inspection.h"

#include <Rcpp/Lightest>
#include <limits>
#include <string>

#include "r/api/r_call.h"

using namespace rmpipp;

namespace {

struct ByteCount {
  double bytes;
  double limit;
};

// An R error is the only way to stop R's serializer. `on_reference` is its hook, or null.
double count_serialized(SEXP value, double limit, SEXP (*on_reference)(SEXP, SEXP)) {
  ByteCount counted{0, limit};
  with_r([&] {
    const auto count = [](R_outpstream_t out, void* /*bytes*/, int size) {
      ByteCount& so_far = *static_cast<ByteCount*>(out->data);
      if ((so_far.bytes += size) > so_far.limit) (Rf_error)("too large");
    };
    R_outpstream_st out{};
    R_InitOutPStream(&out, &counted, R_pstream_binary_format, 3, nullptr, count, on_reference,
                     R_NilValue);
    R_Serialize(value, &out);
    return R_NilValue;
  });
  return counted.bytes;
}

}  // namespace

// Raises the errors and warnings that sending `value` would, and calls it `name` in them.
// [[Rcpp::export(rng = false)]]
void cpp_inspect(SEXP value, std::string name) { codec::inspect(value, name); }

// Raises an R error as soon as `value` proves to serialize to more than `limit` bytes.
// [[Rcpp::export(rng = false)]]
void cpp_assert_smaller(SEXP value, double limit) {
  // What a pointer leads to may be packed, and then has any size.
  count_serialized(value, limit, [](SEXP reference, SEXP /*unused*/) {
    if (codec::is_live_pointer(reference) && !Rf_inherits(reference, "NativeSymbol")) {
      (Rf_error)("too large");
    }
    return R_NilValue;
  });
}

// The bytes of saveRDS() without compression.
// [[Rcpp::export(rng = false)]]
double cpp_serialized_size(SEXP value) {
  return count_serialized(value, std::numeric_limits<double>::infinity(), nullptr);
}
