// Values as C spells them.
#pragma once

#include <fmt/format.h>

#include <array>
#include <bit>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fascicle::formats::c {

/// A constant with exactly this value.
[[nodiscard]] std::string literal(float value);
/// A string of exactly these bytes, in printable ASCII. It is safe in a `//` comment too.
[[nodiscard]] std::string literal(std::string_view text);
/// With commas between them.
[[nodiscard]] std::string literals(std::span<const std::string> texts);
/// An initialiser in braces, on lines of its own if it is long. The line that it starts on has this indent.
[[nodiscard]] std::string braced(std::span<const std::string> items, std::size_t indent = 0);

/// Each item(i): a float as its literal, and anything else as it prints.
template <typename Item>
std::vector<std::string> items(int count, const Item& item) {
  std::vector<std::string> made;
  for (int i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<decltype(item(i)), float>) {
      made.push_back(literal(item(i)));
    } else {
      made.push_back(fmt::to_string(item(i)));
    }
  }
  return made;
}

/// The initialiser of a struct of ints.
template <typename Struct>
std::string fields_of(const Struct& value) {
  return fmt::format("{{{}}}", fmt::join(std::bit_cast<std::array<int, sizeof value / sizeof(int)>>(value), ", "));
}

}  // namespace fascicle::formats::c
