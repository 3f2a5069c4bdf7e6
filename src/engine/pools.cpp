#include "engine/pools.h"

#include "engine/core/watchdog.h"

namespace rmpipp {

void Pools::add(CommNumber number, Job& job, const Open& open) {
  auto [with_master, of_slaves] = job.open_pool(open);
  comms_.add(number, std::move(with_master), &job);
  comms_.add(kWorld, std::move(of_slaves), &job);
}

void Pools::remove(Job& job) {
  transfers_.forget_those_in(job.waiter());
  comms_.remove_pool(job);
  job.forget_pool();
}

PoolOpened Pools::open(const OpenPool& wanted) {
  if (jobs_.home().membership().is_slave()) {
    throw Error("A slave cannot spawn slaves of its own. Spawn on the master.");
  }
  comms_.check_unused(wanted.into);
  const auto [job, opened] = jobs_.find_crew(wanted);
  add(wanted.into, job, job.master_pool().invite(wanted));
  try {
    job.master_pool().await_ready();
  } catch (const Raised&) {
    close(job, false);
    throw;
  }
  return opened;
}

PoolClosed Pools::close(Job& job, bool finish) {
  auto [closed, failure] = job.master_pool().close(finish);
  remove(job);
  watchdog::forget();
  const Membership& crew = job.membership();
  if (crew.is_spawned && !crew.has_supervisors && !crew.is_broken) jobs_.dismiss(job);
  if (failure) throw std::move(*failure);
  return closed;
}

PoolClosed Pools::close(CommNumber comm) {
  Job* job = comms_.at(comm).job;
  if (!comms_.at(comm).comm->info.pool || job->membership().is_slave()) {
    throw Error("Only the master can close slaves, by the communicator that it spawned them on.");
  }
  return close(*job, true);
}

void Pools::close_all(bool finish) {
  if (jobs_.home().membership().is_slave()) return;
  std::optional<Raised> failure;
  for (std::size_t i = jobs_.all().size(); i-- > 0;) {
    try {
      Job& job = *jobs_.all()[i];
      if (job.membership().has_pool()) close(job, finish && !failure);
    } catch (Raised& raised) {
      failure = std::move(raised);
    }
  }
  if (failure) throw std::move(*failure);
}

void Pools::adopt() {
  if (jobs_.home().membership().has_master) return;
  Communicator& world = *comms_.at(kWorld).comm;
  if (world.info.plain) {
    throw Error("Ranks cannot become slaves under options(rmpipp.check = FALSE). Remove it.");
  }
  Fingerprint print;
  print.operation = Collective::adopt;
  world.collect(print, {});
  jobs_.home().enlist(false);
}

std::optional<Open> Pools::join() {
  Job& job = jobs_.home();
  auto open = job.slave_pool().await_invitation([&job] { return job.farewell().is_over(); });
  if (open) add(kPoolComm, job, *open);
  return open;
}

void Pools::leave() {
  Job& job = jobs_.home();
  if (!job.membership().is_slave() || !job.membership().has_pool()) return;
  job.slave_pool().leave();
  remove(job);
}

}  // namespace rmpipp
