// The program's own MPI library. This one does not link to it: a preloaded library also lands in
// shells and compilers, and R loads MPI only when a package asks for it.
#pragma once

// MPICH's header leaves its functions as hidden as the compiler is told to make all.
#pragma GCC visibility push(default)
#include <mpi.h>
#pragma GCC visibility pop

#include <string>

namespace rmpipp::pmpi {

// Null if no loaded library has it.
void* find_symbol(const char* name);

// Where a call will return to, as "/path/of/file+0x12ab"; empty if that is in no file.
std::string describe_address(const void* address);

// MPI's own version of a function, such as RMPIPP_REAL(MPI_Send).
#define RMPIPP_REAL(name)                                                             \
  ([] {                                                                               \
    static const auto real =                                                          \
        reinterpret_cast<decltype(&P##name)>(::rmpipp::pmpi::find_symbol("P" #name)); \
    return real;                                                                      \
  }())

struct Constants {
  MPI_Comm world;
  MPI_Comm no_comm;
  MPI_Datatype byte;
};

// Whether the program's MPI has the kind of handles that this library was built for.
bool is_compatible();

const Constants& constants();

}  // namespace rmpipp::pmpi
