#include "pmpi/library.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <type_traits>

namespace rmpipp::pmpi {

namespace {

// A library that came in through dlopen(RTLD_LOCAL) is not in the global scope.
void* open_loaded_mpi() {
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t /*unused*/, void* found) {
        if (std::strstr(loaded->dlpi_name, "/libmpi.so") == nullptr &&
            std::strstr(loaded->dlpi_name, "/libmpich") == nullptr) {
          return 0;
        }
        *static_cast<const char**>(found) = loaded->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  return path == nullptr ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace

void* find_symbol(const char* name) {
  if (void* symbol = dlsym(RTLD_DEFAULT, name)) return symbol;
  void* mpi = open_loaded_mpi();
  return mpi == nullptr ? nullptr : dlsym(mpi, name);
}

std::string describe_address(const void* address) {
  Dl_info symbol{};
  link_map* file = nullptr;
  if (dladdr1(address, &symbol, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP) == 0) return "";
  std::error_code failed;
  const auto path =
      std::filesystem::canonical(file->l_name[0] == '\0' ? "/proc/self/exe" : file->l_name, failed);
  if (failed) return "";
  // One byte back is inside the call instruction, whose line is the one that the user wrote.
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << path.string() << "+0x" << std::hex
       << reinterpret_cast<std::uintptr_t>(address) - file->l_addr - 1;
  return text.str();
}

// Open MPI's handles are addresses of its variables, which have to be looked up too. MPICH's are
// plain numbers.
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable) static_cast<type>(find_symbol(#variable))

bool is_compatible() {
  return std::is_pointer_v<MPI_Comm> == (find_symbol("ompi_mpi_comm_world") != nullptr);
}

const Constants& constants() {
  static const Constants found{MPI_COMM_WORLD, MPI_COMM_NULL, MPI_BYTE};
  return found;
}

}  // namespace rmpipp::pmpi
