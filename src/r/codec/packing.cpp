#include "r/codec/packing.h"

#include <algorithm>
#include <string>
#include <vector>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/rewriter.h"

namespace rmpipp::codec {
namespace {

std::vector<SEXP> built_in_classes;  // the names of symbols, which R never collects
std::vector<std::string> registered_classes;

// Finds the references that lead to a stand-in, makes an empty copy of each, and then fills those.
class Substitution final : Rewriter {
 public:
  explicit Substitution(const StandIns& stand_ins)
      : Rewriter(Change::in_copy), stand_ins_(stand_ins) {}

  SEXP run(SEXP value) {
    rewrite(value);
    survey();
    for (SharedObject* reference : found_) copy_of(*reference);
    for (SharedObject* reference : found_) {
      if (reference->changes) rewrite_contents(reference->original.get(), reference->copy.get());
    }
    return rewrite(value);
  }

 private:
  struct SharedObject {
    Pin original;
    Pin copy;
    std::vector<SharedObject*> holders;
    bool changes = false;
    bool has_copy = false;
  };

  SEXP rewrite(SEXP value) override {
    const auto found = Rf_isObject(value) != FALSE ? stand_ins_.find(value) : stand_ins_.end();
    return rewrite_parts(found == stand_ins_.end() ? value : found->second.packed.get());
  }

  SEXP rewrite_reference(SEXP value) override {
    const auto [place, is_new] = references_.try_emplace(identity_of(value));
    SharedObject& reference = place->second;
    if (is_new) {
      reference.original.hold(value);
      found_.push_back(&reference);
    }
    if (holder_ != nullptr) reference.holders.push_back(holder_);
    return reference.changes && is_surveyed_ ? copy_of(reference) : value;
  }

  void survey() {
    // NOLINTNEXTLINE(modernize-loop-convert): the loop adds to found_
    for (std::size_t i = 0; i < found_.size(); ++i) {
      holder_ = found_[i];
      SEXP original = holder_->original.get();
      if (TYPEOF(original) == ENVSXP) rewrite_parts(parent_of(original));
      if (rewrite_contents(original, nullptr)) changing_.push_back(holder_);
    }
    holder_ = nullptr;
    while (!changing_.empty()) {
      SharedObject& next = *changing_.back();
      changing_.pop_back();
      if (std::exchange(next.changes, true)) continue;
      changing_.insert(changing_.end(), next.holders.begin(), next.holders.end());
    }
    is_surveyed_ = true;
  }

  SEXP copy_of(SharedObject& reference) {
    SEXP original = reference.original.get();
    if (!reference.changes) return original;
    if (!std::exchange(reference.has_copy, true)) {
      reference.copy.hold(TYPEOF(original) == ENVSXP
                              ? R_NewEnv(rewrite_parts(parent_of(original)), TRUE, 0)
                              : call_package("empty_hashtab", {original}));
    }
    return reference.copy.get();
  }

  const StandIns& stand_ins_;
  std::unordered_map<SEXP, SharedObject> references_;
  std::vector<SharedObject*> found_;
  std::vector<SharedObject*> changing_;
  SharedObject* holder_ = nullptr;
  bool is_surveyed_ = false;
};

}  // namespace

bool is_stand_in(SEXP value) {
  // Rf_inherits() would look up the class of an S4 object, and load its package.
  return TYPEOF(value) == ENVSXP && !Rf_isS4(value) && Rf_inherits(value, kStandInClass.data());
}

void set_packed_classes(SEXP built_in, SEXP registered) {
  built_in_classes.clear();
  registered_classes.clear();
  for (R_xlen_t i = 0; i < XLENGTH(built_in); ++i) {
    built_in_classes.push_back(PRINTNAME(Rf_installTrChar(STRING_ELT(built_in, i))));
  }
  for (R_xlen_t i = 0; i < XLENGTH(registered); ++i) {
    registered_classes.emplace_back(R_CHAR(STRING_ELT(registered, i)));
  }
}

bool has_registered_class(SEXP value) {
  if (registered_classes.empty()) return false;
  SEXP classes =
      Rf_isS4(value) ? call_package(".class2", {value}) : Rf_getAttrib(value, R_ClassSymbol);
  if (TYPEOF(classes) != STRSXP) return false;
  const SEXP* first = STRING_PTR_RO(classes);
  const SEXP* last = first + XLENGTH(classes);
  return std::find_first_of(
             first, last, registered_classes.begin(), registered_classes.end(),
             [](SEXP own, const std::string& name) { return name == R_CHAR(own); }) != last;
}

bool has_packed_class(SEXP value) {
  SEXP classes = Rf_getAttrib(value, R_ClassSymbol);
  if (TYPEOF(classes) != STRSXP) return false;
  const SEXP* first = STRING_PTR_RO(classes);
  const SEXP* last = first + XLENGTH(classes);
  return std::find_first_of(first, last, built_in_classes.begin(), built_in_classes.end()) !=
             last ||
         has_registered_class(value);
}

SEXP with_stand_ins(SEXP value, const StandIns& stand_ins) {
  Substitution substitution(stand_ins);
  return with_r([&] { return substitution.run(value); });
}

}  // namespace rmpipp::codec
