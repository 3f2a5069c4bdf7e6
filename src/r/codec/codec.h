// R objects to payloads and back. Every function here turns an R error or interrupt into a C++
// exception (see r_call.h), so callers need no protection of their own.
#pragma once

#include <Rinternals.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/payload.h"

namespace rmpipp {
enum class CommNumber : std::int32_t;
}

namespace rmpipp::codec {

// The communicator, if the payload is a command or a reply to one. Between a master and its slaves
// a compiled library then goes ahead, once; any other payload holds all that it needs.
using Pool = std::optional<CommNumber>;

// Encodes `value` as Format::tree, serialized or strings. Large vectors are borrowed, not copied:
// the payload keeps them alive and unchanged, and must be released on R's thread. `name` starts
// the path in complaints about connections (an `rmpipp_unshippable` error) and external pointers
// (one warning); if it is empty, `value` is a list whose element names start the paths. Promises
// that a closure mentions are forced and objects are packed, so the user's code may run.
Payload encode(SEXP value, Format format, std::string_view name, Pool pool = {});

// The object in a payload of Format::tree, serialized or strings; Format::raw is read as
// serialized. The result is unprotected. Throws Malformed for damaged input.
SEXP decode(const Payload& payload);

// A part whose memory is a new R vector. Throws std::bad_alloc, and never runs R's handlers, so
// it is safe inside the engine's loop. An interrupt stays pending.
Part allocate_vector(Element element, std::size_t size);

// A view of a raw, logical, integer, double or complex vector.
Part borrow_vector(SEXP vector);

// The part as a vector without attributes, unprotected: the very vector if allocate_vector() made
// it (the first time only), an ALTREP view if its storage is copy-on-write, and else a copy.
SEXP to_vector(const Part& part);

// The bytes of copy-on-write storage that R vectors still hold, reachable or not.
std::size_t mapped_bytes();
// Releases that storage at once where `value`, which the caller is about to drop, is its only user.
// Gives the bytes released.
std::size_t unmap_unreferenced(SEXP value);

// Vectors of at least this many bytes become segments.
std::size_t segment_threshold();

}  // namespace rmpipp::codec
