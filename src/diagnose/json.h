// Writing JSON, for threads that cannot call R. Overloads of json() for further types are found by
// their argument.
#pragma once

#include <cmath>
#include <initializer_list>
#include <type_traits>

#include "diagnose/wording.h"

namespace rmpipp {

// A value that has been written out.
struct Json {
  std::string text = "null";
};

inline Json json(const Json& value) { return value; }
inline Json json(bool value) { return {value ? "true" : "false"}; }
inline Json json(double value) {
  return std::isfinite(value) ? Json{format_fixed(value, 3)} : Json{};
}

template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
Json json(T value) {
  return {std::to_string(value)};
}

inline Json json(const std::string& value) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string text = "\"";
  for (const char byte : valid_utf8(value)) {
    const auto code = static_cast<unsigned char>(byte);
    if (code < 0x20) {
      text += {'\\', 'u', '0', '0', kHex[code / 16], kHex[code % 16]};
    } else {
      if (byte == '"' || byte == '\\') text += '\\';
      text += byte;
    }
  }
  return {text + '"'};
}

inline Json json(const char* value) { return json(std::string(value)); }

template <class T>
Json json(const std::vector<T>& values) {
  Lines items;
  for (const T& value : values) items.push_back(json(value).text);
  return {"[" + join(items, ", ") + "]"};
}

template <class T>
Json json_if(bool known, const T& value) {
  return known ? json(value) : Json{};
}

struct Field {
  template <class T>
  Field(const char* name, const T& value) : text(json(name).text + ": " + json(value).text) {}
  std::string text;
};

inline Json object(std::initializer_list<Field> fields, const char* separator = ", ") {
  Lines items;
  for (const Field& field : fields) items.push_back(field.text);
  return {"{" + join(items, separator) + "}"};
}

}  // namespace rmpipp
