// An object that cannot travel as it is goes as a stand-in: an environment of class kStandInClass,
// which R/shipping-classes.R makes and opens. For use inside with_r().
#pragma once

#include <Rinternals.h>

#include <string_view>
#include <unordered_map>

#include "r/api/pin.h"

namespace rmpipp::codec {

constexpr std::string_view kStandInClass = "rmpipp_packed";

bool is_stand_in(SEXP value);

// Names the classes that R may know how to pack. Only the registered ones are inherited in S4.
void set_packed_classes(SEXP built_in, SEXP registered);
// Unlike a built-in class, a registered one need not have a pointer in it.
bool has_registered_class(SEXP value);
bool has_packed_class(SEXP value);

struct StandIn {
  Pin original;
  Pin packed;
};
// By the address of the original.
using StandIns = std::unordered_map<SEXP, StandIn>;

// An unprotected `value` with the stand-ins in it. Whatever leads to one is copied, environments
// too, and all else is shared, so `value` stays as it is.
SEXP with_stand_ins(SEXP value, const StandIns& stand_ins);

}  // namespace rmpipp::codec
