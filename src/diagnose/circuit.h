// Gates, each of which opens once enough of its inputs have. The first ones stand for the ranks,
// and are open unless they are wired.
#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "protocol/rank_set.h"

namespace rmpipp {

class Circuit {
 public:
  using Gate = std::size_t;

  explicit Circuit(std::size_t ranks) : gates_(ranks + 1), open_(ranks) {}

  [[nodiscard]] Gate open() const { return open_; }
  // A rank that the circuit does not hold counts as open.
  [[nodiscard]] Gate gate_of(Rank rank) const {
    return rank >= 0 && static_cast<Gate>(rank) < open_ ? rank : open_;
  }
  // Runs share their parts, so each takes O(log P) new gates.
  Gate any_of(Group ranks) { return join(ranks, 1); }
  Gate all_of(Group ranks) { return join(ranks, 2); }

  Gate add(const std::vector<Gate>& inputs, std::size_t enough);
  void wire(Gate gate, const std::vector<Gate>& inputs, std::size_t enough);
  void settle();
  [[nodiscard]] bool is_open(Gate gate) const { return gates_[gate].lacking == 0; }

 private:
  struct Wiring {
    std::size_t lacking = 0;
    std::vector<Gate> outputs;
  };

  Gate join(Group ranks, std::size_t halves);

  std::vector<Wiring> gates_;
  Gate open_;
  std::map<std::pair<Group, std::size_t>, Gate> joined_;
};

}  // namespace rmpipp
