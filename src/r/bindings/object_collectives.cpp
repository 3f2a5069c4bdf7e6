// Bindings for the collectives on R objects.
#include <Rcpp/Lightest>
#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>

#include "r/api/r_call.h"
#include "r/arguments/joining.h"
#include "r/arguments/typed.h"
#include "r/codec/codec.h"
#include "r/codec/text.h"

using namespace rmpipp;
using namespace rmpipp::calls;

namespace {

struct ObjectCollective {
  std::string_view name;
  const char* call;
  Collective operation;
  Collective of_varying_sizes;
};

const ObjectCollective& object_collective(std::string_view name) {
  static constexpr std::array<ObjectCollective, 6> kAll{
      {{"bcast", "mpi.bcast.Robj", Collective::broadcast, Collective::broadcast},
       {"gather", "mpi.gather.Robj", Collective::gather, Collective::gatherv},
       {"allgather", "mpi.allgather.Robj", Collective::allgather, Collective::allgatherv},
       {"scatter", "mpi.scatter.Robj", Collective::scatter, Collective::scatterv},
       {"operands", "mpi_allreduce", Collective::gather, Collective::gatherv},
       {"total", "mpi_allreduce", Collective::broadcast, Collective::broadcast}}};
  return *std::find_if(kAll.begin(), kAll.end(), [name](auto& one) { return one.name == name; });
}

// Plain MPI needs every count beforehand, so there the sizes go first and the bytes after them.
Payloads collect_plainly(const ObjectCollective& kind, Collect collect, Payloads objects) {
  std::vector<Count> given;
  Payloads sizes;
  for (Payload& object : objects) {
    object = {Format::raw, {join_parts(object)}};
    const auto size = static_cast<double>(given.emplace_back(object.size()));
    sizes.push_back({Format::real, {copy_to_part(Element::real, &size, sizeof size)}});
  }
  Fingerprint& print = collect.fingerprint;
  print.type = Format::real;
  print.count = print.own_count = 1;
  Items items = session::perform(kind.call, collect, std::move(sizes));
  const Rcpp::NumericVector told(join_numbers(payloads_of(items), Format::real));
  const std::vector<Count> coming(told.begin(), told.end());

  const auto sum = [](const auto& all) {
    return std::accumulate(all.begin(), all.end(), Count{0});
  };
  print.operation = kind.of_varying_sizes;
  print.type = Format::raw;
  print.count = print.own_count = kAnyCount;
  if (kind.operation == Collective::broadcast) {
    print.count = sum(given) + sum(coming);
  } else {
    const bool scatters = kind.operation == Collective::scatter;
    print.counts = scatters ? given : coming;
    print.own_count = sum(scatters ? coming : given);
  }
  items = session::perform(kind.call, std::move(collect), std::move(objects));
  return payloads_of(items);
}

}  // namespace

// Gives a list of the objects that this rank gets. `objects` is a list of those that it gives, or
// NULL, and `code` is what the caller wrote for them.
// [[Rcpp::export(rng = false)]]
SEXP cpp_collect_objects(SEXP name, SEXP objects, SEXP code, SEXP root, SEXP comm) {
  const ObjectCollective& kind = object_collective(CHAR(STRING_ELT(name, 0)));
  const Peers peers(comm);
  const auto prepare = [&](Fingerprint& print, Payloads& payloads) {
    print.operation = kind.operation;
    if (root != R_NilValue) print.root = peers.check_root(root, "root");
    print.type = peers.plain() ? Format::serialized : Format::tree;
    for (R_xlen_t i = 0; i < Rf_xlength(objects); ++i) {
      std::string path = TYPEOF(code) == SYMSXP ? CHAR(PRINTNAME(code)) : "obj";
      if (kind.operation == Collective::scatter) path += "[[" + std::to_string(i + 1) + "]]";
      payloads.push_back(codec::encode(VECTOR_ELT(objects, i), print.type, path));
    }
  };
  Payloads payloads;
  if (peers.plain()) {
    Collect collect{peers.number(), {}};
    prepare(collect.fingerprint, payloads);
    payloads = collect_plainly(kind, std::move(collect), std::move(payloads));
  } else {
    Items items = join(kind.call, peers, prepare);
    payloads = payloads_of(items);
  }
  const auto count = static_cast<R_xlen_t>(payloads.size());
  const Rcpp::Shield<SEXP> results(with_r([count] { return Rf_allocVector(VECSXP, count); }));
  for (R_xlen_t i = 0; i < count; ++i) SET_VECTOR_ELT(results, i, codec::decode(payloads[i]));
  return results;
}

// [[Rcpp::export(rng = false)]]
void cpp_forfeit(const std::string& call, SEXP comm, const std::string& reason) {
  forfeit(call.c_str(), Peers(comm), reason);
}

// `name` is that of the argument.
// [[Rcpp::export(rng = false)]]
bool cpp_is_root(SEXP root, SEXP name, SEXP comm) {
  const Peers peers(comm);
  return peers.is_root(peers.check_root(root, CHAR(STRING_ELT(name, 0))));
}

// Gives the command's id. All pieces are encoded first, so a refusal leaves the slaves unchanged.
// [[Rcpp::export(rng = false)]]
double cpp_ship_pieces(SEXP comm, SEXP variable, const Rcpp::List& pieces) {
  const std::string name = CHAR(STRING_ELT(variable, 0));
  Command command{Peers(comm).number(),
                  CommandKind::ship,
                  {},
                  codec::portable_name(STRING_ELT(variable, 0)),
                  {}};
  std::vector<Payload> payloads;
  for (SEXP piece : pieces) {
    command.to.push_back(static_cast<Rank>(command.to.size()) + 1);
    const std::string path = name + "[[" + std::to_string(command.to.back()) + "]]";
    payloads.push_back(codec::encode(piece, Format::tree, path, command.comm));
  }
  return static_cast<double>(
      session::perform("mpi.scatter.Robj2slave", std::move(command), std::move(payloads)));
}
