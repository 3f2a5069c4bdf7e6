#include "r/arguments/buffer.h"

#include <algorithm>
#include <array>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/arguments/arguments.h"
#include "r/arguments/typed.h"

namespace rmpipp::calls {
namespace {

SEXP find_home(SEXP variable, SEXP caller) {
  for (SEXP frame = caller; frame != R_EmptyEnv; frame = parent_of(frame)) {
    if (R_existsVarInFrame(frame, variable) != FALSE) return frame;
  }
  return R_NilValue;
}

bool is_element(SEXP code) {
  static SEXP slot = Rf_install("@");
  if (TYPEOF(code) != LANGSXP) return false;
  SEXP head = CAR(code);
  return (head == R_Bracket2Symbol || head == R_DollarSymbol || head == slot) &&
         (TYPEOF(CADR(code)) == SYMSXP || is_element(CADR(code)));
}

}  // namespace

SEXP place_in(SEXP code) {
  static const std::array kWrappers{Rf_install("("), Rf_install("<-"), Rf_install("=")};
  if (TYPEOF(code) == SYMSXP || is_element(code)) return code;
  if (TYPEOF(code) != LANGSXP) return R_NilValue;
  const auto* wrapper = std::find(kWrappers.begin(), kWrappers.end(), CAR(code));
  const bool unwraps =
      wrapper == kWrappers.begin() || (wrapper != kWrappers.end() && TYPEOF(CADR(code)) == SYMSXP);
  return unwraps ? place_in(CADR(code)) : R_NilValue;
}

Buffer::Buffer(SEXP described, Format type, const char* name)
    : described_(described),
      value_(value_of(described)),
      place_(value_ == described ? R_NilValue : VECTOR_ELT(described, 1)),
      type_(type) {
  const auto actual = static_cast<SEXPTYPE>(TYPEOF(value()));
  if (actual != r_type_of(type) && !(actual == LGLSXP && type == Format::integer)) {
    const std::string maker = type == Format::text ? "string" : r_name_of(type);
    refuse(name, std::string("a buffer of type ") + r_name_of(type) + ", such as " + maker + "(n)",
           value());
  }
  if (place_ == R_NilValue) return;
  variable_ = place_;
  while (TYPEOF(variable_) == LANGSXP) variable_ = CADR(variable_);
  home_ = find_home(variable_, VECTOR_ELT(described, 2));
  // A name that came through `...` belongs to another frame, and may mean something else here.
  if (home_ != R_NilValue && variable_ == place_ &&
      with_r([&] { return Rf_eval(variable_, home_); }) != value()) {
    home_ = R_NilValue;
  }
}

Count Buffer::capacity() const { return type_ == Format::text ? kAnyCount : XLENGTH(value()); }

// A large message has come into a vector of its own, which needs no copy at all.
bool Buffer::fill_in_place(const std::vector<Payload>& payloads) const {
  constexpr std::size_t kMostCopied = std::size_t{32} << 10U;
  const std::size_t size = total_size(payloads);
  if (value_ != described_ || MAYBE_SHARED(value_) || ALTREP(value_) != 0 || size == 0 ||
      size > kMostCopied || size != XLENGTH(value_) * width_of(type_)) {
    return false;
  }
  copy_payloads(payloads, value_);
  return true;
}

SEXP Buffer::fill(const std::vector<Payload>& payloads) const {
  const bool is_text = type_ == Format::text;
  if (!is_text && fill_in_place(payloads)) return value_;
  const Rcpp::Shield<SEXP> bare(is_text ? to_text(payloads.at(0))
                                        : join_numbers(payloads, type_, value()));
  if (!is_text && XLENGTH(bare) > capacity()) {
    throw Error("The message has " + std::to_string(XLENGTH(bare)) +
                " elements, but the buffer has room for " + std::to_string(capacity()) + ".");
  }
  const auto reshape = [&] {
    SEXP shaped = PROTECT(Rf_coerceVector(bare, TYPEOF(value())));
    SHALLOW_DUPLICATE_ATTRIB(shaped, value());
    UNPROTECT(1);
    return shaped;
  };
  const bool has_shape = !is_text && (has_attributes(value()) || TYPEOF(value()) != TYPEOF(bare));
  const Rcpp::Shield<SEXP> result(has_shape ? with_r(reshape) : SEXP{bare});
  assign(result);
  return result;
}

void Buffer::assign(SEXP result) const {
  if (home_ == R_NilValue) return;
  if (variable_ != place_) {
    call_package("assign_element", {place_, variable_, home_, result});
    return;
  }
  with_r([&] {
    if (R_existsVarInFrame(home_, variable_) == FALSE ||
        R_BindingIsLocked(variable_, home_) == FALSE) {
      Rf_defineVar(variable_, result, home_);
    }
  });
}

}  // namespace rmpipp::calls
