#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "engine/plain/plain.h"
#include "engine/plain/types.h"

namespace rmpipp::plain {
namespace {

using mpi::check;

constexpr std::size_t kLongestText = std::size_t{64} << 10U;

MPI_Op operation_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum:
      return MPI_SUM;
    case Reduction::prod:
      return MPI_PROD;
    case Reduction::max:
      return MPI_MAX;
    case Reduction::min:
      return MPI_MIN;
    case Reduction::maxloc:
      return MPI_MAXLOC;
    case Reduction::minloc:
      return MPI_MINLOC;
    case Reduction::none:
      break;
  }
  throw Error("A reduction needs an operation, such as \"sum\".");
}

// Where each rank's elements lie in one buffer.
struct Shares {
  std::vector<int> counts;
  std::vector<int> offsets;
  Count total = 0;

  void add(Count count) {
    counts.push_back(as_count(count));
    offsets.push_back(as_count(total));
    total += count;
  }
  [[nodiscard]] int each() const { return counts.empty() ? 0 : counts[0]; }
};

class CollectiveCall {
 public:
  CollectiveCall(MPI_Comm comm, const Fingerprint& fingerprint, const Payloads& payloads,
                 const Allocator& allocate)
      : comm_(comm), print_(fingerprint), payloads_(payloads), allocate_(allocate) {
    if (print_.type != Format::integer && print_.type != Format::real &&
        print_.type != Format::raw) {
      throw Error(
          "This communicator carries plain MPI, so its collectives take only integers, doubles and "
          "raw bytes. Convert other values with serialize().");
    }
    int inter = 0;
    check(MPI_Comm_test_inter(comm, &inter), "describe a communicator");
    check(MPI_Comm_rank(comm, &rank_), "tell the rank");
    check((inter != 0 ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers_), "count the ranks");
    root_ = print_.root == kThisRoot ? MPI_ROOT : peer_of(print_.root);
    is_root_ = inter != 0 ? print_.root == kThisRoot : print_.root == rank_;
    is_member_ = inter == 0 || print_.root >= 0;
  }

  Items broadcast() {
    Part data = is_root_ ? operand() : room(is_member_ ? known(print_.count) : 0);
    check(MPI_Bcast(data.data, count_of(data), type_, root_, comm_), "broadcast");
    return one_item(is_member_ && !is_root_, std::move(data));
  }

  Items gather(bool to_all, bool varying) {
    const Part own = to_all || is_member_ ? operand() : Part{};
    const int count = count_of(own);
    Shares shares;
    if (to_all || is_root_) shares = gathered(varying, count);
    const Part all = allocate_part(element_, static_cast<std::size_t>(shares.total) * width_);
    const int* counts = shares.counts.data();
    const int* offsets = shares.offsets.data();
    if (to_all) {
      check(varying
                ? MPI_Allgatherv(own.data, count, type_, all.data, counts, offsets, type_, comm_)
                : MPI_Allgather(own.data, count, type_, all.data, shares.each(), type_, comm_),
            "gather to all ranks");
    } else {
      check(
          varying
              ? MPI_Gatherv(own.data, count, type_, all.data, counts, offsets, type_, root_, comm_)
              : MPI_Gather(own.data, count, type_, all.data, shares.each(), type_, root_, comm_),
          "gather");
    }
    Items items;
    for (std::size_t i = 0; i < shares.counts.size(); ++i) {
      Part piece = all;
      piece.data += static_cast<std::size_t>(offsets[i]) * width_;
      piece.size = static_cast<std::size_t>(counts[i]) * width_;
      items.push_back(item_of(static_cast<Rank>(i), std::move(piece)));
    }
    return items;
  }

  Items scatter(bool varying) {
    Shares shares;
    Payload pieces;
    if (is_root_) {
      expect_one_for_each(payloads_.size());
      for (const Payload& payload : payloads_) {
        pieces.parts.push_back(join_parts(payload));
        shares.add(count_of(pieces.parts.back()));
        if (!varying && shares.counts.back() != shares.each()) {
          throw Error("The pieces of a scatter differ in length. Use mpi.scatterv().");
        }
      }
    }
    const Part all = join_parts(pieces);
    Part own = room(is_member_ ? own_share(shares) : 0);
    if (!is_root_ && !payloads_.empty()) {
      // The caller's buffer may be longer than its share, and keeps its tail.
      const Part buffer = operand();
      std::copy_n(buffer.data, std::min(buffer.size, own.size), own.data);
    }
    check(varying ? MPI_Scatterv(all.data, shares.counts.data(), shares.offsets.data(), type_,
                                 own.data, count_of(own), type_, root_, comm_)
                  : MPI_Scatter(all.data, shares.each(), type_, own.data, count_of(own), type_,
                                root_, comm_),
          "scatter");
    return one_item(is_member_, std::move(own));
  }

  Items reduce(bool to_all) {
    if (print_.type == Format::raw) throw Error("Only integers and doubles can be reduced.");
    const Part own = operand();
    const bool gets_result = to_all || is_root_;
    const bool located =
        print_.reduction == Reduction::maxloc || print_.reduction == Reduction::minloc;
    Part result = room(gets_result ? Count{count_of(own)} * (located ? 2 : 1) : 0);
    if (!located) {
      reduce(to_all, own.data, result.data, count_of(own), type_);
    } else if (print_.type == Format::real) {
      reduce_located<double>(to_all, own, result, MPI_DOUBLE_INT);
    } else {
      reduce_located<int>(to_all, own, result, MPI_2INT);
    }
    return one_item(gets_result, std::move(result));
  }

 private:
  void reduce(bool to_all, const void* from, void* into, int count, MPI_Datatype type) {
    MPI_Op operation = operation_of(print_.reduction);
    check(to_all ? MPI_Allreduce(from, into, count, type, operation, comm_)
                 : MPI_Reduce(from, into, count, type, operation, root_, comm_),
          "reduce");
  }

  template <class T>
  void reduce_located(bool to_all, const Part& own, const Part& result, MPI_Datatype type) {
    struct Pair {
      T value;
      int rank;
    };
    std::vector<Pair> given(own.size / sizeof(T), Pair{0, rank_});
    std::vector<Pair> found(given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      std::memcpy(&given[i].value, own.data + i * sizeof(T), sizeof(T));
    }
    reduce(to_all, given.data(), found.data(), count_of(own), type);
    auto* out = reinterpret_cast<T*>(result.data);
    for (std::size_t i = 0; i < result.size / sizeof(T); i += 2) {
      out[i] = found[i / 2].value;
      out[i + 1] = static_cast<T>(found[i / 2].rank);
    }
  }

  [[nodiscard]] Shares gathered(bool varying, int own_count) const {
    Shares shares;
    if (varying) {
      expect_one_for_each(print_.counts.size());
      for (const Count count : print_.counts) shares.add(known(count));
    } else {
      for (int i = 0; i < peers_; ++i) shares.add(print_.count >= 0 ? print_.count : own_count);
    }
    return shares;
  }

  [[nodiscard]] Count own_share(const Shares& shares) const {
    if (is_root_) return shares.counts[static_cast<std::size_t>(rank_)];
    return known(print_.count >= 0 ? print_.count : print_.own_count);
  }

  void expect_one_for_each(std::size_t size) const {
    if (size == static_cast<std::size_t>(peers_)) return;
    throw Error("This collective needs one count for each of the " + std::to_string(peers_) +
                " ranks, but has " + std::to_string(size) + ".");
  }

  static Count known(Count count) {
    if (count >= 0) return count;
    throw Error(
        "This communicator carries plain MPI, so each rank must pass a buffer of the length that "
        "it will receive.");
  }

  [[nodiscard]] Part operand() const { return join_parts(payloads_.at(0)); }
  [[nodiscard]] int count_of(const Part& part) const { return plain::count_of(part, print_.type); }
  [[nodiscard]] Part room(Count count) const {
    Part part = allocate_(element_, static_cast<std::size_t>(count) * width_);
    // Old scripts broadcast a short string into a wider buffer, and read up to the first zero.
    if (element_ == Element::raw)
      std::fill_n(part.data, std::min(part.size, kLongestText), std::byte{0});
    return part;
  }

  [[nodiscard]] Item item_of(Rank from, Part data) const {
    return item_from(from, {print_.type, {std::move(data)}});
  }

  [[nodiscard]] Items one_item(bool wanted, Part data) const {
    if (!wanted) return {};
    return {item_of(print_.root, std::move(data))};
  }

  MPI_Comm comm_;
  const Fingerprint& print_;
  const Payloads& payloads_;
  const Allocator& allocate_;
  Element element_ = element_of(print_.type);
  std::size_t width_ = size_of(element_);
  MPI_Datatype type_ = datatype_of(print_.type);
  int rank_ = 0;
  int peers_ = 0;
  int root_ = 0;
  bool is_root_ = false;
  bool is_member_ = false;  // of the group that gives to the root or gets from it
};

}  // namespace

Items collect(mpi::Permit /*permit*/, const mpi::Comm& handle, const Fingerprint& fingerprint,
              const Payloads& payloads, const Allocator& allocate) {
  MPI_Comm comm = mpi::native(handle);
  const Collective operation = fingerprint.operation;
  const auto call = [&] { return CollectiveCall(comm, fingerprint, payloads, allocate); };
  switch (operation) {
    case Collective::barrier:
      check(MPI_Barrier(comm), "pass a barrier");
      return {};
    case Collective::broadcast:
      return call().broadcast();
    case Collective::gather:
    case Collective::gatherv:
      return call().gather(false, operation == Collective::gatherv);
    case Collective::allgather:
    case Collective::allgatherv:
      return call().gather(true, operation == Collective::allgatherv);
    case Collective::scatter:
    case Collective::scatterv:
      return call().scatter(operation == Collective::scatterv);
    case Collective::reduce:
    case Collective::allreduce:
      return call().reduce(operation == Collective::allreduce);
    default:
      return {};  // the others move no data
  }
}

}  // namespace rmpipp::plain
