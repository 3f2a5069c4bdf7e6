#include "session/shipments.h"

#include <R_ext/Memory.h>

#include <map>

#include "codec/codec.h"
#include "codec/r_call.h"
#include "session/interrupts.h"

namespace rmpipp::session {
namespace {

constexpr std::size_t kWorthCollectingWhenIdle = std::size_t{1} << 20U;
constexpr std::size_t kWorthCollectingAtOnce = std::size_t{32} << 20U;

struct Shipment {
  std::string name;
  std::size_t size = 0;
};

std::map<SEXP, Shipment> shipments;
std::size_t dropped = 0;

}  // namespace

void receive_shipment(const std::string& name, const Payload& payload) {
  SEXP symbol = with_r([&] {
    SEXP installed = Rf_installTrChar(PROTECT(Rf_mkCharCE(name.c_str(), CE_UTF8)));
    UNPROTECT(1);
    return installed;
  });
  Shipment& shipment = shipments[symbol];
  dropped += std::exchange(shipment, {name, payload.size()}).size;
  with_r([&] {
    // If this fails, the slave must not go on with the value from before.
    R_removeVarFromFrame(symbol, R_GlobalEnv);
    if (payload.parts.empty()) return R_NilValue;
    Rf_defineVar(symbol, PROTECT(codec::decode(payload)), R_GlobalEnv);
    UNPROTECT(1);
    return R_NilValue;
  });
}

std::vector<std::string> removed_shipments() {
  std::vector<std::string> names;
  for (auto next = shipments.begin(); next != shipments.end();) {
    if (R_existsVarInFrame(R_GlobalEnv, next->first) == TRUE) {
      ++next;
      continue;
    }
    dropped += next->second.size;
    names.push_back(std::move(next->second.name));
    next = shipments.erase(next);
  }
  return names;
}

void collect_dropped_shipments(bool is_idle) {
  if (dropped < (is_idle ? kWorthCollectingWhenIdle : kWorthCollectingAtOnce)) return;
  dropped = 0;
  if (codec::mapped_bytes() > 0) run_aside([] { R_gc(); });
}

}  // namespace rmpipp::session
