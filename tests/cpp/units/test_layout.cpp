#include "transport/layout.h"
#include "units/checks.h"

namespace rmpipp::units {
namespace {

Contents contents_in(const Bytes& bytes) {
  Reader reader(bytes.data(), bytes.size());
  reader.get<FrameLength>();
  return read_contents(reader, allocate_part);
}

Bytes laid_out(const Part& part, const std::optional<Location>& location = {}) {
  return end_frame(begin_frame(), {{}, {Format::real, {part}}}, location);
}

Location at(std::vector<std::uint64_t> addresses) { return {{}, std::move(addresses), {}, 0}; }

}  // namespace

TEST_CASE("parts lie in a frame, or else only their sizes do") {
  const double number = 0.25;
  const Contents held = contents_in(laid_out(copy_to_part(Element::real, &number, sizeof number)));
  REQUIRE(held.payloads.size() == 2);
  CHECK(held.payloads[1].format == Format::real);
  CHECK(*reinterpret_cast<const double*>(held.payloads[1].parts.at(0).data) == number);

  const std::size_t terabyte = std::size_t{1} << 40U;
  const Contents far = contents_in(laid_out({Element::real, nullptr, terabyte, {}}, at({4096})));
  CHECK(total_size(far.payloads) == terabyte);
  CHECK_FALSE(parts_of(far.payloads).at(0).storage);
  CHECK(far.location.value().addresses.at(0) == 4096);
}

TEST_CASE("contents that cannot be are refused") {
  using doctest::Contains;
  const auto sized = [](std::size_t size) { return Part{Element::real, nullptr, size, {}}; };
  for (const std::size_t size : {std::size_t{12}, std::size_t{1} << 47U}) {
    CHECK_THROWS_WITH(contents_in(laid_out(sized(size), at({1}))), Contains("size is impossible"));
  }
  CHECK_THROWS_WITH(contents_in(laid_out(sized(8), at({1, 2}))), Contains("location differ"));
  Bytes longer = laid_out(sized(8), at({1}));
  longer.emplace_back();
  CHECK_THROWS_WITH(contents_in(longer), Contains("goes on after its end"));
}

}  // namespace rmpipp::units
