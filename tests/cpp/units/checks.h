// doctest, and what the units add to it.
#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

// A check that fails shows the elements.
template <class T>
struct doctest::StringMaker<std::vector<T>> {
  static String convert(const std::vector<T>& values) {
    String text = "{";
    for (const T& value : values) text += (text.size() > 1 ? ", " : "") + toString(value);
    return text + "}";
  }
};

namespace rmpipp::units {

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace rmpipp::units
