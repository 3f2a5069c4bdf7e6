#include "r/session/supplies.h"

#include <Rcpp/Lightest>
#include <cstring>

#include "r/api/r_call.h"
#include "r/codec/text.h"
#include "r/session/session.h"

namespace rmpipp::session {
namespace {

SEXP name_to_r(const std::string& name) {
  return with_r([&] { return Rf_ScalarString(PRINTNAME(codec::symbol_named(name))); });
}

// R hands the want back as it is.
void serve(const Want& want) {
  Writer writer;
  writer.put(want);
  const Bytes& bytes = writer.bytes();
  Rcpp::RawVector packed(bytes.size());
  std::memcpy(packed.begin(), bytes.data(), bytes.size());
  const Rcpp::Shield<SEXP> map(Rcpp::wrap(static_cast<double>(want.map)));
  const Rcpp::Shield<SEXP> place(name_to_r(want.value.place));
  const Rcpp::Shield<SEXP> name(name_to_r(want.value.name));
  call_package("serve_want", {packed, map, place, name});
}

}  // namespace

SlaveReplies await_replies(const char* call, const AwaitReplies& wanted) {
  for (;;) {
    SlaveReplies replies = perform(call, wanted);
    if (replies.empty() || !replies[0].want) return replies;
    serve(*replies[0].want);
  }
}

SEXP digest_to_r(Digest digest) {
  SEXP bytes = with_r([] { return Rf_allocVector(RAWSXP, sizeof(Digest)); });
  std::memcpy(RAW(bytes), &digest, sizeof digest);
  return bytes;
}

Digest digest_from_r(SEXP bytes) {
  Digest digest{};
  if (TYPEOF(bytes) != RAWSXP || XLENGTH(bytes) != sizeof digest) throw Error("That is no digest.");
  std::memcpy(&digest, RAW(bytes), sizeof digest);
  return digest;
}

}  // namespace rmpipp::session
