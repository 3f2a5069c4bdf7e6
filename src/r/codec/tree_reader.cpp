#include <array>
#include <cstring>

#include "r/api/r_call.h"
#include "r/codec/attributes.h"
#include "r/codec/growing_bytes.h"
#include "r/codec/nesting.h"
#include "r/codec/revival.h"
#include "r/codec/stream.h"
#include "r/codec/string_pool.h"
#include "r/codec/tree.h"
#include "r/codec/vectors.h"

namespace rmpipp::codec {
namespace {

Header checked_header(const Payload& payload) {
  Header header;
  if (payload.parts.empty() || payload.parts[0].size < sizeof header) {
    throw Malformed("it ends too early");
  }
  const Part& skeleton = payload.parts[0];
  std::memcpy(&header, skeleton.data, sizeof header);
  if (header.checksum != skeleton_checksum(skeleton)) throw Malformed("its checksum is wrong");
  if (header.node_bytes > skeleton.size - sizeof header ||
      header.stream_parts >= payload.parts.size()) {
    throw Malformed("a part is missing");
  }
  const std::size_t stream_start = payload.parts.size() - header.stream_parts;
  if (header.stream_checksum != stream_checksum(payload.parts, stream_start)) {
    throw Malformed("its checksum is wrong");
  }
  return header;
}

// Has nothing to destroy, so an R jump may pass over it.
class TreeReader {
 public:
  TreeReader(const Payload& payload, const Header& header)
      : parts_(payload.parts),
        header_(header),
        nodes_(parts_[0].data + sizeof header, header.node_bytes),
        stream_start_(parts_.size() - header.stream_parts) {}

  SEXP read_all() {
    const std::size_t pool_start = sizeof header_ + header_.node_bytes;
    const Reader pool(parts_[0].data + pool_start, parts_[0].size - pool_start);
    strings_ = STRING_PTR_RO(PROTECT(read_strings(pool, header_.strings)));
    streamed_ = PROTECT(
        header_.stream_parts > 0 ? read_stream(parts_, stream_start_, needs_revival_) : R_NilValue);
    SEXP value = read(0);
    if (nodes_.left() > 0 || next_segment_ != stream_start_)
      throw Malformed("it has parts to spare");
    UNPROTECT(2);
    return needs_revival_ ? revive(value) : value;
  }

 private:
  SEXP read(int depth) {
    check_depth(depth);
    Node node{};
    std::memcpy(&node, nodes_.take(sizeof node), sizeof node);
    SEXP value = read_content(node, depth);
    if (node.attributes) {
      if (node.kind >= NodeKind::symbol && node.kind != NodeKind::s4)
        throw Malformed("stray attributes");
      read_attributes(PROTECT(value), depth);
      UNPROTECT(1);
    }
    return value;
  }

  SEXP read_content(Node node, int depth) {
    switch (node.kind) {
      case NodeKind::raw:
      case NodeKind::logical:
      case NodeKind::integer:
      case NodeKind::real:
      case NodeKind::complex:
        return read_atomic(static_cast<Element>(node.kind), node.segment);
      case NodeKind::strings:
        return read_string_vector(node.segment);
      case NodeKind::list:
        return read_list(VECSXP, depth);
      case NodeKind::expression:
        return read_list(EXPRSXP, depth);
      case NodeKind::call:
      case NodeKind::pairlist:
        return read_cells(node.kind, depth);
      case NodeKind::symbol:
        return symbol_at(get_count(nodes_));
      case NodeKind::null:
        return R_NilValue;
      case NodeKind::missing_argument:
        return R_MissingArg;
      case NodeKind::global_environment:
        return R_GlobalEnv;
      case NodeKind::s4:
        return Rf_allocS4Object();
      case NodeKind::streamed:
        return next_streamed();
    }
    throw Malformed("it holds an unknown code");
  }

  // A count of things that follow in the skeleton, each of at least one byte.
  std::size_t read_length() {
    const std::uint64_t length = get_count(nodes_);
    if (length > nodes_.left()) throw Malformed("a vector is longer than the message");
    return length;
  }

  const Part& next_segment(Element element, std::size_t element_size) {
    const std::uint64_t length = get_count(nodes_);
    if (next_segment_ == stream_start_) throw Malformed("a part is missing");
    const Part& part = parts_[next_segment_++];
    if (part.element != element || part.size % element_size != 0 ||
        part.size / element_size != length) {
      throw Malformed("a part has the wrong type or size");
    }
    return part;
  }

  SEXP read_atomic(Element element, bool segment) {
    if (segment) return vector_from(next_segment(element, size_of(element)));
    const std::size_t size = read_length() * size_of(element);
    return copy_to_vector(element, nodes_.take(size), size);
  }

  SEXP read_string_vector(bool segment) {
    if (segment) {
      const Part& part = next_segment(Element::bytes, sizeof(StringNumber));
      return look_up(part.data, part.size / sizeof(StringNumber));
    }
    const std::size_t length = read_length();
    return look_up(nodes_.take(length * sizeof(StringNumber)), length);
  }

  SEXP look_up(const std::byte* numbers, std::size_t length) {
    SEXP vector = Rf_allocVector(STRSXP, static_cast<R_xlen_t>(length));
    const auto number_at = [&](std::size_t i) {
      StringNumber number = 0;
      std::memcpy(&number, numbers + i * sizeof number, sizeof number);
      return number;
    };
    // R counts references in each string's header, so with many strings the time goes into cache
    // misses: first on the string's address, then on the string.
    constexpr std::size_t kLookAhead = 16;
    for (std::size_t i = 0; i < length; ++i) {
      if (i + 2 * kLookAhead < length) {
        const StringNumber later = number_at(i + 2 * kLookAhead);
        if (later < header_.strings) __builtin_prefetch(strings_ + later);
        __builtin_prefetch(string_at(number_at(i + kLookAhead)), 1);
      }
      SET_STRING_ELT(vector, static_cast<R_xlen_t>(i), string_at(number_at(i)));
    }
    return vector;
  }

  [[nodiscard]] SEXP string_at(std::uint64_t number) const {
    if (number >= header_.strings) throw Malformed("it refers to a string that it lacks");
    return strings_[number];
  }

  [[nodiscard]] SEXP symbol_at(std::uint64_t number) const {
    return Rf_installTrChar(string_at(number));
  }

  SEXP read_list(SEXPTYPE type, int depth) {
    const auto length = static_cast<R_xlen_t>(read_length());
    SEXP list = PROTECT(Rf_allocVector(type, length));
    for (R_xlen_t i = 0; i < length; ++i) SET_VECTOR_ELT(list, i, read(depth + 1));
    UNPROTECT(1);
    return list;
  }

  SEXP read_cells(NodeKind kind, int depth) {
    const std::size_t count = read_length();
    if (count == 0) throw Malformed("a call is empty");
    SEXP first = PROTECT((kind == NodeKind::call ? Rf_lcons : Rf_cons)(R_NilValue, R_NilValue));
    SEXP cell = first;
    for (std::size_t i = 0; i < count; ++i) {
      if (i > 0) cell = SETCDR(cell, Rf_cons(R_NilValue, R_NilValue));
      if (const std::uint64_t tag = get_count(nodes_); tag > 0) SET_TAG(cell, symbol_at(tag - 1));
      SETCAR(cell, read(depth + 1));
    }
    UNPROTECT(1);
    return first;
  }

  SEXP next_streamed() {
    if (TYPEOF(streamed_) != VECSXP || next_streamed_ == XLENGTH(streamed_)) {
      throw Malformed("it refers to an object that it lacks");
    }
    SEXP value = VECTOR_ELT(streamed_, next_streamed_);
    SET_VECTOR_ELT(streamed_, next_streamed_++, R_NilValue);
    return value;
  }

  void read_attributes(SEXP owner, int depth) {
    switch (nodes_.get<Attributes>()) {
      case Attributes::listed:
        for (std::size_t left = read_length(); left > 0; --left) {
          read_attribute(owner, symbol_at(get_count(nodes_)), depth);
        }
        return;
      case Attributes::streamed:
        SHALLOW_DUPLICATE_ATTRIB(owner, PROTECT(next_streamed()));
        UNPROTECT(1);
        return;
      case Attributes::new_names: {
        SEXP& slot = read_slot();
        read_attribute(owner, R_NamesSymbol, depth);
        slot = owner;
        return;
      }
      case Attributes::same_names:
        return share_names(owner, read_slot());
    }
    throw Malformed("it holds an unknown code");
  }

  void read_attribute(SEXP owner, SEXP symbol, int depth) {
    static SEXP self_reference = Rf_install(std::string(kSelfReference).c_str());
    if (symbol == self_reference) needs_revival_ = true;
    Rf_setAttrib(owner, symbol, PROTECT(read(depth + 1)));
    UNPROTECT(1);
    if (symbol == R_ClassSymbol && is_hash_table(owner)) needs_revival_ = true;
  }

  SEXP& read_slot() { return named_[nodes_.get<std::uint8_t>() % kNameSlots]; }

  static void share_names(SEXP owner, SEXP earlier) {
    if (earlier == nullptr || Rf_xlength(earlier) != Rf_xlength(owner)) {
      throw Malformed("it refers to names that it lacks");
    }
    SHALLOW_DUPLICATE_ATTRIB(owner, earlier);
  }

  const std::vector<Part>& parts_;
  const Header header_;
  Reader nodes_;
  const std::size_t stream_start_;
  std::size_t next_segment_ = 1;
  const SEXP* strings_ = nullptr;
  SEXP streamed_ = nullptr;
  R_xlen_t next_streamed_ = 0;
  bool needs_revival_ = false;
  std::array<SEXP, kNameSlots> named_{};  // protected as parts of the result
};

}  // namespace

SEXP read_tree(const Payload& payload) {
  TreeReader reader(payload, checked_header(payload));
  return with_r([&] { return reader.read_all(); });
}

}  // namespace rmpipp::codec
