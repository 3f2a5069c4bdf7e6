// Vectors of Rmpi's four types as payloads, and back. Results are unprotected.
#pragma once

#include <Rinternals.h>

#include <vector>

#include "base/payload.h"
#include "protocol/fingerprint.h"

namespace rmpipp::calls {

SEXPTYPE r_type_of(Format type);
// Bytes to an element; text counts in bytes.
std::size_t width_of(Format type);
const char* r_name_of(Format type);

// `value` as a vector of `type`, converted as by as.integer() and its kin if it is another.
SEXP convert(SEXP value, Format type, const char* name);

// True for a character vector that travels as the mere bytes of its text.
bool is_one_string(SEXP vector);

// `vector` must be of `type`. Text becomes raw bytes for a plain communicator.
Payload to_payload(SEXP vector, Format type, bool plain);

// Into an ordinary vector that has the room. Gives the end of what it wrote.
std::byte* copy_payloads(const std::vector<Payload>& payloads, SEXP vector);

// The bytes of `payloads`, end to end, as a vector of `type`. If `tail` is a longer vector, the
// result has its length and ends as it does.
SEXP join_numbers(const std::vector<Payload>& payloads, Format type, SEXP tail = R_NilValue);

// The string or character vector that to_payload() was given.
SEXP to_text(const Payload& payload);

// A count as R's own functions give one: an integer if it fits, else a double.
SEXP to_length(Count count);

}  // namespace rmpipp::calls
