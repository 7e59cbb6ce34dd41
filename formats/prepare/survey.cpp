#include "formats/prepare/survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "formats/io/text.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle::formats {
namespace {

// A number's code is its bits. The other cells take the bits of infinity and of the NaNs, which no number here has.
constexpr std::uint32_t missing_code = 0x7F800000;
constexpr std::uint32_t unlisted_word_code = missing_code + 1;
constexpr std::uint32_t first_word_code = missing_code + 2;
// This bounds the memory that free text takes. A common word is all but sure to come before the list is full.
constexpr std::size_t most_listed_words = 10'000;

bool is_number_code(std::uint32_t code) { return std::isfinite(std::bit_cast<float>(code)); }

bool labels_totals(std::string_view word) {
  constexpr std::array<std::string_view, 9> labels{"total",  "totals", "grand total", "sum",   "summe",
                                                   "gesamt", "suma",   "totale",      "totaal"};
  if (word.ends_with(':')) word.remove_suffix(1);
  constexpr std::size_t longest = std::ranges::max(labels, {}, &std::string_view::size).size();
  return word.size() <= longest && std::ranges::count(labels, lower_case(word)) > 0;
}

}  // namespace

Survey::Survey(const Table& table, const std::vector<std::size_t>& columns, const std::vector<std::size_t>& categorical)
    : place_of_column_(table.width) {
  columns_.reserve(columns.size());
  for (const std::size_t column : columns) {
    place_of_column_[column] = columns_.size();
    columns_.push_back({column,
                        {.name = table.names.empty() ? "" : table.names[column],
                         .leads = column == 0 && !table.is_array,
                         .categorical = std::ranges::count(categorical, column) > 0}});
  }
}

std::uint32_t Survey::add_word(Column& column, std::string word) {
  std::vector<Spelling>& words = column.facts.words;
  auto found = column.code_of_word.find(word);
  if (found == column.code_of_word.end()) {
    if (words.size() == most_listed_words) {
      ++column.facts.unlisted_words;
      return unlisted_word_code;
    }
    found = column.code_of_word.emplace(word, first_word_code + words.size()).first;
    words.push_back({std::move(word)});
  }
  ++words[found->second - first_word_code].cells;
  return found->second;
}

void Survey::add(Table& table) {
  for (Column& column : columns_) {
    const Cell cell = table.cell(column.index);
    if (cell.kind == Cell::Kind::number && !column.facts.categorical) {
      column.codes.push_back(std::bit_cast<std::uint32_t>(cell.number));
      continue;
    }
    only_numbers_ = false;
    if (cell.kind == Cell::Kind::missing) {
      ++column.facts.missing;
      column.codes.push_back(missing_code);
      continue;
    }
    if (column.facts.words.empty()) {
      column.facts.first_word_error =
          table.stray_word(column.index) + ", or --categories if each of its values is a category";
    }
    if (column.index == 0 && labels_totals(cell.text) && !std::exchange(has_totals_, true)) {
      table.declared.remarks.push_back(
          fmt::format("{}: {} may label a row of totals; if so, delete that row, or it counts as a sample",
                      table.place(0), quote(cell.text)));
    }
    column.codes.push_back(add_word(column, category_of(cell)));
  }
  ++rows_;
}

std::map<std::size_t, Verdict> Survey::verdicts() const {
  std::map<std::size_t, Verdict> all;
  for (const Column& column : columns_) {
    ColumnFacts facts = column.facts;
    facts.numbers.reserve(rows_);
    for (const std::uint32_t code : column.codes) {
      if (is_number_code(code)) facts.numbers.push_back(std::bit_cast<float>(code));
    }
    all.emplace(column.index, judge_column(std::move(facts)));
  }
  return all;
}

Cell Survey::cell(std::size_t row, std::size_t column) const {
  const Column& held = columns_[place_of_column_[column]];
  const std::uint32_t code = held.codes[row];
  if (is_number_code(code)) return {Cell::Kind::number, std::bit_cast<float>(code)};
  if (code == missing_code) return {};
  if (code == unlisted_word_code) return {Cell::Kind::word};
  return {.kind = Cell::Kind::word, .text = held.facts.words[code - first_word_code].text};
}

}  // namespace fascicle::formats
