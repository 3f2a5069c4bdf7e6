#include <Rcpp/Lightest>

#include "codec/r_call.h"

namespace rmpipp {

SEXP run_protected(SEXP (*body)(void*), void* data) { return Rcpp::unwindProtect(body, data); }

SEXP call_package(const char* function, std::initializer_list<SEXP> arguments) {
  return with_r([&] {
    SEXP package = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("rmpipp"))));
    SEXP call = PROTECT(Rf_lcons(Rf_install(function), R_NilValue));
    SEXP last = call;
    for (SEXP argument : arguments) {
      const bool is_code = TYPEOF(argument) == LANGSXP || TYPEOF(argument) == SYMSXP;
      SETCDR(last, Rf_cons(is_code ? Rf_lang2(R_QuoteSymbol, argument) : argument, R_NilValue));
      last = CDR(last);
    }
    SEXP result = Rf_eval(call, package);
    UNPROTECT(3);
    return result;
  });
}

}  // namespace rmpipp
