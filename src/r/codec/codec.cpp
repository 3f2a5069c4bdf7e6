#include "r/codec/codec.h"

#include "r/api/r_call.h"
#include "r/codec/inspection.h"
#include "r/codec/revival.h"
#include "r/codec/stream.h"
#include "r/codec/stream_check.h"
#include "r/codec/tree.h"
#include "r/profiler/hooks.h"

namespace rmpipp::codec {
namespace {

SEXP read_serialized(const std::vector<Part>& parts) {
  const Checked checked = check_stream(parts);
  bool needs_revival = false;
  auto read = [&] { return read_stream(parts, 0, needs_revival); };
  const auto run = [](void* body) { return (*static_cast<decltype(read)*>(body))(); };
  const auto refuse = [](SEXP error, void* /*unused*/) {
    return Rf_eval(PROTECT(Rf_lang2(Rf_install("refuse_unreadable"), error)),
                   PROTECT(package_namespace()));
  };
  return with_r([&] {
    SEXP value = checked == Checked::wholly
                     ? read()
                     : R_withCallingErrorHandler(run, &read, refuse, nullptr);
    return needs_revival ? revive(value) : value;
  });
}

}  // namespace

Payload encode(SEXP value, Format format, std::string_view name, Pool pool) {
  const profile::Serializing timed(profile::Coding::encode, name);
  if (format == Format::tree) return write_tree(value, name, pool);
  Prepared prepared(value, name, pool);
  StreamWriter stream(prepared.take_large_vectors());
  with_r([&] { stream.write(prepared.value()); });
  Payload payload{format, {}};
  stream.move_to(payload.parts);
  return payload;
}

SEXP decode(const Payload& payload) {
  const profile::Serializing timed(profile::Coding::decode);
  switch (payload.format) {
    case Format::tree:
      return read_tree(payload);
    case Format::serialized:
    case Format::strings:
    case Format::raw:
      return read_serialized(payload.parts);
    default:
      throw Malformed("it holds no R object");
  }
}

}  // namespace rmpipp::codec
