// The taking side of a bulk transfer. In order of preference it maps the provider's shared memory,
// reads the provider's memory, or has it stream chunks through MPI.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "engine/host.h"
#include "engine/transport/stock.h"

namespace rmpipp {

class Intake {
 public:
  struct Surroundings {
    Channels& channels;
    MPI_Comm comm;
    Host& host;
    Rank rank;
    const std::vector<std::int32_t>& host_of_rank;
  };

  // `parts` have sizes but no storage yet.
  Intake(Surroundings around, TransferKey key, Offer offer, std::vector<Part> parts, Tag tag);

  void located(const std::optional<Location>& location);
  // True if data has moved.
  bool advance();

  [[nodiscard]] bool done() const { return stage_ == Stage::done; }
  // Why the parts could not be had; empty if they could.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  // True if the R that lent the parts died before they were here.
  [[nodiscard]] bool is_lost() const { return lost_; }
  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] std::uint64_t landed() const { return landed_.passed; }
  [[nodiscard]] const Offer& offer() const { return offer_; }

 private:
  enum class Stage : std::uint8_t { locating, reading, streaming, done };

  [[nodiscard]] bool is_near(Rank rank) const;
  void ask_for_location();
  void read_elsewhere();
  void fetch_from(Rank source, const Location& location);
  bool map(const Location& location);
  bool make_room();
  void stream_from(Rank source);
  bool read_some();
  bool stream_some();
  std::byte* room_for_chunk(std::size_t size);
  void land(const MPI_Status& status);
  void run_out_of_memory();
  void finish();

  Surroundings around_;
  TransferKey key_;
  Offer offer_;
  std::vector<Part> parts_;
  Tag tag_;
  Stage stage_ = Stage::locating;
  Rank source_;
  Location location_;
  std::shared_ptr<SharedFile> file_;
  Cursor asked_;
  Cursor landed_;
  std::deque<mpi::Pending> window_;
  std::vector<Part> waste_;  // takes the rest of a stream for which memory ran out
  bool has_asked_origin_ = false;
  bool lost_ = false;
  std::string problem_;
};

}  // namespace rmpipp
