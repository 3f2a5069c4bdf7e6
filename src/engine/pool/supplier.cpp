#include "engine/pool/supplier.h"

#include <algorithm>

namespace rmpipp {

void Supplier::accept(Want want) {
  if (!try_to_meet(want)) wants_.push_back(std::move(want));
}

Want Supplier::take_want() {
  Want want = std::move(wants_.front());
  wants_.pop_front();
  return want;
}

// True if the value is on its way already, or the slave need only hear that its own is current.
bool Supplier::try_to_meet(const Want& want) {
  const auto found = records_.find(want.value);
  if (found == records_.end() || found->second.map != want.map) return false;
  Holding& record = found->second;
  const auto holder = record.holders.find(want.rank);
  if (holder != record.holders.end() && holder->second > want.seen) return true;
  if (want.held != record.digest) return false;
  record.holders[want.rank] = last_ = after(last_);
  wire_.send(want.rank, Supplied{last_, want.map, want.value, record.digest});
  return true;
}

// What one host reads may be its own piece of the data. What a second reads too, all probably will,
// and a tree gets it there faster. Only a supervisor is sure to take in what it has not asked for.
std::vector<Rank> Supplier::receivers_for(Rank asker, Group group, const Holding& record) const {
  std::vector<Rank> receivers{asker};
  for (Rank rank = group.first; group.contains(rank); ++rank) {
    if (rank != asker && job_.is_supervised(rank) && record.holders.count(rank) == 0 &&
        (record.sendings > 0 || job_.hosts[rank] == job_.hosts[asker])) {
      receivers.push_back(rank);
    }
  }
  return receivers;
}

Recipients Supplier::supply(Group group, const Supply& supply, Payloads payloads) {
  const Want& want = supply.want;
  Holding& record = records_[want.value];
  if (record.digest != supply.digest) record = {{}, supply.digest};
  if (std::exchange(record.map, want.map) != want.map) {
    record.sendings = 0;
    record.first = after(last_);
  }
  const Serial mark = wire_.mark();
  Recipients recipients;
  if (!try_to_meet(want)) {
    // A shipment has taken the value's place there, and so probably on the others.
    if (record.holders.count(want.rank) > 0) {
      for (auto next = record.holders.begin(); next != record.holders.end();) {
        next = next->second < record.first ? record.holders.erase(next) : std::next(next);
      }
    }
    const std::vector<Rank> to = receivers_for(want.rank, group, record);
    ++record.sendings;
    last_ = after(last_);
    for (const Rank rank : to) {
      record.holders[rank] = last_;
      recipients.ranks.push_back(rank - group.first);
    }
    wire_.multicast(to, Supplied{last_, want.map, want.value, record.digest}, std::move(payloads),
                    job_.is_supervised(want.rank) ? Fanout::shared : Fanout::flat);
  }
  const auto is_met = [this](const Want& other) { return try_to_meet(other); };
  wants_.erase(std::remove_if(wants_.begin(), wants_.end(), is_met), wants_.end());
  waiter_.deliver(wire_.since(mark));
  return recipients;
}

void Supplier::discard(const ValueName& value) {
  const auto found = records_.find(value);
  if (found == records_.end()) return;
  records_.erase(found);
  // Any slave may still hold an earlier value.
  const Serial mark = wire_.mark();
  last_ = after(last_);
  wire_.announce(job_.size(), Supplied{last_, {}, value, kNoDigest});
  waiter_.linger(mark);
}

void Supplier::clear() {
  wants_.clear();
  records_.clear();
}

}  // namespace rmpipp
