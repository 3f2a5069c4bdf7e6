// The taking side of a bulk transfer. Until it is started, it is only an envelope, and its sender
// waits. One that is dropped before then tells the sender so.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "transport/bulk_sender.h"
#include "transport/charge.h"

namespace rmpipp {

class BulkReceiver : public std::enable_shared_from_this<BulkReceiver> {
 public:
  // What the receivers of one rank share.
  struct Station {
    const mpi::Comm& comm;
    Channels& channels;
    Rank rank;
    const std::vector<HostId>& hosts;
    Allocator allocate;
    std::map<TransferKey, std::shared_ptr<BulkReceiver>> started;
    std::vector<TransferKey> declined;
    std::uint64_t streams_begun = 0;
  };

  BulkReceiver(Station& station, Rank origin, const Offer& offer, Contents contents);
  BulkReceiver(const BulkReceiver&) = delete;
  BulkReceiver& operator=(const BulkReceiver&) = delete;
  ~BulkReceiver();

  // Starts it, if need be. `charge` replaces the earlier one: a message that is asked for has none.
  void start(Charge charge = {});
  void located(const std::optional<Location>& location);
  // True if data has moved.
  bool advance();
  void pass_on_to(BulkSender& relay);

  [[nodiscard]] bool is_started() const { return stage_ != BulkStage::offered; }
  [[nodiscard]] bool is_done() const { return stage_ == BulkStage::done; }
  [[nodiscard]] Rank origin() const { return key_.origin; }
  [[nodiscard]] std::uint64_t size() const { return landing_.size(); }
  [[nodiscard]] bool has_dependents() const { return offer_.dependents > 0; }
  // Why the parts could not be had; empty if they could.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  // True if the R that lent the parts died before they were here.
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  // Once it is done.
  Payloads take() { return landing_.take(problem_.empty()); }

 private:
  enum class BulkStage : std::uint8_t { offered, started, locating, reading, streaming, done };

  [[nodiscard]] bool is_near(Rank rank) const;
  void ask_for_location();
  void fetch_from(Rank source, const Location* location);
  void fetch_otherwise();
  bool stream_some();
  mpi::Pending receive_chunk(std::size_t size);
  void run_out_of_memory();
  void finish();

  Station& station_;
  TransferKey key_;
  Offer offer_;
  Location at_origin_;
  Landing landing_;
  Charge charge_;
  BulkStage stage_ = BulkStage::offered;
  Rank source_;
  Tag tag_ = 0;
  Cursor asked_;
  std::list<mpi::Pending> window_;
  bool has_asked_origin_ = false;
  bool is_lost_ = false;
  std::string problem_;
};

}  // namespace rmpipp
