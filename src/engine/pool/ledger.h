// A master's account of the commands whose replies it still wants.
#pragma once

#include <map>
#include <vector>

#include "engine/transport/message.h"

namespace rmpipp {

class Ledger {
 public:
  struct Entry {
    CommandKind kind = CommandKind::ask;
    Group group;
    std::vector<Rank> owed;
    std::vector<Item> replies;  // `from` is within the group
  };

  // The last command given.
  [[nodiscard]] Era era() const { return era_; }
  Era open(CommandKind kind, Group group, const std::vector<Rank>& to);

  // A reply that nobody wants any more is dropped.
  void accept(Delivery& delivery);
  // Answers in the dead slave's place. A shipment is safe with its supervisor.
  void write_off(const Death& death);

  Entry* find(Era era);
  void close(Era era) { entries_.erase(era); }

 private:
  Era era_{};
  std::map<Era, Entry> entries_;
};

}  // namespace rmpipp
