#pragma once

#include <variant>

namespace rmpipp {

template <class... Kind, class Variant>
bool is_one_of(const Variant& variant) {
  return (std::holds_alternative<Kind>(variant) || ...);
}

}  // namespace rmpipp
