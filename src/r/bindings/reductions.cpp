// Bindings for mpi.reduce(), mpi.allreduce() and mpi_allreduce().
#include <Rcpp/Lightest>
#include <algorithm>
#include <array>
#include <string_view>

#include "diagnose/wording.h"
#include "os/environment.h"
#include "r/api/r_call.h"
#include "r/arguments/flat_object.h"
#include "r/arguments/joining.h"
#include "r/arguments/typed.h"
#include "r/codec/codec.h"
#include "r/session/limits.h"

using namespace rmpipp;
using namespace rmpipp::calls;

namespace {

template <std::size_t N>
using Names = std::array<std::string_view, N>;
// In the order of their enumeration.
constexpr Names<6> kReductions{"sum", "prod", "max", "min", "maxloc", "minloc"};

std::string_view first_string(SEXP value) {
  return TYPEOF(value) == STRSXP && XLENGTH(value) > 0 ? CHAR(STRING_ELT(value, 0)) : "";
}

template <std::size_t N>
std::string choices(const Names<N>& names) {
  std::string text = "one of ";
  for (const std::string_view name : names) {
    text.append(name == names[0] ? "\"" : ", \"").append(name).append("\"");
  }
  return text;
}

// As match.arg() does: the whole default means its first name, and a name may be cut short.
Reduction check_reduction(SEXP op) {
  const std::string_view given = first_string(op);
  const auto starts_so = [&](std::string_view name) { return name.rfind(given, 0) == 0; };
  const auto* found = std::find(kReductions.begin(), kReductions.end(), given);
  if (found == kReductions.end() &&
      std::count_if(kReductions.begin(), kReductions.end(), starts_so) == 1) {
    found = std::find_if(kReductions.begin(), kReductions.end(), starts_so);
  }
  if (found == kReductions.end() ||
      (XLENGTH(op) != 1 && XLENGTH(op) != R_xlen_t{kReductions.size()})) {
    refuse("op", choices(kReductions), op);
  }
  return static_cast<Reduction>(found - kReductions.begin() + 1);
}

// NULL stands for the option or its environment twin.
Algorithm check_algorithm(SEXP algorithm) {
  static SEXP option = Rf_install("rmpipp.allreduce");
  const char* source = algorithm == R_NilValue ? "rmpipp.allreduce" : "algorithm";
  if (algorithm == R_NilValue) algorithm = Rf_GetOption1(option);
  if (algorithm == R_NilValue) {
    static WatchedVariables<1> variable({"RMPIPP_ALLREDUCE"});
    const char* twin = variable.values()[0];
    if (twin == nullptr || *twin == '\0') return Algorithm::native;
    source = "RMPIPP_ALLREDUCE";
    algorithm = with_r([&] { return Rf_mkString(twin); });
  }
  const Rcpp::Shield<SEXP> kept(algorithm);
  if (const auto named = session::algorithm_named(algorithm)) return *named;
  Names<static_cast<std::size_t>(last_of(Algorithm{})) + 1> names;
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = name_of(static_cast<Algorithm>(i));
  refuse(source, choices(names), algorithm);
}

Payload operand(SEXP x, Format type) {
  const auto actual = static_cast<SEXPTYPE>(TYPEOF(x));
  if (actual == r_type_of(type)) {
    // Only here do its bits go out as they are. A conversion asks its class.
    if (Rf_isObject(x) != FALSE) with_r([x] { refuse_packed_numbers(x, "x"); });
    return to_payload(x, type, false);
  }
  if (actual != INTSXP && actual != REALSXP && actual != LGLSXP) refuse("x", "numeric", x);
  if (actual == REALSXP && LOGICAL_ELT(call_package("fits_integer", {x}), 0) == 0) {
    throw Error("`x` has numbers that are not integers, but `type` is 1. Use type = 2.");
  }
  const Rcpp::Shield<SEXP> converted(convert(x, type, "x"));
  return to_payload(converted, type, false);
}

void prepare(SEXP x, SEXP type, SEXP op, Fingerprint& print, std::vector<Payload>& payloads) {
  if (!equals(type, 2) && !equals(type, 1)) refuse("type", "1 (integer) or 2 (double)", type);
  print.type = check_type(type);
  print.reduction = check_reduction(op);
  payloads.push_back(operand(x, print.type));
  print.count = XLENGTH(x);
}

// NULL stands for the slaves' communicator if there is one, and else for the world.
SEXP comm_or_default(SEXP comm) {
  if (comm != R_NilValue) return comm;
  const CommInfo* slaves = session::find_comm(kPoolComm);
  const int number = static_cast<int>(slaves != nullptr && slaves->pool ? kPoolComm : kWorld);
  return with_r([number] { return Rf_ScalarInteger(number); });
}

// Ranks without a result get zeros of its shape.
SEXP result_of(Items& items, const Fingerprint& print) {
  if (!items.empty()) return join_numbers(payloads_of(items), print.type);
  const bool paired = print.reduction == Reduction::maxloc || print.reduction == Reduction::minloc;
  const Part zeros =
      codec::allocate_vector(print.type == Format::real ? Element::real : Element::integer,
                             print.count * (paired ? 2 : 1) * width_of(print.type));
  std::fill_n(zeros.data, zeros.size, std::byte{0});
  return codec::to_vector(zeros);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_reduce(SEXP x, SEXP type, SEXP op, SEXP dest, SEXP comm) {
  const Peers peers(comm);
  Fingerprint asked;
  Items items = join("mpi.reduce", peers, [&](Fingerprint& print, auto& payloads) {
    print.operation = Collective::reduce;
    print.root = peers.check_root(dest, "dest");
    prepare(x, type, op, print, payloads);
    asked = print;
  });
  return result_of(items, asked);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_allreduce(SEXP x, SEXP type, SEXP op, SEXP comm, SEXP algorithm) {
  Items items = join("mpi.allreduce", Peers(comm), [&](Fingerprint& print, auto& payloads) {
    print.operation = Collective::allreduce;
    prepare(x, type, op, print, payloads);
    print.algorithm = check_algorithm(algorithm);
  });
  return join_numbers(payloads_of(items), check_type(type));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_default_comm(SEXP comm) { return comm_or_default(comm); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_allreduce_object(SEXP x, SEXP op, SEXP comm) {
  constexpr std::ptrdiff_t kNamed = 4;
  std::optional<FlatObject> flat;
  const Peers peers(Rcpp::Shield<SEXP>(comm_or_default(comm)));
  Items items = join("mpi_allreduce", peers, [&](Fingerprint& print, auto& payloads) {
    const auto at =
        std::find(kReductions.begin(), kReductions.end(), first_string(op)) - kReductions.begin();
    if (at >= kNamed || XLENGTH(op) != 1) {
      refuse("op", R"("sum", "prod", "max", "min" or a function)", op);
    }
    print.operation = Collective::allreduce;
    print.type = Format::real;
    print.reduction = static_cast<Reduction>(at + 1);
    print.algorithm = check_algorithm(R_NilValue);
    flat.emplace(x, print.reduction);
    print.count = flat->count();
    print.layout = flat->take_layout();
    payloads.push_back(flat->numbers());
  });
  return flat.value().rebuild(payloads_of(items));
}
