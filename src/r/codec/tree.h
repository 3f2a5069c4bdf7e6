// Format::tree. The parts are, in this order:
//
//   the skeleton   a Header, the nodes in preorder, and the string pool
//   segments       the contents of large vectors, in the order of their nodes
//   the stream     R's own serialization of one list, which holds all that has no node of its own
//
// A node is a Node byte, its content, and then its attributes if it has any.
#pragma once

#include <Rinternals.h>

#include <cstdint>
#include <functional>
#include <string_view>

#include "r/codec/codec.h"

namespace rmpipp::codec {

struct Header {
  std::uint64_t checksum = 0;  // of the rest of the skeleton
  std::uint64_t stream_checksum = 0;
  std::uint64_t node_bytes = 0;
  std::uint32_t strings = 0;
  std::uint32_t stream_parts = 0;
};

enum class NodeKind : std::uint8_t {
  // The length and the elements, or a segment.
  raw = static_cast<std::uint8_t>(Element::raw),
  logical = static_cast<std::uint8_t>(Element::logical),
  integer = static_cast<std::uint8_t>(Element::integer),
  real = static_cast<std::uint8_t>(Element::real),
  complex = static_cast<std::uint8_t>(Element::complex),
  strings,  // the elements are numbers in the pool
  // The length and the nodes.
  list,
  expression,
  // The length, and for each cell a tag (0, or one more than a string's number) and a node.
  call,
  pairlist,
  symbol,  // a string's number
  // No content.
  null,
  missing_argument,
  global_environment,
  s4,
  streamed  // the next element of the stream's list
};

struct Node {
  NodeKind kind : 6;
  bool segment : 1;
  bool attributes : 1;
};
static_assert(sizeof(Node) == 1);

enum class Attributes : std::uint8_t {
  listed,     // their count, and for each a string's number and a node
  streamed,   // those of the next element of the stream's list
  new_names,  // only names: a slot in which to remember them, and a node
  same_names  // only names: the slot in which they are remembered
};

// Records usually repeat their names, and R's memory and time are saved by sharing them.
constexpr std::size_t kNameSlots = 16;

inline std::uint64_t checksum(const std::byte* data, std::size_t size) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(data), size});
}

inline std::uint64_t skeleton_checksum(const Part& skeleton) {
  return checksum(skeleton.data + sizeof Header::checksum, skeleton.size - sizeof Header::checksum);
}

Payload write_tree(SEXP value, std::string_view name, Pool pool);
SEXP read_tree(const Payload& payload);

}  // namespace rmpipp::codec
