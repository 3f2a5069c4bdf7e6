#include <doctest/doctest.h>

#include "engine/pool/pending_replies.h"

namespace rmpipp {

TEST_CASE("a queue names only the commands that have replies, however many are running") {
  for (const Rank slaves : {4, 4096}) {
    constexpr ReplyQueue kMap{1};
    const auto command_of = [](Rank rank) { return CommandId{static_cast<std::uint64_t>(rank)}; };
    PendingReplies pending;
    const auto complete = [&](Rank rank, Outcome outcome) {
      Delivery delivery;
      delivery.from = rank;
      delivery.message = Completion{command_of(rank), outcome, 0, {}};
      pending.accept(delivery);
    };
    for (Rank rank = 1; rank <= slaves; ++rank) {
      pending.expect(command_of(rank), CommandKind::ask, {0, slaves + 1}, {rank},
                     rank == 1 ? kNoQueue : kMap);
    }
    complete(1, Outcome::value);
    CHECK_FALSE(pending.has_news(kMap));

    for (const Outcome outcome : {Outcome::overdue, Outcome::value}) {
      complete(2, outcome);
      CHECK(pending.has_news(kMap));
      CHECK(pending.answered(kMap) == PendingReplies::Commands{command_of(2)});
      CHECK(pending.take(pending.answered(kMap)).at(0).outcome == outcome);
      CHECK_FALSE(pending.has_news(kMap));
    }

    Death death;
    death.rank = 3;
    pending.write_off(death);
    CHECK(pending.answered(kMap) == PendingReplies::Commands{command_of(3)});

    CHECK(pending.forget(pending.members(kMap)).size() == static_cast<std::size_t>(slaves - 3));
    CHECK(pending.has_news(kMap));
    CHECK(pending.answered(kMap).empty());
    CHECK(pending.take({command_of(1)}).size() == 1);
  }
}

}  // namespace rmpipp
