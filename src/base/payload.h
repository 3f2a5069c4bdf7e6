// What a message carries: runs of memory, each kept alive by its storage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/archive.h"

namespace rmpipp {

// What a part holds. All but `bytes` can land in an R vector of that type, or be mapped as one.
enum class Element : std::uint8_t { bytes, raw, logical, integer, real, complex };
constexpr Element last_of(Element /*unused*/) { return Element::complex; }

constexpr std::size_t size_of(Element element) {
  switch (element) {
    case Element::logical:
    case Element::integer:
      return 4;
    case Element::real:
      return 8;
    case Element::complex:
      return 16;
    default:
      return 1;
  }
}

// How the parts of a payload are to be read.
enum class Format : std::uint8_t {
  none,        // no content, or a struct of the engine's own
  tree,        // an R object as a skeleton and segments
  serialized,  // an R object; the parts, end to end, are what serialize() gives
  integer,     // one part
  real,        // one part
  raw,         // one part
  text,        // one part: the UTF-8 bytes of a single string
  strings      // a string that is no UTF-8, as it is; any other character vector, as `serialized`
};
constexpr Format last_of(Format /*unused*/) { return Format::strings; }

// Of a vector of Rmpi's types. Text counts in bytes.
constexpr Element element_of(Format format) {
  if (format == Format::integer) return Element::integer;
  return format == Format::real ? Element::real : Element::raw;
}

class SharedFile;

class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  // Set if other processes on this host can map the same memory.
  [[nodiscard]] virtual SharedFile* shared_file() { return nullptr; }
  // True if this is a private view of shared memory, which R may use and write to in place.
  [[nodiscard]] virtual bool copy_on_write() const { return false; }
  // True if whoever gave it to a reduction lets the result take its place.
  [[nodiscard]] virtual bool is_expendable() const { return false; }
};

struct Part {
  Element element = Element::bytes;
  std::byte* data = nullptr;
  std::size_t size = 0;  // in bytes
  std::shared_ptr<Storage> storage;
};

struct Payload {
  Format format = Format::none;
  std::vector<Part> parts;

  [[nodiscard]] std::size_t size() const;
};

// Equal for payloads with the same bytes, and all but surely different for others.
enum class Digest : std::uint64_t {};
constexpr Digest kNoDigest{};
Digest digest_of(const Payload& payload);

using Payloads = std::vector<Payload>;
std::size_t total_size(const Payloads& payloads);

// A list of one, without the copy that braces would make.
template <class T>
std::vector<T> only(T element) {
  std::vector<T> list;
  list.push_back(std::move(element));
  return list;
}

// Gives uninitialised memory of a size in bytes. Throws std::bad_alloc.
using Allocator = std::function<Part(Element, std::size_t)>;

// Uninitialised private memory, on huge pages if it is large. Throws std::bad_alloc.
Part allocate_part(Element element, std::size_t size);
Part copy_to_part(Element element, const void* data, std::size_t size);
Part own_bytes(Bytes bytes);
// The payload's parts end to end, copied only if there are several.
Part join_parts(const Payload& payload);

// Page faults rule the speed of a bulk transfer, so ask for few, large pages before filling.
void prefer_huge_pages(void* data, std::size_t size);

}  // namespace rmpipp
