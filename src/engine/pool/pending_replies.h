// A master's account of the commands whose replies it still wants.
#pragma once

#include <map>
#include <vector>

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

  void expect(CommandId command_id, CommandKind kind, Group group, std::vector<Rank> from);
  // A reply that nobody wants any more is dropped.
  void accept(Delivery& delivery);
  // Answers in the dead slave's place. A shipment is safe with its supervisor.
  void write_off(const Death& death);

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
    std::vector<Rank> owed;
    SlaveReplies replies;  // `from` is within the group
    std::vector<Death> deaths;

    // False if `rank` owed nothing.
    bool strike(Rank rank);
    SlaveReply& add_reply(CommandId command_id, Rank rank);
  };

  std::map<CommandId, OpenCommand> entries_;
};

}  // namespace rmpipp
