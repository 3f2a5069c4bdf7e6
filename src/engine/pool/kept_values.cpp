#include "engine/pool/kept_values.h"

namespace rmpipp {

void KeptValues::accept(Delivery& supplied) {
  const auto& [id, map, value, digest] = std::get<Supplied>(supplied.message);
  seen_ = id;
  if (awaited_ == value) awaited_.reset();
  if (!supplied.problem.empty()) {
    entries_[value] = {map, kNoDigest, Payload{}, std::move(supplied.problem)};
  } else if (!supplied.payloads.empty()) {
    entries_[value] = {map, digest, std::move(supplied.payloads[0]), {}};
  } else if (const auto held = entries_.find(value); held != entries_.end()) {
    held->second.map = map;
    if (held->second.digest != digest || digest == kNoDigest) entries_.erase(held);
  }
}

// A shipment is hashed only now, so that shipping costs no more for it.
KeptValues::KeptValue* KeptValues::find(const ValueName& value, const Inbox& inbox) {
  const auto held = entries_.find(value);
  if (held != entries_.end() && held->second.payload) return &held->second;
  const Payload* shipment = value.place == kGlobalPlace ? inbox.shipment(value.name) : nullptr;
  if (shipment == nullptr) {
    drop(value);
    return nullptr;
  }
  if (held != entries_.end()) return &held->second;
  return &(entries_[value] = {{}, digest_of(*shipment), {}, {}});
}

Item KeptValues::fetch(const Fetch& wanted, const Inbox& inbox) {
  if (inbox.running() == nullptr) throw Error("Only a running task can fetch from the master.");
  const Rank master = inbox.running()->from;
  const auto describe = [&] {
    Wait wait;
    wait.kind = WaitKind::messages;
    wait.needs = {{master, kAnyTag, {}, {0, job_.size()}}};
    return wait;
  };
  KeptValue* entry = find(wanted.value, inbox);
  // Without a supervisor, R has had these very vectors, and may have changed them in place.
  if (entry != nullptr && entry->map != wanted.map && !context_.host->is_supervisor()) {
    entry->digest = digest_of(*entry->payload);
  }
  for (; entry == nullptr || entry->map != wanted.map; entry = find(wanted.value, inbox)) {
    const Digest held = entry != nullptr ? entry->digest : kNoDigest;
    awaited_ = wanted.value;
    wire_.send(master, Want{job_.rank, wanted.map, wanted.value, held, seen_});
    waiter_.await([this] { return !awaited_; }, describe);
  }
  Item item =
      item_from(master, entry->payload ? *entry->payload : *inbox.shipment(wanted.value.name),
                entry->problem);
  if (!item.problem.empty()) drop(wanted.value);
  return item;
}

}  // namespace rmpipp
