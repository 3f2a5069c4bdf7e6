#include "transport/budget.h"
#include "units/checks.h"

namespace rmpipp::units {
namespace {

// Each of the four ranks has a credit of 10,000 bytes, which leaves room for 280,000.
struct SmallBudget {
  mpi::Comm comm;
  ActiveClock clock;
  std::vector<HostId> hosts{4};
  Channels channels{comm, hosts, {}, clock};
  Budget budget{channels, 4, 320000};
  BulkReceiver::Station station{comm, channels, 0, hosts, allocate_part, {}, {}};

  std::shared_ptr<BulkReceiver> offer(Rank from, std::size_t size) {
    const Contents contents{{{Format::raw, {{Element::raw, nullptr, size, {}}}}}, Location{}};
    auto letter = std::make_shared<BulkReceiver>(station, from, Offer{size, 1024, from}, contents);
    budget.admit(letter);
    budget.advance();
    return letter;
  }
  std::optional<Receipt> next_receipt() {
    budget.advance();
    const auto told = channels.receive();
    return told ? std::optional(std::get<Receipt>(told->frame.message)) : std::nullopt;
  }
};

}  // namespace

TEST_CASE_FIXTURE(SmallBudget, "even empty messages use up credit, and a receipt gives it back") {
  CHECK_FALSE(budget.has_credit(1, 10000));
  int sent = 0;
  for (; sent < 100 && budget.has_credit(1, 0); ++sent) budget.spend_credit(1, 0);
  CHECK((sent > 1 && sent < 100));
  CHECK(budget.has_credit(2, 9000));
  for (int i = 0; i < sent; ++i) budget.charge_credit(1, 0, false);
  budget.accept(1, next_receipt().value());
  CHECK(budget.has_credit(1, 9000));
  CHECK_FALSE(next_receipt());
}

TEST_CASE_FIXTURE(SmallBudget, "a letter is let in once it fits") {
  const auto first = offer(1, 200000);
  const auto second = offer(2, 100000);
  CHECK((first->is_started() && !second->is_started()));
  CHECK(offer(3, 50000)->is_started());
  CHECK(budget.held_back() == std::vector<Rank>{2});
  first->start();  // as a receive does
  budget.advance();
  CHECK((second->is_started() && !budget.holds_back()));
}

TEST_CASE_FIXTURE(SmallBudget, "the budget gives way to the ranks that are named, and no others") {
  const auto first = offer(1, 500000);
  const auto second = offer(2, 600000);
  budget.give_way({1});
  budget.advance();
  CHECK((first->is_started() && !second->is_started()));
  const auto third = offer(1, 200000);
  CHECK(third->is_started());

  // Once that is received, the budget is as before.
  first->start();
  third->start();
  CHECK_FALSE(offer(1, 300000)->is_started());
  CHECK(budget.held_back() == std::vector<Rank>{2});
}

TEST_CASE_FIXTURE(SmallBudget, "there is room for a command of any size while no other waits") {
  Charge queued = budget.charge_credit(2, 10, true);
  budget.accept(1, AskRoom{1000000});
  CHECK_FALSE(next_receipt());
  queued = {};
  CHECK(next_receipt().value().has_room);
}

}  // namespace rmpipp::units
