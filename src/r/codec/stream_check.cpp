// Follows the section "Serialization Formats" of the manual R Internals, only so far as to find the
// lengths, and the places where R takes an object's type on trust. All else is for R to judge.
#include "r/codec/stream_check.h"

#include <endian.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "r/api/r_call.h"
#include "r/codec/nesting.h"
#include "r/codec/stream.h"
#include "r/codec/vectors.h"

namespace rmpipp::codec {
namespace {

// The codes that a stream has besides R's types.
enum Code : std::uint8_t {
  kAltrep = 238,
  kPairlistWithAttributes = 239,
  kCallWithAttributes = 240,
  kBaseEnvironment = 241,
  kEmptyEnvironment = 242,
  kSharedCellUse = 243,
  kSharedCell = 244,
  kPackage = 248,
  kNamespace = 249,
  kBaseNamespace = 250,
  kMissingArgument = 251,
  kUnbound = 252,
  kGlobalEnvironment = 253,
  kNull = 254,
  kReference = 255
};

struct Flags {
  std::uint32_t bits;
  [[nodiscard]] int code() const { return static_cast<int>(bits & 0xFFU); }
  [[nodiscard]] bool has_attributes() const { return (bits & (1U << 9U)) != 0; }
  [[nodiscard]] bool has_tag() const { return (bits & (1U << 10U)) != 0; }
};

// Ends the walk at what a later R may know. All before it is sound, so an R that does not know it
// comes to no harm before it refuses it.
struct Unknown {};

void require(bool holds) {
  if (!holds) throw Malformed("it is not a serialized R object");
}

void require_type(int type, std::initializer_list<int> allowed) {
  require(std::find(allowed.begin(), allowed.end(), type) != allowed.end());
}

bool is_cell(int code) { return code == LISTSXP || code == LANGSXP || code == DOTSXP; }

// What R's own ALTREP classes take their state to be, without looking.
enum class AltrepState : std::uint8_t { unknown, numbers, pair };

AltrepState state_of_class(std::string_view name) {
  if (name == "compact_intseq" || name == "compact_realseq") return AltrepState::numbers;
  if (name == "deferred_string" || name.substr(0, 5) == "wrap_") return AltrepState::pair;
  return AltrepState::unknown;
}

struct Reference {
  std::uint8_t type;
  AltrepState state;  // if it is a symbol that names an ALTREP class
};

class StreamCheck {
 public:
  explicit StreamCheck(const std::vector<Part>& parts) : cursor_(parts, 0) {}

  void run() {
    std::array<char, 2> format{};
    read(format.data(), format.size());
    if (format[0] == 'A') throw Error("Text from serialize(ascii = TRUE) cannot be received.");
    require((format[0] == 'B' || format[0] == 'X') && format[1] == '\n');
    big_endian_ = format[0] == 'X';
    const std::uint32_t version = word();
    if (version != 2 && version != 3) throw Unknown{};
    skip(2 * sizeof version);
    if (version == 3) skip(word());
    value(0);
  }

 private:
  void read(void* into, std::size_t size) {
    if (!cursor_.read(into, size)) throw Malformed("it ends too early");
  }
  void skip(std::size_t size) { read(nullptr, size); }

  std::uint32_t word() {
    std::uint32_t bits = 0;
    read(&bits, sizeof bits);
    return big_endian_ ? be32toh(bits) : bits;
  }

  std::uint64_t bounded(std::uint64_t count) {
    if (count > cursor_.left()) throw Malformed("a vector is longer than the message");
    return count;
  }

  std::uint64_t length() {
    const std::uint32_t count = word();
    if (count <= INT32_MAX) return bounded(count);
    require(count == UINT32_MAX);
    const std::uint64_t high = word();
    return bounded((high << 32U) | word());
  }

  int remember(int type, AltrepState state = AltrepState::unknown) {
    references_.push_back({static_cast<std::uint8_t>(type), state});
    last_state_ = state;
    return type;
  }

  int value(int depth) { return item(Flags{word()}, depth); }

  // Gives the type of the object.
  int item(Flags flags, int depth) {
    check_depth(depth / kStreamLevelsPerLevel);
    switch (flags.code()) {
      case kNull:
        return NILSXP;
      case kBaseEnvironment:
      case kEmptyEnvironment:
      case kBaseNamespace:
      case kGlobalEnvironment:
        return ENVSXP;
      case kMissingArgument:
      case kUnbound:
        return ANYSXP;
      case kReference:
        return reference(flags);
      case kPackage:
      case kNamespace:
        require(word() == 0);
        strings(bounded(word()));
        return remember(ENVSXP);
      case kAltrep:
        return altrep(depth + 1);
      case SYMSXP:
        return symbol();
      case CHARSXP:
        string(flags);
        return CHARSXP;
      case ENVSXP:
        return environment(depth + 1);
      case LISTSXP:
      case LANGSXP:
      case DOTSXP:
        cells(flags, Tags::any, depth + 1);
        return flags.code();
      case CLOSXP:
      case PROMSXP:
        return code_with_environment(flags, depth + 1);
      default:
        content(flags.code(), depth + 1);
        if (flags.has_attributes()) tagged_list(depth + 1);
        return flags.code();
    }
  }

  void content(int type, int depth) {
    switch (type) {
      case STRSXP:
        return strings(length());
      case VECSXP:
      case EXPRSXP:
        for (std::uint64_t left = length(); left > 0; --left) value(depth);
        return;
      case SPECIALSXP:
      case BUILTINSXP:
        return primitive_name();
      case EXTPTRSXP:
        remember(type);
        value(depth);
        value(depth);
        return;
      case WEAKREFSXP:
        remember(type);
        return;
      case BCODESXP:
        return bytecode(bounded(word()), depth);
      case S4SXP:
        return;
      default:
        if (element_of(type) == Element::bytes) throw Unknown{};
        skip(length() * size_of(element_of(type)));
    }
  }

  int reference(Flags flags) {
    const std::uint32_t number = flags.bits >> 8U != 0 ? flags.bits >> 8U : word();
    require(number >= 1 && number <= references_.size());
    last_state_ = references_[number - 1].state;
    return references_[number - 1].type;
  }

  int symbol() {
    const Flags flags{word()};
    require(flags.code() == CHARSXP && !flags.has_attributes());
    std::string name(bounded(word()), '\0');
    read(name.data(), name.size());
    return remember(SYMSXP, state_of_class(name));
  }

  void string(Flags flags) {
    require(flags.code() == CHARSXP && !flags.has_attributes());
    if (const std::uint32_t size = word(); size != UINT32_MAX) skip(size);  // else NA
  }

  void strings(std::uint64_t count) {
    for (; count > 0; --count) string(Flags{word()});
  }

  void primitive_name() {
    constexpr std::uint32_t kLongestName = 256;  // R reads it onto the stack
    const std::uint32_t size = word();
    require(size <= kLongestName);
    skip(size);
  }

  // A hash table's keys are tags, and may be anything.
  enum class Tags : std::uint8_t { any, symbols };

  void cells(Flags flags, Tags tags, int depth) {
    for (; is_cell(flags.code()); flags = Flags{word()}) {
      if (flags.has_attributes()) tagged_list(depth + 1);
      const int tag = flags.has_tag() ? value(depth) : NILSXP;
      require(tag == SYMSXP || tags == Tags::any);
      value(depth);
    }
    require(item(flags, depth) == NILSXP || tags == Tags::any);
  }

  // Attributes, formals or variables, whose names R reads without looking.
  void tagged_list(int depth) {
    check_depth(depth / kStreamLevelsPerLevel);
    const Flags flags{word()};
    require_type(flags.code(), {LISTSXP, kNull});
    cells(flags, Tags::symbols, depth);
  }

  int environment(int depth) {
    word();  // whether it is locked
    remember(ENVSXP);
    require_type(value(depth), {ENVSXP, NILSXP});
    tagged_list(depth);
    const Flags table{word()};
    if (table.code() != kNull) {
      const std::uint64_t buckets = length();
      require(table.code() == VECSXP && !table.has_attributes() && buckets > 0);
      for (std::uint64_t i = 0; i < buckets; ++i) tagged_list(depth);
    }
    tagged_list(depth);
    return ENVSXP;
  }

  int code_with_environment(Flags flags, int depth) {
    if (flags.has_attributes()) tagged_list(depth);
    if (flags.has_tag()) require_type(value(depth), {ENVSXP, NILSXP});
    if (flags.code() == CLOSXP) {
      tagged_list(depth);
    } else {
      value(depth);
    }
    value(depth);
    return flags.code();
  }

  int altrep(int depth) {
    require(word() == LISTSXP && value(depth) == SYMSXP);  // the class
    const AltrepState state = last_state_;
    require(word() == LISTSXP && value(depth) == SYMSXP);  // its package
    require(word() == LISTSXP && word() == INTSXP && word() == 1);
    require_type(static_cast<int>(word()),
                 {LGLSXP, INTSXP, REALSXP, CPLXSXP, RAWSXP, STRSXP, VECSXP, EXPRSXP});
    value(depth);  // the rest of that list
    const int found = value(depth);
    if (state == AltrepState::numbers) require_type(found, {REALSXP, INTSXP});
    if (state == AltrepState::pair) require_type(found, {LISTSXP, VECSXP});
    tagged_list(depth);
    return kAltrep;
  }

  void bytecode(std::uint64_t shared_cells, int depth) {
    check_depth(depth / kStreamLevelsPerLevel);
    require(value(depth) == INTSXP);
    for (std::uint64_t left = bounded(word()); left > 0; --left) {
      const std::uint32_t code = word();
      if (code == BCODESXP) {
        bytecode(shared_cells, depth + 1);
      } else {
        bytecode_cells(code, shared_cells, depth + 1);
      }
    }
  }

  void bytecode_cells(std::uint32_t code, std::uint64_t shared_cells, int depth) {
    check_depth(depth / kStreamLevelsPerLevel);
    for (;; code = word()) {
      if (code == kSharedCellUse) return require(word() < shared_cells);
      const bool shared = code == kSharedCell;
      if (shared) {
        require(word() < shared_cells);
        code = word();
      }
      const bool attributes = code == kCallWithAttributes || code == kPairlistWithAttributes;
      if (!attributes && code != LANGSXP && code != LISTSXP) {
        require(!shared);
        value(depth);
        return;
      }
      if (attributes) tagged_list(depth);
      value(depth);  // the tag
      bytecode_cells(word(), shared_cells, depth + 1);
    }
  }

  // Bytecode and ALTREP have levels that the sender's limit does not count.
  static constexpr int kStreamLevelsPerLevel = 2;

  PartCursor cursor_;
  bool big_endian_ = false;
  std::vector<Reference> references_;
  AltrepState last_state_ = AltrepState::unknown;
};

}  // namespace

Checked check_stream(const std::vector<Part>& parts) {
  StreamCheck check(parts);
  try {
    with_r([&] { check.run(); });
  } catch (const Unknown&) {
    return Checked::partly;
  }
  return Checked::wholly;
}

}  // namespace rmpipp::codec
