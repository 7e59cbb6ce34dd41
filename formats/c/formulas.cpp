// Picks definitions out of the formulas' text. It relies on their layout: each begins a line, under its comment.
#include <algorithm>
#include <cctype>
#include <deque>
#include <ranges>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "formats/c/code.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats::c {
namespace {

struct Definition {
  std::string text;
  std::string code;  ///< without comments
};

std::string_view without_comment(std::string_view line) { return trimmed(line.substr(0, line.find("//"))); }

std::vector<std::string_view> identifiers_in(std::string_view code) {
  const auto in_word = [](char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; };
  std::vector<std::string_view> found;
  for (auto end = code.begin(); end != code.end();) {
    const auto first = std::find_if(end, code.end(), in_word);
    end = std::find_if_not(first, code.end(), in_word);
    if (first != end && *first > '9') found.emplace_back(first, end);
  }
  return found;
}

/// A function's or a type's name, or an enum's constants.
std::vector<std::string_view> names_defined_by(std::string_view code) {
  if (!code.starts_with("enum")) return {identifiers_in(code.substr(0, code.find('('))).back()};
  std::vector<std::string_view> names;
  for (const std::string_view constant : split_at(code.substr(code.find('{')), ',')) {
    names.push_back(identifiers_in(constant).front());
  }
  return names;
}

/// Respells the words that a back end defines as macros, and those for which C99 needs another header.
std::string as_c99(std::string text) {
  constexpr std::pair<std::string_view, std::string_view> spellings[]{{"COLUMN_FORMULA ", "static inline "},
                                                                      {"FORMULA ", "static inline "},
                                                                      {"INDEXING ", "static inline "},
                                                                      {"UNROLL_SOME ", ""},
                                                                      {"UNROLL ", ""},
                                                                      {"bool ", "int "},
                                                                      {"infinity()", "INFINITY"}};
  for (const auto& [word, spelling] : spellings) {
    for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos;) text.replace(at, word.size(), spelling);
  }
  return text;
}

std::vector<Definition> all_definitions() {
  std::istringstream text(as_c99(formula_text));
  std::vector<Definition> all;
  Definition next;
  std::ptrdiff_t depth = 0;
  for (std::string line; std::getline(text, line);) {
    const bool in_macro = line.starts_with('#') || (next.code.empty() && line.starts_with(' '));
    if (depth == 0 && (line.empty() || in_macro)) {
      next = {};
      continue;
    }
    const std::string_view code = without_comment(line);
    next.text.append(line) += '\n';
    if (!code.empty()) next.code.append(code) += ' ';
    depth += std::ranges::count(code, '{') - std::ranges::count(code, '}');
    if (depth == 0 && (code.ends_with(';') || code.ends_with('}'))) all.push_back(std::exchange(next, {}));
  }
  return all;
}

}  // namespace

std::string formulas_for(std::string_view code) {
  static const std::vector<Definition> all = all_definitions();
  std::set<std::string_view> wanted;
  const auto want = [&](std::string_view text) {
    for (const std::string_view name : identifiers_in(text)) wanted.insert(name);
  };
  for (const std::string_view line : split_at(code, '\n')) want(without_comment(line));

  // C defines a thing before it uses it, so one walk from the end finds all.
  std::deque<std::string_view> picked;
  for (const Definition& definition : std::views::reverse(all)) {
    const auto is_wanted = [&](std::string_view name) { return wanted.contains(name); };
    if (std::ranges::none_of(names_defined_by(definition.code), is_wanted)) continue;
    want(definition.code);
    picked.push_front(definition.text);
  }

  std::string text;
  for (bool after_one_line = false; const std::string_view definition : picked) {
    const bool one_line = std::ranges::count(definition, '\n') == 1;
    if (!one_line || !after_one_line) text += '\n';
    text += definition;
    after_one_line = one_line;
  }
  return text;
}

}  // namespace fascicle::formats::c
