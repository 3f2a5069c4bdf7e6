#include "r/profiler/recordings.h"

#include <Rinternals.h>
#include <pthread.h>

#include <cstdlib>
#include <memory>

#include "mpi/comm.h"
#include "profile/profile_file.h"
#include "r/profiler/hooks.h"

namespace rmpipp::profile {

namespace {

enum Purpose : std::uint8_t { kFile, kBlock };

std::array<RecorderSlot, 2> slots;
std::unique_ptr<ProfileFile> file;  // its destructor finishes the file when R exits
std::unique_ptr<Recorder> block;
std::int32_t parents = 0;

void fill(Purpose slot, Recorder* recorder) {
  slots[slot] = {recorder, 0, {}, slot == kBlock};
  recording = slots[kFile].recorder != nullptr || slots[kBlock].recorder != nullptr;
}

// The file and its thread are the parent's.
void forget_in_forked_child() {
  [[maybe_unused]] const ProfileFile* inherited = file.release();
  slots[kFile].recorder = slots[kBlock].recorder = nullptr;
  recording = false;
}

std::string wanted_folder() {
  SEXP option = Rf_GetOption1(Rf_install("rmpipp.profile"));
  if (Rf_isString(option) == TRUE && XLENGTH(option) == 1 && STRING_ELT(option, 0) != NA_STRING) {
    return R_ExpandFileName(CHAR(STRING_ELT(option, 0)));
  }
  const char* variable = std::getenv("RMPIPP_PROFILE");
  return variable == nullptr ? "" : R_ExpandFileName(variable);
}

Identity identity_in(const CommInfo& comm) {
  Identity identity{parents + comm.rank, comm.pool ? Role::slave : Role::rank, launchers_run()};
  // Slaves are launched apart from their master.
  if (!comm.plain) identity.run = comm.members[0].host + "-" + std::to_string(comm.members[0].pid);
  return identity;
}

}  // namespace

std::array<RecorderSlot, 2>& recordings() { return slots; }

std::int32_t first_of_world() { return parents; }

void start_from_environment(const CommInfo& comm) {
  static bool asked = false;
  if (std::exchange(asked, true)) return;
  try {
    if (!comm.pool) parents = mpi::count_parents();
    const std::string folder = wanted_folder();
    if (folder.empty()) return;
    file = std::make_unique<ProfileFile>(folder, identity_in(comm));
    pthread_atfork(nullptr, nullptr, forget_in_forked_child);
    fill(kFile, &file->recorder());
  } catch (const std::exception& error) {
    REprintf("rmpipp: %s\n", error.what());
  }
}

void flush_file() {
  if (file) file->write(Progress::running);
}

void close_file() {
  fill(kFile, nullptr);
  file.reset();
}

void start_block(std::int32_t rank, Role role) {
  if (block) throw Error("mpi_profile() is running already. Remove the inner or the outer call.");
  block = std::make_unique<Recorder>(Identity{parents + rank, role, {}});
  fill(kBlock, block.get());
}

void restart_block() {
  if (block) block->restart();
}

std::string stop_block() {
  fill(kBlock, nullptr);
  const std::unique_ptr<Recorder> stopped = std::move(block);
  if (!stopped) return "";
  const auto [log, balance] = stopped->take();
  const Process& process = stopped->process();
  return format_header(process) + format_log(process, log) +
         format_balance(process, balance, Progress::finished);
}

}  // namespace rmpipp::profile
