#include "r/profiler/call_sites.h"

#include <Rinternals.h>

#include <functional>
#include <unordered_map>

#include "r/api/r_call.h"

namespace rmpipp::profile {

namespace {

// Looking up a line is slow, so code that keeps making new calls gets no more lines after these.
constexpr std::size_t kDistinctCallLimit = 2000;
constexpr int kHashedNodeLimit = 64;
constexpr int kFrameLimit = 64;

using Key = std::size_t;

void mix(Key& key, std::size_t value) { key = (key ^ value) * 0x9E3779B97F4A7C15U + (key >> 29U); }

// Symbols are never freed, so their addresses are their identity. Calls are not: a slave gets a
// new copy with each command.
void mix_code(Key& key, SEXP code, int& nodes_left) {
  --nodes_left;
  mix(key, TYPEOF(code));
  if (TYPEOF(code) == SYMSXP) {
    mix(key, std::hash<SEXP>{}(code));
  } else if (TYPEOF(code) == LANGSXP) {
    for (SEXP cell = code; cell != R_NilValue && nodes_left > 0; cell = CDR(cell)) {
      mix(key, std::hash<SEXP>{}(TAG(cell)));
      mix_code(key, CAR(cell), nodes_left);
    }
  } else if (TYPEOF(code) == STRSXP && XLENGTH(code) == 1) {
    mix(key, std::hash<std::string_view>{}({CHAR(STRING_ELT(code, 0))}));
  } else if (Rf_isNumeric(code) && XLENGTH(code) == 1) {
    mix(key, std::hash<double>{}(Rf_asReal(code)));
  }
}

SEXP kept_call(SEXP environment, const char* function, int argument = 0) {
  SEXP call = Rf_lang1(Rf_findFun(Rf_install(function), environment));
  R_PreserveObject(call);
  if (argument != 0) SETCDR(call, Rf_list1(Rf_ScalarInteger(argument)));
  return call;
}

// Each of these calls tells about the frame in which it is evaluated.
struct Stack {
  SEXP package = package_namespace();
  SEXP innermost_frame = kept_call(package, "innermost_frame");
  SEXP parent_frame = kept_call(R_BaseEnv, "parent.frame");
  SEXP call_of_frame = kept_call(R_BaseEnv, "sys.call");
  SEXP function_of_frame = kept_call(R_BaseEnv, "sys.function");
  SEXP outermost_call = kept_call(R_BaseEnv, "sys.call", 1);
  SEXP seen = Rf_install(".profiled");
  SEXP srcref = Rf_install("srcref");
};

struct EntryPoint {
  SEXP frame;   // of the package's function that the user called
  SEXP caller;  // the user's own frame
};

// Follows the callers, not the stack, so a call in another's argument is a call of its own. Frames
// of base R, such as lapply(), may lie between two of the package's.
EntryPoint find_entry(const Stack& stack, SEXP frame) {
  if (frame == stack.package || Rf_topenv(R_NilValue, frame) != stack.package) {
    frame = Rf_eval(stack.innermost_frame, stack.package);
  }
  EntryPoint entry{frame, R_GlobalEnv};
  for (int depth = 0; depth < kFrameLimit && frame != R_GlobalEnv; ++depth) {
    frame = Rf_eval(stack.parent_frame, frame);
    SEXP owner = Rf_topenv(R_NilValue, frame);
    if (owner == stack.package && frame != stack.package) {
      entry.frame = frame;
    } else if (owner != R_BaseNamespace) {
      entry.caller = frame;
      break;
    }
  }
  return entry;
}

void mix_call(Key& key, const Stack& stack, SEXP call) {
  PROTECT(call);
  int nodes_left = kHashedNodeLimit;
  mix_code(key, call, nodes_left);
  SEXP srcref = Rf_getAttrib(call, stack.srcref);
  if (TYPEOF(srcref) == INTSXP && XLENGTH(srcref) > 0) mix(key, INTEGER_ELT(srcref, 0));
  UNPROTECT(1);
}

// Tells apart what whereabouts() would: the same call in two functions or under two statements of
// the script, and two calls into another package that both end up here.
Key key_of(const Stack& stack, const EntryPoint& entry, const std::string& name) {
  Key key = std::hash<std::string>{}(name);
  mix_call(key, stack, Rf_eval(stack.call_of_frame, entry.frame));
  mix_call(key, stack, Rf_eval(stack.outermost_call, entry.frame));
  SEXP frame = entry.caller;
  for (int depth = 0; depth < kFrameLimit && frame != R_GlobalEnv; ++depth) {
    SEXP call = Rf_eval(stack.call_of_frame, frame);
    if (Rf_topenv(R_NilValue, frame) == R_GlobalEnv) {
      if (TYPEOF(call) == LANGSXP && TYPEOF(CAR(call)) == SYMSXP) mix_call(key, stack, CAR(call));
      break;
    }
    mix_call(key, stack, call);
    frame = Rf_eval(stack.parent_frame, frame);
  }
  return key;
}

const Site& site_of(const Stack& stack, const EntryPoint& entry, const std::string& name) {
  static std::unordered_map<Key, const Site*> known;
  const Key key = key_of(stack, entry, name);
  if (const auto found = known.find(key); found != known.end()) return *found->second;
  if (known.size() >= kDistinctCallLimit) return intern_site(name, "");
  SEXP function = PROTECT(Rf_eval(stack.function_of_frame, entry.frame));
  SEXP request = PROTECT(Rf_mkString(name.c_str()));
  SEXP words = PROTECT(call_package("profile_site", {function, request}));
  const char* place = Rf_translateCharUTF8(STRING_ELT(words, 1));
  const Site* site = &intern_site(CHAR(STRING_ELT(words, 0)), place);
  UNPROTECT(3);
  return *(known[key] = site);
}

}  // namespace

Caller find_caller(const std::string& call) {
  static const Stack* stack = nullptr;
  static const Site* latest = nullptr;
  static SEXP latest_frame = nullptr;  // only compared
  // By R's version this is the binding's frame, its caller's, or none. It is quicker than asking.
  SEXP nearby = R_GetCurrentEnv();
  Caller caller;
  with_r([&] {
    if (stack == nullptr) stack = new Stack;
    const EntryPoint entry = find_entry(*stack, nearby);
    // A mark in the frame tells a new call from an old one, as an address is soon used again.
    const bool seen = R_existsVarInFrame(entry.frame, stack->seen) == TRUE;
    if (!seen && entry.frame != R_GlobalEnv) Rf_defineVar(stack->seen, R_NilValue, entry.frame);
    const bool goes_on = seen && entry.frame == latest_frame;
    if (!goes_on || latest->call != call) latest = &site_of(*stack, entry, call);
    latest_frame = entry.frame;
    caller = {latest, !seen};
  });
  return caller;
}

}  // namespace rmpipp::profile
