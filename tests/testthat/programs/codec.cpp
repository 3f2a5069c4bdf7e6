// The codec without MPI. helper-codec.R builds this with the sources of the codec.
#include <Rcpp/Lightest>
#include <cstring>
#include <string>

#include "r/api/r_call.h"
#include "r/codec/codec.h"
#include "r/profiler/hooks.h"

namespace rmpipp {
namespace {

using HeldPayload = Rcpp::XPtr<Payload>;

std::size_t threshold = std::size_t{64} << 10U;

// Stands in for a private mapping of shared memory.
struct PrivateView final : Storage {
  explicit PrivateView(Part copy) : memory(std::move(copy)) {}
  [[nodiscard]] bool copy_on_write() const override { return true; }
  Part memory;
};

// The part as a receiver would have it, on the "heap", in a "vector" or "mapped".
Part land(const Part& sent, const std::string& landing) {
  if (landing == "vector" && sent.element != Element::bytes) {
    Part part = codec::allocate_vector(sent.element, sent.size);
    if (sent.size > 0) std::memcpy(part.data, sent.data, sent.size);
    return part;
  }
  Part part = copy_to_part(sent.element, sent.data, sent.size);
  if (landing == "mapped") part.storage = std::make_shared<PrivateView>(part);
  return part;
}

Format format_of(SEXP tree) { return Rcpp::as<bool>(tree) ? Format::tree : Format::serialized; }

// As in the package, an Error becomes an `rmpipp_error`.
template <class Body>
SEXP entry(Body body) {
  BEGIN_RCPP
  try {
    return body();
  } catch (const Error& error) {
    return call_package("abort", {Rcpp::Shield<SEXP>(Rf_mkString(error.what()))});
  }
  END_RCPP
}

}  // namespace

std::size_t codec::segment_threshold() { return threshold; }

void profile::Serializing::begin(std::string_view /*name*/) {}
void profile::Serializing::end() const noexcept {}

extern "C" {

// Gives the threshold that it replaces.
SEXP swap_threshold(SEXP bytes) {
  const auto wanted = static_cast<std::size_t>(Rf_asReal(bytes));
  return Rf_ScalarReal(static_cast<double>(std::exchange(threshold, wanted)));
}

SEXP count_mapped() { return Rf_ScalarReal(static_cast<double>(codec::mapped_bytes())); }

SEXP encode_value(SEXP value, SEXP tree, SEXP name) {
  return entry([&] {
    const auto path = Rcpp::as<std::string>(name);
    return HeldPayload(new Payload(codec::encode(value, format_of(tree), path)));
  });
}

// Releases the payload.
SEXP decode_payload(SEXP payload, SEXP landing) {
  return entry([&] {
    HeldPayload sent(payload);
    const auto place = Rcpp::as<std::string>(landing);
    Payload received{sent->format, {}};
    for (const Part& part : sent->parts) received.parts.push_back(land(part, place));
    sent.release();
    return codec::decode(received);
  });
}

// The parts as raw vectors, each with its element type as an attribute.
SEXP list_parts(SEXP payload) {
  return entry([&] {
    const HeldPayload held(payload);
    Rcpp::List parts(held->parts.size());
    R_xlen_t next = 0;
    for (const Part& part : held->parts) {
      Rcpp::RawVector bytes(codec::to_vector({Element::raw, part.data, part.size, nullptr}));
      bytes.attr("element") = static_cast<int>(part.element);
      parts[next++] = bytes;
    }
    return parts;
  });
}

SEXP decode_parts(SEXP parts, SEXP tree) {
  return entry([&] {
    Payload payload{format_of(tree), {}};
    for (const Rcpp::RawVector bytes : Rcpp::List(parts)) {
      const int element = bytes.hasAttribute("element") ? Rcpp::as<int>(bytes.attr("element")) : 0;
      payload.parts.push_back(
          copy_to_part(static_cast<Element>(element), bytes.begin(), bytes.size()));
    }
    return codec::decode(payload);
  });
}

SEXP can_allocate(SEXP bytes) {
  try {
    codec::allocate_vector(Element::raw, static_cast<std::size_t>(Rf_asReal(bytes)));
    return Rf_ScalarLogical(TRUE);
  } catch (const std::bad_alloc&) {
    return Rf_ScalarLogical(FALSE);
  }
}

}  // extern "C"
}  // namespace rmpipp
