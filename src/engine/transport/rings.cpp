#include "engine/transport/rings.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <functional>
#include <string>

#include "base/ring.h"
#include "os/process.h"
#include "os/remote_memory.h"

namespace rmpipp {

struct Rings::Lane {
  static constexpr std::size_t kSize = std::size_t{128} << 10U;

  alignas(64) std::atomic<std::uint64_t> written;
  alignas(64) std::atomic<std::uint64_t> taken;
  alignas(64) std::array<std::byte, kSize> bytes;
};

// A new file is all zeros, which is two empty lanes.
struct Rings::Layout {
  std::uint64_t token;
  Lane from_master;
  Lane to_master;
};

struct Rings::Address {
  std::uint64_t host = std::hash<std::string>()(host_name());
  std::uint64_t token = own_origin().token;
  std::int32_t pid = own_origin().pid;
  std::int32_t descriptor = -1;
};

Rings::Rings(Mapping mapping, bool is_master) : mapping_(std::move(mapping)) {
  auto* layout = reinterpret_cast<Layout*>(mapping_.data());
  out_ = is_master ? &layout->from_master : &layout->to_master;
  in_ = is_master ? &layout->to_master : &layout->from_master;
}

bool Rings::write(const Bytes& fragment) {
  const auto size = static_cast<std::uint32_t>(fragment.size());
  const std::uint64_t start = out_->written.load(std::memory_order_relaxed);
  const std::uint64_t end = start + sizeof size + size;
  if (end - out_->taken.load(std::memory_order_acquire) > Lane::kSize) return false;
  copy_to_ring(out_->bytes, start, &size, sizeof size);
  copy_to_ring(out_->bytes, start + sizeof size, fragment.data(), size);
  out_->written.store(end, std::memory_order_release);
  return true;
}

std::size_t Rings::read(Bytes& buffer) {
  const std::uint64_t start = in_->taken.load(std::memory_order_relaxed);
  const std::uint64_t written = in_->written.load(std::memory_order_acquire);
  if (written == start) return 0;
  std::uint32_t size = 0;
  copy_from_ring(in_->bytes, start, &size, sizeof size);
  if (size > buffer.size() || sizeof size + size > written - start) {
    in_->taken.store(written, std::memory_order_release);
    throw Malformed("its length is impossible");
  }
  copy_from_ring(in_->bytes, start + sizeof size, buffer.data(), size);
  in_->taken.store(start + sizeof size + size, std::memory_order_release);
  return size;
}

// In another container the pid may be a stranger's, so the file is checked before and after.
std::unique_ptr<Rings> Rings::attach(const Address& address, const Address& own) {
  if (address.descriptor < 0 || address.host != own.host || !shortcuts_allowed()) return nullptr;
  const std::string path =
      "/proc/" + std::to_string(address.pid) + "/fd/" + std::to_string(address.descriptor);
  std::error_code ignored;
  if (std::filesystem::read_symlink(path, ignored).string().rfind("/memfd:rmpipp-rings", 0) != 0) {
    return nullptr;
  }
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_size != sizeof(Layout)) return nullptr;
  Mapping mapping(file.get(), 0, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED);
  if (!mapping || reinterpret_cast<Layout*>(mapping.data())->token != address.token) return nullptr;
  return std::make_unique<Rings>(std::move(mapping), true);
}

std::vector<std::unique_ptr<Rings>> Rings::connect(MPI_Comm comm) {
  int rank = 0;
  int size = 0;
  int likeness = MPI_UNEQUAL;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  MPI_Comm_compare(comm, MPI_COMM_WORLD, &likeness);
  std::vector<std::unique_ptr<Rings>> rings(size);
  // Ranks that were started together have Open MPI's own shared memory, which is as quick.
  if (size == 1 || likeness != MPI_UNEQUAL) return rings;

  Address own;
  const Descriptor file =
      rank != 0 ? create_memory_file("rmpipp-rings", sizeof(Layout)) : Descriptor();
  Mapping mapping;
  // A page that could not be had later would raise SIGBUS.
  if (file && fallocate(file.get(), 0, 0, sizeof(Layout)) == 0) {
    mapping = Mapping(file.get(), 0, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED);
  }
  if (mapping) {
    reinterpret_cast<Layout*>(mapping.data())->token = own.token;
    own.descriptor = file.get();
  }
  std::vector<Address> addresses(rank == 0 ? size : 0, own);
  mpi::check(
      MPI_Gather(&own, sizeof own, MPI_BYTE, addresses.data(), sizeof own, MPI_BYTE, 0, comm),
      "greet the other ranks");
  std::vector<int> attached(addresses.size());
  for (std::size_t other = 1; other < addresses.size(); ++other) {
    rings[other] = attach(addresses[other], own);
    attached[other] = rings[other] ? 1 : 0;
  }
  int is_attached = 0;
  mpi::check(MPI_Scatter(attached.data(), 1, MPI_INT, &is_attached, 1, MPI_INT, 0, comm),
             "greet the other ranks");
  if (is_attached != 0) rings[0] = std::make_unique<Rings>(std::move(mapping), false);
  return rings;
}

}  // namespace rmpipp
