#include "calls/typed.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string_view>

#include "calls/arguments.h"
#include "codec/codec.h"
#include "codec/r_call.h"

namespace rmpipp::calls {
namespace {

bool is_one_string(SEXP vector) {
  return XLENGTH(vector) == 1 && STRING_ELT(vector, 0) != NA_STRING &&
         Rf_getCharCE(STRING_ELT(vector, 0)) != CE_BYTES;
}

Payload text_payload(SEXP vector) {
  if (!is_one_string(vector)) {
    Payload payload = codec::encode(vector, Format::serialized, "x");
    payload.format = Format::strings;
    return payload;
  }
  // Text in the native encoding goes as it is: in the C locale, translation would escape it.
  SEXP string = STRING_ELT(vector, 0);
  const char* text = CHAR(string);
  if (Rf_getCharCE(string) == CE_LATIN1) {
    with_r([&] {
      text = Rf_translateCharUTF8(string);
      return R_NilValue;
    });
  }
  return {Format::text, {copy_to_part(Element::raw, text, std::strlen(text))}};
}

// Version 3 of R's binary format. No string starts so, since it has a zero byte in it.
bool is_serialized(std::string_view bytes) {
  using namespace std::string_view_literals;
  const std::string_view start = bytes.substr(0, 6);
  return start == "X\n\0\0\0\3"sv || start == "B\n\3\0\0\0"sv;
}

}  // namespace

SEXPTYPE r_type_of(Format type) {
  if (type == Format::integer) return INTSXP;
  if (type == Format::real) return REALSXP;
  return type == Format::text ? STRSXP : RAWSXP;
}

std::size_t width_of(Format type) { return size_of(element_of(type)); }

const char* name_of(Format type) { return Rf_type2char(r_type_of(type)); }

SEXP convert(SEXP value, Format type, const char* name) {
  if (static_cast<SEXPTYPE>(TYPEOF(value)) == r_type_of(type)) return value;
  SEXP converted = with_r([&] {
    SEXP result = call_package("convert_data", {value, PROTECT(Rf_mkString(name_of(type)))});
    UNPROTECT(1);
    return result;
  });
  if (converted == R_NilValue) {
    refuse(name, std::string("a vector that converts to ") + name_of(type), value);
  }
  return converted;
}

Payload to_payload(SEXP vector, Format type, bool plain) {
  if (type != Format::text) return {type, {codec::borrow_vector(vector)}};
  Payload payload = text_payload(vector);
  return plain ? Payload{Format::raw, {join_parts(payload)}} : payload;
}

SEXP join_numbers(const std::vector<Payload>& payloads, Format type, SEXP tail) {
  const Element element = element_of(type);
  const std::size_t width = size_of(element);
  std::size_t size = 0;
  for (const Payload& payload : payloads) size += payload.size();
  if (size % width != 0) {
    throw Error("The message has " + std::to_string(size) + " bytes, so it is not of type " +
                name_of(type) + ". Use the same `type` on both sides.");
  }
  const std::size_t room = std::max(size, static_cast<std::size_t>(Rf_xlength(tail)) * width);
  if (room == size && payloads.size() == 1 && payloads[0].parts.size() == 1 &&
      payloads[0].parts[0].element == element) {
    return codec::to_vector(payloads[0].parts[0]);
  }

  const Part whole = codec::allocate_vector(element, room);
  std::byte* next = whole.data;
  for (const Payload& payload : payloads) {
    for (const Part& part : payload.parts) next = std::copy_n(part.data, part.size, next);
  }
  if (room > size) std::copy_n(codec::borrow_vector(tail).data + size, room - size, next);
  return codec::to_vector(whole);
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
  return with_r([&] {
    const int size = static_cast<int>(bytes.size());
    SEXP text = PROTECT(Rf_ScalarString(Rf_mkCharLenCE(bytes.data(), size, CE_UTF8)));
    // R marks only what is not ASCII. Bytes that are no UTF-8 were in the sender's own encoding.
    if (Rf_getCharCE(STRING_ELT(text, 0)) == CE_UTF8 &&
        Rf_asLogical(call_package("validUTF8", {text})) == FALSE) {
      SET_STRING_ELT(text, 0, Rf_mkCharLenCE(bytes.data(), size, CE_NATIVE));
    }
    UNPROTECT(1);
    return text;
  });
}

SEXP to_length(Count count) {
  return with_r([&] {
    return count > std::numeric_limits<int>::max() ? Rf_ScalarReal(static_cast<double>(count))
                                                   : Rf_ScalarInteger(static_cast<int>(count));
  });
}

}  // namespace rmpipp::calls
