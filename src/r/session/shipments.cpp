#include "r/session/shipments.h"

#include <R_ext/Memory.h>

#include <algorithm>
#include <map>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/codec.h"
#include "r/codec/text.h"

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

// Removes a variable, and gives the bytes of shared memory that went with it. What R may still use
// waits for a collection, which takes as long as shipping 100 MB.
std::size_t remove_variable(SEXP symbol, bool may_be_mapped) {
  SEXP value = R_NilValue;
  if (may_be_mapped && R_existsVarInFrame(R_GlobalEnv, symbol) == TRUE &&
      R_BindingIsActive(symbol, R_GlobalEnv) == FALSE) {
    run_aside([&] { value = Rf_eval(symbol, R_GlobalEnv); });
  }
  PROTECT(value);
  R_removeVarFromFrame(symbol, R_GlobalEnv);
  const std::size_t released = codec::unmap_unreferenced(value);
  UNPROTECT(1);
  return released;
}

}  // namespace

void receive_shipment(const std::string& name, const Payload& payload) {
  SEXP symbol = with_r([&] { return codec::symbol_named(name); });
  Shipment& shipment = shipments[symbol];
  const std::size_t old_size = std::exchange(shipment, {name, payload.size()}).size;
  with_r([&] {
    // If this fails, the slave must not go on with the value from before.
    const std::size_t released = remove_variable(symbol, old_size >= kWorthCollectingWhenIdle);
    dropped += old_size - std::min(old_size, released);
    if (payload.parts.empty()) return;
    Rf_defineVar(symbol, PROTECT(codec::decode(payload)), R_GlobalEnv);
    UNPROTECT(1);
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

void note_dropped(std::size_t bytes) { dropped += bytes; }

void collect_dropped_shipments(bool is_idle) {
  if (dropped < (is_idle ? kWorthCollectingWhenIdle : kWorthCollectingAtOnce)) return;
  dropped = 0;
  if (codec::mapped_bytes() > 0) run_aside([] { R_gc(); });
}

}  // namespace rmpipp::session
