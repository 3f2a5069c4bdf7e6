// Moves the payloads of a communicator's collectives that are too large to ride with the agreement:
// by a reduction algorithm, by MPI's own broadcast or gather, or as one message for each taker.
#pragma once

#include <map>
#include <vector>

#include "engine/collective/participation.h"
#include "engine/core/context.h"
#include "transport/wire.h"

namespace rmpipp {

class Mover {
 public:
  Mover(const Context& context, const Membership& job, Wire& wire, CommId comm, Group group,
        const mpi::Comm& handle);

  // Gives `part` its payloads, to ride or to move later. Throws std::bad_alloc.
  void load(Participation& part, Payloads payloads) const;
  // After the Go. The items of `part` have empty places for what is to come.
  void start(Participation& part, const Bulk& bulk);
  void accept_piece(Delivery& delivery);
  // True if data has moved. Ends `part` once all has.
  bool advance(Participation& part);
  // The ranks of the job that `part` may need.
  [[nodiscard]] std::vector<Rank> peers_of(const Participation& part) const;

 private:
  [[nodiscard]] bool is_for_mpi(const Fingerprint& print) const;
  void send_pieces(const Participation& part);

  const Context& context_;
  const Membership& job_;
  Wire& wire_;
  CommId comm_;
  Group group_;
  Rank rank_;  // within the group
  const mpi::Comm& handle_;
  bool spans_hosts_;
  reduce::Choices choices_;
  std::multimap<std::uint64_t, Item> pieces_;  // by round; they can overtake the Go
};

}  // namespace rmpipp
