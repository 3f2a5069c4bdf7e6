// The detector's messages. They are not counted, and overtake the others.
#pragma once

#include <cstdint>
#include <vector>

#include "protocol/collective_messages.h"

namespace rmpipp {

struct Query {
  std::uint64_t survey = 0;
  bool detailed = false;
  bool judging = false;  // the asker will deliver a verdict if there is one
  RMPIPP_FIELDS(survey, detailed, judging)
};

struct Answer {
  std::uint64_t survey = 0;
  RankState state;
  RMPIPP_FIELDS(survey, state)
};

struct Condemn {
  WaitId wait{};
  Fault fault;
  std::vector<Rank> stuck;
  std::vector<Voided> voided;
  RMPIPP_FIELDS(wait, fault, stuck, voided)
};

struct Condemned {};
struct Sentence {};

}  // namespace rmpipp
