#include "r/codec/inspection.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "r/api/pin.h"
#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/attributes.h"
#include "r/codec/closures.h"
#include "r/codec/codec.h"
#include "r/codec/nesting.h"
#include "r/codec/packing.h"
#include "r/codec/trail.h"
#include "r/codec/vectors.h"

namespace rmpipp::codec {
namespace {

// How directly the user asked for something to be shipped.
enum class Reach : std::uint8_t {
  unseen,
  incidental,  // behind a promise that nothing mentions
  captured,    // by a function or a formula
  mentioned,   // in the code of one that is given or mentioned, so its own arguments are forced
  given
};

enum class Intent : std::uint8_t { ask, send };

SEXP formula_environment() {
  static SEXP symbol = Rf_install(".Environment");
  return symbol;
}

class Inspection {
 public:
  Inspection(std::string_view name, Intent purpose, Pool pool)
      : name_(name), purpose_(purpose), pool_(pool) {}

  void run(SEXP value) {
    visit(value, Trail{}, Reach::given);
    if (strays_.empty()) return;
    if (purpose_ == Intent::ask || Rf_asLogical(call_package("is_first_stray")) == TRUE) {
      complain("warn_of_stray", first_stray_.get());
    }
  }

  LargeVectors& large_vectors() { return large_; }
  [[nodiscard]] const StandIns& stand_ins() const { return stand_ins_; }

 private:
  // An environment, a hash table or a mentioned value, of which there may be cycles.
  struct Known {
    Pin pin;  // forcing runs code that could drop it
    Reach reach = Reach::unseen;
  };

  Known& known(SEXP object) {
    const auto [place, is_new] = known_.try_emplace(object);
    if (is_new) place->second.pin.hold(object);
    return place->second;
  }

  bool reaches_further(SEXP object, Reach reach) {
    Reach& best = known(object).reach;
    return std::exchange(best, std::max(best, reach)) < reach;
  }

  void visit(SEXP value, const Trail& trail, Reach reach) {
    const bool is_packed =
        Rf_isObject(value) != FALSE && has_packed_class(value) && packs(value, trail, reach);
    if (!is_packed) visit_parts(value, trail, reach);
  }

  // False if no rule applies to `object` after all, as to a pointer that is dead already.
  bool packs(SEXP object, const Trail& trail, Reach reach) {
    if (stand_ins_.count(object) > 0) return true;
    if (!std::exchange(has_parcel_, true)) {
      const int comm = pool_ ? static_cast<int>(*pool_) : NA_INTEGER;
      parcel_.hold(call_package("new_parcel", {PROTECT(Rf_ScalarInteger(comm))}));
      UNPROTECT(1);
    }
    if (purpose_ == Intent::ask) {
      return Rf_asLogical(call_package("can_pack", {object, parcel_.get()})) == TRUE;
    }
    SEXP packed = PROTECT(call_package(
        "pack_object", {object, parcel_.get(), PROTECT(name_in_r()), PROTECT(list_steps(trail))}));
    if (packed != R_NilValue) {
      StandIn& stand_in = stand_ins_[object];
      stand_in.original.hold(object);
      stand_in.packed.hold(packed);
      visit_stand_in(packed, trail, reach);
    }
    UNPROTECT(3);
    return packed != R_NilValue;
  }

  void visit_stand_in(SEXP stand_in, const Trail& trail, Reach reach) {
    check_depth(trail.depth);
    static SEXP data = Rf_install("data");
    static SEXP rule = Rf_install("rule");
    visit_variable(data, stand_in, trail.then(Move::pack), reach);
    visit_variable(rule, stand_in, trail.then(Move::pack), Reach::captured);
  }

  void visit_parts(SEXP value, const Trail& trail, Reach reach) {
    check_depth(trail.depth);
    switch (TYPEOF(value)) {
      case NILSXP:
      case SYMSXP:
      case CHARSXP:
        return;
      case ENVSXP:
        if (travels_by_name(value) || !reaches_further(value, reach)) return;
        if (is_stand_in(value)) return visit_stand_in(value, trail, reach);
        visit_environment(value, trail, reach);
        break;
      case PROMSXP:
        visit_variable(dot_symbol(), PROTECT(frame_for(value)), trail, reach);
        UNPROTECT(1);
        return;
      case CLOSXP:
        visit_closure(value, trail, reach);
        break;
      case VECSXP:
      case EXPRSXP:
        if (is_hash_table(value)) {
          visit_hash_table(value, trail, reach);
          break;
        }
        visit_list(value, trail, reach);
        if (Rf_inherits(value, "data.table")) forget_columns(value);
        break;
      case LANGSXP:
        if (reach >= Reach::mentioned) force_terms(value, trail);
        [[fallthrough]];
      case LISTSXP:
      case DOTSXP:
        visit_cells(value, trail, reach);
        break;
      case EXTPTRSXP:
        if (is_live_pointer(value)) note_stray(value, trail);
        return;
      default:
        if (is_connection(value)) return visit_connection(value, trail, reach);
        note_if_large(value);
    }
    if (has_attributes(value)) visit_attributes(value, trail, reach);
  }

  void visit_list(SEXP list, const Trail& trail, Reach reach) {
    SEXP names = PROTECT(Rf_getAttrib(list, R_NamesSymbol));
    for (R_xlen_t i = 0; i < XLENGTH(list); ++i) {
      visit(PROTECT(VECTOR_ELT(list, i)), trail.then(Move::element, names, i), reach);
      UNPROTECT(1);
    }
    UNPROTECT(1);
  }

  void visit_hash_table(SEXP table, const Trail& trail, Reach reach) {
    if (!reaches_further(VECTOR_ELT(table, 0), reach)) return;
    SEXP entries = PROTECT(call_package("hashtab_entries", {table}));
    visit_list(VECTOR_ELT(entries, 1), trail, reach);
    UNPROTECT(1);
  }

  void visit_cells(SEXP cell, const Trail& trail, Reach reach) {
    for (R_xlen_t i = 0; cell != R_NilValue && Rf_isPairList(cell); cell = CDR(cell), ++i) {
      visit(CAR(cell), trail.then(Move::element, TAG(cell), i), reach);
    }
  }

  void visit_attributes(SEXP owner, const Trail& trail, Reach reach) {
    static SEXP source_reference = Rf_install("srcref");
    // The definition of an S4 or reference class has a pointer that nothing follows.
    static SEXP class_version = Rf_install("versionKey");
    const Move move = Rf_isS4(owner) ? Move::slot : Move::attribute;
    for_each_attribute(owner, [&](SEXP symbol, SEXP value) {
      if (symbol == source_reference || (symbol == class_version && move == Move::slot)) return;
      const Reach limit = symbol == formula_environment() ? Reach::captured : Reach::given;
      visit(PROTECT(value), trail.then(move, symbol), std::min(reach, limit));
      UNPROTECT(1);
    });
  }

  void visit_environment(SEXP environment, const Trail& trail, Reach reach) {
    if (reach >= Reach::mentioned) {
      const std::size_t first = mentions_.size();
      find_aliases(environment, mentions_);
      force_from(first, environment, trail);
    }
    SEXP names = PROTECT(R_lsInternal3(environment, TRUE, FALSE));
    for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
      SEXP symbol = Rf_installTrChar(STRING_ELT(names, i));
      visit_variable(symbol, environment, trail.then(Move::element, symbol), reach);
    }
    UNPROTECT(1);
    visit_parts(parent_of(environment), trail.then(Move::parent), std::min(reach, Reach::captured));
  }

  void visit_variable(SEXP symbol, SEXP environment, const Trail& trail, Reach reach) {
    const Binding binding = binding_of(symbol, environment);
    if (binding.state == Binding::State::delayed) {
      visit_parts(binding.environment, trail.then(Move::caller), Reach::incidental);
    } else if (binding.state == Binding::State::active) {
      visit(R_ActiveBindingFunction(symbol, environment), trail, std::min(reach, Reach::captured));
    } else if (binding.value != nullptr) {
      visit(PROTECT(binding.value), trail, reach);
      UNPROTECT(1);
    }
  }

  void visit_closure(SEXP closure, const Trail& trail, Reach reach) {
    SEXP environment = environment_of(closure);
    const Reach inside = std::min(reach, Reach::captured);
    if (!travels_by_name(environment)) {
      if (reach >= Reach::mentioned) force_mentions(closure, trail.then(Move::environment));
      visit_parts(environment, trail.then(Move::environment), inside);
    }
    visit(formals_of(closure), trail.then(Move::formals), inside);
    visit(R_ClosureExpr(closure), trail.then(Move::body), inside);
  }

  // The mentions of the closures being visited are stacked in one vector, which an R jump spares.
  void force_mentions(SEXP closure, const Trail& trail) {
    const std::size_t first = mentions_.size();
    find_mentions(closure, mentions_);
    if (std::any_of(mentions_.begin() + static_cast<std::ptrdiff_t>(first), mentions_.end(),
                    looks_up_names)) {
      for (SEXP around = environment_of(closure); !travels_by_name(around);
           around = parent_of(around)) {
        find_quoted_mentions(around, first, mentions_);
        find_aliases(around, mentions_);
      }
    }
    force_from(first, environment_of(closure), trail);
  }

  void force_terms(SEXP call, const Trail& trail) {
    SEXP environment = Rf_getAttrib(call, formula_environment());
    if (TYPEOF(environment) != ENVSXP || travels_by_name(environment)) return;
    const std::size_t first = mentions_.size();
    find_terms(call, mentions_);
    force_from(first, environment, trail.then(Move::attribute, formula_environment()));
  }

  void force_from(std::size_t first, SEXP environment, const Trail& trail) {
    for (std::size_t i = first; i < mentions_.size(); ++i) {
      force_variable(mentions_[i], environment, trail);
    }
    mentions_.resize(first);
  }

  void force_variable(SEXP symbol, SEXP environment, const Trail& trail) {
    check_depth(trail.depth);
    if (travels_by_name(environment)) return;
    const Binding binding = binding_of(symbol, environment);
    if (binding.state == Binding::State::absent || binding.state == Binding::State::active) {
      return force_variable(symbol, parent_of(environment), trail.then(Move::parent));
    }
    const Trail variable = trail.then(Move::element, symbol);
    const Reach reach = std::max(known(environment).reach, Reach::mentioned);
    if (binding.value == nullptr || TYPEOF(binding.value) != DOTSXP) {
      return follow(symbol, environment, variable, reach);
    }
    R_xlen_t i = 0;
    for (SEXP cell = PROTECT(binding.value); cell != R_NilValue; cell = CDR(cell), ++i) {
      follow(dot_symbol(), PROTECT(frame_for(CAR(cell))),
             variable.then(Move::element, TAG(cell), i), reach);
      UNPROTECT(1);
    }
    UNPROTECT(1);
  }

  // A value that only now comes to be has had no visit, so it gets one with its frame's `reach`.
  void follow(SEXP symbol, SEXP environment, const Trail& trail, Reach reach) {
    const Binding binding = binding_of(symbol, environment);
    if (binding.state == Binding::State::delayed) {
      const std::pair promise(binding.code, binding.environment);
      if (failed_.count(promise) > 0) return;
      if (Rf_asLogical(call_package("try_to_force", {symbol, environment})) == TRUE) {
        return visit_variable(symbol, environment, trail, reach);
      }
      failed_.insert(promise);
    } else if (TYPEOF(binding.value) == ENVSXP ||
               (Rf_isVectorAtomic(binding.value) == FALSE &&
                reaches_further(binding.value, Reach::mentioned))) {
      visit(binding.value, trail, Reach::mentioned);
    }
  }

  void note_if_large(SEXP vector) {
    const Element element = element_of(TYPEOF(vector));
    if (element == Element::bytes || XLENGTH(vector) * size_of(element) < threshold_) return;
    const void* data = DATAPTR_OR_NULL(vector);
    if (data != nullptr && large_.count(data) == 0) borrow_into(large_[data], vector);
  }

  // data.table changes its columns in place, perhaps while a send still waits to be received.
  void forget_columns(SEXP table) {
    for (R_xlen_t i = 0; i < XLENGTH(table); ++i) {
      SEXP column = VECTOR_ELT(table, i);
      if (Rf_isVectorAtomic(column) != FALSE) large_.erase(DATAPTR_OR_NULL(column));
    }
  }

  void visit_connection(SEXP connection, const Trail& trail, Reach reach) {
    if (LOGICAL_ELT(call_package("is_closed_connection", {connection}), 0) != 0) return;
    if (reach == Reach::given) complain("refuse_connection", list_steps(trail));
    note_stray(connection, trail);
  }

  void note_stray(SEXP object, const Trail& trail) {
    if (strays_.empty()) {
      first_stray_.hold(list_steps(trail));
      first_is_connection_ = TYPEOF(object) != EXTPTRSXP;
    }
    strays_.insert(object);
  }

  [[nodiscard]] SEXP name_in_r() const {
    return Rf_ScalarString(Rf_mkCharLen(name_.data(), static_cast<int>(name_.size())));
  }

  void complain(const char* function, SEXP steps) {
    PROTECT(steps);
    SEXP name = PROTECT(name_in_r());
    SEXP count = PROTECT(Rf_ScalarReal(static_cast<double>(strays_.size())));
    call_package(function, {name, steps, Rf_ScalarLogical(first_is_connection_ ? 1 : 0), count});
    UNPROTECT(3);
  }

  const std::string_view name_;
  const Intent purpose_;
  const Pool pool_;
  const std::size_t threshold_ = segment_threshold();
  LargeVectors large_;
  std::unordered_map<SEXP, Known> known_;
  std::vector<SEXP> mentions_;
  std::set<std::pair<SEXP, SEXP>> failed_;  // promises, by their code and environment
  std::unordered_set<SEXP> strays_;         // what will not work in another process
  StandIns stand_ins_;
  Pin parcel_;  // what R keeps while it packs the objects of this value
  bool has_parcel_ = false;
  Pin first_stray_;
  bool first_is_connection_ = false;
};

}  // namespace

bool is_live_pointer(SEXP value) {
  const void* address = TYPEOF(value) == EXTPTRSXP ? R_ExternalPtrAddr(value) : nullptr;
  return address != nullptr && address != R_NilValue;
}

void inspect(SEXP value, std::string_view name) {
  Inspection search(name, Intent::ask, {});
  with_r([&] { search.run(value); });
}

Prepared::Prepared(SEXP value, std::string_view name, Pool pool) : value_(value) {
  Inspection search(name, Intent::send, pool);
  with_r([&] {
    search.run(value);
    if (!search.stand_ins().empty()) copy_.hold(value_ = with_stand_ins(value, search.stand_ins()));
  });
  large_ = std::move(search.large_vectors());
}

}  // namespace rmpipp::codec
