#include "r/arguments/typed.h"

#include <algorithm>
#include <limits>
#include <string_view>

#include "r/api/r_call.h"
#include "r/arguments/arguments.h"
#include "r/codec/codec.h"
#include "r/codec/text.h"

namespace rmpipp::calls {
namespace {

// As C programs have it. Bare bytes cannot say what encoding they are in.
SEXP in_native_encoding(SEXP vector) {
  const bool is_marked = Rf_getCharCE(STRING_ELT(vector, 0)) != CE_NATIVE;
  return STRING_ELT(is_marked ? call_package("as_native", {vector}) : vector, 0);
}

Payload text_payload(SEXP vector, bool plain) {
  if (!is_one_string(vector)) {
    Payload payload = codec::encode(vector, Format::serialized, "x");
    payload.format = Format::strings;
    return payload;
  }
  SEXP string = with_r(
      [&] { return plain ? in_native_encoding(vector) : codec::to_utf8(STRING_ELT(vector, 0)); });
  return {codec::depends_on_locale(string) ? Format::strings : Format::text,
          {copy_to_part(Element::raw, CHAR(string), LENGTH(string))}};
}

// A copy of a few numbers is cheaper than a hold on their vector.
Part part_of(SEXP vector, Format type) {
  constexpr R_xlen_t kMostCopied = 128;
  const R_xlen_t length = ALTREP(vector) == 0 ? Rf_xlength(vector) : kMostCopied + 1;
  if (length > kMostCopied || static_cast<SEXPTYPE>(TYPEOF(vector)) != r_type_of(type)) {
    return codec::borrow_vector(vector);
  }
  return copy_to_part(element_of(type), DATAPTR_RO(vector), length * width_of(type));
}

// Version 3 of R's binary format. No string starts so, since it has a zero byte in it.
bool is_serialized(std::string_view bytes) {
  using namespace std::string_view_literals;
  const std::string_view start = bytes.substr(0, 6);
  return start == "X\n\0\0\0\3"sv || start == "B\n\3\0\0\0"sv;
}

}  // namespace

bool is_one_string(SEXP vector) {
  return XLENGTH(vector) == 1 && STRING_ELT(vector, 0) != NA_STRING &&
         Rf_getCharCE(STRING_ELT(vector, 0)) != CE_BYTES;
}

SEXPTYPE r_type_of(Format type) {
  if (type == Format::integer) return INTSXP;
  if (type == Format::real) return REALSXP;
  return type == Format::text ? STRSXP : RAWSXP;
}

std::size_t width_of(Format type) { return size_of(element_of(type)); }

const char* r_name_of(Format type) { return Rf_type2char(r_type_of(type)); }

SEXP convert(SEXP value, Format type, const char* name) {
  if (static_cast<SEXPTYPE>(TYPEOF(value)) == r_type_of(type)) return value;
  SEXP converted = with_r([&] {
    SEXP result = call_package("convert_data", {value, PROTECT(Rf_mkString(r_name_of(type)))});
    UNPROTECT(1);
    return result;
  });
  if (converted == R_NilValue) {
    refuse(name, std::string("a vector that converts to ") + r_name_of(type), value);
  }
  return converted;
}

Payload to_payload(SEXP vector, Format type, bool plain) {
  if (type != Format::text) return {type, only(part_of(vector, type))};
  Payload payload = text_payload(vector, plain);
  return plain ? Payload{Format::raw, {join_parts(payload)}} : payload;
}

std::byte* copy_payloads(const std::vector<Payload>& payloads, SEXP vector) {
  auto* next = static_cast<std::byte*>(const_cast<void*>(DATAPTR_RO(vector)));
  for (const Payload& payload : payloads) {
    for (const Part& part : payload.parts) next = std::copy_n(part.data, part.size, next);
  }
  return next;
}

SEXP join_numbers(const std::vector<Payload>& payloads, Format type, SEXP tail) {
  const Element element = element_of(type);
  const std::size_t width = size_of(element);
  std::size_t size = 0;
  for (const Payload& payload : payloads) size += payload.size();
  if (size % width != 0) {
    throw Error("The message has " + std::to_string(size) + " bytes, so it is not of type " +
                r_name_of(type) + ". Use the same `type` on both sides.");
  }
  const std::size_t room = std::max(size, static_cast<std::size_t>(Rf_xlength(tail)) * width);
  if (room == size && payloads.size() == 1 && payloads[0].parts.size() == 1 &&
      payloads[0].parts[0].element == element) {
    return codec::to_vector(payloads[0].parts[0]);
  }

  return with_r([&] {
    const auto* rest = static_cast<const std::byte*>(room > size ? DATAPTR_RO(tail) : nullptr);
    SEXP whole = Rf_allocVector(r_type_of(type), static_cast<R_xlen_t>(room / width));
    prefer_huge_pages(const_cast<void*>(DATAPTR_RO(whole)), room);
    std::byte* next = copy_payloads(payloads, whole);
    if (room > size) std::copy_n(rest + size, room - size, next);
    return whole;
  });
}

SEXP to_text(const Payload& payload) {
  const Part whole = join_parts(payload);
  std::string_view bytes(reinterpret_cast<const char*>(whole.data), whole.size);
  if (is_serialized(bytes)) {
    SEXP strings = codec::decode({Format::serialized, {whole}});
    if (TYPEOF(strings) == STRSXP) return strings;
    throw Error("The message is an R object, not text. Receive it with mpi.recv.Robj().");
  }
  // A C program ends its string with a zero byte.
  bytes = bytes.substr(0, bytes.find('\0'));
  if (bytes.size() > static_cast<std::size_t>(std::numeric_limits<int>::max())) {
    throw Error("The message is too long for a string. Receive it as type 4 (raw).");
  }
  const cetype_t encoding = payload.format == Format::text ? CE_UTF8 : CE_NATIVE;
  return with_r([&] {
    return Rf_ScalarString(Rf_mkCharLenCE(bytes.data(), static_cast<int>(bytes.size()), encoding));
  });
}

SEXP to_length(Count count) {
  return with_r([&] {
    return count > std::numeric_limits<int>::max() ? Rf_ScalarReal(static_cast<double>(count))
                                                   : Rf_ScalarInteger(static_cast<int>(count));
  });
}

}  // namespace rmpipp::calls
