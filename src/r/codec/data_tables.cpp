#include "r/codec/data_tables.h"

#include <optional>
#include <unordered_set>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/attributes.h"
#include "r/codec/closures.h"

namespace rmpipp::codec {
namespace {

class Revival {
 public:
  // Gives `value`, or the table that is to take its place.
  SEXP visit(SEXP value) {
    R_CheckStack();
    if (TYPEOF(value) == VECSXP) visit_list(value);
    if (is_hash_table(value) && seen_.insert(VECTOR_ELT(value, 0)).second) visit_hash_table(value);
    if (TYPEOF(value) == ENVSXP) visit_environment(value);
    if (TYPEOF(value) == CLOSXP) visit_environment(environment_of(value));
    if (TYPEOF(value) != ENVSXP && has_attributes(value)) visit_attributes(value);
    return TYPEOF(value) == VECSXP && Rf_inherits(value, "data.table") ? revived(value) : value;
  }

 private:
  // data.table would copy the columns that are in shared memory, so it gets stand-ins for all.
  SEXP revived(SEXP table) {
    if (!has_package_) has_package_ = Rf_asLogical(call_package("has_data_table")) == TRUE;
    if (!*has_package_) return table;
    const R_xlen_t count = XLENGTH(table);
    SEXP shell = PROTECT(Rf_allocVector(VECSXP, count));
    for (R_xlen_t i = 0; i < count; ++i) SET_VECTOR_ELT(shell, i, Rf_allocVector(LGLSXP, 0));
    SHALLOW_DUPLICATE_ATTRIB(shell, table);
    SEXP fresh = call_package("with_spare_columns", {shell});
    UNPROTECT(1);
    if (TYPEOF(fresh) != VECSXP || XLENGTH(fresh) != count) return table;
    for (R_xlen_t i = 0; i < count; ++i) SET_VECTOR_ELT(fresh, i, VECTOR_ELT(table, i));
    return fresh;
  }

  void visit_list(SEXP list) {
    for (R_xlen_t i = 0; i < XLENGTH(list); ++i) {
      SET_VECTOR_ELT(list, i, visit(VECTOR_ELT(list, i)));
    }
  }

  void visit_hash_table(SEXP table) {
    SEXP entries = PROTECT(call_package("hashtab_entries", {table}));
    SEXP keys = VECTOR_ELT(entries, 0);
    for (R_xlen_t i = 0; i < XLENGTH(keys); ++i) {
      SEXP value = VECTOR_ELT(VECTOR_ELT(entries, 1), i);
      SEXP fresh = PROTECT(visit(value));
      if (fresh != value) call_package("set_in_hashtab", {table, VECTOR_ELT(keys, i), fresh});
      UNPROTECT(1);
    }
    UNPROTECT(1);
  }

  void visit_attributes(SEXP owner) {
    for_each_attribute(owner, [&](SEXP symbol, SEXP value) {
      SEXP fresh = PROTECT(visit(value));
      if (fresh != value) Rf_setAttrib(owner, symbol, fresh);
      UNPROTECT(1);
    });
  }

  void visit_environment(SEXP environment) {
    for (; !travels_by_name(environment) && seen_.insert(environment).second;
         environment = parent_of(environment)) {
      SEXP names = PROTECT(R_lsInternal3(environment, TRUE, FALSE));
      for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
        visit_variable(Rf_installTrChar(STRING_ELT(names, i)), environment);
      }
      UNPROTECT(1);
    }
  }

  void visit_variable(SEXP symbol, SEXP environment) {
    SEXP value = binding_of(symbol, environment).value;
    if (value == nullptr) return;
    PROTECT(value);
    SEXP fresh = PROTECT(visit(value));
    if (fresh != value) {
      const bool is_locked = R_BindingIsLocked(symbol, environment) != FALSE;
      if (is_locked) R_unLockBinding(symbol, environment);
      Rf_defineVar(symbol, fresh, environment);
      if (is_locked) R_LockBinding(symbol, environment);
    }
    UNPROTECT(2);
  }

  std::unordered_set<SEXP> seen_;
  std::optional<bool> has_package_;
};

}  // namespace

SEXP revive_tables(SEXP value) {
  PROTECT(value);
  Revival revival;
  value = with_r([&] { return revival.visit(value); });
  UNPROTECT(1);
  return value;
}

}  // namespace rmpipp::codec
