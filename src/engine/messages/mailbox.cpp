#include "engine/messages/mailbox.h"

#include <algorithm>

namespace rmpipp {
namespace {

constexpr std::size_t kUnreadShown = 16;
// MPI itself drops a smaller message in silence, and scripts count on that.
constexpr std::size_t kLargestDroppedQuietly = std::size_t{64} << 10U;
constexpr int kMostComplaints = 8;

std::string contents_of(Format format) {
  switch (format) {
    case Format::integer:
      return "integers (type 1)";
    case Format::real:
      return "doubles (type 2)";
    case Format::text:
    case Format::strings:
      return "text (type 3)";
    case Format::raw:
      return "raw bytes (type 4)";
    default:
      return "an R object (mpi.send.Robj, mpi.recv.Robj)";
  }
}

bool is_readable_as(Format sent, Format expected) {
  if (sent == expected || expected == Format::raw) return true;
  if (expected == Format::text) return sent == Format::strings;
  return expected == Format::serialized && sent == Format::raw;
}

Item describe(const Claim& claim, const Mail& mail) {
  Item item;
  item.from = mail.from - claim.need.group.first;
  item.tag = mail.tag;
  item.bytes = mail.payload.size();
  item.payload.format = mail.payload.format;
  return item;
}

// Empty if the mail fits the claim.
std::string misfit(const Claim& claim, const Item& item) {
  const auto subject = [&item] {
    return "The message from rank " + std::to_string(item.from) + " with tag " +
           std::to_string(item.tag) + " holds ";
  };
  if (!is_readable_as(item.payload.format, claim.expected)) {
    return subject() + contents_of(item.payload.format) + ", but this receive is for " +
           contents_of(claim.expected) + ". The message stays unread: receive it as what it is.";
  }
  const bool is_text = claim.expected == Format::text;
  const std::size_t width = size_of(element_of(claim.expected));
  const auto count = static_cast<Count>(item.bytes / width);
  if (claim.capacity == kAnyCount || count <= claim.capacity) return {};
  return subject() + std::to_string(count) + (is_text ? " bytes" : " elements") +
         ", but the buffer has room for " + std::to_string(claim.capacity) +
         ". The message stays unread: receive it into a longer buffer.";
}

Unread envelope_of(const Mail& mail) {
  return {mail.from, mail.tag, mail.comm, mail.payload.size()};
}

// True if the claim has taken the mail.
bool serve(Claim& claim, Mail& mail) {
  Item item = describe(claim, mail);
  item.problem = misfit(claim, item);
  if (!item.problem.empty()) {
    claim.refusal = std::move(item);
    return false;
  }
  mail.charge = {};
  if (mail.bulk) mail.bulk->start();
  claim.mail = std::move(mail);
  return true;
}

}  // namespace

std::optional<Item> Claim::take_item() {
  if (!mail) return refusal;
  if (mail->bulk && !mail->bulk->is_done()) return std::nullopt;
  Item item = describe(*this, *mail);
  if (mail->bulk) item.problem = mail->bulk->problem();
  item.payload = mail->bulk ? std::move(mail->bulk->take().at(0)) : std::move(mail->payload);
  return item;
}

bool Mailbox::matches(const Claim& claim, const Mail& mail) const {
  const Need& need = claim.need;
  // A receive that was meant for an earlier R of the sender does not get the new one's mail.
  return need.comm == mail.comm && (need.from == kAnySource || need.from == mail.from) &&
         (need.tag == kAnyTag || need.tag == mail.tag) &&
         (!deaths_.predates(job_.rank, claim.command_id, mail.from) ||
          deaths_.predates(job_.rank, mail.command_id, mail.from));
}

void Mailbox::deliver(Delivery& letter) {
  const auto [comm, tag] = std::get<Letter>(letter.message);
  Mail mail{letter.from,
            tag,
            comm,
            letter.stamp.command_id,
            arrived_++,
            std::move(letter.payloads.at(0)),
            std::move(letter.charge),
            std::move(letter.bulk)};
  const bool is_for_the_dead =
      deaths_.is_pending(job_.rank) || deaths_.predates(mail.from, mail.command_id, job_.rank);
  if (is_for_the_dead) return;
  for (auto next = claims_.begin(); next != claims_.end();) {
    const std::shared_ptr<Claim> claim = next->lock();
    const bool is_open = claim && claim->is_open();
    if (is_open && !matches(*claim, mail)) {
      ++next;
      continue;
    }
    next = claims_.erase(next);
    if (is_open && serve(*claim, mail)) return;
  }
  if (is_closed_ || comms_.count(comm) == 0) return complain(mail);
  by_sender_[mail.from].push_back(std::move(mail));
}

Mailbox::Found Mailbox::find(const Claim& claim) {
  const bool any = claim.need.from == kAnySource;
  const auto end = any ? by_sender_.end() : by_sender_.upper_bound(claim.need.from);
  Found oldest;
  for (auto sender = any ? by_sender_.begin() : by_sender_.lower_bound(claim.need.from);
       sender != end; ++sender) {
    Queue& queue = sender->second;
    const auto mail = std::find_if(queue.begin(), queue.end(),
                                   [&](const Mail& other) { return matches(claim, other); });
    if (mail != queue.end() && (oldest.queue == nullptr || mail->serial < oldest.mail->serial)) {
      oldest = {&queue, mail};
    }
  }
  return oldest;
}

void Mailbox::post(const std::shared_ptr<Claim>& claim) {
  const Found found = find(*claim);
  if (found.queue == nullptr) return claims_.push_back(claim);
  if (serve(*claim, *found.mail)) found.queue->erase(found.mail);
}

void Mailbox::put_back(Mail mail) {
  if (mail.serial < dropped_before_ && mail.command_id <= dropped_through_) return;
  by_sender_[mail.from].push_front(std::move(mail));
}

void Mailbox::cancel_claims(CommandId made_in) {
  for (const std::weak_ptr<Claim>& posted : claims_) {
    const std::shared_ptr<Claim> claim = posted.lock();
    if (claim && claim->is_open() && claim->command_id == made_in) {
      claim->refusal.emplace().cancelled = true;
    }
  }
}

std::optional<Item> Mailbox::peek(const Claim& claim) {
  const Found found = find(claim);
  if (found.queue == nullptr) return std::nullopt;
  return describe(claim, *found.mail);
}

void Mailbox::discard(const std::function<bool(const Mail&)>& is_void) {
  for (auto& [sender, queue] : by_sender_) queue.remove_if(is_void);
}

void Mailbox::remove_comm(CommId comm) {
  comms_.erase(comm);
  discard([this, comm](const Mail& mail) {
    if (mail.comm == comm) complain(mail);
    return mail.comm == comm;
  });
}

void Mailbox::drop_through(CommandId command_id) {
  dropped_before_ = arrived_;
  dropped_through_ = command_id;
  discard([command_id](const Mail& mail) { return mail.command_id <= command_id; });
}

void Mailbox::complain(const Mail& mail) {
  if (mail.payload.size() > kLargestDroppedQuietly && complaints_++ < kMostComplaints) {
    of_unreceived_(envelope_of(mail));
  }
}

void Mailbox::close() {
  if (!std::exchange(is_closed_, true)) complaints_ = 0;
  discard([this](const Mail& mail) {
    complain(mail);
    return true;
  });
}

std::vector<Unread> Mailbox::unread() const {
  std::vector<const Mail*> oldest;
  for (const auto& [sender, queue] : by_sender_) {
    auto mail = queue.begin();
    for (std::size_t i = 0; i < kUnreadShown && mail != queue.end(); ++i)
      oldest.push_back(&*mail++);
  }
  std::sort(oldest.begin(), oldest.end(),
            [](const Mail* left, const Mail* right) { return left->serial < right->serial; });
  oldest.resize(std::min(oldest.size(), kUnreadShown));
  std::vector<Unread> unread;
  unread.reserve(oldest.size());
  for (const Mail* mail : oldest) unread.push_back(envelope_of(*mail));
  return unread;
}

}  // namespace rmpipp
