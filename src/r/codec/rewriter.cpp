#include "r/codec/rewriter.h"

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/attributes.h"
#include "r/codec/closures.h"

namespace rmpipp::codec {
namespace {

SEXP new_promise(SEXP code, SEXP environment) {
  SEXP frame = PROTECT(call_package("frame_with_promise", {code, environment}));
  SEXP promise = CAR(binding_of(R_DotsSymbol, frame).value);
  UNPROTECT(1);
  return promise;
}

// Calls `visit` for the attributes that can hold the user's objects.
template <class Visit>
void for_each_held_attribute(SEXP owner, Visit visit) {
  static SEXP source_reference = Rf_install("srcref");
  for_each_attribute(owner, [&](SEXP symbol, SEXP value) {
    if (symbol != source_reference) visit(symbol, value);
  });
}

}  // namespace

SEXP Rewriter::identity_of(SEXP reference) {
  return TYPEOF(reference) == ENVSXP ? reference : VECTOR_ELT(reference, 0);
}

SEXP Rewriter::writable(SEXP current, SEXP original) const {
  const bool is_own = change_ == Change::in_place || current != original;
  return is_own ? current : Rf_shallow_duplicate(current);
}

SEXP Rewriter::rewrite_parts(SEXP value) {
  R_CheckStack();
  SEXP result = value;
  switch (TYPEOF(value)) {
    case NILSXP:
    case SYMSXP:
    case CHARSXP:
    case EXTPTRSXP:
    case WEAKREFSXP:
    case BUILTINSXP:
    case SPECIALSXP:
      return value;
    case ENVSXP:
      return travels_by_name(value) ? value : rewrite_reference(value);
    case PROMSXP:
      return rewrite_promise(value);
    case VECSXP:
    case EXPRSXP:
      if (is_hash_table(value)) return rewrite_reference(value);
      result = rewrite_list(value);
      break;
    case LANGSXP:
    case LISTSXP:
    case DOTSXP:
      result = rewrite_cells(value);
      break;
    case CLOSXP:
      result = rewrite_closure(value);
      break;
    default:
      break;
  }
  return has_attributes(value) ? rewrite_attributes(result, value) : result;
}

SEXP Rewriter::rewrite_list(SEXP list) {
  SEXP result = list;
  PROTECT_INDEX slot = 0;
  PROTECT_WITH_INDEX(result, &slot);
  for (R_xlen_t i = 0; i < XLENGTH(list); ++i) {
    SEXP element = PROTECT(VECTOR_ELT(list, i));
    SEXP fresh = PROTECT(rewrite(element));
    if (fresh != element) {
      REPROTECT(result = writable(result, list), slot);
      SET_VECTOR_ELT(result, i, fresh);
    }
    UNPROTECT(2);
  }
  UNPROTECT(1);
  return result;
}

SEXP Rewriter::rewrite_cells(SEXP first) {
  SEXP result = first;
  PROTECT_INDEX slot = 0;
  PROTECT_WITH_INDEX(result, &slot);
  int i = 0;
  for (SEXP cell = first; cell != R_NilValue && Rf_isPairList(cell); cell = CDR(cell), ++i) {
    SEXP fresh = PROTECT(rewrite(CAR(cell)));
    if (fresh != CAR(cell)) {
      REPROTECT(result = writable(result, first), slot);
      SETCAR(Rf_nthcdr(result, i), fresh);
    }
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return result;
}

// A new closure is not compiled, which it must not be: bytecode has its own list of constants.
SEXP Rewriter::rewrite_closure(SEXP closure) {
  static SEXP function = Rf_findFun(Rf_install("function"), R_BaseEnv);
  SEXP formals = PROTECT(rewrite(formals_of(closure)));
  SEXP body = PROTECT(rewrite(R_ClosureExpr(closure)));
  SEXP environment = PROTECT(rewrite_parts(environment_of(closure)));
  SEXP result = closure;
  if (formals != formals_of(closure) || body != R_ClosureExpr(closure) ||
      environment != environment_of(closure)) {
    result = PROTECT(Rf_eval(PROTECT(Rf_lang3(function, formals, body)), environment));
    SHALLOW_DUPLICATE_ATTRIB(result, closure);
    UNPROTECT(2);
  }
  UNPROTECT(3);
  return result;
}

SEXP Rewriter::rewrite_promise(SEXP promise) {
  const Binding binding = binding_of(dot_symbol(), PROTECT(frame_for(promise)));
  const bool is_delayed = binding.state == Binding::State::delayed;
  SEXP fresh = PROTECT(is_delayed ? rewrite_parts(binding.environment) : rewrite(binding.value));
  SEXP result = promise;
  if (is_delayed && fresh != binding.environment) {
    result = new_promise(binding.code, fresh);
  } else if (!is_delayed && fresh != binding.value) {
    // `...` may hold a value as it is, unless that is code.
    const bool is_code = TYPEOF(fresh) == LANGSXP || TYPEOF(fresh) == SYMSXP;
    result = is_code ? new_promise(PROTECT(Rf_lang2(R_QuoteSymbol, fresh)), R_BaseEnv) : fresh;
    if (is_code) UNPROTECT(1);
  }
  UNPROTECT(2);
  return result;
}

SEXP Rewriter::rewrite_attributes(SEXP current, SEXP original) {
  PROTECT_INDEX slot = 0;
  PROTECT_WITH_INDEX(current, &slot);
  for_each_held_attribute(original, [&](SEXP symbol, SEXP value) {
    SEXP fresh = PROTECT(rewrite(value));
    if (fresh != value) {
      REPROTECT(current = writable(current, original), slot);
      R_do_slot_assign(current, symbol, fresh);  // Rf_setAttrib() would coerce a slot `names`
    }
    UNPROTECT(1);
  });
  UNPROTECT(1);
  return current;
}

bool Rewriter::rewrite_contents(SEXP from, SEXP into) {
  const bool is_copy = into != nullptr && into != from;
  if (is_copy) SHALLOW_DUPLICATE_ATTRIB(into, from);
  bool changes = false;
  for_each_held_attribute(from, [&](SEXP symbol, SEXP value) {
    SEXP fresh = PROTECT(rewrite(value));
    if (fresh != value && into != nullptr) R_do_slot_assign(into, symbol, fresh);
    changes = changes || fresh != value;
    UNPROTECT(1);
  });
  if (TYPEOF(from) != ENVSXP) return rewrite_entries(from, into) || changes;
  SEXP names = PROTECT(R_lsInternal3(from, TRUE, FALSE));
  for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
    changes = rewrite_variable(Rf_installTrChar(STRING_ELT(names, i)), from, into) || changes;
  }
  UNPROTECT(1);
  if (is_copy && Rf_asLogical(call_package("environmentIsLocked", {from})) == TRUE) {
    R_LockEnvironment(into, FALSE);
  }
  return changes;
}

bool Rewriter::rewrite_variable(SEXP symbol, SEXP from, SEXP into) {
  const Binding binding = binding_of(symbol, from);
  const bool is_active = binding.state == Binding::State::active;
  const bool is_delayed = binding.state == Binding::State::delayed;
  SEXP held = PROTECT(is_active    ? R_ActiveBindingFunction(symbol, from)
                      : is_delayed ? binding.environment
                                   : binding.value);
  SEXP fresh = PROTECT(is_delayed ? rewrite_parts(held) : rewrite(held));
  if (into != nullptr && (fresh != held || into != from)) {
    const bool is_locked = R_BindingIsLocked(symbol, from) != FALSE;
    if (is_locked && into == from) R_unLockBinding(symbol, into);
    if (is_active) {
      R_MakeActiveBinding(symbol, fresh, into);
    } else {
      Rf_defineVar(symbol, PROTECT(is_delayed ? new_promise(binding.code, fresh) : fresh), into);
      UNPROTECT(1);
    }
    if (is_locked) R_LockBinding(symbol, into);
  }
  UNPROTECT(2);
  return fresh != held;
}

bool Rewriter::rewrite_entries(SEXP from, SEXP into) {
  SEXP entries = PROTECT(call_package("hashtab_entries", {from}));
  bool changes = false;
  for (SEXP column : {VECTOR_ELT(entries, 0), VECTOR_ELT(entries, 1)}) {
    for (R_xlen_t i = 0; i < XLENGTH(column); ++i) {
      SEXP fresh = rewrite(VECTOR_ELT(column, i));
      changes = changes || fresh != VECTOR_ELT(column, i);
      SET_VECTOR_ELT(column, i, fresh);
    }
  }
  if (into != nullptr && (changes || into != from)) call_package("fill_hashtab", {into, entries});
  UNPROTECT(1);
  return changes;
}

}  // namespace rmpipp::codec
