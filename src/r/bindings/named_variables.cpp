// The one pass over a map's code, for the variables that it names. Nothing is lost by missing one,
// which is then fetched when it is read. But a forked child has only these, and only these hide a
// slave's own.
#include <Rcpp/Lightest>
#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "r/api/pin.h"
#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/closures.h"
#include "r/codec/nesting.h"

using namespace rmpipp;

namespace {

// From the surest down. An S3 method is `implied` by its generic or class, and quoted code by
// eval().
enum class Use : std::uint8_t { read, called, implied };

std::string_view text_of(SEXP symbol) { return R_CHAR(PRINTNAME(symbol)); }

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// The names that a piece of code takes from outside: it uses them before it has assigned them.
class Mentions {
 public:
  Mentions(SEXP formals, SEXP body) { scan_function(formals, body, 0); }

  std::vector<std::pair<SEXP, Use>> names;
  std::vector<SEXP> strings;
  std::vector<SEXP> quoted;
  std::vector<SEXP> values;  // that bquote() has put there

 private:
  void note(SEXP symbol, Use use) {
    const std::string_view text = text_of(symbol);
    if (text.substr(0, 2) == ".." && text != "...") {
      // Else it is data.table's DT[, ..columns].
      const bool is_dot = text.find_first_not_of("0123456789", 2) == std::string_view::npos;
      return note(is_dot || text == "...elt" ? R_DotsSymbol : Rf_install(text.data() + 2), use);
    }
    if (!text.empty() && std::find(local_.begin(), local_.end(), symbol) == local_.end()) {
      names.emplace_back(symbol, use);
    }
  }

  void scan_function(SEXP formals, SEXP body, int depth) {
    const std::size_t outer = local_.size();
    for (SEXP cell = formals; TYPEOF(cell) == LISTSXP; cell = CDR(cell))
      local_.push_back(TAG(cell));
    for (SEXP cell = formals; TYPEOF(cell) == LISTSXP; cell = CDR(cell)) scan(CAR(cell), depth);
    scan(body, depth);
    local_.resize(outer);
  }

  void scan_assignment(SEXP target, SEXP value, int depth) {
    // A function that calls itself does so after the assignment.
    const bool is_function = TYPEOF(value) == LANGSXP && CAR(value) == Rf_install("function");
    if (is_function) local_.push_back(target);
    scan(value, depth);
    if (TYPEOF(target) == LANGSXP) scan(target, depth);
    for (; TYPEOF(target) == LANGSXP; target = CADR(target)) {
      if (TYPEOF(CAR(target)) != SYMSXP) continue;
      buffer_.assign(text_of(CAR(target))).append("<-");
      note(Rf_install(buffer_.c_str()), Use::called);
    }
    local_.push_back(target);
  }

  // As in get("a") and sapply(x, "f").
  void scan_string(SEXP string, std::string_view callee, bool is_alone) {
    constexpr int kLongestName = 256;
    if (LENGTH(string) == 0 || LENGTH(string) > kLongestName || Rf_getCharCE(string) == CE_BYTES) {
      return;
    }
    strings.push_back(string);
    if (is_alone && is_among(callee, {"get", "get0"})) note(Rf_installTrChar(string), Use::read);
    if (callee.find("apply") != std::string_view::npos ||
        is_among(callee, {"do.call", "match.fun", "Map", "Reduce", "outer"})) {
      note(Rf_installTrChar(string), Use::called);
    }
  }

  void scan(SEXP code, int depth) {
    codec::check_depth(++depth);
    if (TYPEOF(code) == SYMSXP) return note(code, Use::read);
    if (TYPEOF(code) != LANGSXP) {
      if (Rf_isVectorAtomic(code) == FALSE && code != R_NilValue) values.push_back(code);
      return;
    }
    const std::string_view head = TYPEOF(CAR(code)) == SYMSXP ? text_of(CAR(code)) : "";
    if (is_among(head, {"::", ":::", "library", "require"})) return;
    if (head == "function") return scan_function(CADR(code), CADDR(code), depth);
    if (head == "<-" || head == "=") return scan_assignment(CADR(code), CADDR(code), depth);
    head.empty() ? scan(CAR(code), depth) : note(CAR(code), Use::called);
    if (head == "$" || head == "@") return scan(CADR(code), depth);
    if (head == "for") {
      scan(CADDR(code), depth);
      local_.push_back(CADR(code));
      return scan(CADDDR(code), depth);
    }
    const bool quotes =
        is_among(head, {"quote", "bquote", "substitute", "expression", "alist", "data"});
    for (SEXP cell = CDR(code); TYPEOF(cell) == LISTSXP; cell = CDR(cell)) {
      if (TYPEOF(CAR(cell)) == STRSXP && XLENGTH(CAR(cell)) == 1) {
        scan_string(STRING_ELT(CAR(cell), 0), head, CDDR(code) == R_NilValue);
      } else if (quotes) {
        quoted.push_back(CAR(cell));
      } else {
        scan(CAR(cell), depth);
      }
    }
  }

  std::vector<SEXP> local_;
  std::string buffer_;
};

// Follows names to the functions and formulas that they lead to.
class Search {
 public:
  struct NamedVariable {
    SEXP symbol;
    int place;
    Use use;
  };

  Search(SEXP places, SEXP ignored) : places_(places), ignored_(ignored) {}

  void run(SEXP values, SEXP home) {
    for (R_xlen_t i = 0; i < XLENGTH(ignored_); ++i) {
      unwanted_.insert(Rf_installTrChar(STRING_ELT(ignored_, i)));
    }
    visit(values, home, 0);
    read_queue();
    floor_ = Use::implied;
    do {
      read_queue();
      for (SEXP around = home; !codec::travels_by_name(around); around = parent_of(around)) {
        add_methods(around);
      }
      add_methods(R_GlobalEnv);
      if (words_.count("eval") + words_.count("eval.parent") + words_.count("eval_tidy") > 0) {
        queue_.insert(queue_.end(), quoted_.begin(), quoted_.end());
        quoted_.clear();
      }
    } while (!queue_.empty());
  }

  [[nodiscard]] const std::vector<NamedVariable>& found() const { return found_; }

 private:
  struct PendingCode {
    SEXP formals;
    SEXP body;
    SEXP environment;
  };

  // A fitted model's call, inside a list with a class, is a mere record. `home` is null there.
  void visit(SEXP value, SEXP home, int depth) {
    codec::check_depth(++depth);
    if (Rf_isObject(value)) {
      SEXP classes = Rf_getAttrib(value, R_ClassSymbol);
      for (R_xlen_t i = 0; TYPEOF(classes) == STRSXP && i < XLENGTH(classes); ++i) {
        words_.insert(R_CHAR(STRING_ELT(classes, i)));
      }
    }
    const int type = TYPEOF(value);
    if (type == CLOSXP) {
      if (R_ClosureExpr(value) == R_ClosureExpr(Rf_findFun(Rf_install("eval"), R_BaseEnv))) {
        words_.insert("eval");
      }
      add_code({formals_of(value), R_ClosureExpr(value), environment_of(value)});
    } else if (type == LANGSXP && Rf_inherits(value, "formula")) {
      add_code({R_NilValue, value, Rf_getAttrib(value, Rf_install(".Environment"))});
    } else if (type == LANGSXP || type == SYMSXP) {
      if (home != nullptr) quoted_.push_back({R_NilValue, value, home});
    } else if (type == VECSXP || type == EXPRSXP) {
      for (R_xlen_t i = 0; ALTREP(value) == 0 && i < XLENGTH(value); ++i) {
        visit(VECTOR_ELT(value, i), Rf_isObject(value) ? nullptr : home, depth);
      }
    } else if (type == ENVSXP && !codec::travels_by_name(value) && frames_.insert(value).second) {
      SEXP names = PROTECT(R_lsInternal3(value, TRUE, FALSE));
      for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
        const Binding binding = binding_of(Rf_installTrChar(STRING_ELT(names, i)), value);
        if (binding.value != nullptr) visit(binding.value, home, depth);
        if (binding.code != nullptr && TYPEOF(binding.code) == SYMSXP) {
          look_up(binding.code, binding.environment, Use::implied);
        }
      }
      UNPROTECT(1);
    }
  }

  // A package's own functions find what they need, but those that it made may hold the user's.
  void add_code(const PendingCode& code) {
    if (TYPEOF(code.environment) != ENVSXP || R_IsNamespaceEnv(code.environment) != FALSE ||
        !known_code_.emplace(code.body, code.environment).second) {
      return;
    }
    keep(code.environment);
    queue_.push_back(code);
  }

  void keep(SEXP object) { pins_.emplace_back().hold(object); }

  void read_queue() {
    for (; !queue_.empty(); queue_.pop_front()) {
      const auto [formals, body, environment] = queue_.front();
      auto known = mentions_.find({formals, body});
      if (known == mentions_.end()) {
        known = mentions_.try_emplace({formals, body}, formals, body).first;
      }
      const Mentions& mentions = known->second;
      for (SEXP string : mentions.strings) words_.insert(R_CHAR(string));
      for (SEXP code : mentions.quoted) quoted_.push_back({R_NilValue, code, environment});
      for (SEXP value : mentions.values) visit(value, environment, 0);
      for (const auto& [symbol, use] : mentions.names) {
        words_.insert(text_of(symbol));
        look_up(symbol, environment, use);
        // A wrapper such as memoise's takes the user's function out of its own environment.
        if (text_of(symbol) == "parent.env") visit(environment, environment, 0);
      }
    }
  }

  // A call passes over variables that are no functions.
  void look_up(SEXP symbol, SEXP start, Use use) {
    if (unwanted_.count(symbol) > 0) return;
    for (SEXP at = start; at != R_EmptyEnv && at != R_BaseEnv; at = parent_of(at)) {
      if (R_existsVarInFrame(at, symbol) == FALSE) continue;
      if (at != R_GlobalEnv && codec::travels_by_name(at)) return;
      if (follow(symbol, at, std::max(use, floor_)) || use == Use::read) return;
    }
  }

  // True if the variable is a function.
  bool follow(SEXP symbol, SEXP environment, Use use) {
    const auto [known, is_new] = variables_.try_emplace({symbol, environment}, kNowhere);
    if (known->second != kNowhere) {
      found_[known->second].use = std::min(found_[known->second].use, use);
    }
    Binding binding = binding_of(symbol, environment);
    if (is_new && binding.state == Binding::State::delayed && use != Use::implied) {
      call_package("try_to_force", {symbol, environment});
      binding = binding_of(symbol, environment);
    }
    if (is_new) {
      for (int place = 0; place < LENGTH(places_); ++place) {
        if (VECTOR_ELT(places_, place) != environment) continue;
        known->second = found_.size();
        found_.push_back({symbol, place, use});
      }
      if (binding.value != nullptr) keep(binding.value);
      if (binding.value != nullptr) visit_variable(binding.value, environment);
    }
    return binding.value != nullptr && Rf_isFunction(binding.value) != FALSE;
  }

  void visit_variable(SEXP value, SEXP environment) {
    if (TYPEOF(value) != DOTSXP) return visit(value, environment, 0);
    keep(call_package("available_dots", {environment}));
    visit(pins_.back().get(), environment, 0);
  }

  void add_methods(SEXP environment) {
    SEXP names = PROTECT(R_lsInternal3(environment, TRUE, FALSE));
    for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
      const std::string_view name = R_CHAR(STRING_ELT(names, i));
      for (std::size_t dot = 0; (dot = name.find('.', dot + 1)) != std::string_view::npos;) {
        if (words_.count(name.substr(0, dot)) + words_.count(name.substr(dot + 1)) == 0) continue;
        SEXP symbol = Rf_installTrChar(STRING_ELT(names, i));
        SEXP value = binding_of(symbol, environment).value;
        if (value != nullptr && TYPEOF(value) == CLOSXP) look_up(symbol, environment, Use::read);
      }
    }
    UNPROTECT(1);
  }

  static constexpr std::size_t kNowhere = SIZE_MAX;
  using Pair = std::pair<SEXP, SEXP>;

  SEXP places_;
  SEXP ignored_;
  Use floor_ = Use::read;
  std::vector<NamedVariable> found_;
  std::deque<PendingCode> queue_;
  std::vector<PendingCode> quoted_;
  std::deque<Pin> pins_;  // forcing a promise runs code that could drop what was met before
  std::unordered_set<SEXP> unwanted_;
  std::unordered_set<SEXP> frames_;
  std::unordered_set<std::string_view> words_;
  std::set<Pair> known_code_;
  std::map<Pair, Mentions> mentions_;
  std::map<Pair, std::size_t> variables_;  // with its place in `found_`
};

}  // namespace

// The variables of the environments `places` that the code in `values` names: the `name` of each,
// its `place`, and its `use`. `home` is where the code runs. Names that are `ignored` are not
// followed. Promises that the code reads are forced.
// [[Rcpp::export(rng = false)]]
SEXP cpp_named_variables(SEXP values, SEXP home, SEXP places, SEXP ignored) {
  constexpr std::array<const char*, 3> kUses{"read", "called", "implied"};
  Search search(places, ignored);
  with_r([&] { search.run(values, home); });
  const auto count = static_cast<R_xlen_t>(search.found().size());
  Rcpp::CharacterVector name(count);
  Rcpp::IntegerVector place(count);
  Rcpp::CharacterVector use(count);
  for (R_xlen_t i = 0; i < count; ++i) {
    const Search::NamedVariable& found = search.found()[i];
    name[i] = PRINTNAME(found.symbol);
    place[i] = found.place + 1;
    use[i] = kUses.at(static_cast<std::size_t>(found.use));
  }
  return Rcpp::List::create(Rcpp::Named("name") = name, Rcpp::Named("place") = place,
                            Rcpp::Named("use") = use);
}
