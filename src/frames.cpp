// The frame parser without MPI, for the tests.
#include <Rcpp/Lightest>
#include <algorithm>
#include <utility>

#include "codec/codec.h"
#include "engine/transport/frame.h"
#include "session/session.h"

using namespace rmpipp;

namespace {

template <std::size_t... kKind>
std::vector<Message> one_of_each(std::index_sequence<kKind...> /*kinds*/) {
  return {Message(std::in_place_index<kKind>)...};
}

Rcpp::RawVector to_raw(const rmpipp::Bytes& bytes) {
  const auto* first = reinterpret_cast<const Rbyte*>(bytes.data());
  return {first, first + bytes.size()};
}

rmpipp::Bytes to_bytes(const Rcpp::RawVector& raw) {
  const auto* first = reinterpret_cast<const std::byte*>(raw.begin());
  return {first, first + raw.size()};
}

}  // namespace

// A frame for every kind of message, each carrying `value`.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_sample_frames(SEXP value) {
  return session::guarded([&] {
    const std::vector<Payload> payloads{codec::encode(value, Format::tree, "value")};
    std::optional<Offer> offer;
    if (const std::size_t offered = parts_to_offer(payloads).size(); offered > 0) {
      offer.emplace().chunk_size = chunk_size();
      offer->location.addresses.resize(offered);
    }
    Rcpp::List frames;
    for (const Message& message :
         one_of_each(std::make_index_sequence<std::variant_size_v<Message>>())) {
      frames.push_back(to_raw(write_frame(frames.size(), {}, message, offer, payloads)));
    }
    return frames;
  });
}

// Reads the frame and writes it again.
// [[Rcpp::export(rng = false)]]
Rcpp::RawVector cpp_rewrite_frame(Rcpp::RawVector raw) {
  return session::guarded([&] {
    const rmpipp::Bytes bytes = to_bytes(raw);
    const Frame frame = read_frame(bytes.data(), bytes.size());
    return to_raw(
        write_frame(frame.sequence, frame.stamp, frame.message, frame.offer, frame.payloads));
  });
}

// Gives the frame a right length and checksum, reads it, and counts the payload bytes allocated.
// [[Rcpp::export(rng = false)]]
double cpp_read_resealed_frame(Rcpp::RawVector raw) {
  return session::guarded([&] {
    rmpipp::Bytes bytes = to_bytes(raw);
    bytes.resize(std::max(bytes.size(), 2 * sizeof(FrameLength)));
    seal_frame(bytes);
    std::size_t allocated = 0;
    for (const Payload& payload : read_frame(bytes.data(), bytes.size()).payloads) {
      for (const Part& part : payload.parts) allocated += part.storage ? part.size : 0;
    }
    return static_cast<double>(allocated);
  });
}
