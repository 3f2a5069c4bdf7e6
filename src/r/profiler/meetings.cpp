#include "r/profiler/meetings.h"

namespace rmpipp::profile {

namespace {

struct Moment {
  CommandId command_id{};
  Nanoseconds time = 0;
};

// On a master, when its latest commands left. On a slave, when the command that it runs arrived.
std::array<Moment, 64> commands_given;
std::optional<Moment> command_taken;

Moment& given(CommandId command_id) {
  return commands_given[static_cast<std::size_t>(command_id) % commands_given.size()];
}

void meet_by_command(Rank slave, CommandId command_id, Nanoseconds before, Nanoseconds after) {
  for (RecorderSlot& recording : recordings()) {
    if (recording.recorder == nullptr || recording.commands_met[slave] >= kMeetingLimit) continue;
    ++recording.commands_met[slave];
    const std::string key = "command " + std::to_string(static_cast<std::uint64_t>(command_id)) +
                            " " + std::to_string(slave);
    recording.recorder->add_meeting({key, before, after});
  }
}

void meet_in_collective(Nanoseconds before, Nanoseconds after) {
  for (RecorderSlot& recording : recordings()) {
    if (recording.recorder == nullptr || recording.collectives_met >= kMeetingLimit) continue;
    if (recording.recorder->process().role == Role::slave) continue;
    const std::string key = "collective " + std::to_string(++recording.collectives_met);
    recording.recorder->add_meeting({key, before, after});
  }
}

// No rank leaves these before every rank has come.
bool holds_everyone(const Collect& collect, const CommInfo& comm) {
  const Fingerprint& fingerprint = collect.fingerprint;
  return collect.comm == CommNumber{0} && first_of_world() == 0 &&
         (!comm.plain || fingerprint.operation == Collective::barrier ||
          (fingerprint.operation == Collective::allreduce && fingerprint.count > 0));
}

}  // namespace

void note_meetings(const Action& action, const Reply& reply, const CommInfo* comm,
                   Nanoseconds began, Nanoseconds ended) {
  if (reply.fault() != nullptr || comm == nullptr) return;
  if (const auto* collect = std::get_if<Collect>(&action)) {
    if (holds_everyone(*collect, *comm)) meet_in_collective(began, ended);
  } else if (const auto* command_id = std::get_if<CommandId>(&reply.result)) {
    given(*command_id) = {*command_id, began};
  } else if (const auto* replies = std::get_if<SlaveReplies>(&reply.result)) {
    for (const SlaveReply& item : *replies) {
      const Moment& command = given(item.command_id);
      if (command.command_id == item.command_id && item.outcome == Outcome::value) {
        meet_by_command(item.from, item.command_id, command.time, ended);
      }
    }
  } else if (const auto* task = std::get_if<Task>(&reply.result)) {
    if (command_taken)
      meet_by_command(comm->rank, command_taken->command_id, began, command_taken->time);
    command_taken.reset();
    if (task->order.kind == CommandKind::ask) command_taken = {task->command_id, ended};
  }
}

}  // namespace rmpipp::profile
