// A request or a reply on its way through the link's ring.
//
// It is one frame. Large payloads stay where they are, for the receiver to map or to read in place.
// It then answers with one byte, which may ask for them to be written to the ring after all.
#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "transport/landing.h"
#include "transport/layout.h"

namespace rmpipp {

class Loan;

enum class ParcelReceipt : std::uint8_t { has_parts, wants_parts };

class OutgoingParcel {
 public:
  template <class Head>
  OutgoingParcel(const Head& head, const Payloads& payloads) {
    Writer writer = begin_frame();
    writer.put(head);
    add_payloads(std::move(writer), payloads);
  }
  OutgoingParcel(const OutgoingParcel&) = delete;
  OutgoingParcel& operator=(const OutgoingParcel&) = delete;
  ~OutgoingParcel() { token_ = 0; }

  // Does what can be done without waiting. True once the receiver has the parts, or has borrowed
  // them. A loan lasts as long as this parcel, so the parts must too.
  bool advance(Ring& ring);
  [[nodiscard]] bool wants_room() const { return written_ < frame_.size() || was_out_of_reach(); }
  [[nodiscard]] bool was_out_of_reach() const { return receipt_ == ParcelReceipt::wants_parts; }

 private:
  void add_payloads(Writer writer, const Payloads& payloads);

  Bytes frame_;
  std::size_t written_ = 0;
  std::vector<Part> parts_;  // that are not in the frame
  Cursor streamed_;
  std::optional<ParcelReceipt> receipt_;
  volatile std::uint64_t token_ = 0;  // other processes read it
};

class IncomingParcel {
 public:
  // True once the frame is here, and has filled `head`.
  template <class Head>
  bool accept(Ring& ring, Head& head, Sharing sharing, const Allocator& allocate) {
    if (!frame_.take_from(ring)) return false;
    Reader reader(frame_.bytes().data(), frame_.bytes().size());
    reader.get<FrameLength>();
    reader.get(head);
    accept_payloads(reader, sharing, allocate);
    return true;
  }
  [[nodiscard]] bool accepted() const { return stage_ != ParcelStage::frame; }
  // Right after accept(): leaves the parts with the sender, if they are large enough to gain by it.
  std::vector<std::weak_ptr<Loan>> borrow();

  // Does a bounded amount of work without waiting. True once the payloads are complete.
  bool advance(Ring& ring);
  [[nodiscard]] bool wants_room() const { return stage_ == ParcelStage::answering; }
  // True while advance() gets on without the sender.
  [[nodiscard]] bool is_fetching() const { return stage_ == ParcelStage::reading; }

  // The size of payloads for which there was no memory.
  [[nodiscard]] std::optional<std::uint64_t> shortage() const { return shortage_; }
  // Throws what the allocator threw, unless that was std::bad_alloc.
  Payloads take();
  void reset();

 private:
  enum class ParcelStage : std::uint8_t { frame, reading, answering, streaming, done };

  void accept_payloads(Reader& reader, Sharing sharing, const Allocator& allocate);

  ParcelStage stage_ = ParcelStage::frame;
  FrameBuffer frame_;
  Contents contents_;
  std::optional<Landing> landing_;
  std::optional<std::uint64_t> shortage_;
  std::exception_ptr failure_;
};

// What to tell the user of a shortage.
std::string describe_shortage(Rank rank, std::uint64_t size);

}  // namespace rmpipp
