// What values hold beyond plain data: code, pointers, and environments that they share.
#include <Rcpp/Lightest>
#include <unordered_map>
#include <vector>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/attributes.h"
#include "r/codec/closures.h"

using namespace rmpipp;

namespace {

// Runs no R code, so all that it meets stays reachable.
class References {
 public:
  struct Holder {
    std::size_t tied_to;
    bool is_plain = true;
    bool has_pointer = false;
  };

  void add(SEXP value) {
    holders_.push_back({holders_.size()});
    for (push(value); !pending_.empty();) {
      SEXP next = pending_.back();
      pending_.pop_back();
      visit(next);
    }
  }

  [[nodiscard]] bool has_environments() const { return first_holder_.size() > 0; }
  [[nodiscard]] const Holder& holder(std::size_t index) const { return holders_[index]; }
  // The last of the values that share environments with this one, directly or not.
  [[nodiscard]] std::size_t group_of(std::size_t index) const {
    while (holders_[index].tied_to != index) index = holders_[index].tied_to;
    return index;
  }

 private:
  void push(SEXP value) {
    if (value == nullptr || value == R_NilValue || TYPEOF(value) == SYMSXP) return;
    if (Rf_isVectorAtomic(value) == FALSE || has_attributes(value)) pending_.push_back(value);
  }

  // False for one that has been met before.
  bool claim(SEXP object) {
    const auto [first, is_new] = first_holder_.try_emplace(object, holders_.size() - 1);
    if (is_new) return true;
    Holder& earlier = holders_[group_of(first->second)];
    earlier.tied_to = holders_.size() - 1;
    holders_.back().has_pointer |= earlier.has_pointer;
    return false;
  }

  void visit(SEXP value) {
    Holder& holder = holders_.back();
    const int type = TYPEOF(value);
    if (codec::is_hash_table(value)) {
      holder.is_plain = false;
      claim(VECTOR_ELT(value, 0));
    } else if (type == VECSXP || type == EXPRSXP) {
      for (R_xlen_t i = 0; ALTREP(value) == 0 && i < XLENGTH(value); ++i) {
        push(VECTOR_ELT(value, i));
      }
    } else if (type == LANGSXP || type == LISTSXP || type == DOTSXP) {
      push(CDR(value));
      push(CAR(value));
    } else if (type == EXTPTRSXP || codec::is_connection(value)) {
      // data.table's self-reference points at NULL, the R object.
      if (type == EXTPTRSXP && R_ExternalPtrAddr(value) == R_NilValue) return;
      holder.has_pointer = true;
      holder.is_plain = false;
    } else if (Rf_isVectorAtomic(value) == FALSE) {
      holder.is_plain = false;
      if (type == CLOSXP) push(environment_of(value));
      if (type == ENVSXP && !visit_environment(value)) return;
    }
    static SEXP source = Rf_install("srcref");
    static SEXP class_version = Rf_install("versionKey");
    for_each_attribute(value, [this](SEXP symbol, SEXP attribute) {
      if (symbol != source && symbol != class_version) push(attribute);
    });
  }

  bool visit_environment(SEXP environment) {
    if (codec::travels_by_name(environment) || Rf_inherits(environment, "srcfile") ||
        !claim(environment)) {
      return false;
    }
    SEXP names = PROTECT(R_lsInternal3(environment, TRUE, FALSE));
    for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
      const Binding binding = binding_of(Rf_installTrChar(STRING_ELT(names, i)), environment);
      push(binding.value);
      push(binding.environment);
    }
    UNPROTECT(1);
    push(parent_of(environment));
    return true;
  }

  std::vector<Holder> holders_;
  std::vector<SEXP> pending_;
  std::unordered_map<SEXP, std::size_t> first_holder_;
};

}  // namespace

// For each of `values`: whether it `is_plain` data, whether it `has_pointer` or a connection, alive
// or not, and its `group`. Those of one group share environments, and those of group 0 share them
// with `other`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_references(SEXP values, SEXP other = R_NilValue) {
  const R_xlen_t count = XLENGTH(values);
  References references;
  with_r([&] {
    for (R_xlen_t i = 0; i < count; ++i) references.add(VECTOR_ELT(values, i));
    if (references.has_environments()) references.add(other);
  });
  Rcpp::LogicalVector is_plain(count);
  Rcpp::LogicalVector has_pointer(count);
  Rcpp::IntegerVector group(count);
  for (R_xlen_t i = 0; i < count; ++i) {
    is_plain[i] = references.holder(i).is_plain ? TRUE : FALSE;
    has_pointer[i] = references.holder(i).has_pointer ? TRUE : FALSE;
    group[i] = static_cast<int>((references.group_of(i) + 1) % (count + 1));
  }
  return Rcpp::List::create(Rcpp::Named("is_plain") = is_plain,
                            Rcpp::Named("has_pointer") = has_pointer, Rcpp::Named("group") = group);
}
