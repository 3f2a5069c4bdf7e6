#include "r/session/r_host.h"

#include <R_ext/Print.h>

#include "os/descriptor.h"
#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/codec.h"
#include "r/session/limits.h"

namespace rmpipp::session {
namespace {

// Only inside run_aside().
SEXP call_without_arguments(const char* function) {
  SEXP package = PROTECT(package_namespace());
  SEXP result = Rf_eval(PROTECT(Rf_lang1(Rf_install(function))), package);
  UNPROTECT(2);
  return result;
}

}  // namespace

Whereabouts locate_r() {
  Whereabouts where;
  run_aside([&where] {
    SEXP found = PROTECT(call_without_arguments("locate_quietly"));
    for (R_xlen_t i = 0; i < Rf_xlength(found); ++i) {
      std::string& line = i == 0 ? where.site : i == 1 ? where.code : where.stack.emplace_back();
      line = CHAR(STRING_ELT(found, i));
    }
    UNPROTECT(1);
  });
  return where;
}

Part RHost::allocate(Element element, std::size_t size) {
  const bool is_vector = has_r_ && element != Element::bytes;
  return is_vector ? codec::allocate_vector(element, size) : allocate_part(element, size);
}

bool RHost::interrupted() { return interrupt_is_due(); }

std::optional<Limits> RHost::current_limits() {
  try {
    return read_limits();
  } catch (const Error&) {
    // The next call refuses the bad option, where no other rank depends on it.
    return std::nullopt;
  }
}

void RHost::describe(RankState& state, bool detailed) {
  add_vitals(state, vitals_);
  state.log_path = log_path_;
  state.element = element_;
  state.element_seconds = monotonic_now() - element_since_;
  if (!detailed) return;
  if (!log_path_.empty()) state.log_tail = tail_of(log_path_, kLogLines);
  if (has_r_ && state.activity != Activity::idle) state.where = locate_r();
}

std::string RHost::report_directory() {
  if (has_r_ && log_path_.empty()) {
    run_aside([this] {
      report_directory_ = CHAR(STRING_ELT(call_without_arguments("report_directory"), 0));
    });
  }
  return report_directory_;
}

void RHost::say(const std::string& text) {
  if (has_r_) {
    run_aside([&text] { REprintf("%s", text.c_str()); });
  } else {
    write_to_stderr(text);
  }
}

}  // namespace rmpipp::session
