#include "r/profiler/usage.h"

#include <numeric>

#include "r/profiler/recordings.h"

namespace rmpipp::profile {

namespace {

// Works out who got the payloads of a request.
class Router {
 public:
  Router(const std::vector<std::uint64_t>& given, const CommInfo& comm, Usage& usage)
      : given_(given), comm_(comm), usage_(usage) {}

  void operator()(const Send& send) { to_one(send.to, given_[0]); }
  void operator()(const StartSend& send) { to_one(send.to, given_[0]); }
  void operator()(const NextCommand& next) { to_one(next.from, given_[0]); }

  void operator()(const Collect& collect) {
    switch (collect.fingerprint.operation) {
      case Collective::gather:
      case Collective::gatherv:
      case Collective::reduce:
        if (collect.fingerprint.root != comm_.rank) to_one(collect.fingerprint.root, given_[0]);
        break;
      case Collective::scatter:
      case Collective::scatterv:
        for (std::size_t rank = 0; rank < given_.size(); ++rank) {
          if (static_cast<Rank>(rank) != comm_.rank) to_one(static_cast<Rank>(rank), given_[rank]);
        }
        break;
      default:
        to_all(given_[0]);
    }
  }

  void operator()(const Command& command) {
    if (command.kind == CommandKind::ship) usage_.name = command.name;
    if (command.to.empty() && given_.size() == 1) return to_all(given_[0]);
    const std::size_t receivers = command.to.empty() ? given_.size() : command.to.size();
    for (std::size_t i = 0; i < receivers; ++i) {
      auto rank = static_cast<Rank>(i);
      rank = command.to.empty() ? rank + (rank >= comm_.rank ? 1 : 0) : command.to[i];
      to_one(rank, given_[std::min(i, given_.size() - 1)]);
    }
  }

  void supply(const ValueName& value, const Recipients& recipients) {
    if (value.place == kGlobalPlace) usage_.name = value.name;
    for (const Rank rank : recipients.ranks) to_one(rank, given_[0]);
  }

  template <class Other>
  void operator()(const Other& /*unused*/) {}

 private:
  void to_one(Rank rank, std::uint64_t bytes) {
    if (rank >= 0) usage_.deliveries.push_back({{first_ + rank, 1}, bytes});
  }
  void to_all(std::uint64_t bytes) {
    if (comm_.size > 1) usage_.deliveries.push_back({{first_, comm_.size}, bytes});
  }

  const std::vector<std::uint64_t>& given_;
  const CommInfo& comm_;
  Usage& usage_;
  // A plain communicator is taken to hold the whole job, parents first.
  Rank first_ = comm_.plain ? 0 : first_of_world() + comm_.first;
};

}  // namespace

Usage measure(const Action& action, const std::vector<std::uint64_t>& given, const Reply& reply,
              const CommInfo* comm) {
  Usage usage;
  const auto* send = as_kind<Send>(action);
  if (reply.fault() != nullptr || (send != nullptr && send->to == kNoRank)) return usage;
  const auto* recipients = std::get_if<Recipients>(&reply.result);
  if (recipients != nullptr && recipients->ranks.empty()) return usage;
  usage.gave = std::accumulate(given.begin(), given.end(), std::uint64_t{0});
  for_each_carrier(reply, [&usage](const auto& carrier) { usage.got += carrier.payload.size(); });
  usage.same_data = std::holds_alternative<Collect>(action);
  // The far side of an intercommunicator has no ranks in this job.
  if (!given.empty() && comm != nullptr && comm->remote_size == 0) {
    Router router(given, *comm, usage);
    std::visit(router, action);
    if (recipients != nullptr) router.supply(std::get<Supply>(action).want.value, *recipients);
  }
  return usage;
}

}  // namespace rmpipp::profile
