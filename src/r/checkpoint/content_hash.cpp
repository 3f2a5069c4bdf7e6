#include "r/checkpoint/content_hash.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "r/api/pin.h"
#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/attributes.h"
#include "r/codec/closures.h"
#include "r/codec/nesting.h"
#include "r/codec/text.h"

namespace rmpipp::checkpoint {
namespace {

constexpr std::size_t kHashedAtOnce = std::size_t{1} << 20U;

std::string_view name_of_symbol(SEXP symbol) { return R_CHAR(PRINTNAME(symbol)); }

// Names that are being gone through are stacked in one vector, which an R jump spares.
class Hasher {
 public:
  SEXP run(SEXP value) {
    add_value(value, 0);
    return condense();
  }

 private:
  // The hash of all so far then begins the next block.
  SEXP condense() {
    SEXP bytes = PROTECT(Rf_allocVector(RAWSXP, static_cast<R_xlen_t>(block_.size())));
    std::copy(block_.begin(), block_.end(), RAW(bytes));
    SEXP hash = call_package("hash_bytes", {bytes});
    block_ = R_CHAR(STRING_ELT(hash, 0));
    UNPROTECT(1);
    return hash;
  }

  void add_bytes(const void* data, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
      const std::size_t some = std::min(size - done, kHashedAtOnce - block_.size());
      block_.append(static_cast<const char*>(data) + done, some);
      done += some;
      if (block_.size() == kHashedAtOnce) condense();
    }
  }

  void add_number(std::int64_t number) { add_bytes(&number, sizeof number); }

  void add_string(SEXP string) {
    if (string == NA_STRING) return add_number(-1);
    SEXP text = PROTECT(codec::to_utf8(string));
    add_number(LENGTH(text));
    add_bytes(R_CHAR(text), LENGTH(text));
    UNPROTECT(1);
  }

  void add_value(SEXP value, int depth) {
    codec::check_depth(++depth);
    const int type = TYPEOF(value);
    add_number(type);
    if (codec::is_connection(value)) return;
    if (codec::is_hash_table(value)) return add_hash_table(value, depth);
    if (Rf_isVector(value) != FALSE) add_elements(value, depth);
    switch (type) {
      case SYMSXP:
        return add_string(PRINTNAME(value));
      case ENVSXP:
        if (!add_environment(value, depth)) return;
        break;
      case CLOSXP:
        add_closure(value, depth);
        break;
      case BUILTINSXP:
      case SPECIALSXP:
        add_value(PROTECT(call_package("deparse", {value})), depth);
        UNPROTECT(1);
        break;
      case LANGSXP:
      case LISTSXP:
        add_cells(value, depth);
        break;
      default:
        break;
    }
    add_attributes(value, depth);
  }

  void add_elements(SEXP vector, int depth) {
    const R_xlen_t count = XLENGTH(vector);
    const int type = TYPEOF(vector);
    add_number(count);
    if (type == STRSXP) {
      for (R_xlen_t i = 0; i < count; ++i) add_string(STRING_ELT(vector, i));
    } else if (type == VECSXP || type == EXPRSXP) {
      for (R_xlen_t i = 0; i < count; ++i) {
        add_value(PROTECT(VECTOR_ELT(vector, i)), depth);
        UNPROTECT(1);
      }
    } else if (count > 0) {
      const std::size_t width = type == RAWSXP ? 1 : type == REALSXP ? 8 : type == CPLXSXP ? 16 : 4;
      add_bytes(DATAPTR_RO(vector), count * width);
    }
  }

  void add_hash_table(SEXP table, int depth) {
    if (!is_new(VECTOR_ELT(table, 0), R_NilValue)) return;
    add_value(PROTECT(call_package("hashes_of_entries", {table})), depth);
    UNPROTECT(1);
  }

  // The parser gives a function's definition its source as a third argument.
  void add_cells(SEXP cell, int depth) {
    const bool is_definition = TYPEOF(cell) == LANGSXP && CAR(cell) == Rf_install("function");
    for (int i = 0; cell != R_NilValue && !(is_definition && i == 3); cell = CDR(cell), ++i) {
      add_value(TAG(cell), depth);
      add_value(CAR(cell), depth);
    }
    add_number(-1);
  }

  void add_closure(SEXP closure, int depth) {
    add_value(formals_of(closure), depth);
    add_value(R_ClosureExpr(closure), depth);
    const std::size_t first = names_.size();
    codec::find_mentions(closure, names_);
    add_mentioned(first, environment_of(closure), depth);
  }

  void add_mentioned(std::size_t first, SEXP environment, int depth) {
    const std::size_t end = sort_names(first);
    for (std::size_t i = first; i < end; ++i) {
      SEXP home = environment;
      while (!codec::travels_by_name(home) && R_existsVarInFrame(home, names_[i]) == FALSE) {
        home = parent_of(home);
      }
      if (codec::travels_by_name(home) || !is_new(home, names_[i])) continue;
      if (binding_of(names_[i], home).state == Binding::State::delayed) {
        call_package("try_to_force", {names_[i], home});
      }
      add_variable(names_[i], home, depth);
    }
    names_.resize(first);
  }

  // False if its attributes do not count.
  bool add_environment(SEXP environment, int depth) {
    if (codec::travels_by_name(environment)) {
      add_value(PROTECT(call_package("environmentName", {environment})), depth);
      UNPROTECT(1);
      return false;
    }
    if (!is_new(environment, R_NilValue)) return false;
    const std::size_t first = names_.size();
    SEXP names = PROTECT(R_lsInternal3(environment, TRUE, FALSE));
    for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
      names_.push_back(Rf_installTrChar(STRING_ELT(names, i)));
    }
    UNPROTECT(1);
    const std::size_t end = sort_names(first);
    for (std::size_t i = first; i < end; ++i) {
      if (!is_housekeeping(names_[i], environment)) add_variable(names_[i], environment, depth);
    }
    names_.resize(first);
    add_number(-1);
    return true;
  }

  // An object of a reference class gets its methods as they are first called.
  static bool is_housekeeping(SEXP symbol, SEXP environment) {
    SEXP value = binding_of(symbol, environment).value;
    return name_of_symbol(symbol) == ".refClassDef" ||
           (value != nullptr && Rf_inherits(value, "refMethodDef"));
  }

  void add_variable(SEXP symbol, SEXP environment, int depth) {
    add_string(PRINTNAME(symbol));
    const Binding binding = binding_of(symbol, environment);
    SEXP value = binding.value != nullptr ? binding.value : binding.code;
    if (value != nullptr && TYPEOF(value) == DOTSXP) {
      value = call_package("available_dots", {environment});
    }
    add_value(PROTECT(value != nullptr ? value : R_NilValue), depth);
    UNPROTECT(1);
  }

  void add_attributes(SEXP owner, int depth) {
    if (!has_attributes(owner)) return;
    const std::size_t first = names_.size();
    for_each_attribute(owner, [this](SEXP symbol, SEXP /*value*/) {
      const std::string_view name = name_of_symbol(symbol);
      if (name != "srcref" && name != "srcfile" && name != "wholeSrcref") names_.push_back(symbol);
    });
    const std::size_t end = sort_names(first);
    for (std::size_t i = first; i < end; ++i) {
      add_string(PRINTNAME(names_[i]));
      SEXP attribute = PROTECT(Rf_getAttrib(owner, names_[i]));
      if (TYPEOF(owner) == LANGSXP && TYPEOF(attribute) == ENVSXP) {
        codec::find_terms(owner, names_);
        add_mentioned(end, attribute, depth);
      } else {
        add_value(attribute, depth);
      }
      UNPROTECT(1);
    }
    names_.resize(first);
  }

  // Gives their end.
  std::size_t sort_names(std::size_t first) {
    const auto begin = names_.begin() + static_cast<std::ptrdiff_t>(first);
    std::sort(begin, names_.end(),
              [](SEXP left, SEXP right) { return name_of_symbol(left) < name_of_symbol(right); });
    names_.erase(std::unique(begin, names_.end()), names_.end());
    return names_.size();
  }

  // What is met again counts by when it was first.
  bool is_new(SEXP holder, SEXP symbol) {
    const auto [known, is_first] = met_.try_emplace({holder, symbol}, met_.size());
    if (is_first) pins_.emplace_back().hold(holder);
    add_number(static_cast<std::int64_t>(known->second));
    return is_first;
  }

  std::string block_;
  std::vector<SEXP> names_;
  std::map<std::pair<SEXP, SEXP>, std::size_t> met_;
  std::deque<Pin> pins_;  // else another could get its address
};

}  // namespace

SEXP content_hash(SEXP value) {
  Hasher hasher;
  return with_r([&] { return hasher.run(value); });
}

}  // namespace rmpipp::checkpoint
