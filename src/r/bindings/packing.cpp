// Bindings for R/shipping-classes.R and its kin.
#include "r/codec/packing.h"

#include <dlfcn.h>

#include <Rcpp/Lightest>

#include "r/api/r_call.h"
#include "r/codec/inspection.h"
#include "r/codec/revival.h"

using namespace rmpipp;

// [[Rcpp::export(rng = false)]]
void cpp_set_packed_classes(SEXP built_in, SEXP registered) {
  with_r([&] { codec::set_packed_classes(built_in, registered); });
}

// `value` as a command or a reply on `comm` would hold it, after the checks that it would get.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pack(SEXP value, std::string name, int comm) {
  return codec::Prepared(value, name, CommNumber{comm}).value();
}

// Changes `value`, which must be the caller's alone.
// [[Rcpp::export(rng = false)]]
SEXP cpp_unpack(SEXP value) { return codec::revive(value); }

// [[Rcpp::export(rng = false)]]
bool cpp_is_live_pointer(SEXP value) { return codec::is_live_pointer(value); }

// The path of the library that exports the function at `pointer`, and its name there; or nothing.
// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_locate_symbol(SEXP pointer) {
  Dl_info found{};
  const void* address = codec::is_live_pointer(pointer) ? R_ExternalPtrAddr(pointer) : nullptr;
  if (address == nullptr || dladdr(address, &found) == 0 || found.dli_saddr != address) return {};
  return {found.dli_fname, found.dli_sname};
}
