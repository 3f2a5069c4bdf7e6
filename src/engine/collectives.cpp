// A caller's wait in a collective.
#include "engine/engine.h"
#include "engine/survival.h"
#include "engine/watchdog.h"
#include "watch/explain.h"

namespace rmpipp {

std::vector<Item> Engine::collect(Communicator& comm, Fingerprint print, Payloads payloads) {
  Job& job = *comm.job;
  if (print.root != kNoRank && (print.root < 0 || print.root >= comm.group.size)) {
    const std::string problem = "There is no rank " + std::to_string(print.root) +
                                " to be the root: use 0 to " + std::to_string(comm.group.size - 1) +
                                ".";
    comm.assembly->forfeit(problem);
    throw Error(problem);
  }
  const Serial mark = job.wire().mark();
  const auto part = comm.assembly->join(std::move(print), std::move(payloads));
  survival::enrol(job, comm.handle().get(), part);
  try {
    await(
        job, [&part] { return part->stage == Participation::Stage::over; },
        [&] { return comm.assembly->describe(*part); });
  } catch (const Raised& raised) {
    comm.assembly->withdraw(*part, raised);
    linger(job, mark);
    throw;
  }
  if (!context_.host->is_supervisor()) deliver(job, mark);
  if (part->fault) {
    Fault& fault = *part->fault;
    if (fault.headline.empty()) {
      // The first death has ended the collective. Any other would end the next attempt.
      std::vector<Death> deaths = job.deaths().among(comm.group, job.rank(), job.stamp().era);
      if (job.rank() != 0 || deaths.empty()) deaths = fault.deaths;
      fault = explain_deaths(context_.call, deaths);
    }
    job.revive(fault.deaths);
    job.set_master_shares_fault(comm.group.contains(0) || !fault.deaths.empty());
    throw Raised{std::move(fault), {}};
  }
  job.inbox().forget_error();
  for (const Item& item : part->items) {
    if (!item.problem.empty()) throw Error(item.problem);
  }
  return std::move(part->items);
}

void Engine::run(Collect& collect, Payloads& payloads, Reply& reply) {
  Communicator& comm = comm_at(collect.comm);
  if (comm.job != nullptr) {
    reply.items = survival::collect_uniformly(*this, *comm.job, [&] {
      return this->collect(comm, std::move(collect.fingerprint), std::move(payloads));
    });
    return;
  }
  std::size_t bytes = 0;
  for (const Payload& payload : payloads) bytes += payload.size();
  await_members(comm, collect.fingerprint, bytes);
  const watchdog::Guard guard(
      "in " + context_.call + "()",
      "This communicator carries plain MPI, so rmpipp cannot tell which rank has not called it.",
      std::min(context_.limits.report_after, context_.limits.timeout),
      context_.limits.timeout <= context_.limits.report_after ? watchdog::Remedy::end_process
                                                              : watchdog::Remedy::report);
  reply.items = plain_collective(comm.plain.get(), collect.fingerprint, payloads, allocator());
}

void Engine::run(const Forfeit& forfeit, Payloads& /*none*/, Reply& /*reply*/) {
  Communicator& comm = comm_at(forfeit.comm);
  if (comm.job == nullptr) return;
  const Serial mark = comm.job->wire().mark();
  comm.assembly->forfeit(forfeit.reason);
  linger(*comm.job, mark);
}

}  // namespace rmpipp
