#include "engine/transport/intake.h"

#include <algorithm>
#include <new>

#include "os/limits.h"
#include "os/teamwork.h"

namespace rmpipp {
namespace {

// For each thread. Reading more at once would keep the detector's queries waiting.
constexpr std::size_t kReadPerTurn = std::size_t{16} << 20U;

std::uint64_t total_size(const std::vector<Part>& parts) {
  std::uint64_t total = 0;
  for (const Part& part : parts) total += part.size;
  return total;
}

}  // namespace

Intake::Intake(Surroundings around, TransferKey key, Offer offer, std::vector<Part> parts, Tag tag)
    : around_(around),
      key_(key),
      offer_(std::move(offer)),
      parts_(std::move(parts)),
      tag_(tag),
      source_(offer_.provider) {
  if (source_ == key_.origin) {
    fetch_from(source_, offer_.location);
  } else if (is_near(source_)) {
    ask_for_location();
  } else if (make_room()) {
    stream_from(source_);
  }
}

bool Intake::is_near(Rank rank) const {
  return around_.host_of_rank.at(rank) == around_.host_of_rank.at(around_.rank);
}

void Intake::ask_for_location() {
  stage_ = Stage::locating;
  has_asked_origin_ = source_ == key_.origin;
  around_.channels.send(source_, kUnawaited, {}, Pull{key_, std::nullopt});
}

// The offer may have named a Loan, of which the origin then makes a copy.
void Intake::read_elsewhere() {
  if (source_ == key_.origin && !has_asked_origin_) return ask_for_location();
  stream_from(source_);
}

void Intake::located(const std::optional<Location>& location) {
  if (stage_ != Stage::locating) return;
  if (location && location->addresses.size() == parts_.size()) {
    fetch_from(source_, *location);
  } else {
    fetch_from(key_.origin, offer_.location);
  }
}

void Intake::fetch_from(Rank source, const Location& location) {
  source_ = source;
  if (is_near(source) && location.file && map(location)) return finish();
  if (!make_room()) return;
  if (!is_near(source) || location.file) return stream_from(source);
  if (!can_read(location.origin)) return read_elsewhere();
  location_ = location;
  stage_ = Stage::reading;
}

bool Intake::map(const Location& location) {
  const std::shared_ptr<SharedFile> file =
      offer_.share ? SharedFile::open(*location.file) : nullptr;
  if (!file) return false;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    parts_[i] = shared_part(file, parts_[i].element, location.addresses[i], parts_[i].size);
  }
  return true;
}

bool Intake::make_room() {
  if (parts_.front().storage) return true;
  if (offer_.share) {
    std::uint64_t size = 0;
    for (const Part& part : parts_) size = page_aligned(size) + part.size;
    file_ = SharedFile::create(size);
  }
  try {
    if (!file_ && !memory_has_room(total_size(parts_))) throw std::bad_alloc();
    std::uint64_t offset = 0;
    for (Part& part : parts_) {
      part = file_ ? shared_part(file_, part.element, offset, part.size)
                   : around_.host.allocate(part.element, part.size);
      offset = page_aligned(offset + part.size);
    }
    return true;
  } catch (const std::bad_alloc&) {
    run_out_of_memory();
    finish();
    return false;
  }
}

void Intake::run_out_of_memory() {
  problem_ = "Rank " + std::to_string(around_.rank) + " has no memory for a message of " +
             std::to_string((total_size(parts_) >> 20U) + 1) + " MiB from rank " +
             std::to_string(key_.origin) + ". Send less at a time, or give the job more memory.";
}

void Intake::stream_from(Rank source) {
  source_ = source;
  stage_ = Stage::streaming;
  asked_ = landed_ = {};
  around_.channels.send(source, kUnawaited, {}, Pull{key_, tag_});
}

bool Intake::read_some() {
  const std::size_t most = kReadPerTurn * team_size();
  const std::uint64_t until = landed_.passed + most;
  while (!landed_.at_end(parts_) && landed_.passed < until) {
    const std::size_t size = landed_.next_size(parts_, most);
    std::byte* into = parts_[landed_.part].data + landed_.offset;
    const std::uint64_t from = location_.addresses[landed_.part] + landed_.offset;
    const pid_t pid = location_.origin.pid;
    const bool is_read = file_ ? file_->fill_from(pid, from, file_->offset_of(into), size)
                               : read_remote(pid, from, into, size);
    if (!is_read || !can_read(location_.origin)) {
      read_elsewhere();
      return true;
    }
    landed_.skip(parts_, size);
  }
  if (landed_.at_end(parts_)) finish();
  return true;
}

void Intake::land(const MPI_Status& status) {
  const std::size_t size = landed_.next_size(parts_, offer_.chunk_size);
  int received = 0;
  MPI_Get_count(&status, MPI_BYTE, &received);
  if (static_cast<std::size_t>(received) != size) {
    lost_ = source_ == key_.origin;
    problem_ = "Rank " + std::to_string(source_) + " has no memory to pass a message on to rank " +
               std::to_string(around_.rank) + ". Send less at a time, or give it more memory.";
  }
  landed_.skip(parts_, size);
}

std::byte* Intake::room_for_chunk(std::size_t size) {
  std::byte* into = parts_[asked_.part].data + asked_.offset;
  if (!file_ || (waste_.empty() && file_->reserve(file_->offset_of(into), size) != nullptr)) {
    return into;
  }
  if (waste_.empty()) run_out_of_memory();
  if (waste_.size() < kChunkWindow) waste_.push_back(allocate_part({}, offer_.chunk_size));
  std::rotate(waste_.begin(), waste_.end() - 1, waste_.end());
  return waste_.front().data;
}

bool Intake::stream_some() {
  bool moved = false;
  MPI_Status status;
  while (!window_.empty() && window_.front().test(&status)) {
    land(status);
    window_.pop_front();
    moved = true;
  }
  while (window_.size() < kChunkWindow && !asked_.at_end(parts_)) {
    const std::size_t size = asked_.next_size(parts_, offer_.chunk_size);
    std::byte* into = room_for_chunk(size);
    mpi::check(MPI_Irecv(into, static_cast<int>(size), MPI_BYTE, source_, tag_, around_.comm,
                         window_.emplace_back().slot()),
               "receive a chunk");
    asked_.skip(parts_, size);
  }
  if (landed_.at_end(parts_)) finish();
  return moved;
}

bool Intake::advance() {
  if (stage_ == Stage::reading) return read_some();
  return stage_ == Stage::streaming && stream_some();
}

void Intake::finish() {
  stage_ = Stage::done;
  waste_.clear();
  around_.channels.send(key_.origin, kUnawaited, {}, Taken{key_, problem_});
  if (offer_.provider != key_.origin) {
    around_.channels.send(offer_.provider, kUnawaited, {}, Taken{key_, {}});
  }
}

}  // namespace rmpipp
