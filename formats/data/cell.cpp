#include "formats/data/cell.hpp"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "formats/data/csv.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower_letter(char c) { return (c >= 'a' && c <= 'z') || (c & 0x80) != 0; }

// Whether the word is one of the names, or an abbreviation of at least three letters.
bool abbreviates(std::string_view word, std::string_view names) {
  return word.size() >= 3 &&
         std::ranges::any_of(words_of(names), [&](std::string_view name) { return name.starts_with(word); });
}

std::string_view symbol_of_letters(std::string_view word) {
  if (abbreviates(word, "january february march april may june july august september october november december")) {
    return "m";
  }
  if (abbreviates(word, "monday tuesday wednesday thursday friday saturday sunday") ||
      is_any_of(word, {"t", "z", "am", "pm", "utc", "gmt", "st", "nd", "rd", "th"})) {
    return "";
  }
  return is_any_of(word, {"q", "w", "m"}) ? "q" : "w";
}

// A symbol for each part of a text: y for a year, n for a number of one or two digits and x for any other, m for a
// month's name, q for the letter of a quarter, week or month, w for another word, and - for each of "-/.".
std::string shape_of(std::string_view text) {
  std::string shape;
  while (!text.empty()) {
    const char first = text[0];
    std::size_t length = 1;
    if (is_ascii_digit(first)) {
      length = std::size_t(std::ranges::find_if_not(text, is_ascii_digit) - text.begin());
      shape += length <= 2 ? 'n' : length == 4 && (first == '1' || first == '2') ? 'y' : 'x';
    } else if (is_lower_letter(first)) {
      length = std::size_t(std::ranges::find_if_not(text, is_lower_letter) - text.begin());
      shape += symbol_of_letters(text.substr(0, length));
    } else if (first != ' ' && first != ',') {
      shape += first == '/' || first == '.' ? '-' : first;
    }
    text.remove_prefix(length);
  }
  return shape;
}

}  // namespace

bool is_missing(std::string_view text) {
  return text.size() <= 4 && is_any_of(lower_case(text), {"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>"});
}

std::optional<bool> to_boolean(std::string_view text) {
  const std::string word = lower_case(text.substr(0, 6));
  return is_any_of(word, {"true", "false"}) ? std::optional(word == "true") : std::nullopt;
}

bool is_date(std::string_view text) {
  constexpr std::size_t longest = 48;
  if (text.size() > longest) return false;
  std::string shape = shape_of(lower_case(text));
  // The lengths tell 1.2.03 from the version 1.2.3, and 6:09 from the ratio 16:9.
  if (is_any_of(shape, {"y-n", "n-y"}) || shape.starts_with("y-n-n") || shape.starts_with("n-n-y") ||
      (text.size() >= 6 && (shape == "n-n-n" || shape.starts_with("n-n-nn:n"))) ||
      (is_any_of(shape, {"n:n", "n:n:n", "n:n:n-x"}) && text.size() > text.find(':') + 2)) {
    return true;
  }
  std::erase(shape, '-');
  // "nwy" has a month's name in another language.
  return is_any_of(shape, {"yqn", "qny", "nwy"}) ||
         std::ranges::any_of(words_of("mn nm my ym"), [&](std::string_view start) { return shape.starts_with(start); });
}

bool is_amount(std::string_view text) {
  for (const std::string_view sign : {"%", "$", "\u20AC", "\u00A3", "\u00A5"}) {
    const std::size_t at = text.find(sign);
    if (at != std::string_view::npos) return is_number(trimmed_cell(std::string(text).erase(at, sign.size())));
  }
  return false;
}

}  // namespace fascicle::formats
