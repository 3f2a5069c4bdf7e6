// A master's account of the commands whose replies it still wants.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "protocol/request.h"
#include "transport/wire.h"

namespace rmpipp {

class PendingReplies {
 public:
  using Commands = std::vector<CommandId>;

  struct Tally {
    std::size_t owed = 0;
    std::size_t replies = 0;
    std::vector<Death> deaths;
  };

  void expect(CommandId command_id, CommandKind kind, Group group, std::vector<Rank> from,
              ReplyQueue queue);
  // A reply that nobody wants any more is dropped.
  void accept(Delivery& delivery);
  // Answers in the dead slave's place. A shipment is safe with its supervisor.
  void write_off(const Death& death);
  void write_off(const Death& death, CommandId command_id);

  // True if a reply is in the queue, or none will come. This and answered() never look at the
  // commands that are still running, of which a map has one for each slave.
  [[nodiscard]] bool has_news(ReplyQueue queue) const;
  [[nodiscard]] Commands answered(ReplyQueue queue) const;
  [[nodiscard]] Commands members(ReplyQueue queue) const;

  [[nodiscard]] Tally tally(const Commands& commands) const;
  [[nodiscard]] Wait describe(const Commands& commands, Quorum quorum) const;
  // The replies that are here. A command that is owed no more is forgotten.
  SlaveReplies take(const Commands& commands);
  // Forgets them, and gives those that each slave still owes.
  std::map<Rank, Commands> forget(const Commands& commands);

 private:
  struct OpenCommand {
    CommandKind kind = CommandKind::ask;
    Group group;
    ReplyQueue queue = kNoQueue;
    std::vector<Rank> owed;
    SlaveReplies replies;  // `from` is within the group
    std::vector<Death> deaths;

    // False if `rank` owed nothing.
    bool strike(Rank rank);
  };
  using Entries = std::map<CommandId, OpenCommand>;

  struct Queue {
    std::size_t open = 0;
    std::set<CommandId> answered;
  };

  SlaveReply& add_reply(Entries::iterator entry, Rank rank);
  void close(Entries::iterator entry);

  Entries entries_;
  std::map<ReplyQueue, Queue> queues_;  // those with open commands
};

}  // namespace rmpipp
