// libFuzzer's target for the frames that engines exchange.
#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>

#include "transport/frame.h"

using namespace rmpipp;

namespace {

void write_seed(const std::string& path, const Message& message) {
  const double numbers[] = {1, 2, 3};
  const Payload payload{Format::tree, {copy_to_part(Element::real, numbers, sizeof numbers)}};
  const Bytes bytes = write_frame({1, {}, message, {}, {{payload}, {}}});
  std::ofstream(path).write(reinterpret_cast<const char*>(bytes.data()),
                            static_cast<std::streamsize>(bytes.size()));
}

template <std::size_t... kind>
void write_seeds(const std::string& folder, std::index_sequence<kind...>) {
  (write_seed(folder + "/seed-" + std::to_string(kind), Message(std::in_place_index<kind>)), ...);
}

}  // namespace

// The corpus is the last argument. It starts with one frame of each kind.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  write_seeds((*arguments)[*count - 1], std::make_index_sequence<std::variant_size_v<Message>>());
  return 0;
}

// A frame is refused as malformed, or else it survives being written and read again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto* first = reinterpret_cast<const std::byte*>(data);
  Bytes input(first, first + size);
  // Without the right length and checksum, hardly any input would get past the first checks.
  if (const FrameLength length = size; size > 32) {
    std::memcpy(input.data(), &length, sizeof length);
    seal_frame(input);
  }
  Frame frame;
  try {
    frame = read_frame(input.data(), input.size());
  } catch (const Malformed&) {
    return 0;
  }
  const Bytes once = write_frame(frame);
  if (write_frame(read_frame(once.data(), once.size())) != once) std::abort();
  return 0;
}
