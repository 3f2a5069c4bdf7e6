// A request or a reply on its way through a conduit.
//
// The sender writes a head, which describes every part, and then the small parts. Large parts
// stay where they are, for the receiver to map or to read in place. If there are any, the receiver
// then lists those that it could not reach, and the sender writes them too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/payload.h"
#include "link/conduit.h"
#include "link/stream.h"
#include "os/remote_memory.h"
#include "os/shared_file.h"

namespace rmpipp {

class Loan;
struct PartPlan;

using Allocator = std::function<Part(Element, std::size_t)>;

class OutgoingParcel {
 public:
  // `head` holds the message without its payloads.
  OutgoingParcel(Writer head, const std::vector<const Payload*>& payloads);
  OutgoingParcel(const OutgoingParcel&) = delete;
  OutgoingParcel& operator=(const OutgoingParcel&) = delete;
  ~OutgoingParcel() { token_ = 0; }

  // Does what can be done without waiting. True once the receiver has the parts, or has borrowed
  // them. A loan lasts as long as this parcel, so the parts must too.
  bool advance(Conduit& conduit);
  [[nodiscard]] bool wants_room() const { return !output_.empty(); }
  [[nodiscard]] bool was_out_of_reach() const { return out_of_reach_; }

 private:
  OutputQueue output_;
  std::vector<Part> large_;
  FrameReader missing_;
  bool out_of_reach_ = false;
  volatile std::uint64_t token_ = 0;  // other processes read it
};

class IncomingParcel {
 public:
  // The message without its payloads, once it is here. Read all of it, then call accept().
  Reader* poll_head(Conduit& conduit);
  void accept(const Allocator& allocate);
  // Right after accept(): leaves the parts with the sender, if they are large enough to gain by it.
  std::vector<std::weak_ptr<Loan>> borrow();
  [[nodiscard]] bool accepted() const { return stage_ != Stage::head; }

  // Does a bounded amount of work without waiting. True once the payloads are complete.
  bool advance(Conduit& conduit);
  [[nodiscard]] bool wants_room() const { return !output_.empty(); }
  // True while advance() gets on without the sender.
  [[nodiscard]] bool is_fetching() const { return stage_ == Stage::fetch; }

  struct Arrival {
    Payload payload;
    std::uint64_t size = 0;
    bool out_of_memory = false;  // the payload then has no parts
  };
  std::vector<Arrival>& arrivals() { return arrivals_; }
  // Throws what the allocator threw, unless that was std::bad_alloc.
  void rethrow() const;

 private:
  enum class Stage : std::uint8_t { head, small_parts, fetch, missing_parts };
  struct Fetch {
    std::uint64_t index = 0;  // among the large parts
    std::uint64_t address = 0;
    Part into;
    std::size_t done = 0;
  };

  void accept_part(const PartPlan& plan, Arrival& arrival, const Allocator& allocate);
  std::optional<Part> map_part(const PartPlan& plan);
  bool fetch_slice();

  Stage stage_ = Stage::head;
  FrameReader head_;
  std::optional<Reader> reader_;
  std::optional<Reader> plans_;
  std::vector<Arrival> arrivals_;
  InputQueue input_;
  OutputQueue output_;
  Origin origin_;
  bool reachable_ = false;
  std::uint64_t large_count_ = 0;
  std::vector<Fetch> fetches_;
  std::size_t next_fetch_ = 0;
  std::vector<std::uint64_t> missing_;
  std::shared_ptr<SharedFile> last_file_;
  std::exception_ptr failure_;
};

// What to tell the user of an arrival that was out of memory.
std::string describe_shortage(Rank rank, std::uint64_t size);

}  // namespace rmpipp
