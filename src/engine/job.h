// The ranks that share a wire: an SPMD world, or a master with the slaves of one spawn. Slaves are
// parked when their pool closes, so a job can see many pools, one at a time.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/collective/assembly.h"
#include "engine/detector/judge.h"
#include "engine/detector/survey.h"
#include "engine/mailbox.h"
#include "engine/pool/deaths.h"
#include "engine/pool/inbox.h"
#include "engine/pool/ledger.h"
#include "engine/pool/neighbours.h"
#include "engine/pool/roster.h"
#include "engine/transport/wire.h"

namespace rmpipp {

class Job {
 public:
  // `parent` joins a master and its spawned slaves; `comm` is then the two sides merged.
  Job(Context& context, mpi::Comm comm, std::vector<Member> members, mpi::Comm parent = {});
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();
  // The close that works on every Open MPI. Both sides call it, and nothing afterwards.
  void disconnect();

  [[nodiscard]] Rank rank() const { return rank_; }
  // With an open pool, its slaves and their master; else all ranks.
  [[nodiscard]] Rank size() const { return pool_size_ > 0 ? pool_size_ : capacity(); }
  [[nodiscard]] Rank capacity() const { return static_cast<Rank>(members_.size()); }
  [[nodiscard]] const Member& member(Rank rank) const { return members_.at(rank); }
  [[nodiscard]] const mpi::Comm& comm() const { return comm_; }
  [[nodiscard]] bool is_spawned() const { return static_cast<bool>(parent_); }

  // The job stands behind the plain communicators of a spawn; see plain/shadow.cpp.
  void become_shadow();
  [[nodiscard]] bool is_shadow() const { return is_shadow_; }
  // Plain messages are not counted, so this rank is no evidence until they must have arrived.
  void note_plain_traffic() { plain_traffic_at_ = context_.clock.now(); }
  // Ends a shadow. A late answer may still come, so no other communicator may take this one's
  // place.
  mpi::Comm retire();

  // From now on rank 0 is a master.
  void enlist(bool supervised);
  void open_pool(Rank slaves, Epoch epoch);
  void close_pool();
  [[nodiscard]] bool has_master() const { return has_master_; }
  [[nodiscard]] bool has_pool() const { return pool_size_ > 0; }
  [[nodiscard]] bool is_slave() const { return has_master_ && rank_ != 0; }
  [[nodiscard]] bool is_supervised(Rank rank) const { return supervised_ && rank != 0; }
  // True while this rank waits for a command.
  [[nodiscard]] bool is_idle() const;
  // Some rank does not answer any more, so the job cannot end in order.
  bool is_broken = false;

  [[nodiscard]] Stamp stamp() const;
  void send(Rank to, Message message, std::vector<Payload> payloads = {});
  // To all other ranks below size().
  void announce(const Message& message);
  // Takes in messages and moves collectives on. True if more than the detector's traffic moved.
  bool advance();
  // The detector's share of each turn; see Survey::tend().
  void tend();
  RankState own_state(bool detailed);

  Assembly& add_assembly(CommId comm, Group group, mpi::Comm handle);
  void remove_assembly(CommId comm);
  void note_verdict(const std::vector<Voided>& voided);

  // A supervisor's R has died.
  void mourn(const Death& death);
  // The master's R is being told of these deaths, so later commands go to the new Rs.
  void revive(const std::vector<Death>& deaths);
  // Whether the master raises this rank's last fault too.
  [[nodiscard]] bool master_shares_fault() const { return master_shares_fault_; }
  void set_master_shares_fault(bool shares) { master_shares_fault_ = shares; }

  Context& context() { return context_; }
  Wire& wire() { return *wire_; }
  Mailbox& mailbox() { return mailbox_; }
  Survey& survey() { return survey_; }
  Judge& judge() { return judge_; }
  Deaths& deaths() { return deaths_; }
  Ledger& ledger() { return ledger_; }
  Inbox& inbox() { return *inbox_; }
  Roster& roster() { return roster_; }
  std::vector<Notice>& notices() { return notices_; }

 private:
  void dispatch(Delivery& delivery);
  void accept_letter(Delivery& delivery);
  void accept_collective(Delivery& delivery);
  void accept_death(const Death& death);
  void look_for_lost_ranks();
  void accept_revival(const Revive& revive);
  void accept_roll_call(Delivery& delivery);

  Context& context_;
  mpi::Comm parent_;
  mpi::Comm comm_;
  std::vector<Member> members_;
  Rank rank_;
  Rank pool_size_ = 0;
  bool has_master_ = false;
  bool supervised_ = false;
  bool master_shares_fault_ = false;
  bool is_shadow_ = false;
  std::optional<Seconds> plain_traffic_at_;
  Epoch epoch_{};
  Epoch pool_epoch_{};

  std::unique_ptr<Wire> wire_;
  Deaths deaths_;
  Mailbox mailbox_;
  std::map<CommId, Assembly> assemblies_;
  Survey survey_{*this};
  Judge judge_{*this};
  Ledger ledger_;
  std::unique_ptr<Inbox> inbox_;
  Roster roster_;
  Neighbours neighbours_;
  std::vector<Notice> notices_;
};

}  // namespace rmpipp
