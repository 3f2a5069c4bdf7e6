#include "diagnose/circuit.h"

namespace rmpipp {

Circuit::Gate Circuit::add(const std::vector<Gate>& inputs, std::size_t enough) {
  gates_.emplace_back();
  wire(gates_.size() - 1, inputs, enough);
  return gates_.size() - 1;
}

void Circuit::wire(Gate gate, const std::vector<Gate>& inputs, std::size_t enough) {
  gates_[gate].lacking = enough;
  for (const Gate input : inputs) gates_[input].outputs.push_back(gate);
}

// NOLINTNEXTLINE(misc-no-recursion): at most once for each bit of a rank
Circuit::Gate Circuit::join(Group ranks, std::size_t halves) {
  if (ranks.size <= 1 || ranks.first < 0) return gate_of(ranks.first);
  if (const auto known = joined_.find({ranks, halves}); known != joined_.end()) {
    return known->second;
  }
  // The cut is at the roundest binary number, where other runs are cut too.
  Rank cut = ranks.end() - 1;
  while ((cut & (cut - 1)) > ranks.first) cut &= cut - 1;
  const Gate lower = join({ranks.first, cut - ranks.first}, halves);
  const Gate upper = join({cut, ranks.end() - cut}, halves);
  return joined_[{ranks, halves}] = add({lower, upper}, halves);
}

void Circuit::settle() {
  std::vector<Gate> opened;
  for (Gate gate = 0; gate < gates_.size(); ++gate) {
    if (is_open(gate)) opened.push_back(gate);
  }
  while (!opened.empty()) {
    const Gate gate = opened.back();
    opened.pop_back();
    for (const Gate output : gates_[gate].outputs) {
      if (!is_open(output) && --gates_[output].lacking == 0) opened.push_back(output);
    }
  }
}

}  // namespace rmpipp
