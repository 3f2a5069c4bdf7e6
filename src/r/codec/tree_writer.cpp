#include <array>
#include <cstring>
#include <vector>

#include "r/api/r_api.h"
#include "r/api/r_call.h"
#include "r/codec/attributes.h"
#include "r/codec/codec.h"
#include "r/codec/growing_bytes.h"
#include "r/codec/inspection.h"
#include "r/codec/nesting.h"
#include "r/codec/packing.h"
#include "r/codec/stream.h"
#include "r/codec/string_pool.h"
#include "r/codec/tree.h"
#include "r/codec/vectors.h"

namespace rmpipp::codec {
namespace {

constexpr R_xlen_t kLookAhead = 8;

// Such as 1:1e9. A short one is cheaper to expand than to stream.
bool stays_compact(SEXP vector) {
  constexpr R_xlen_t kLongestExpanded = 512;
  return ALTREP(vector) != 0 && XLENGTH(vector) > kLongestExpanded &&
         DATAPTR_OR_NULL(vector) == nullptr;
}

// The number of cells, or 0 if they are more than tags and values.
std::size_t count_plain_cells(SEXP first) {
  std::size_t count = 0;
  for (SEXP cell = first; cell != R_NilValue; cell = CDR(cell), ++count) {
    if (cell != first && (TYPEOF(cell) != LISTSXP || has_attributes(cell))) return 0;
    if (TAG(cell) != R_NilValue && TYPEOF(TAG(cell)) != SYMSXP) return 0;
  }
  return count;
}

// A short vector's elements may begin on the next cache line.
void prefetch(SEXP value) {
  constexpr std::size_t kCacheLine = 64;
  __builtin_prefetch(value);
  __builtin_prefetch(reinterpret_cast<const std::byte*>(value) + kCacheLine);
}

// The objects of a long list lie all over R's heap, and waiting for them takes most of the time.
// Each step asks for what the one before has made known.
void look_ahead(const SEXP* elements) {
  constexpr R_xlen_t kMostFields = 8;
  prefetch(elements[3 * kLookAhead]);
  SEXP later = elements[2 * kLookAhead];
  prefetch_attributes(later);
  if (TYPEOF(later) == VECSXP && ALTREP(later) == 0) {
    const auto* fields = static_cast<const SEXP*>(DATAPTR_RO(later));
    std::for_each(fields, fields + std::min(XLENGTH(later), kMostFields), prefetch);
  }
  for_each_attribute(elements[kLookAhead], [](SEXP /*symbol*/, SEXP value) { prefetch(value); });
}

class TreeWriter {
 public:
  TreeWriter() {
    nodes_.put(Header{});
    payload_.parts.emplace_back();
  }

  void write(SEXP value, int depth) {
    constexpr std::size_t kNodesPerInterruptCheck = std::size_t{1} << 20U;
    check_depth(depth);
    if (++written_ % kNodesPerInterruptCheck == 0) R_CheckUserInterrupt();
    const bool attributes = has_attributes(value) || Rf_isS4(value);
    if (!write_content(value, attributes, depth)) {
      put(NodeKind::streamed);
      streamed_.push_back({value, false});
    } else if (attributes) {
      write_attributes(value, depth);
    }
  }

  // False for plain data, in which there is nothing to force, pack, refuse or warn of.
  [[nodiscard]] bool needs_inspection() const { return saw_handle_ || !streamed_.empty(); }

  void write_stream(StreamWriter& stream) {
    if (streamed_.empty()) return;
    const auto count = static_cast<R_xlen_t>(streamed_.size());
    SEXP list = PROTECT(Rf_allocVector(VECSXP, count));
    for (R_xlen_t i = 0; i < count; ++i) {
      const auto [value, only_attributes] = streamed_[i];
      SET_VECTOR_ELT(list, i, only_attributes ? Rf_allocVector(RAWSXP, 0) : value);
      if (only_attributes) SHALLOW_DUPLICATE_ATTRIB(VECTOR_ELT(list, i), value);
    }
    stream.write(list);
    for (R_xlen_t i = 0; i < count; ++i) SET_VECTOR_ELT(list, i, R_NilValue);  // no longer shared
    UNPROTECT(1);
    const std::size_t first = payload_.parts.size();
    stream.move_to(payload_.parts);
    header_.stream_parts = static_cast<std::uint32_t>(payload_.parts.size() - first);
    header_.stream_checksum = stream_checksum(payload_.parts, first);
  }

  Payload finish() {
    header_.node_bytes = nodes_.size() - sizeof header_;
    header_.strings = pool_.count();
    pool_.write_to(nodes_);
    Part& skeleton = payload_.parts[0] = nodes_.release();
    std::memcpy(skeleton.data, &header_, sizeof header_);
    header_.checksum = skeleton_checksum(skeleton);
    std::memcpy(skeleton.data, &header_, sizeof header_);
    return std::move(payload_);
  }

 private:
  struct Streamed {
    SEXP value;
    bool only_attributes;
  };

  void put(NodeKind kind, bool attributes = false, bool segment = false) {
    nodes_.put(Node{kind, segment, attributes});
  }

  // False, with nothing written, for a value that has to be streamed.
  bool write_content(SEXP value, bool attributes, int depth) {
    switch (const int type = TYPEOF(value)) {
      case NILSXP:
        put(NodeKind::null);
        return true;
      case RAWSXP:
      case LGLSXP:
      case INTSXP:
      case REALSXP:
      case CPLXSXP:
        return write_atomic(value, element_of(type), attributes);
      case STRSXP:
        return write_strings(value, attributes);
      case VECSXP:
      case EXPRSXP:
        return write_list(value, type == VECSXP ? NodeKind::list : NodeKind::expression, attributes,
                          depth);
      case LANGSXP:
      case LISTSXP:
        return write_cells(value, type == LANGSXP ? NodeKind::call : NodeKind::pairlist, attributes,
                           depth);
      case SYMSXP:
        return !attributes && write_symbol(value);
      case S4SXP:
        if (!Rf_isS4(value)) return false;
        put(NodeKind::s4, attributes);
        return true;
      default:
        if (value != R_GlobalEnv || attributes) return false;
        put(NodeKind::global_environment);
        return true;
    }
  }

  bool write_atomic(SEXP vector, Element element, bool attributes) {
    if (stays_compact(vector)) return false;
    const auto length = static_cast<std::size_t>(XLENGTH(vector));
    const std::size_t size = length * size_of(element);
    put(static_cast<NodeKind>(element), attributes, size >= threshold_);
    nodes_.put_count(length);
    if (size >= threshold_) {
      borrow_into(payload_.parts.emplace_back(), vector);
    } else {
      nodes_.append(DATAPTR_RO(vector), size);
    }
    return true;
  }

  bool write_strings(SEXP vector, bool attributes) {
    if (stays_compact(vector)) return false;
    const SEXP* strings = STRING_PTR_RO(vector);
    const auto length = static_cast<std::size_t>(XLENGTH(vector));
    const std::size_t size = length * sizeof(StringNumber);
    put(NodeKind::strings, attributes, size >= threshold_);
    nodes_.put_count(length);
    std::byte* numbers = size >= threshold_
                             ? payload_.parts.emplace_back(allocate_part(Element::bytes, size)).data
                             : nodes_.extend(size);
    pool_.number_all(strings, length, numbers);
    return true;
  }

  bool write_list(SEXP list, NodeKind kind, bool attributes, int depth) {
    if (ALTREP(list) != 0 && DATAPTR_OR_NULL(list) == nullptr) return false;
    const R_xlen_t length = XLENGTH(list);
    put(kind, attributes);
    nodes_.put_count(length);
    const auto* elements = static_cast<const SEXP*>(DATAPTR_RO(list));
    for (R_xlen_t i = 0; i < length; ++i) {
      if (i + 3 * kLookAhead < length) look_ahead(elements + i);
      write(elements[i], depth + 1);
    }
    return true;
  }

  bool write_cells(SEXP first, NodeKind kind, bool attributes, int depth) {
    const std::size_t count = count_plain_cells(first);
    if (count == 0) return false;
    put(kind, attributes);
    nodes_.put_count(count);
    for (SEXP cell = first; cell != R_NilValue; cell = CDR(cell)) {
      nodes_.put_count(TAG(cell) == R_NilValue ? 0 : number_of_symbol(TAG(cell)) + 1);
      write(CAR(cell), depth + 1);
    }
    return true;
  }

  bool write_symbol(SEXP symbol) {
    if (symbol == R_MissingArg) {
      put(NodeKind::missing_argument);
      return true;
    }
    if (TYPEOF(PRINTNAME(symbol)) != CHARSXP || LENGTH(PRINTNAME(symbol)) == 0) return false;
    put(NodeKind::symbol);
    nodes_.put_count(number_of_symbol(symbol));
    return true;
  }

  std::uint64_t number_of_symbol(SEXP symbol) { return pool_.number_of(PRINTNAME(symbol)); }

  void write_attributes(SEXP owner, int depth) {
    const AttributeSummary summary = summarise_attributes(owner);
    if (!summary.settable) {
      nodes_.put(Attributes::streamed);
      streamed_.push_back({owner, true});
    } else if (summary.count == 1 && can_share(summary.names)) {
      write_names(summary.names, depth);
    } else {
      saw_handle_ = saw_handle_ || is_connection(owner) || has_registered_class(owner);
      nodes_.put(Attributes::listed);
      nodes_.put_count(summary.count);
      for_each_attribute(owner, [&](SEXP symbol, SEXP value) {
        nodes_.put_count(number_of_symbol(symbol));
        write(value, depth + 1);
      });
    }
  }

  static bool can_share(SEXP names) {
    return names != nullptr && ALTREP(names) == 0 && XLENGTH(names) > 0 && !has_attributes(names);
  }

  void write_names(SEXP names, int depth) {
    const SEXP* strings = STRING_PTR_RO(names);
    const R_xlen_t length = XLENGTH(names);
    const auto slot =
        static_cast<std::uint8_t>((pool_.number_of(strings[0]) + length) % kNameSlots);
    SEXP known = std::exchange(names_[slot], names);
    const bool same = known != nullptr && XLENGTH(known) == length &&
                      std::equal(strings, strings + length, STRING_PTR_RO(known));
    nodes_.put(same ? Attributes::same_names : Attributes::new_names);
    nodes_.put(slot);
    if (!same) write(names, depth + 1);
  }

  const std::size_t threshold_ = segment_threshold();
  Header header_;
  GrowingBytes nodes_;
  StringPool pool_;
  Payload payload_{Format::tree, {}};
  std::vector<Streamed> streamed_;
  std::array<SEXP, kNameSlots> names_{};
  std::size_t written_ = 0;
  bool saw_handle_ = false;  // a connection, or an object of a registered class
};

}  // namespace

Payload write_tree(SEXP value, std::string_view name, Pool pool) {
  TreeWriter writer;
  with_r([&] { writer.write(value, 0); });
  if (!writer.needs_inspection()) return writer.finish();
  Prepared prepared(value, name, pool);
  StreamWriter stream(prepared.take_large_vectors());
  std::optional<TreeWriter> again;
  TreeWriter& last = prepared.value() == value ? writer : again.emplace();
  with_r([&] {
    if (again) again->write(prepared.value(), 0);
    last.write_stream(stream);
  });
  return last.finish();
}

}  // namespace rmpipp::codec
