#include "base/payload.h"
#include "units/checks.h"

namespace rmpipp::units {
namespace {

struct Nothing {};
struct Specimen {
  bool flag = false;
  Element element = Element::bytes;
  std::optional<double> number;
  std::vector<std::string> words;
  std::variant<Nothing, std::int16_t> choice;
  RMPIPP_FIELDS(flag, element, number, words, choice)
};

Specimen specimen() {
  return {true, Element::complex, 0.5, {"", std::string("a\0b", 3)}, std::int16_t{-2}};
}

template <class T>
Bytes encoded(const T& value) {
  Writer writer;
  writer.put(value);
  return writer.bytes();
}

template <class T>
T decoded(const Bytes& bytes, T into = {}) {
  Reader(bytes.data(), bytes.size()).get(into);
  return into;
}

}  // namespace

TEST_CASE("fields read back as they were written, whatever was there before") {
  const Bytes bytes = encoded(specimen());
  CHECK(bytes.size() == 1 + 1 + (1 + 8) + (8 + 8 + 8 + 3) + (1 + 2));
  const auto copy = decoded<Specimen>(bytes);
  CHECK((copy.flag && copy.element == Element::complex && copy.number == 0.5));
  CHECK(copy.words == specimen().words);
  CHECK(std::get<std::int16_t>(copy.choice) == -2);
  CHECK(encoded(decoded(encoded(Specimen{}), specimen())) == encoded(Specimen{}));
}

TEST_CASE("fields that are cut short anywhere are refused") {
  for (Bytes bytes = encoded(specimen()); !bytes.empty();) {
    bytes.pop_back();
    CHECK_THROWS_AS(decoded<Specimen>(bytes), Malformed);
  }
}

TEST_CASE("unknown codes and impossible lengths are refused") {
  using doctest::Contains;
  const Bytes huge = encoded(std::uint64_t{1} << 60U);
  CHECK_THROWS_WITH(decoded<Element>({std::byte{6}}), Contains("unknown code"));
  CHECK_THROWS_WITH(decoded<decltype(Specimen::choice)>({std::byte{2}}), Contains("unknown kind"));
  CHECK_THROWS_WITH(decoded<std::string>(huge), Contains("ends too early"));
  CHECK_THROWS_WITH(decoded<std::vector<Nothing>>(huge), Contains("longer than the message"));
}

}  // namespace rmpipp::units
