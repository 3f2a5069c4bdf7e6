// The codec without MPI, for the tests.
#include <Rcpp/Lightest>
#include <cstring>
#include <string>

#include "r/codec/codec.h"
#include "r/session/session.h"

using namespace rmpipp;

namespace {

using HeldPayload = Rcpp::XPtr<Payload>;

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

Format format_of(bool tree) { return tree ? Format::tree : Format::serialized; }

}  // namespace

// Gives the threshold that it replaces.
// [[Rcpp::export(rng = false)]]
double cpp_set_segment_threshold(double bytes) {
  const std::size_t old = codec::segment_threshold();
  codec::set_segment_threshold(static_cast<std::size_t>(bytes));
  return static_cast<double>(old);
}

// [[Rcpp::export(rng = false)]]
double cpp_mapped_bytes() { return static_cast<double>(codec::mapped_bytes()); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_encode(SEXP value, bool tree, std::string name) {
  return session::guarded(
      [&] { return HeldPayload(new Payload(codec::encode(value, format_of(tree), name))); });
}

// Releases the payload.
// [[Rcpp::export(rng = false)]]
SEXP cpp_decode(SEXP payload, std::string landing) {
  return session::guarded([&] {
    HeldPayload sent(payload);
    Payload received{sent->format, {}};
    for (const Part& part : sent->parts) received.parts.push_back(land(part, landing));
    sent.release();
    return codec::decode(received);
  });
}

// The parts as raw vectors, each with its element type as an attribute.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_payload_parts(SEXP payload) {
  return session::guarded([&] {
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

// [[Rcpp::export(rng = false)]]
SEXP cpp_decode_parts(Rcpp::List parts, bool tree) {
  return session::guarded([&] {
    Payload payload{format_of(tree), {}};
    for (const Rcpp::RawVector bytes : parts) {
      const int element = bytes.hasAttribute("element") ? Rcpp::as<int>(bytes.attr("element")) : 0;
      payload.parts.push_back(
          copy_to_part(static_cast<Element>(element), bytes.begin(), bytes.size()));
    }
    return codec::decode(payload);
  });
}

// [[Rcpp::export(rng = false)]]
bool cpp_can_allocate(double bytes) {
  try {
    codec::allocate_vector(Element::raw, static_cast<std::size_t>(bytes));
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}
