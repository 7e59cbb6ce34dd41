#include "formats/prepare/column_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <tuple>

#include "fascicle/error.hpp"
#include "formats/data/cell.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/encoder.hpp"
#include "formats/prepare/median.hpp"

namespace fascicle::formats {
namespace {

// Each indicator costs a float in every row, and rarer categories seldom repay it.
constexpr std::size_t most_categories = 100;
// Up to so many different values can be the levels of a category, however few rows there are.
constexpr std::size_t few_levels = 20;

// In lower case: "customer" and "id" for "CustomerID" or "customer_id".
std::vector<std::string> words_in_name(std::string_view name) {
  std::string spaced;
  for (unsigned char before = ' '; const unsigned char c : name) {
    if (std::islower(before) != 0 && std::isupper(c) != 0) spaced += ' ';
    spaced += c > 127 || std::isalpha(c) != 0 ? char(c) : ' ';
    before = c;
  }
  std::vector<std::string> words;
  for (const std::string_view word : words_of(spaced)) words.push_back(lower_case(word));
  return words;
}

bool is_among(std::string_view word, std::string_view list) { return std::ranges::count(words_of(list), word) > 0; }

// A first column that goes 0, 1, 2 or 1, 2, 3 is an index, unless its name is that of a variable or of a time.
bool numbers_the_rows(const ColumnFacts& facts, const std::vector<std::string>& name) {
  const std::vector<float>& numbers = facts.numbers;
  if (!facts.leads || numbers.size() < few_levels || (numbers[0] != 0 && numbers[0] != 1)) return false;
  if (!name.empty() && name[0] != "no" && name[0] != "nr" &&
      ((name.size() == 1 && name[0].size() <= 2) ||
       is_among(name[0],
                "time step epoch second seconds minute minutes hour hours day days week weeks month months "
                "year years age"))) {
    return false;
  }
  return std::ranges::adjacent_find(numbers, [](float a, float b) { return b != a + 1; }) == numbers.end();
}

// Real identifiers have a few duplicates, and large ones fall together as floats.
bool are_identifiers(std::vector<float> numbers) {
  if (numbers.size() < 2 || !std::ranges::all_of(numbers, [](float v) { return v == std::floor(v); })) return false;
  std::ranges::sort(numbers);
  const auto distinct = std::size_t(std::unique(numbers.begin(), numbers.end()) - numbers.begin());
  return 10 * distinct >= 9 * numbers.size() || numbers[0] >= exact_whole_numbers;
}

std::string objection_to_numbers(const ColumnFacts& facts) {
  const std::vector<std::string> name = words_in_name(facts.name);
  if (numbers_the_rows(facts, name)) return "numbers the rows";
  if (name.empty()) return "";
  const bool identifies = is_among(name.back(), "id uuid guid") ||
                          is_among(fmt::to_string(fmt::join(name, "")),
                                   "index idx key unnamed row rowid rowname rownames rownumber serialno serialnumber");
  if (identifies && are_identifiers(facts.numbers)) return "is an index or an identifier";
  constexpr float least_date = 1e7F;  // 20310105 and seconds since 1970 are both above it
  const bool dates = is_among(name.back(), "date datetime timestamp") && std::ranges::min(facts.numbers) >= least_date;
  return dates ? "holds dates" : "";
}

std::size_t cells_in(std::span<const Spelling> words) {
  std::size_t cells = 0;
  for (const Spelling& word : words) cells += word.cells;
  return cells;
}

bool is_commoner(const Spelling& a, const Spelling& b) { return std::tie(b.cells, a.text) < std::tie(a.cells, b.text); }

bool holds_booleans(const ColumnFacts& facts) {
  return std::ranges::all_of(facts.words, [](const Spelling& word) { return to_boolean(word.text).has_value(); }) &&
         std::ranges::all_of(facts.numbers, [](float number) { return number == 0 || number == 1; });
}

// An amount, or a number whose marks make no sense. As categories they would lose their order.
bool is_nearly_a_number(const Spelling& word) {
  const std::string& text = word.text;
  return is_amount(text) || (text.find_first_not_of("0123456789+-.,") == std::string::npos &&
                             text.find('.') != std::string::npos && text.find(',') != std::string::npos);
}

// Numbers that all end in the same unit, as "1.5 bar" does.
bool share_a_unit(std::span<const Spelling> words) {
  const std::string& first = words[0].text;
  const std::string unit = first.substr(first.find_last_of("0123456789") + 1);
  return std::ranges::all_of(words, [&](const Spelling& word) {
    return !unit.empty() && word.text.ends_with(unit) &&
           is_number(std::string_view(word.text).substr(0, word.text.size() - unit.size()));
  });
}

// A word is one category in any letter case, and takes its commonest spelling.
std::vector<Spelling> merge_spellings(std::vector<Spelling> words, std::vector<std::string>& remarks) {
  std::ranges::sort(words, is_commoner);
  std::map<std::wstring, std::size_t> by_key;
  std::vector<Spelling> merged;
  for (Spelling& word : words) {
    const auto [found, added] = by_key.emplace(caseless(word.text), merged.size());
    if (added) {
      merged.push_back(std::move(word));
      continue;
    }
    Spelling& kept = merged[found->second];
    kept.cells += word.cells;
    if (remarks.empty()) {
      remarks.push_back(fmt::format("has words that differ only in letter case, so {} counts as {}", quote(word.text),
                                    quote(kept.text)));
    }
  }
  return merged;
}

// Numbers among words are categories too if they are a few levels, as in 0, 1, 2 and "3+", or if all are codes.
void add_numbers_as_categories(const ColumnFacts& facts, std::vector<Spelling>& categories, Verdict& verdict) {
  std::map<float, std::size_t> levels;
  for (const float number : facts.numbers) ++levels[number];
  const std::size_t numbers = facts.numbers.size();
  const std::size_t words = cells_in(categories) + facts.unlisted_words;
  const bool exact = std::max(-levels.begin()->first, levels.rbegin()->first) < exact_whole_numbers;
  const bool are_levels =
      exact && (words > numbers ? levels.size() <= few_levels
                                : levels.size() <= 10 && words >= 3 && 20 * words > numbers + words);
  const bool are_codes = categories.size() > few_levels && 10 * words > numbers + words;
  if (!are_levels && !are_codes) throw Error(facts.first_word_error);
  verdict.remarks.push_back(fmt::format("has words such as {} among its numbers, so each number is a category too",
                                        quote(categories[0].text)));
  for (const auto& [number, cells] : levels) categories.push_back({category_of({Cell::Kind::number, number}), cells});
}

void judge_words(ColumnFacts facts, Verdict& verdict) {
  if (!facts.categorical && std::ranges::all_of(facts.words, is_nearly_a_number)) throw Error(facts.first_word_error);
  std::vector<Spelling> categories = merge_spellings(std::move(facts.words), verdict.remarks);
  if (!facts.numbers.empty()) add_numbers_as_categories(facts, categories, verdict);
  const std::size_t cells = cells_in(categories) + facts.unlisted_words;
  const std::size_t distinct = categories.size() + facts.unlisted_words;  // at most
  std::ranges::sort(categories, is_commoner);
  const std::size_t listed = categories.size();
  categories.resize(std::min(listed, most_categories));
  const std::size_t covered = cells_in(categories);

  const std::string values = fmt::format("{}{} different values", facts.unlisted_words > 0 ? "over " : "", listed);
  const bool seldom_repeats = (distinct == cells && cells >= 5) || (distinct > few_levels && 2 * distinct > cells);
  if (!facts.categorical && (seldom_repeats || 4 * covered < cells)) {
    if (share_a_unit(categories)) throw Error(facts.first_word_error);
    verdict.objection = fmt::format("looks like an identifier or free text, with {} such as {} in {}", values,
                                    quote(categories[0].text), counted(cells, "row"));
  }
  if (covered < cells) {
    verdict.remarks.push_back(fmt::format("has {}; the {} commonest get an indicator, and the other {} set none",
                                          values, most_categories, counted(cells - covered, "cell")));
  }
  for (Spelling& category : categories) verdict.encoding.categories.push_back(std::move(category.text));
  std::ranges::sort(verdict.encoding.categories, {}, [](const std::string& name) { return caseless(name); });
}

}  // namespace

Verdict judge_column(ColumnFacts facts) {
  Verdict verdict{.encoding = {.marks_missing = facts.missing > 0},
                  .plain = facts.words.empty() && facts.missing == 0,
                  .missing = facts.missing};
  if (facts.numbers.empty() && facts.words.empty()) {
    verdict.objection = "is empty";
  } else if (facts.words.empty()) {
    verdict.objection = objection_to_numbers(facts);
    verdict.encoding.median = median_of(std::move(facts.numbers));
  } else if (!facts.categorical && holds_booleans(facts)) {
    for (const auto& [text, cells] : facts.words) {
      facts.numbers.insert(facts.numbers.end(), cells, to_boolean(text) == true ? 1.0F : 0.0F);
    }
    verdict.encoding.median = median_of(std::move(facts.numbers));
  } else {
    judge_words(std::move(facts), verdict);
  }
  return verdict;
}

}  // namespace fascicle::formats
