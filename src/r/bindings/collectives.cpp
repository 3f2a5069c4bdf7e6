// Bindings for the collectives that move vectors. On an intercommunicator, the ranks on the root's
// side name no rank as the root, and neither give nor get a piece.
#include <Rcpp/Lightest>
#include <numeric>

#include "r/arguments/joining.h"
#include "r/arguments/typed.h"
#include "r/arguments/typed_vector.h"
#include "r/codec/attributes.h"

using namespace rmpipp;
using namespace rmpipp::calls;

namespace {

bool is_bare(SEXP value, Format type) {
  return static_cast<SEXPTYPE>(TYPEOF(value)) == r_type_of(type) &&
         codec::summarise_attributes(value).count == 0;
}

void check_room(const Buffer& buffer, const Fingerprint& print, const Peers& peers) {
  const Count needed = print.counts.empty()
                           ? print.count * peers.count()
                           : std::accumulate(print.counts.begin(), print.counts.end(), Count{0});
  if (buffer.capacity() == kAnyCount || needed <= buffer.capacity()) return;
  throw Error("`rdata` has room for " + std::to_string(buffer.capacity()) + " elements, but " +
              std::to_string(needed) + " will arrive.");
}

}  // namespace

// [[Rcpp::export(rng = false)]]
int cpp_barrier(SEXP comm) {
  session::perform("mpi.barrier", Collect{Peers(comm).number(), {}});
  return 1;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_broadcast(SEXP described, SEXP type, SEXP root, SEXP comm) {
  const Peers peers(comm);
  SEXP x = Buffer::value_of(described);
  TypedVector typed;
  Items items = join("mpi.bcast", peers, [&](Fingerprint& print, Payloads& payloads) {
    typed = TypedVector(equals(type, 5) ? Format::real : check_type(type), peers);
    print.operation = Collective::broadcast;
    print.root = peers.check_root(root, "rank");
    print.type = typed.wire_type();
    if (peers.is_root(print.root)) payloads.push_back(typed.pack(x));
    print.count = payloads.empty() ? typed.room(x) : typed.count(payloads[0]);
  });
  const Payloads arrived = payloads_of(items);
  if (arrived.empty()) return is_bare(x, typed.type()) ? x : typed.unpack({typed.pack(x)});
  if (static_cast<SEXPTYPE>(TYPEOF(x)) != r_type_of(typed.type())) return typed.unpack(arrived);
  const Rcpp::Shield<SEXP> filled(typed.fill(Buffer(described, typed.type(), "x"), arrived));
  return is_bare(filled, typed.type()) ? SEXP{filled} : typed.unpack({typed.pack(filled)});
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_gather(SEXP x, SEXP type, SEXP described, SEXP counts, SEXP root, SEXP comm, bool to_all,
                bool varies) {
  const char* to_root_call = varies ? "mpi.gatherv" : "mpi.gather";
  const char* to_all_call = varies ? "mpi.allgatherv" : "mpi.allgather";
  const Peers peers(comm);
  TypedVector typed;
  std::optional<Buffer> buffer;
  const auto prepare = [&](Fingerprint& print, Payloads& payloads) {
    typed = TypedVector(check_type(type), peers);
    if (to_all) {
      print.operation = varies ? Collective::allgatherv : Collective::allgather;
    } else {
      print.operation = varies ? Collective::gatherv : Collective::gather;
      print.root = peers.check_root(root, "root");
    }
    print.type = typed.wire_type();
    Payload own = typed.pack(x);
    print.own_count = typed.count(own);
    if (!varies) print.count = print.own_count;
    if (to_all || print.root >= 0) payloads.push_back(std::move(own));
    if (!to_all && !peers.is_root(print.root)) return;
    if (varies && typed.is_counted()) print.counts = check_counts(counts, peers, "rcounts");
    check_room(buffer.emplace(described, typed.type(), "rdata"), print, peers);
  };
  Items items = join(to_all ? to_all_call : to_root_call, peers, prepare);
  return buffer ? typed.fill(*buffer, payloads_of(items)) : Buffer::value_of(described);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_scatter(SEXP x, SEXP counts, SEXP type, SEXP described, SEXP root, SEXP comm,
                 bool varies) {
  const Peers peers(comm);
  TypedVector typed;
  std::optional<Buffer> buffer;
  const auto prepare = [&](Fingerprint& print, Payloads& payloads) {
    typed = TypedVector(check_type(type), peers);
    const bool is_text = typed.type() == Format::text;
    print.operation = varies ? Collective::scatterv : Collective::scatter;
    print.root = peers.check_root(root, "root");
    print.type = typed.wire_type();
    print.own_count = typed.room(buffer.emplace(described, typed.type(), "rdata").value());
    if (!varies) print.count = print.own_count;
    if (!peers.is_root(print.root)) {
      // Plain MPI does not tell how much has arrived, so it receives over a copy of the buffer.
      if (varies && peers.plain() && !is_text) payloads.push_back(typed.pack(buffer->value()));
    } else if (varies) {
      payloads = typed.cut(x, check_counts(counts, peers, "scounts"));
      for (const Payload& piece : payloads) {
        if (typed.is_counted()) print.counts.push_back(typed.count(piece));
      }
    } else {
      const Count each = is_text ? TypedVector::equal_share(x, peers.count()) : print.count;
      payloads = typed.cut(x, std::vector<Count>(peers.count(), each));
    }
  };
  Items items = join(varies ? "mpi.scatterv" : "mpi.scatter", peers, prepare);
  return items.empty() ? buffer->value() : typed.fill(*buffer, payloads_of(items));
}
