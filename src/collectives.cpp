// Bindings for the collectives that move vectors. On an intercommunicator, the ranks on the root's
// side name no rank as the root, and neither give nor get a piece.
#include <Rcpp/Lightest>
#include <numeric>

#include "calls/cargo.h"
#include "calls/joining.h"
#include "calls/typed.h"
#include "codec/attributes.h"

using namespace rmpipp;
using namespace rmpipp::calls;

namespace {

using Payloads = std::vector<Payload>;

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
  return session::guarded([&] {
    session::perform("mpi.barrier", Collect{Peers(comm).number(), {}});
    return 1;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_broadcast(SEXP described, SEXP type, SEXP root, SEXP comm) {
  return session::guarded([&]() -> SEXP {
    const Peers peers(comm);
    SEXP x = Buffer::value_of(described);
    Cargo cargo;
    Reply reply = join("mpi.bcast", peers, [&](Fingerprint& print, Payloads& payloads) {
      cargo = Cargo(equals(type, 5) ? Format::real : check_type(type), peers);
      print.operation = Collective::broadcast;
      print.root = peers.check_root(root, "rank");
      print.type = cargo.wire_type();
      if (peers.is_root(print.root)) payloads.push_back(cargo.pack(x));
      print.count = payloads.empty() ? cargo.room(x) : cargo.count(payloads[0]);
    });
    const Payloads arrived = payloads_of(reply);
    if (arrived.empty()) return is_bare(x, cargo.type()) ? x : cargo.unpack({cargo.pack(x)});
    if (static_cast<SEXPTYPE>(TYPEOF(x)) != r_type_of(cargo.type())) return cargo.unpack(arrived);
    const Rcpp::Shield<SEXP> filled(cargo.fill(Buffer(described, cargo.type(), "x"), arrived));
    return is_bare(filled, cargo.type()) ? SEXP{filled} : cargo.unpack({cargo.pack(filled)});
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_gather(SEXP x, SEXP type, SEXP described, SEXP counts, SEXP root, SEXP comm, bool to_all,
                bool varies) {
  return session::guarded([&] {
    const char* to_root_call = varies ? "mpi.gatherv" : "mpi.gather";
    const char* to_all_call = varies ? "mpi.allgatherv" : "mpi.allgather";
    const Peers peers(comm);
    Cargo cargo;
    std::optional<Buffer> buffer;
    const auto prepare = [&](Fingerprint& print, Payloads& payloads) {
      cargo = Cargo(check_type(type), peers);
      if (to_all) {
        print.operation = varies ? Collective::allgatherv : Collective::allgather;
      } else {
        print.operation = varies ? Collective::gatherv : Collective::gather;
        print.root = peers.check_root(root, "root");
      }
      print.type = cargo.wire_type();
      Payload own = cargo.pack(x);
      print.own_count = cargo.count(own);
      if (!varies) print.count = print.own_count;
      if (to_all || print.root >= 0) payloads.push_back(std::move(own));
      if (!to_all && !peers.is_root(print.root)) return;
      if (varies && cargo.is_counted()) print.counts = check_counts(counts, peers, "rcounts");
      check_room(buffer.emplace(described, cargo.type(), "rdata"), print, peers);
    };
    Reply reply = join(to_all ? to_all_call : to_root_call, peers, prepare);
    return buffer ? cargo.fill(*buffer, payloads_of(reply)) : Buffer::value_of(described);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_scatter(SEXP x, SEXP counts, SEXP type, SEXP described, SEXP root, SEXP comm,
                 bool varies) {
  return session::guarded([&] {
    const Peers peers(comm);
    Cargo cargo;
    std::optional<Buffer> buffer;
    const auto prepare = [&](Fingerprint& print, Payloads& payloads) {
      cargo = Cargo(check_type(type), peers);
      const bool is_text = cargo.type() == Format::text;
      print.operation = varies ? Collective::scatterv : Collective::scatter;
      print.root = peers.check_root(root, "root");
      print.type = cargo.wire_type();
      print.own_count = cargo.room(buffer.emplace(described, cargo.type(), "rdata").value());
      if (!varies) print.count = print.own_count;
      if (!peers.is_root(print.root)) {
        // Plain MPI does not tell how much has arrived, so it receives over a copy of the buffer.
        if (varies && peers.plain() && !is_text) payloads.push_back(cargo.pack(buffer->value()));
      } else if (varies) {
        payloads = cargo.cut(x, check_counts(counts, peers, "scounts"));
        for (const Payload& piece : payloads) {
          if (cargo.is_counted()) print.counts.push_back(cargo.count(piece));
        }
      } else {
        const Count each = is_text ? Cargo::equal_share(x, peers.count()) : print.count;
        payloads = cargo.cut(x, std::vector<Count>(peers.count(), each));
      }
    };
    Reply reply = join(varies ? "mpi.scatterv" : "mpi.scatter", peers, prepare);
    return reply.items.empty() ? buffer->value() : cargo.fill(*buffer, payloads_of(reply));
  });
}
