#include "transport/landing.h"

#include <new>

#include "os/limits.h"
#include "os/loan.h"
#include "os/teamwork.h"
#include "transport/layout.h"

namespace rmpipp {
namespace {

// For each thread. Reading more at once would keep the detector's queries waiting.
constexpr std::size_t kReadPerTurn = std::size_t{16} << 20U;
// A view takes whole pages and a system call.
constexpr std::size_t kSmallestView = std::size_t{64} << 10U;

}  // namespace

Location location_of(const std::vector<Part>& parts) {
  const bool is_lent = std::any_of(parts.begin(), parts.end(), Loan::is_uncopied);
  Location location{is_lent ? Loan::of(parts.front())->lender() : own_origin(), {}, {}, 0};
  const auto file_of = [](const Part& part) {
    return part.storage ? part.storage->shared_file() : nullptr;
  };
  const SharedFile* file = parts.empty() ? nullptr : file_of(parts.front());
  for (const Part& part : parts) {
    location.addresses.push_back(is_lent ? Loan::of(part)->address()
                                         : reinterpret_cast<std::uintptr_t>(part.data));
    if (file_of(part) != file) file = nullptr;
  }
  if (file != nullptr) {
    location.file = file->address();
    location.file_address = reinterpret_cast<std::uintptr_t>(file->data());
  }
  return location;
}

Landing::Landing(Payloads payloads, Sharing sharing)
    : payloads_(std::move(payloads)),
      parts_(parts_of(payloads_)),
      size_(total_size(payloads_)),
      sharing_(sharing) {}

BulkPath Landing::choose(const Location* location, const Allocator& allocate) {
  landed_ = {};
  if (parts_.empty() || (location != nullptr && map(*location, allocate))) {
    landed_ = {parts_.size(), 0, size_};
    return BulkPath::map;
  }
  if (!has_room_) make_room(allocate);
  if (location == nullptr || !can_read(location->origin)) return BulkPath::stream;
  source_ = *location;
  return BulkPath::read;
}

bool Landing::map(const Location& location, const Allocator& allocate) {
  if (sharing_ == Sharing::none || !location.file) return false;
  const std::shared_ptr<SharedFile> file = SharedFile::open(*location.file);
  if (!file) return false;
  try {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      Part& part = parts_[i];
      const std::uint64_t offset = location.addresses[i] - location.file_address;
      const Part shared = shared_part(file, part.element, offset, part.size);
      if (sharing_ == Sharing::host) {
        part = shared;
      } else if (part.size >= kSmallestView) {
        part = private_view(*file, part.element, offset, part.size);
      } else {
        part = allocate(part.element, part.size);
        std::copy_n(shared.data, part.size, part.data);
      }
    }
  } catch (const std::bad_alloc&) {
    return false;  // out of mappings, perhaps, and not of memory
  }
  return true;
}

void Landing::make_room(const Allocator& allocate) {
  if (sharing_ == Sharing::host) {
    std::uint64_t size = 0;
    for (const Part& part : parts_) size = page_aligned(size) + part.size;
    file_ = SharedFile::create(size);
  }
  // Under a control group an allocation succeeds, and filling it gets a process killed.
  if (!file_ && !memory_has_room(size_)) throw std::bad_alloc();
  std::uint64_t offset = 0;
  for (Part& part : parts_) {
    part = file_ ? shared_part(file_, part.element, offset, part.size)
                 : allocate(part.element, part.size);
    offset = page_aligned(offset + part.size);
  }
  has_room_ = true;
}

bool Landing::read_some() {
  const std::size_t most = kReadPerTurn * team_size();
  const pid_t pid = source_.origin.pid;
  Cursor next = landed_;
  while (!next.at_end(parts_) && next.passed < landed_.passed + most) {
    const std::size_t size = next.next_size(parts_, most);
    std::byte* into = next.data(parts_);
    const std::uint64_t from = source_.addresses[next.part] + next.offset;
    const bool is_read = file_ ? file_->fill_from(pid, from, file_->offset_of(into), size)
                               : read_remote(pid, from, into, size);
    if (!is_read) return false;
    next.skip(parts_, size);
  }
  // A loan may have ended meanwhile.
  if (!can_read(source_.origin)) return false;
  landed_ = next;
  return true;
}

bool Landing::reserve(std::byte* piece, std::size_t size) {
  return !file_ || file_->reserve(file_->offset_of(piece), size) != nullptr;
}

Payloads Landing::take(bool has_landed) {
  auto landed = parts_.begin();
  for (Payload& payload : payloads_) {
    if (!has_landed) payload.parts.clear();
    for (Part& part : payload.parts) part = std::move(*landed++);
  }
  return std::move(payloads_);
}

}  // namespace rmpipp
