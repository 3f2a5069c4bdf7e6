// A ring that is lost makes these hang.
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "os/clock.h"
#include "os/doorbell.h"
#include "units/checks.h"

namespace rmpipp::units {

TEST_CASE("a ring that comes before the sleep ends it, and no later one") {
  Doorbell bell;
  bell.ring();
  bell.ring();
  bell.sleep(kForever);
  const Seconds before = monotonic_now();
  bell.sleep(0.01);
  CHECK(monotonic_now() - before >= 0.01);
}

TEST_CASE("two processes that take turns never sleep through a ring") {
  constexpr int kTurns = 2000;
  struct Shared {
    std::array<Doorbell, 2> bells;
    std::atomic<int> turn;
  };
  const Descriptor file = create_memory_file("test", sizeof(Shared));
  const Mapping mapping(file.get(), 0, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED);
  auto& [bells, turn] = *reinterpret_cast<Shared*>(mapping.data());
  const pid_t child = fork();
  const int side = child == 0 ? 1 : 0;
  for (int own = side; own < kTurns; own += 2) {
    while (turn != own) bells.at(side).sleep(kForever);
    turn.store(own + 1, std::memory_order_release);
    bells.at(1 - side).ring();
  }
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  CHECK(turn == kTurns);
}

TEST_CASE("a doorbell expects each announced message, whatever came unannounced") {
  const MappedDoorstep senders_view(own_doorstep().file);
  Doorbell& own = own_doorbell();
  own.note_arrival();
  CHECK_FALSE(own.expects_message());
  senders_view.bell()->announce();
  senders_view.bell()->announce();
  own.note_arrival();
  CHECK(own.expects_message());
  own.note_arrival();
  CHECK_FALSE(own.expects_message());
  senders_view.bell()->announce();
  own.forget_announcements();
  CHECK_FALSE(own.expects_message());
}

}  // namespace rmpipp::units
