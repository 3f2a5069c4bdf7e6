#include "r/codec/string_pool.h"

#include <array>
#include <limits>

#include "r/api/r_call.h"
#include "r/codec/text.h"

namespace rmpipp::codec {
namespace {

// A string is a count and then its bytes. The count is 0 for NA, and else one more than the
// length and the place of the encoding in this list, packed together.
constexpr std::array<cetype_t, 4> kEncodings = {CE_NATIVE, CE_UTF8, CE_LATIN1, CE_BYTES};

std::uint64_t place_of(cetype_t encoding) {
  return std::find(kEncodings.begin(), kEncodings.end(), encoding) - kEncodings.begin();
}

SEXP read_string(Reader& reader) {
  const std::uint64_t count = get_count(reader);
  if (count == 0) return NA_STRING;
  const std::uint64_t length = (count - 1) / kEncodings.size();
  if (length > std::numeric_limits<int>::max()) throw Malformed("a string is too long");
  return Rf_mkCharLenCE(reinterpret_cast<const char*>(reader.take(length)),
                        static_cast<int>(length), kEncodings[(count - 1) % kEncodings.size()]);
}

}  // namespace

void StringPool::number_all(const SEXP* strings, std::size_t count, std::byte* numbers) {
  constexpr std::size_t kLookAhead = 16;  // the time goes into cache misses
  for (std::size_t i = 0; i < count; ++i) {
    if (i + kLookAhead < count) __builtin_prefetch(&slots_[home_of(strings[i + kLookAhead])]);
    const StringNumber number = number_of(strings[i]);
    std::memcpy(numbers + i * sizeof number, &number, sizeof number);
  }
}

StringNumber StringPool::add(SEXP string) {
  if (count_ == std::numeric_limits<StringNumber>::max()) {
    throw Error("A value with over 4 billion distinct strings cannot be shipped. Split it up.");
  }
  if (string == NA_STRING) {
    bytes_.put_count(0);
  } else {
    const auto length = static_cast<std::uint64_t>(LENGTH(string));
    bytes_.put_count(1 + length * kEncodings.size() + place_of(Rf_getCharCE(string)));
    bytes_.append(R_CHAR(string), length);
    depends_on_locale_ = depends_on_locale_ || depends_on_locale(string);
  }
  if (count_ >= slots_.size() / 2) grow();
  slot_for(string) = {string, count_};
  return count_++;
}

void StringPool::write_to(GrowingBytes& into) const {
  into.append(bytes_.data(), bytes_.size());
  if (depends_on_locale_) into.append(native_encoding().data(), native_encoding().size());
}

void StringPool::grow() {
  constexpr unsigned kMoreBits = 2;
  const std::size_t size = slots_.size() << kMoreBits;
  std::vector<Slot> larger;
  larger.reserve(size);
  prefer_huge_pages(larger.data(), size * sizeof(Slot));
  larger.resize(size);
  const std::vector<Slot> old = std::exchange(slots_, std::move(larger));
  bits_ += kMoreBits;
  for (const Slot& slot : old) {
    if (slot.string != nullptr) slot_for(slot.string) = slot;
  }
}

SEXP read_strings(Reader reader, std::uint64_t count) {
  if (count > reader.left()) throw Malformed("it has more strings than bytes");
  SEXP strings = PROTECT(Rf_allocVector(STRSXP, static_cast<R_xlen_t>(count)));
  for (R_xlen_t i = 0; i < static_cast<R_xlen_t>(count); ++i) {
    SET_STRING_ELT(strings, i, read_string(reader));
  }
  const std::size_t size = reader.left();
  const std::string_view encoding(reinterpret_cast<const char*>(reader.take(size)), size);
  if (!encoding.empty() && encoding != native_encoding()) {
    SEXP from = PROTECT(Rf_ScalarString(Rf_mkCharLen(encoding.data(), static_cast<int>(size))));
    strings = call_package("unmarked_as_utf8", {strings, from});
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return strings;
}

}  // namespace rmpipp::codec
