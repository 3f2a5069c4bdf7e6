#include "engine/pool/ledger.h"

#include <algorithm>

namespace rmpipp {
namespace {

// False if `rank` owed nothing.
bool strike(Ledger::Entry& entry, Rank rank) {
  const auto debtor = std::find(entry.owed.begin(), entry.owed.end(), rank);
  if (debtor == entry.owed.end()) return false;
  entry.owed.erase(debtor);
  return true;
}

Item& add_reply(Ledger::Entry& entry, Era era, Rank rank) {
  Item& item = entry.replies.emplace_back();
  item.from = rank - entry.group.first;
  item.era = era;
  return item;
}

}  // namespace

Era Ledger::open(CommandKind kind, Group group, const std::vector<Rank>& to) {
  era_ = Era{static_cast<std::uint64_t>(era_) + 1};
  if (kind != CommandKind::run && kind != CommandKind::leave)
    entries_[era_] = {kind, group, to, {}};
  return era_;
}

Ledger::Entry* Ledger::find(Era era) {
  const auto entry = entries_.find(era);
  return entry == entries_.end() ? nullptr : &entry->second;
}

void Ledger::accept(Delivery& delivery) {
  auto& result = std::get<Result>(delivery.message);
  Entry* entry = find(result.era);
  if (entry == nullptr) return;
  if (result.outcome != Outcome::interim && !strike(*entry, delivery.from)) return;
  Item& item = add_reply(*entry, result.era, delivery.from);
  item.outcome = result.outcome;
  item.element = result.element;
  item.problem = std::move(delivery.problem.empty() ? result.problem : delivery.problem);
  if (!delivery.payloads.empty()) item.payload = std::move(delivery.payloads[0]);
  item.bytes = item.payload.size();
}

void Ledger::write_off(const Death& death) {
  for (auto& [era, entry] : entries_) {
    if (!strike(entry, death.rank) || entry.kind == CommandKind::ship) continue;
    Item& item = add_reply(entry, era, death.rank);
    item.outcome = Outcome::died;
    item.element = death.era == era ? death.element : 0;
    item.death = make_fault(FaultKind::slave_died, {}, {death.rank});
    item.death->deaths = {death};
  }
}

}  // namespace rmpipp
