#include "engine/messages/mailbox.h"
#include "units/checks.h"

namespace rmpipp::units {
namespace {

// The tests tell messages apart by their sizes.
using Sizes = std::vector<std::uint64_t>;

struct OpenMailbox {
  mpi::Comm comm;
  ActiveClock clock;
  Membership job;
  Wire wire{comm, clock, {std::vector<HostId>(4), {}, allocate_part, 1024, 1e6}};
  Deaths deaths{job, wire, [] {}};
  Sizes complaints;
  Mailbox mailbox{job, deaths, [this](const Unread& mail) { complaints.push_back(mail.bytes); }};

  OpenMailbox() { mailbox.add_comm({}); }

  void deliver(Rank from, Tag tag, std::size_t size, CommandId command_id = {}, CommId on = {}) {
    Delivery letter;
    letter.from = from;
    letter.stamp.command_id = command_id;
    letter.message = Letter{on, tag};
    letter.payloads = {{Format::integer, {allocate_part(Element::integer, size)}}};
    mailbox.deliver(letter);
  }
  std::shared_ptr<Claim> post(Rank from, Tag tag, Format format = Format::integer,
                              Count capacity = kAnyCount, CommandId command_id = {}) {
    auto claim = std::make_shared<Claim>(Claim{{from, tag, {}, {}}, command_id, format, capacity});
    mailbox.post(claim);
    return claim;
  }
  static std::uint64_t size_got(const std::shared_ptr<Claim>& claim) {
    return claim->take_item().value().payload.size();
  }
  [[nodiscard]] Sizes unread() const {
    Sizes sizes;
    for (const Unread& mail : mailbox.unread()) sizes.push_back(mail.bytes);
    return sizes;
  }
};

}  // namespace

TEST_CASE_FIXTURE(OpenMailbox, "a receive takes the oldest mail that matches") {
  mailbox.add_comm(CommId{9});
  deliver(1, 5, 20, {}, CommId{9});
  deliver(2, 5, 4);
  deliver(1, 5, 8);
  deliver(1, 6, 12);
  deliver(1, 5, 16);
  CHECK(size_got(post(1, 6)) == 12);
  CHECK(size_got(post(kAnySource, 5)) == 4);
  CHECK(size_got(post(1, kAnyTag)) == 8);
  CHECK(post(2, kAnyTag)->is_open());
  CHECK(unread() == Sizes{20, 16});
  mailbox.remove_comm(CommId{9});
  deliver(1, 5, 24, {}, CommId{9});
  CHECK(unread() == Sizes{16});
}

TEST_CASE_FIXTURE(OpenMailbox, "mail goes to the oldest receive that is still wanted") {
  post(1, 5);
  const auto cancelled = post(1, 5, Format::integer, kAnyCount, CommandId{3});
  const auto first = post(kAnySource, kAnyTag);
  const auto second = post(1, 5);
  mailbox.cancel_claims(CommandId{3});
  deliver(1, 5, 4);
  deliver(1, 5, 8);
  CHECK(cancelled->take_item().value().cancelled);
  CHECK(Sizes{size_got(first), size_got(second)} == Sizes{4, 8});
}

TEST_CASE_FIXTURE(OpenMailbox, "mail that does not fit a receive stays unread") {
  const auto early = post(1, 5, Format::real);
  deliver(1, 5, 12);
  CHECK(contains(early->take_item().value().problem, "holds integers (type 1), but this receive"));
  CHECK(contains(post(1, 5, Format::integer, 2)->take_item().value().problem,
                 "holds 3 elements, but the buffer has room for 2"));
  CHECK(size_got(post(1, 5, Format::integer, 3)) == 12);
}

TEST_CASE_FIXTURE(OpenMailbox, "mail that is put back is the oldest again, unless its R is gone") {
  deliver(1, 5, 4, CommandId{1});
  deliver(1, 5, 8, CommandId{1});
  deliver(1, 5, 12, CommandId{2});
  mailbox.put_back(std::move(post(1, 5)->mail.value()));
  const auto again = post(1, 5);
  CHECK(again->mail.value().payload.size() == 4);
  mailbox.drop_through(CommandId{1});
  mailbox.put_back(std::move(again->mail.value()));
  CHECK(unread() == Sizes{12});
}

TEST_CASE_FIXTURE(OpenMailbox, "a closed mailbox serves posted receives, and names large losses") {
  const auto posted = post(1, 6);
  deliver(1, 5, 65536);
  deliver(1, 5, 65540);
  mailbox.close();
  deliver(1, 6, 70000);
  deliver(2, 5, 80000);
  CHECK(size_got(posted) == 70000);
  CHECK(complaints == Sizes{65540, 80000});
  CHECK(unread().empty());
}

}  // namespace rmpipp::units
