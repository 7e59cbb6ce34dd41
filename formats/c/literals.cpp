#include "formats/c/literals.hpp"

#include <cmath>

namespace fascicle::formats::c {

std::string literal(float value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  const std::string digits = fmt::to_string(value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

std::string literal(std::string_view text) {
  std::string made = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '?') made += '\\';  // two question marks would begin a trigraph
    made += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return made + '"';
}

std::string literals(std::span<const std::string> texts) {
  const auto text = [&](int i) { return literal(texts[i]); };
  return fmt::to_string(fmt::join(items(static_cast<int>(texts.size()), text), ", "));
}

std::string braced(std::span<const std::string> items, std::size_t indent) {
  constexpr std::size_t line = 118;
  const std::size_t room = indent == 0 ? 48 : line - indent;  // beside a declaration, or as a row
  std::size_t length = 0;
  for (const std::string& item : items) length += item.size() + 2;
  if (length <= room) return fmt::format("{{{}}}", fmt::join(items, ", "));

  const std::string margin = '\n' + std::string(indent, ' ');
  std::string made = "{";
  std::size_t column = line;
  for (const std::string& item : items) {
    if (column + item.size() >= line || item.starts_with('{')) {
      made += margin + ' ';
      column = margin.size();
    }
    made += ' ' + item + ',';
    column += item.size() + 2;
  }
  return made + margin + '}';
}

}  // namespace fascicle::formats::c
