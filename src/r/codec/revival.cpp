#include "r/codec/revival.h"

#include <optional>
#include <unordered_map>
#include <vector>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/packing.h"
#include "r/codec/rewriter.h"

namespace rmpipp::codec {
namespace {

class Revival final : Rewriter {
 public:
  Revival() : Rewriter(Change::in_place) {}

  SEXP run(SEXP value) {
    value = PROTECT(rewrite(value));
    const std::size_t waiting = has_met_cycle_ ? found_.size() : 0;
    for (std::size_t i = 0; i < waiting; ++i) rewrite_contents(found_[i], found_[i]);
    if (failures_ > 0) value = call_package("refuse_packed", {first_failure_.get(), value});
    UNPROTECT(1);
    return value;
  }

 private:
  enum class Unpacking : std::uint8_t { packed, unpacked, failed };
  struct PackedReference {
    Pin original;  // else a new object could get its address
    Pin unpacked;
    Unpacking stage = Unpacking::packed;
  };

  SEXP rewrite(SEXP value) override {
    value = rewrite_parts(value);
    if (TYPEOF(value) != VECSXP || !Rf_inherits(value, "data.table")) return value;
    value = revived(PROTECT(value));
    UNPROTECT(1);
    return value;
  }

  SEXP rewrite_reference(SEXP value) override {
    const auto [place, is_new] = references_.try_emplace(identity_of(value));
    PackedReference& reference = place->second;
    if (is_new) reference.original.hold(value);
    if (is_stand_in(value)) return is_new ? unpack(reference) : unpacked_before(reference);
    if (is_new) {
      found_.push_back(value);
      rewrite_contents(value, value);
      if (TYPEOF(value) == ENVSXP) rewrite_parts(parent_of(value));
    }
    return value;
  }

  SEXP unpack(PackedReference& reference) {
    SEXP stand_in = reference.original.get();
    const std::size_t earlier_failures = failures_;
    rewrite_contents(stand_in, stand_in);
    SEXP outcome =
        failures_ == earlier_failures ? call_package("unpack_object", {stand_in}) : nullptr;
    if (outcome != nullptr && !Rf_inherits(outcome, "error")) {
      reference.unpacked.hold(VECTOR_ELT(outcome, 0));
      reference.stage = Unpacking::unpacked;
      return reference.unpacked.get();
    }
    if (failures_++ == 0) first_failure_.hold(outcome);
    reference.stage = Unpacking::failed;
    return stand_in;
  }

  SEXP unpacked_before(const PackedReference& reference) {
    if (reference.stage == Unpacking::unpacked) return reference.unpacked.get();
    if (reference.stage == Unpacking::failed) ++failures_;
    // Its own data lead back to it, through an environment that has to wait for it.
    if (reference.stage == Unpacking::packed) has_met_cycle_ = true;
    return reference.original.get();
  }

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

  std::unordered_map<SEXP, PackedReference> references_;
  std::vector<SEXP> found_;  // those that are no stand-ins
  bool has_met_cycle_ = false;
  std::size_t failures_ = 0;
  Pin first_failure_;
  std::optional<bool> has_package_;
};

}  // namespace

SEXP revive(SEXP value) {
  PROTECT(value);
  Revival revival;
  value = with_r([&] { return revival.run(value); });
  UNPROTECT(1);
  return value;
}

}  // namespace rmpipp::codec
