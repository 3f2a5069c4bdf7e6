#include "transport/link/board.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "os/clock.h"

namespace rmpipp {
namespace {

constexpr std::size_t kMaxLine = 400;
constexpr std::size_t kOuterCalls = 20;
constexpr std::size_t kInnerCalls = 40;

std::string shortened(const std::string& line) {
  if (line.size() <= kMaxLine) return line;
  std::size_t end = kMaxLine;
  // Not within a UTF-8 character.
  while (end > 0 && (static_cast<unsigned char>(line[end]) & 0xC0U) == 0x80U) --end;
  return line.substr(0, end) + "...";
}

}  // namespace

void Board::publish(const Whereabouts& where) {
  static_assert((kOuterCalls + kInnerCalls + 4) * (kMaxLine + 16) <= kCapacity);
  Whereabouts brief{shortened(where.site), shortened(where.code), {}, 0};
  for (std::size_t i = 0; i < where.stack.size(); ++i) {
    if (i < kOuterCalls || i + kInnerCalls >= where.stack.size()) {
      brief.stack.push_back(shortened(where.stack[i]));
    } else if (i == kOuterCalls) {
      brief.stack.emplace_back("...");
    }
  }
  Writer writer;
  writer.put(brief);

  ++version_;
  std::atomic_thread_fence(std::memory_order_release);
  std::memcpy(text_.data(), writer.bytes().data(), writer.bytes().size());
  size_ = writer.bytes().size();
  published_at_ = monotonic_now() - where.age;
  ++version_;
}

std::optional<Whereabouts> Board::whereabouts() const {
  const std::uint64_t version = version_;
  if (version == 0 || version % 2 == 1) return std::nullopt;
  const Bytes copy(text_.begin(), text_.begin() + std::min<std::uint64_t>(size_, kCapacity));
  const Seconds published_at = published_at_;
  std::atomic_thread_fence(std::memory_order_acquire);
  if (version_ != version) return std::nullopt;
  try {
    auto where = Reader(copy.data(), copy.size()).get<Whereabouts>();
    where.age = monotonic_now() - published_at;
    return where;
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace rmpipp
