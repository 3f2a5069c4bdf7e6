#include "engine/detector/history.h"

#include "os/clock.h"

namespace rmpipp {

void History::record(const Request& request, Seconds at) {
  const Action& action = request.action;
  if (is_one_of<Describe, NextCommand, Interim, AwaitReplies, AcknowledgeDeath>(action)) return;
  Entry& entry = entries_[count_++ % entries_.size()];
  entry.call = request.call;
  entry.at = at;
  entry.failed = false;
  const auto aim = [&entry](Direction direction, Rank peer, Tag tag) {
    entry.direction = direction;
    entry.peer = peer;
    entry.tag = tag;
  };
  aim(Direction::none, kNoRank, kAnyTag);
  if (const auto* send = as_kind<Send>(action)) {
    aim(Direction::to, send->to, send->tag);
  } else if (const auto* receive = as_kind<Receive>(action)) {
    aim(Direction::from, receive->from, receive->tag);
  } else if (const auto* probe = std::get_if<Probe>(&action)) {
    aim(Direction::from, probe->from, probe->tag);
  } else if (const auto* collect = std::get_if<Collect>(&action)) {
    if (collect->fingerprint.root >= 0) aim(Direction::root, collect->fingerprint.root, kAnyTag);
  }
}

void History::mark_failed() {
  if (count_ > 0) entries_[(count_ - 1) % entries_.size()].failed = true;
}

std::string History::detail_of(const Entry& entry) {
  const std::string peer = entry.peer == kAnySource ? "any rank" : std::to_string(entry.peer);
  const std::string tag = entry.tag == kAnyTag ? "any tag" : "tag " + std::to_string(entry.tag);
  switch (entry.direction) {
    case Direction::to:
      return "to " + peer + ", " + tag;
    case Direction::from:
      return "from " + peer + ", " + tag;
    case Direction::root:
      return "root " + peer;
    default:
      return "";
  }
}

std::vector<PastOperation> History::recent() const {
  std::vector<PastOperation> operations;
  const Seconds now = monotonic_now();
  for (std::size_t i = count_ - std::min(count_, entries_.size()); i < count_; ++i) {
    const Entry& entry = entries_[i % entries_.size()];
    operations.push_back({entry.call, detail_of(entry), now - entry.at, entry.failed});
  }
  return operations;
}

}  // namespace rmpipp
