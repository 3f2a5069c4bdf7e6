// Bindings for the collectives on R objects.
#include <Rcpp/Lightest>
#include <map>

#include "r/arguments/joining.h"
#include "r/arguments/typed.h"
#include "r/codec/codec.h"
#include "r/codec/text.h"

using namespace rmpipp;
using namespace rmpipp::calls;

namespace {

// Reads what run_step() gives in R.
void read_plan(const Rcpp::List& plan, Fingerprint& print) {
  static const std::map<std::string, Collective> kOperations{
      {"bcast", Collective::broadcast},       {"gather", Collective::gather},
      {"gatherv", Collective::gatherv},       {"allgather", Collective::allgather},
      {"allgatherv", Collective::allgatherv}, {"scatter", Collective::scatter},
      {"scatterv", Collective::scatterv}};
  print.operation = kOperations.at(Rcpp::as<std::string>(plan["operation"]));
  print.root = Rcpp::as<Rank>(plan["root"]);
  print.type = Rf_isNull(plan["type"]) ? Format::tree : check_type(plan["type"]);
  print.count = static_cast<Count>(Rcpp::as<double>(plan["count"]));
  print.own_count = static_cast<Count>(Rcpp::as<double>(plan["own_count"]));
  for (const double count : Rcpp::as<std::vector<double>>(plan["counts"])) {
    print.counts.push_back(static_cast<Count>(count));
  }
}

SEXP to_value(const Payload& payload, Format type) {
  if (type == Format::tree) return codec::decode(payload);
  return join_numbers({payload}, type);
}

}  // namespace

// Gives a list with a value for each item. `values` are named as complaints should name them.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_collect(const std::string& call, SEXP comm, const Rcpp::List& plan,
                       const Rcpp::List& values, const std::vector<std::string>& names) {
  Format type{};
  Items items = join(call.c_str(), Peers(comm), [&](Fingerprint& print, auto& payloads) {
    read_plan(plan, print);
    type = print.type;
    for (R_xlen_t i = 0; i < values.size(); ++i) {
      payloads.push_back(type == Format::tree ? codec::encode(values[i], type, names.at(i))
                                              : to_payload(values[i], type, false));
    }
  });
  const std::vector<Payload> payloads = payloads_of(items);
  Rcpp::List results(payloads.size());
  for (R_xlen_t i = 0; i < results.size(); ++i) results[i] = to_value(payloads[i], type);
  return results;
}

// [[Rcpp::export(rng = false)]]
void cpp_forfeit(const std::string& call, SEXP comm, const std::string& reason) {
  forfeit(call.c_str(), Peers(comm), reason);
}

// [[Rcpp::export(rng = false)]]
int cpp_check_root(SEXP root, const std::string& name, SEXP comm) {
  return Peers(comm).check_root(root, name.c_str());
}

// What serialize() gives, after the checks that every shipped object gets.
// [[Rcpp::export(rng = false)]]
SEXP cpp_serialize_checked(SEXP object, const std::string& name) {
  return join_numbers({codec::encode(object, Format::serialized, name)}, Format::raw);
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
    payloads.push_back(codec::encode(piece, Format::tree, path));
  }
  return static_cast<double>(
      session::perform("mpi.scatter.Robj2slave", std::move(command), std::move(payloads)));
}
