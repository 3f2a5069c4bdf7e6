#pragma once

#include <type_traits>
#include <variant>

namespace rmpipp {

template <class... Kind, class Variant>
bool is_one_of(const Variant& variant) {
  return (std::holds_alternative<Kind>(variant) || ...);
}

template <class T, class... Kind>
constexpr bool is_any_of = (std::is_same_v<T, Kind> || ...);

// Joins lambdas into one visitor.
template <class... Case>
struct Cases : Case... {
  using Case::operator()...;
};
template <class... Case>
Cases(Case...) -> Cases<Case...>;

// For an enum that counts, such as an id.
template <class Id>
Id after(Id id) {
  return Id{static_cast<std::underlying_type_t<Id>>(id) + 1};
}

}  // namespace rmpipp
