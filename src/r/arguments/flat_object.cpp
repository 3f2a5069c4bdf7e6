#include "r/arguments/flat_object.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/arguments/typed.h"
#include "r/codec/codec.h"
#include "r/codec/nesting.h"

namespace rmpipp::calls {
namespace {

// A longer vector has its type in the layout and no mark, so that it can be reduced where it lies.
constexpr R_xlen_t kLongestMarked = 1024;
constexpr R_xlen_t kValuesShown = 4;
constexpr std::size_t kLongestShown = 40;

bool is_marked(SEXP leaf) { return XLENGTH(leaf) <= kLongestMarked; }

bool is_reduced_in_place(SEXP object) { return TYPEOF(object) == REALSXP && !is_marked(object); }

bool is_control(char byte) { return static_cast<unsigned char>(byte) < ' ' || byte == '\x7f'; }

std::string_view text_of(SEXP string) {
  return Rf_getCharCE(string) == CE_LATIN1 ? Rf_translateCharUTF8(string) : CHAR(string);
}

// Writes the first values of an attribute, and sums up all in `digest`. False if it left some out.
bool preview(SEXP value, std::string& text, std::size_t& digest, int depth) {
  constexpr std::size_t kPrime = 1099511628211U;
  codec::check_depth(depth);
  const bool is_list = TYPEOF(value) == VECSXP;
  const bool is_text = TYPEOF(value) == STRSXP;
  if (!is_list && !is_text && Rf_isNumeric(value) == FALSE) return true;
  const R_xlen_t length = XLENGTH(value);
  bool is_whole = length <= kValuesShown;
  for (R_xlen_t i = 0; i < length; ++i) {
    const std::size_t before = text.size();
    if (i > 0 && i < kValuesShown) text += is_list ? "; " : ", ";
    if (is_list) {
      is_whole &= preview(VECTOR_ELT(value, i), text, digest, depth + 1);
      if (i >= kValuesShown) text.resize(before);
    } else if (is_text) {
      const std::string_view word = text_of(STRING_ELT(value, i));
      digest = digest * kPrime + std::hash<std::string_view>{}(word);
      if (i >= kValuesShown) continue;
      const bool is_plain = word.size() <= kLongestShown &&
                            std::none_of(word.begin(), word.end(), is_control) &&
                            word.find(',') == std::string_view::npos;
      text += is_plain ? word : "?";
      is_whole &= is_plain;
    } else {
      const bool is_real = TYPEOF(value) == REALSXP;
      const double number = is_real ? REAL_ELT(value, i) : INTEGER_ELT(value, i);
      digest = digest * kPrime + std::hash<double>{}(number);
      if (i >= kValuesShown) continue;
      const bool is_plain = std::abs(number) <= INT_MAX && number == std::trunc(number);
      text += is_plain ? std::to_string(static_cast<int>(number)) : "?";
      is_whole &= is_plain;
    }
  }
  if (length > kValuesShown) text += ", ...";
  return is_whole;
}

bool is_plain_name(std::string_view name, std::string_view signs = "_.") {
  const auto fits = [signs](unsigned char c) {
    return std::isalnum(c) != 0 || signs.find(static_cast<char>(c)) != std::string_view::npos;
  };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         name.size() <= kLongestShown && std::all_of(name.begin(), name.end(), fits);
}

struct Workspace final : Storage {
  explicit Workspace(std::size_t size) : memory(allocate_part(Element::real, size)) {}
  [[nodiscard]] bool is_expendable() const override { return true; }
  Part memory;
};

// Fresh pages cost as much as the reduction, so the last call's are used again if they are free.
Part workspace_for(std::size_t size) {
  constexpr std::size_t kMostKept = std::size_t{64} << 20U;
  static std::shared_ptr<Workspace> kept;
  std::shared_ptr<Workspace> space = kept;
  if (!space || space.use_count() > 2 || space->memory.size < size) {
    space = std::make_shared<Workspace>(size);
    if (size <= kMostKept) kept = space;
  }
  return {Element::real, space->memory.data, size, space};
}

bool fit_integers(const double* first, R_xlen_t count) {
  return std::none_of(first, first + count, [](double x) { return std::abs(x) > INT_MAX; });
}

}  // namespace

void refuse_packed_numbers(SEXP vector, const std::string& path) {
  if (Rf_isObject(vector) == FALSE) return;
  for (const char* packed : {"integer64", "bit", "bitwhich"}) {
    if (Rf_inherits(vector, packed) == FALSE) continue;
    throw Error("`" + path + "` is of class " + packed +
                ", whose bits MPI would take for other numbers. Convert it with as.double(), "
                "or give mpi_allreduce() a function such as `+` as `op`.");
  }
}

FlatObject::FlatObject(SEXP object, Reduction reduction)
    : object_(object),
      integer_mark_(reduction == Reduction::prod || reduction == Reduction::min ? 1 : 0),
      real_mark_(1 - integer_mark_) {
  with_r([this] { describe(object_, 0); });
}

void FlatObject::describe(SEXP part, int depth) {
  codec::check_depth(depth);
  const bool is_list = TYPEOF(part) == VECSXP;
  if (!is_list && part != R_NilValue && Rf_isNumeric(part) == FALSE) {
    const char* kind = Rf_isFactor(part) != FALSE ? "factor" : Rf_type2char(TYPEOF(part));
    throw Error("`" + path_ + "` is of type " + kind +
                ", and a named `op` takes only numbers, logical values and lists of them. "
                "For other objects, give a function as `op`.");
  }
  refuse_packed_numbers(part, path_);
  const R_xlen_t length = Rf_xlength(part);
  layout_.append(path_).append(is_list ? "\ta list of length " : "\tlength ");
  layout_ += std::to_string(length);
  if (part == R_NilValue) {
    layout_ += " (NULL)";
  } else if (!is_list) {
    count_ += length + (is_marked(part) ? 1 : 0);
    if (!is_marked(part)) layout_ += TYPEOF(part) == REALSXP ? ", double" : ", integer";
  }
  if (part != R_NilValue && has_attributes(part)) describe_attributes(part);
  layout_ += '\n';
  if (!is_list) return;
  SEXP names = Rf_getAttrib(part, R_NamesSymbol);
  const std::size_t own_path = path_.size();
  for (R_xlen_t i = 0; i < length; ++i) {
    const std::string_view name = names == R_NilValue ? "" : CHAR(STRING_ELT(names, i));
    if (is_plain_name(name)) {
      path_.append("$").append(name);
    } else {
      path_.append("[[").append(std::to_string(i + 1)).append("]]");
    }
    describe(VECTOR_ELT(part, i), depth + 1);
    path_.resize(own_path);
  }
}

void FlatObject::describe_attributes(SEXP part) {
  const auto name_of = [](const auto& attribute) { return text_of(PRINTNAME(attribute.first)); };
  attributes_.clear();
  for_each_attribute(part,
                     [this](SEXP name, SEXP value) { attributes_.emplace_back(name, value); });
  std::sort(attributes_.begin(), attributes_.end(),
            [&](const auto& a, const auto& b) { return name_of(a) < name_of(b); });
  for (const auto& attribute : attributes_) {
    // Automatic ones are stored in several ways, and the columns have the count.
    if (attribute.first == R_RowNamesSymbol && TYPEOF(attribute.second) != STRSXP) continue;
    const std::string_view name = name_of(attribute);
    layout_.append(", ").append(is_plain_name(name, "_.:- ") ? name : "?").append(" (");
    std::size_t digest = 0;
    if (!preview(attribute.second, layout_, digest, 0)) {
      std::array<char, sizeof " #ffffffffffffffff"> checksum{};
      std::snprintf(checksum.data(), checksum.size(), " #%zx", digest);
      layout_ += checksum.data();
    }
    layout_ += ')';
  }
}

Payload FlatObject::numbers() const {
  if (is_reduced_in_place(object_)) return to_payload(object_, Format::real, false);
  Part all = workspace_for(count_ * sizeof(double));
  auto* next = reinterpret_cast<double*>(all.data);
  with_r([&] { pack(object_, next); });
  return {Format::real, only(std::move(all))};
}

void FlatObject::pack(SEXP part, double*& next) const {
  const R_xlen_t length = Rf_xlength(part);
  if (TYPEOF(part) == VECSXP || part == R_NilValue) {
    for (R_xlen_t i = 0; i < length; ++i) pack(VECTOR_ELT(part, i), next);
    return;
  }
  if (TYPEOF(part) == REALSXP) {
    next = std::copy_n(REAL_RO(part), length, next);
  } else {
    const auto* values = static_cast<const int*>(DATAPTR_RO(part));
    next = std::transform(values, values + length, next,
                          [](int value) { return value == NA_INTEGER ? NA_REAL : value; });
  }
  if (is_marked(part)) *next++ = TYPEOF(part) == REALSXP ? real_mark_ : integer_mark_;
}

SEXP FlatObject::rebuild(const std::vector<Payload>& reduced) const {
  if (is_reduced_in_place(object_)) {
    SEXP vector = join_numbers(reduced, Format::real);
    return with_r([&] {
      SHALLOW_DUPLICATE_ATTRIB(PROTECT(vector), object_);
      UNPROTECT(1);
      return vector;
    });
  }
  const Part all = join_parts(reduced.at(0));
  if (all.size != count_ * sizeof(double)) throw Malformed("a reduction has the wrong length");
  const auto* next = reinterpret_cast<const double*>(all.data);
  return with_r([&] { return unpack(object_, next); });
}

SEXP FlatObject::unpack(SEXP part, const double*& next) const {
  if (part == R_NilValue) return part;
  const R_xlen_t length = XLENGTH(part);
  SEXP result = nullptr;
  if (TYPEOF(part) == VECSXP) {
    result = PROTECT(Rf_allocVector(VECSXP, length));
    for (R_xlen_t i = 0; i < length; ++i)
      SET_VECTOR_ELT(result, i, unpack(VECTOR_ELT(part, i), next));
  } else {
    const bool were_integers =
        is_marked(part) ? next[length] == integer_mark_ : TYPEOF(part) != REALSXP;
    const bool is_integer = were_integers && fit_integers(next, length);
    result = PROTECT(Rf_allocVector(is_integer ? INTSXP : REALSXP, length));
    if (is_integer) {
      std::transform(next, next + length, INTEGER(result),
                     [](double x) { return std::isnan(x) ? NA_INTEGER : static_cast<int>(x); });
    } else {
      prefer_huge_pages(REAL(result), length * sizeof(double));
      std::copy_n(next, length, REAL(result));
    }
    next += length + (is_marked(part) ? 1 : 0);
  }
  SHALLOW_DUPLICATE_ATTRIB(result, part);
  UNPROTECT(1);
  return result;
}

}  // namespace rmpipp::calls
