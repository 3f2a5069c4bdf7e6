// Stands in for MPI. This is rank 0 of four, and what it sends to a rank comes back from that rank.
#include <algorithm>
#include <deque>

#include "mpi/quirks.h"
#include "mpi/readers.h"

namespace rmpipp::mpi {
namespace {

std::deque<std::pair<int, Bytes>> echoes;
std::byte* posted = nullptr;

}  // namespace

Comm::~Comm() { echoes.clear(); }
int Comm::rank() const { return 0; }
int Comm::size() const { return 4; }

Pending Comm::send(const std::byte* data, std::size_t size, int to, int /*tag*/,
                   Owner /*buffer*/) const {
  echoes.emplace_back(to, Bytes(data, data + size));
  return {};
}

std::optional<int> source_to_await(const Comm& /*comm*/, int /*tag*/) { return kAnyPeer; }

Pending Comm::receive(std::byte* into, std::size_t /*size*/, int /*from*/, int /*tag*/,
                      Owner buffer) const {
  posted = into;
  return {Handle{}, Pending::Kind::receive, std::move(buffer)};
}

bool Pending::test() {
  if (!handle_) return true;
  if (echoes.empty()) return false;
  const auto& [from, bytes] = echoes.front();
  std::copy(bytes.begin(), bytes.end(), posted);
  source_ = from;
  size_ = bytes.size();
  echoes.pop_front();
  handle_.reset();
  return true;
}

void Pending::abandon() noexcept {}

void Comm::allgather(Permit /*permit*/, const void* /*own*/, void* /*all*/,
                     std::size_t /*size*/) const {
  throw Error("The units have no other ranks.");
}
void let_ranks_read(const std::vector<pid_t>& /*ranks*/) {}

}  // namespace rmpipp::mpi
