// Bindings for R/checkpoint*.R. Those that write give NULL, or the `problem` that they have met and
// its `cause`: "full", "locked" or "other".
#include <Rcpp/Lightest>
#include <algorithm>
#include <filesystem>
#include <memory>
#include <unordered_map>

#include "r/api/r_call.h"
#include "r/checkpoint/content_hash.h"
#include "r/checkpoint/record_file.h"
#include "r/codec/codec.h"

using namespace rmpipp;
using namespace rmpipp::checkpoint;

namespace {

// By path. Never freed, since a forked child has no thread to join.
std::unordered_map<std::string, std::unique_ptr<RecordWriter>>& journals() {
  static auto* const all = new std::unordered_map<std::string, std::unique_ptr<RecordWriter>>;
  return *all;
}

template <class Write>
SEXP problem_of(Write write) {
  try {
    write();
    return R_NilValue;
  } catch (const std::system_error& error) {
    const int code = error.code().value();
    const bool is_full = code == ENOSPC || code == EDQUOT || code == EFBIG;
    const char* otherwise = code == EWOULDBLOCK ? "locked" : "other";
    return Rcpp::List::create(Rcpp::Named("problem") = error.code().message(),
                              Rcpp::Named("cause") = is_full ? "full" : otherwise);
  }
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_content_hash(SEXP value) { return content_hash(value); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_open_journal(const std::string& path) {
  return problem_of([&] {
    std::filesystem::create_directories(std::filesystem::path(path).parent_path());
    auto writer = std::make_unique<RecordWriter>(path);
    journals()[path] = std::move(writer);
  });
}

// [[Rcpp::export(rng = false)]]
bool cpp_has_journal_lock(const std::string& path) { return journals().at(path)->has_lock(); }

// [[Rcpp::export(rng = false)]]
void cpp_close_journal(const std::string& path) { journals().erase(path); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_cut_journal(const std::string& path, double end) {
  return problem_of([&] { journals().at(path)->cut_at(static_cast<std::uint64_t>(end)); });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_append_record(const std::string& path, int kind, SEXP value, int first, int count) {
  const Payload body = codec::encode(value, Format::serialized, "result");
  const RecordLabel label{static_cast<RecordKind>(kind), first, count};
  return problem_of([&] { journals().at(path)->append(label, body); });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_replace_file(const std::string& path, const std::string& draft, const std::string& text) {
  return problem_of([&] { replace_file(path, draft, text); });
}

// [[Rcpp::export(rng = false)]]
bool cpp_is_being_written(const std::string& path) { return is_being_written(path); }

// Results are listed only if they hold one of the sorted `elements`, unless that is NULL.
// [[Rcpp::export(rng = false)]]
SEXP cpp_list_records(const std::string& path, SEXP elements) {
  using Rcpp::Named;
  const auto wanted =
      elements == R_NilValue ? std::vector<int>() : Rcpp::as<std::vector<int>>(elements);
  const RecordListing listing = RecordReader(path).list([&](const RecordLabel& label) {
    if (elements == R_NilValue || label.kind != RecordKind::results) return true;
    const auto next = std::lower_bound(wanted.begin(), wanted.end(), label.first);
    return next != wanted.end() && *next - label.first < label.count;
  });
  const auto column = [&listing](auto field) {
    std::vector<decltype(field(RecordPlace{}))> values(listing.whole.size());
    std::transform(listing.whole.begin(), listing.whole.end(), values.begin(), field);
    return values;
  };
  const Rcpp::List records = Rcpp::List::create(
      Named("kind") = column([](const RecordPlace& at) { return static_cast<int>(at.label.kind); }),
      Named("first") = column([](const RecordPlace& at) { return at.label.first; }),
      Named("count") = column([](const RecordPlace& at) { return at.label.count; }),
      Named("offset") =
          column([](const RecordPlace& at) { return static_cast<double>(at.offset); }),
      Named("size") = column([](const RecordPlace& at) { return static_cast<double>(at.size); }));
  return Rcpp::List::create(
      Named("records") = records, Named("end") = static_cast<double>(listing.end),
      Named("is_damaged") = listing.is_damaged, Named("is_cut_off") = listing.is_cut_off);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_read_records(const std::string& path, std::vector<double> offsets,
                      std::vector<double> sizes) {
  RecordReader reader(path);
  const auto count = static_cast<R_xlen_t>(offsets.size());
  const Rcpp::Shield<SEXP> values(with_r([count] { return Rf_allocVector(VECSXP, count); }));
  for (R_xlen_t i = 0; i < count; ++i) {
    Part body =
        reader.read(static_cast<std::uint64_t>(offsets[i]), static_cast<std::size_t>(sizes.at(i)));
    SET_VECTOR_ELT(values, i, codec::decode({Format::serialized, only(std::move(body))}));
  }
  return values;
}
