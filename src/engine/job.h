// Puts together the components of one job, and hands each message to the one that it concerns. No
// component knows of this class.
#pragma once

#include <memory>

#include "engine/checked_communicator.h"
#include "engine/detector/history.h"
#include "engine/plain/shadow.h"
#include "engine/pool/commander.h"
#include "engine/pool/farewell.h"
#include "engine/pool/master_pool.h"
#include "engine/pool/slave_pool.h"

namespace rmpipp {

class Job final : public ProgressLoop::Client {
 public:
  // Greets the other ranks of `comm`. Only a master and its spawned slaves have a `parent`, and
  // `comm` is then its two sides merged.
  Job(Context& context, ProgressLoop& loop, const History& history, mpi::Permit permit,
      mpi::Comm comm, std::optional<mpi::Comm> parent = std::nullopt);
  // The close that works on every MPI. Both sides call it.
  static void disconnect(std::unique_ptr<Job> job, mpi::Permit permit);
  // Ends a shadow. A late answer may still come, so no other communicator may take this one's
  // place.
  static mpi::Comm retire(std::unique_ptr<Job> job) { return std::move(job->comm_); }

  bool advance() override;
  void tend() override;
  [[nodiscard]] bool is_needed() const override;
  [[nodiscard]] bool needs_polling() const override;

  std::shared_ptr<Communicator> make_communicator(mpi::Permit permit, CommId id, Group group,
                                                  mpi::Comm handle);
  void become_shadow() {
    shadow_ = std::make_shared<Shadow>(context_, membership_, wire_, waiter_);
  }
  // From now on rank 0 is a master.
  void enlist(bool supervised);
  struct PoolCommunicators {
    std::shared_ptr<Communicator> with_master;
    std::shared_ptr<Communicator> of_slaves;  // null on the master, or if the world is kept
  };
  // Right after the invitations have been sent, or one has come.
  PoolCommunicators open_pool(const Open& open);
  void forget_pool();
  // Of a job without a pool: serves the others until all have finished.
  void finish();

  void set_budget(double bytes) { wire_.budget().resize(bytes); }
  bool acknowledge(const AcknowledgeDeath& told) {
    return deaths_.acknowledge(told.rank, told.pid);
  }

  // What carries out requests.
  [[nodiscard]] const Membership& membership() const { return membership_; }
  Waiter& waiter() { return waiter_; }
  Survey& survey() { return survey_; }
  Survival& survival() { return survival_; }
  Commander& commander() { return commander_; }
  MasterPool& master_pool() { return master_pool_; }
  SlavePool& slave_pool() { return slave_pool_; }
  Farewell& farewell() { return farewell_; }
  [[nodiscard]] std::weak_ptr<Shadow> shadow() const { return shadow_; }

 private:
  void route(Delivery& delivery);
  void on_deaths_changed();
  void on_unreceived(const Unread& mail);
  RankState own_state(Detail detail);

  Context& context_;
  const History& history_;
  std::optional<mpi::Comm> parent_;
  mpi::Comm comm_;
  Membership membership_;
  Generation pool_generation_{};
  Wire wire_;
  Deaths deaths_;
  Survey survey_;
  Detector detector_;
  StallWatch stall_watch_;
  Waiter waiter_;
  Survival survival_;
  Collectives collectives_;
  Mailbox mailbox_;
  Messenger messenger_;
  Commander commander_;
  MasterPool master_pool_;
  SlavePool slave_pool_;
  Farewell farewell_;
  std::shared_ptr<Shadow> shadow_;
};

}  // namespace rmpipp
