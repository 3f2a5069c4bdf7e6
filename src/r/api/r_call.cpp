#include <Rcpp/Lightest>
#include <csetjmp>
#include <vector>

#include "r/api/r_call.h"

namespace rmpipp {

// As Rcpp::unwindProtect(), but a token that carried no jump is used again: making one each time
// costs a tenth of a short message. One that did is released by Rcpp when it resumes the jump.
SEXP run_protected(SEXP (*body)(void*), void* data) {
  static std::vector<SEXP> spare_tokens;
  if (spare_tokens.empty()) {
    const Rcpp::Shield<SEXP> fresh(R_MakeUnwindCont());
    R_PreserveObject(fresh);
    spare_tokens.push_back(fresh);
  }
  SEXP volatile token = spare_tokens.back();
  spare_tokens.pop_back();

  std::jmp_buf landing;
  // NOLINTNEXTLINE(cert-err52-cpp): an exception cannot cross R's frames
  if (setjmp(landing) != 0) throw Rcpp::LongjumpException(token);
  const auto leave = [](void* target, Rboolean is_jump) {
    if (is_jump == TRUE)
      std::longjmp(*static_cast<std::jmp_buf*>(target), 1);  // NOLINT(cert-err52-cpp)
  };
  SEXP result = R_UnwindProtect(body, data, leave, &landing, token);
  SETCAR(token, R_NilValue);  // it would keep the result alive
  spare_tokens.push_back(SEXP{token});
  return result;
}

SEXP package_namespace() {
  SEXP package = R_FindNamespace(PROTECT(Rf_mkString("rmpipp")));
  UNPROTECT(1);
  return package;
}

SEXP call_package(const char* function, std::initializer_list<SEXP> arguments) {
  return with_r([&] {
    SEXP package = PROTECT(package_namespace());
    SEXP call = PROTECT(Rf_lcons(Rf_install(function), R_NilValue));
    SEXP last = call;
    for (SEXP argument : arguments) {
      const bool is_code = TYPEOF(argument) == LANGSXP || TYPEOF(argument) == SYMSXP;
      SETCDR(last, Rf_cons(is_code ? Rf_lang2(R_QuoteSymbol, argument) : argument, R_NilValue));
      last = CDR(last);
    }
    SEXP result = Rf_eval(call, package);
    UNPROTECT(2);
    return result;
  });
}

}  // namespace rmpipp
