#include "formats/io/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <locale>

namespace fascicle::formats {
namespace {

template <typename Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// As RFC 3629 defines it, which excludes overlong forms, surrogates and all beyond U+10FFFF.
bool is_utf8(std::string_view text) {
  constexpr std::array<char32_t, 5> least_by_length{0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t i = 0; i < text.size();) {
    const auto first = static_cast<unsigned char>(text[i++]);
    const int length = std::countl_one(first);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    char32_t code = first & (0x7FU >> length);
    for (int k = 1; k < length; ++k, ++i) {
      if (i == text.size() || (text[i] & 0xC0) != 0x80) return false;
      code = code << 6 | (text[i] & 0x3F);
    }
    if (code < least_by_length[length] || (code >= 0xD800 && code <= 0xDFFF) || code > 0x10FFFF) return false;
  }
  return true;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](char c) { return c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c; });
  return lower;
}

std::wstring caseless(std::string_view text) {
  static const std::locale unicode("C.UTF-8");
  std::wstring key(text.size(), L'\0');
  std::mbstate_t state{};
  const char* const end = text.data() + text.size();
  const char* read = nullptr;
  wchar_t* written = nullptr;
  std::use_facet<std::codecvt<wchar_t, char, std::mbstate_t>>(unicode).in(state, text.data(), end, read, key.data(),
                                                                          key.data() + key.size(), written);
  std::use_facet<std::ctype<wchar_t>>(unicode).tolower(key.data(), written);
  key.resize(std::size_t(written - key.data()));
  return key.append(read, end);  // what is not UTF-8 stays as it is
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trimmed(text); !text.empty(); text = trimmed(text.substr(words.back().size()))) {
    words.push_back({text.begin(), std::ranges::find_if(text, is_blank)});
  }
  return words;
}

std::vector<TextLine> lines_of(std::string_view text) {
  std::vector<TextLine> lines;
  for (std::size_t number = 1; const std::string_view line : split_at(text, '\n')) {
    if (!line.empty()) lines.push_back({number, line});
    ++number;
  }
  return lines;
}

std::string squeezed(std::string_view text) { return lower_case(fmt::to_string(fmt::join(words_of(text), ""))); }

std::string as_utf8(std::string_view text) {
  if (is_utf8(text)) return std::string(text);
  std::string converted;
  for (const unsigned char c : text) {
    if (c > 0x7F) converted += char(0xC0 | c >> 6);
    converted += char(c > 0x7F ? c & 0xBF : c);
  }
  return converted;
}

std::optional<float> to_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::optional<float> value = parse_whole_text<float>(text);
  if (!value) {
    std::string pointed(text);
    std::ranges::replace(pointed, ',', '.');
    value = parse_whole_text<float>(pointed);
    // Too small for a float is as good as 0, but from_chars refuses it.
    if (!value && std::abs(parse_whole_text<double>(pointed).value_or(1)) < 1) value = 0;
  }
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<double> to_double(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_whole_text<double>(text);
}

std::optional<std::size_t> to_count(std::string_view text) { return parse_whole_text<std::size_t>(text); }

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 80;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

std::string quote_all(std::span<const std::string> names) {
  constexpr std::size_t most = 20;
  std::string list;
  for (const std::string& name : names.first(std::min(most, names.size()))) {
    list += (list.empty() ? "" : ", ") + quote(name);
  }
  return names.size() > most ? fmt::format("{} and {} more", list, names.size() - most) : list;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string extension_of(const std::filesystem::path& file) {
  const std::filesystem::path name = lower_case(file.filename().string());
  return (name.extension() == ".gz" ? name.stem() : name).extension().string();
}

}  // namespace fascicle::formats
