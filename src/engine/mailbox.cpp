#include "engine/mailbox.h"

#include <algorithm>

namespace rmpipp {
namespace {

constexpr std::size_t kUnreadShown = 16;

std::string name_of(Format format) {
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
    return subject() + name_of(item.payload.format) + ", but this receive is for " +
           name_of(claim.expected) + ". The message stays unread: receive it as what it is.";
  }
  const bool is_text = claim.expected == Format::text;
  const std::size_t width = size_of(element_of(claim.expected));
  const auto count = static_cast<Count>(item.bytes / width);
  if (claim.capacity == kAnyCount || count <= claim.capacity) return {};
  return subject() + std::to_string(count) + (is_text ? " bytes" : " elements") +
         ", but the buffer has room for " + std::to_string(claim.capacity) +
         ". The message stays unread: receive it into a longer buffer.";
}

// Ends the claim. True if that has used the mail up.
bool serve(Claim& claim, Mail& mail) {
  Item& item = claim.item.emplace(describe(claim, mail));
  item.problem = mail.problem.empty() ? misfit(claim, item) : mail.problem;
  if (item.problem.empty()) item.payload = std::move(mail.payload);
  return item.problem.empty() || !mail.problem.empty();
}

}  // namespace

bool Mailbox::matches(const Claim& claim, const Mail& mail) const {
  const Need& need = claim.need;
  return need.comm == mail.comm && (need.from == kAnySource || need.from == mail.from) &&
         (need.tag == kAnyTag || need.tag == mail.tag) && same_life_(claim, mail);
}

void Mailbox::deliver(Mail mail) {
  for (auto next = claims_.begin(); next != claims_.end();) {
    const std::shared_ptr<Claim> claim = next->lock();
    const bool is_open = claim && !claim->item;
    if (is_open && !matches(*claim, mail)) {
      ++next;
      continue;
    }
    next = claims_.erase(next);
    if (is_open && serve(*claim, mail)) return;
  }
  mail.serial = arrived_++;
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

bool Mailbox::has_claim_on(CommId comm) const {
  return std::any_of(claims_.begin(), claims_.end(), [comm](const std::weak_ptr<Claim>& posted) {
    const std::shared_ptr<Claim> claim = posted.lock();
    return claim && !claim->item && claim->need.comm == comm;
  });
}

std::optional<Item> Mailbox::peek(const Claim& claim) {
  const Found found = find(claim);
  if (found.queue == nullptr) return std::nullopt;
  return describe(claim, *found.mail);
}

void Mailbox::discard(const std::function<bool(const Mail&)>& is_void) {
  for (auto& [sender, queue] : by_sender_) queue.remove_if(is_void);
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
  for (const Mail* mail : oldest) {
    unread.push_back({mail->from, mail->tag, mail->comm, mail->payload.size()});
  }
  return unread;
}

}  // namespace rmpipp
