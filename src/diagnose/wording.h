// The words and numbers that messages and reports are made of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/state.h"

namespace rmpipp {

using Lines = std::vector<std::string>;

std::string join(const Lines& parts, std::string_view separator);
std::string capitalize(std::string text);
// Appends `lines`, each after `prefix`. Line breaks within them start lines too.
void append_lines(Lines& to, const Lines& lines, const std::string& prefix = "");

// Replaces NUL and every byte that is not part of well-formed UTF-8 by U+FFFD.
std::string valid_utf8(std::string_view bytes);

// The same in every locale. `value` must be finite.
std::string format_fixed(double value, int decimals);
std::string format_seconds(Seconds seconds);                      // "0.4 s", "62 s", "3.5 h"
std::string format_bytes(std::uint64_t bytes);                    // "1.2 GB"
std::string format_count(Count count, const std::string& thing);  // "2 doubles"

// `names` has one for each value of the enum, in order.
template <class Enum, class... Names>
const char* choose_name(Enum value, Names... names) {
  static_assert(sizeof...(names) == static_cast<std::size_t>(last_of(Enum{})) + 1);
  return std::array<const char*, sizeof...(names)>{names...}.at(static_cast<std::size_t>(value));
}

const char* name_of(Activity activity);
const char* name_of(WaitKind kind);
const char* name_of(Quorum quorum);
const char* name_of(Deed deed);
const char* name_of(Collective operation);  // "mpi.bcast"
const char* name_of(Reduction reduction);
const char* name_of(Algorithm algorithm);
const char* name_of(Format type);
const char* name_of(DeathKind kind);

// "mpi.bcast()". Code such as "fit(x)" stays as it is.
std::string call_text(const std::string& call);
// "sum, 1 double, root 0"
std::string describe(const Fingerprint& fingerprint);
// "was killed by SIGKILL", "exited with status 3"
std::string describe(const Death& death);
// "on node07, pid 9113, 100% CPU, 1.2 GB", as far as it is known
std::string describe_process(const RankState& state);
// "element 417", or "elements 8, 3 and 2 more" in the order of `ranks`; empty if they are on none
std::string describe_elements(const Snapshot& snapshot, const std::vector<Rank>& ranks);
// "f(x) > g(y)", without the middle of a deep stack
std::string describe_stack(const Lines& stack);

// True for a rank that should be working and has used no CPU for long.
bool lacks_cpu(const RankState& state);

// Some ranks as the subject or object of a sentence.
class Party {
 public:
  Party(bool has_master, const RankSet& ranks);
  Party(const Snapshot& snapshot, const std::vector<Rank>& ranks)
      : Party(snapshot.has_master, RankSet(ranks)) {}

  // "the master and slaves 1-4", "rank 3"
  [[nodiscard]] const std::string& name() const { return name_; }
  // "slave 2 is", "slaves 1-4 are"
  [[nodiscard]] std::string does(const std::string& one, const std::string& many) const {
    return name_ + " " + pick(one, many);
  }
  [[nodiscard]] std::string pick(const std::string& one, const std::string& many) const {
    return plural_ ? many : one;
  }

 private:
  std::string name_;
  bool plural_;
};

inline std::string name_rank(const Snapshot& snapshot, Rank rank) {
  return Party(snapshot, {rank}).name();
}

}  // namespace rmpipp
