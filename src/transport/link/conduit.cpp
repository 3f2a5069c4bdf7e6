#include "transport/link/conduit.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <new>
#include <string>

#include "base/build.h"

namespace rmpipp {
namespace {

[[noreturn]] void fail() {
  throw Error(std::string("the link between R and its supervisor could not be set up: ") +
              std::strerror(errno) +
              ". Check the limits on open files, file size and memory (ulimit -a).");
}

[[noreturn]] void refuse_link() {
  throw Error(
      "this R did not inherit a link from a supervisor of its own build. Whatever starts R has to "
      "keep its open files, and both must come from the same installation of rmpipp.");
}

}  // namespace

// What a side that sleeps is to be woken for.
struct alignas(Ring::kCacheLine) Conduit::Wishes {
  std::atomic<bool> bytes{false};
  std::atomic<bool> room{false};
};

struct Conduit::Shared {
  std::uint32_t build = kBuild;
  Rank rank = kNoRank;
  Wishes supervisor;
  Wishes worker;
  Doorbell workers_bell;
  Ring::Memory ring;
  Board board;
};

Conduit::Conduit(Descriptor memory, Ring::End side) : memory_(std::move(memory)) {
  if (!memory_) fail();
  mapping_ = Mapping(memory_.get(), 0, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED);
  if (!mapping_) fail();
  shared_ = reinterpret_cast<Shared*>(mapping_.data());
  own_ = side == Ring::End::maker ? &shared_->supervisor : &shared_->worker;
  other_ = side == Ring::End::maker ? &shared_->worker : &shared_->supervisor;
  ring_.emplace(shared_->ring, side);
}

Conduit Conduit::create(Rank rank) {
  Conduit conduit(create_memory_file("rmpipp-link", sizeof(Shared)), Ring::End::maker);
  if (!own_doorstep().file) fail();
  // A page that could not be had later would raise SIGBUS.
  if (fallocate(conduit.memory_.get(), 0, 0, sizeof(Shared)) != 0 && errno == ENOMEM) fail();
  (new (conduit.shared_) Shared)->rank = rank;
  conduit.own_bell_ = &own_doorbell();
  conduit.other_bell_ = &conduit.shared_->workers_bell;
  return conduit;
}

Conduit Conduit::attach(int first_descriptor) {
  struct stat status {};
  if (fstat(first_descriptor, &status) != 0 || status.st_size != sizeof(Shared)) refuse_link();
  const auto inherit = [first_descriptor](int index) {
    fcntl(first_descriptor + index, F_SETFD, FD_CLOEXEC);
    return Descriptor(first_descriptor + index);
  };
  Conduit conduit(inherit(0), Ring::End::guest);
  if (conduit.shared_->build != kBuild) refuse_link();
  conduit.supervisors_bell_ = MappedDoorstep(inherit(1));
  if (!conduit.supervisors_bell_) refuse_link();
  conduit.own_bell_ = &conduit.shared_->workers_bell;
  conduit.other_bell_ = conduit.supervisors_bell_.bell();
  return conduit;
}

std::vector<int> Conduit::descriptors() const { return {memory_.get(), own_doorstep().file.get()}; }

Board& Conduit::board() const { return shared_->board; }

Rank Conduit::rank() const { return shared_->rank; }

// Each side stores first and then loads, both sequentially consistent, so either the sleeper sees
// the new position or the waker sees the wish.
bool Conduit::flush() {
  const bool wrote = ring_->publish_writes();
  const bool took = ring_->publish_reads();
  if ((wrote && other_->bytes) || (took && other_->room)) wake_other();
  return wrote || took;
}

void Conduit::sleep(Seconds duration, bool wants_room) {
  own_->room = wants_room;
  own_->bytes = true;
  if (!ring_->ready(wants_room)) own_bell_->sleep(duration);
  own_->bytes = false;
  own_->room = false;
}

}  // namespace rmpipp
