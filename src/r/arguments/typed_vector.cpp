#include "r/arguments/typed_vector.h"

#include <cmath>
#include <numeric>

#include "r/api/r_call.h"
#include "r/arguments/typed.h"

namespace rmpipp::calls {
namespace {

Count text_units(SEXP text) {
  return static_cast<Count>(REAL_ELT(call_package("text_units", {text}), 0));
}

}  // namespace

Payload TypedVector::pack(SEXP x) const {
  const Rcpp::Shield<SEXP> vector(convert(x, type_, "x"));
  if (is_bare_text() && !is_one_string(vector)) {
    throw Error(
        "On a plain communicator this collective carries only a single string. Use its .Robj form "
        "for other character vectors.");
  }
  return to_payload(vector, type_, plain_);
}

Count TypedVector::count(const Payload& payload) const {
  return is_counted() ? static_cast<Count>(payload.size() / width_of(type_)) : kAnyCount;
}

Count TypedVector::room(SEXP buffer) const {
  if (type_ != Format::text) return Rf_xlength(buffer);
  return plain_ ? count(pack(buffer)) : kAnyCount;
}

Count TypedVector::equal_share(SEXP x, Rank ranks) {
  const Rcpp::Shield<SEXP> text(convert(x, Format::text, "x"));
  const Count units = text_units(text);
  if (units % ranks == 0) return units / ranks;
  throw Error("Text of length " + std::to_string(units) + " cannot be cut into " +
              std::to_string(ranks) + " equal pieces. Use mpi.scatterv() or mpi.scatter.Robj().");
}

std::vector<Payload> TypedVector::cut(SEXP x, const std::vector<Count>& counts) const {
  const Rcpp::Shield<SEXP> vector(convert(x, type_, "x"));
  const Count length = type_ == Format::text ? text_units(vector) : XLENGTH(vector);
  const Count needed = std::accumulate(counts.begin(), counts.end(), Count{0});
  if (length < needed) {
    throw Error("`x` has length " + std::to_string(length) + ", but the ranks are to get " +
                std::to_string(needed) + ".");
  }
  std::vector<Payload> pieces;
  if (type_ == Format::text) {
    const Rcpp::NumericVector lengths(counts.begin(), counts.end());
    const Rcpp::List texts(call_package("cut_text", {vector, lengths}));
    for (SEXP text : texts) pieces.push_back(pack(text));
    return pieces;
  }
  Part piece = pack(vector).parts.at(0);
  for (const Count count : counts) {
    piece.size = static_cast<std::size_t>(count) * width_of(type_);
    pieces.push_back({type_, {piece}});
    piece.data += piece.size;
  }
  return pieces;
}

SEXP TypedVector::unpack(const std::vector<Payload>& payloads, SEXP buffer) const {
  if (type_ != Format::text) return join_numbers(payloads, type_);
  if (payloads.size() == 1) return to_text(payloads[0]);
  Rcpp::List texts(payloads.size());
  for (R_xlen_t i = 0; i < texts.size(); ++i) texts[i] = to_text(payloads[i]);
  return call_package("join_text", {texts, buffer});
}

SEXP TypedVector::fill(const Buffer& buffer, const std::vector<Payload>& payloads) const {
  if (type_ != Format::text) return buffer.fill(payloads);
  const Rcpp::Shield<SEXP> text(unpack(payloads, buffer.value()));
  // On a plain communicator a string's width is its count, so its variable has to stay as it is.
  if (!plain_) buffer.assign(text);
  return text;
}

std::vector<Count> check_counts(SEXP value, const Peers& peers, const char* name) {
  // Small enough that the sum over all ranks cannot overflow.
  constexpr double kLargest = 0x1p40;
  std::vector<Count> counts;
  const bool is_integer = TYPEOF(value) == INTSXP;
  if ((is_integer || TYPEOF(value) == REALSXP) && XLENGTH(value) == peers.count()) {
    for (Rank i = 0; i < peers.count(); ++i) {
      const double count = is_integer ? INTEGER_ELT(value, i) : REAL_ELT(value, i);
      if (count >= 0 && count <= kLargest && count == std::trunc(count)) {
        counts.push_back(static_cast<Count>(count));
      }
    }
  }
  if (counts.size() == static_cast<std::size_t>(peers.count())) return counts;
  refuse(name, std::to_string(peers.count()) + " whole numbers from 0, one for each rank", value);
}

}  // namespace rmpipp::calls
