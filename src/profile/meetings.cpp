#include "profile/meetings.h"

namespace rmpipp::profile {

namespace {

struct Moment {
  Era era{};
  Nanoseconds time = 0;
};

// On a master, when its latest commands left. On a slave, when the command that it runs arrived.
std::array<Moment, 64> commands_given;
std::optional<Moment> command_taken;

Moment& given(Era era) {
  return commands_given[static_cast<std::size_t>(era) % commands_given.size()];
}

void meet_by_command(Rank slave, Era era, Nanoseconds before, Nanoseconds after) {
  for (Recording& recording : recordings()) {
    if (recording.recorder == nullptr || recording.commands_met[slave] >= kMeetingLimit) continue;
    ++recording.commands_met[slave];
    const std::string key =
        "command " + std::to_string(static_cast<std::uint64_t>(era)) + " " + std::to_string(slave);
    recording.recorder->add_meeting({key, before, after});
  }
}

void meet_in_collective(Nanoseconds before, Nanoseconds after) {
  for (Recording& recording : recordings()) {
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
  if (reply.fault || comm == nullptr) return;
  if (const auto* collect = std::get_if<Collect>(&action)) {
    if (holds_everyone(*collect, *comm)) meet_in_collective(began, ended);
  } else if (std::holds_alternative<Command>(action)) {
    given(reply.era) = {reply.era, began};
  } else if (std::holds_alternative<AwaitReplies>(action)) {
    for (const Item& item : reply.items) {
      const Moment& command = given(item.era);
      if (command.era == item.era && item.outcome == Outcome::value) {
        meet_by_command(item.from, item.era, command.time, ended);
      }
    }
  } else if (std::holds_alternative<NextCommand>(action)) {
    if (command_taken) meet_by_command(comm->rank, command_taken->era, began, command_taken->time);
    command_taken.reset();
    if (reply.order && reply.order->kind == CommandKind::ask && !reply.items.empty()) {
      command_taken = {reply.items[0].era, ended};
    }
  }
}

}  // namespace rmpipp::profile
