// The communicators by the numbers that R code knows, and the requests that make one from another.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "engine/job.h"

namespace rmpipp {

class Communicators {
 public:
  struct CommEntry {
    std::shared_ptr<Communicator> comm;  // null for a slave's parent, which is merged already
    Job* job = nullptr;                  // of a plain one, its shadow or null
  };

  Communicators(const Context& context, ProgressLoop& loop) : context_(context), loop_(loop) {}

  void add(CommNumber number, std::shared_ptr<Communicator> comm, Job* job);
  void check_unused(CommNumber number) const;
  // Throws Error unless it can carry messages.
  [[nodiscard]] const CommEntry& at(CommNumber number) const;
  // The same, for a command.
  [[nodiscard]] std::pair<Job&, CheckedCommunicator&> commanded(CommNumber number) const;
  // Null unless it can.
  [[nodiscard]] const CommEntry* find(CommNumber number) const;
  [[nodiscard]] std::optional<CommInfo> describe(CommNumber number) const;

  void duplicate(const Duplicate& duplicate);
  void create_grid(const CreateGrid& grid);
  void get_parent(const GetParent& parent, const Membership& home, Job* shadow);
  void merge(const Merge& merge);
  // Not for a pool's. Gives the shadow that has lost its last communicator by this, if any.
  Job* release(const Release& release);
  // A slave loses all its communicators with its pool, and a master all of the pool's.
  void remove_pool(const Job& job);
  void clear() { entries_.clear(); }

 private:
  Communicator* derive(CommNumber from, CommNumber into, Fingerprint print, Rank size);

  const Context& context_;
  ProgressLoop& loop_;
  std::map<CommNumber, CommEntry> entries_;
};

}  // namespace rmpipp
