// Open MPI joins a master and its spawned slaves by TCP even on one host. Rings in shared memory
// carry their fragments in a tenth of the time.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/archive.h"
#include "mpi/handles.h"
#include "os/mapping.h"

namespace rmpipp {

// One side's view of a ring in each direction. Nothing blocks.
class Rings {
 public:
  Rings(Mapping mapping, bool is_master);

  // False if there is no room just now.
  bool write(const Bytes& fragment);
  // The size of the next fragment, which is copied to `buffer`; 0 if there is none.
  std::size_t read(Bytes& buffer);

  // All ranks of `comm` call this. Gives the rings to each rank, where there are any.
  static std::vector<std::unique_ptr<Rings>> connect(MPI_Comm comm);

 private:
  struct Lane;
  struct Layout;
  struct Address;

  static std::unique_ptr<Rings> attach(const Address& address, const Address& own);

  Mapping mapping_;
  Lane* out_;
  Lane* in_;
};

}  // namespace rmpipp
