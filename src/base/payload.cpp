#include "base/payload.h"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <new>
#include <string_view>

namespace rmpipp {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20U;
constexpr std::uintptr_t kPage = 4096;

struct HeapBlock final : Storage {
  explicit HeapBlock(std::size_t size) : data(new std::byte[size]) {}
  std::unique_ptr<std::byte[]> data;  // NOLINT(modernize-avoid-c-arrays): left uninitialised
};

// A few numbers lie in the same allocation as their count of owners.
struct SmallBlock final : Storage {
  alignas(std::max_align_t) std::array<std::byte, 64> data{};
};

struct OwnedBytes final : Storage {
  explicit OwnedBytes(Bytes content) : bytes(std::move(content)) {}
  Bytes bytes;
};

}  // namespace

std::size_t Payload::size() const {
  std::size_t total = 0;
  for (const Part& part : parts) total += part.size;
  return total;
}

Digest digest_of(const Payload& payload) {
  const auto hash = [](const void* data, std::size_t size) -> std::uint64_t {
    return std::hash<std::string_view>{}({static_cast<const char*>(data), size});
  };
  std::vector<std::uint64_t> hashes;
  for (const Part& part : payload.parts) {
    if (part.size > 0) hashes.push_back(hash(part.data, part.size));
  }
  return Digest{hash(hashes.data(), hashes.size() * sizeof(std::uint64_t)) | 1U};
}

std::size_t total_size(const Payloads& payloads) {
  std::size_t total = 0;
  for (const Payload& payload : payloads) total += payload.size();
  return total;
}

void prefer_huge_pages(void* data, std::size_t size) {
  if (size < kHugePage) return;
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(data) % kPage;
  madvise(static_cast<std::byte*>(data) - offset, size + offset, MADV_HUGEPAGE);
}

Part allocate_part(Element element, std::size_t size) {
  if (size <= sizeof(SmallBlock::data)) {
    auto small = std::make_shared<SmallBlock>();
    std::byte* data = small->data.data();
    return {element, data, size, std::move(small)};
  }
  auto block = std::make_shared<HeapBlock>(size);
  std::byte* data = block->data.get();
  prefer_huge_pages(data, size);
  return {element, data, size, std::move(block)};
}

Part copy_to_part(Element element, const void* data, std::size_t size) {
  Part part = allocate_part(element, size);
  if (size > 0) std::memcpy(part.data, data, size);
  return part;
}

Part own_bytes(Bytes bytes) {
  auto owned = std::make_shared<OwnedBytes>(std::move(bytes));
  return {Element::bytes, owned->bytes.data(), owned->bytes.size(), owned};
}

Part join_parts(const Payload& payload) {
  if (payload.parts.size() == 1) return payload.parts[0];
  Part whole = allocate_part(Element::bytes, payload.size());
  std::byte* next = whole.data;
  for (const Part& part : payload.parts) {
    if (part.size > 0) std::memcpy(next, part.data, part.size);
    next += part.size;
  }
  return whole;
}

}  // namespace rmpipp
