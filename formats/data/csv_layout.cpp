// Spreadsheets, scripts and people lay a table out in many ways. These functions tell which.
#include <algorithm>
#include <map>
#include <set>

#include "formats/data/csv.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

bool has_number(const Record& record) { return std::ranges::any_of(record.cells, is_number); }

// Among the records with a number, the commonest count of cells.
std::size_t usual_width(std::span<const Record> records) {
  std::map<std::size_t, std::size_t, std::greater<>> counts{{0, 0}};
  for (const Record& record : records) counts[record.cells.size()] += has_number(record) ? 1 : 0;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

bool names_columns(const Record& record, const DataOptions& options) {
  std::set<std::wstring> numbers;
  std::set<std::wstring> words;
  for (const std::string& cell : record.cells) (is_number(cell) ? numbers : words).insert(caseless(cell));
  const auto is_word = [&](const std::string& name) { return words.contains(caseless(name)); };
  const Columns& saved = options.columns;
  for (const auto* names : {&options.targets, &options.ignore, &saved.inputs, &saved.targets}) {
    if (std::ranges::any_of(*names, is_word)) return true;
  }
  // A model's own names make a header even if they are all numbers.
  const auto is_there = [&](const std::string& name) { return numbers.contains(caseless(name)); };
  return !saved.inputs.empty() && std::ranges::all_of(saved.inputs, is_there);
}

}  // namespace

// The separator that yields the most numbers. A decimal comma splits a number in two, but spoils as many beside it.
char find_separator(std::string_view beginning) {
  char best = ',';
  std::pair<std::size_t, bool> best_score;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    CsvParser parser(separator);
    parser.parse(beginning);
    parser.parse("");
    std::size_t numbers = 0;
    std::size_t divided = 0;
    for (const Record& record : parser.records) {
      numbers += std::size_t(std::ranges::count_if(record.cells, is_number));
      divided += record.cells.size() > 1 ? 1 : 0;
    }
    const bool divides_all = divided * 2 > parser.records.size();
    if (!divides_all && separator != ',') continue;
    // Blanks also stand inside names and dates, so they separate only where nothing else does.
    if (separator == ' ' && best_score.second && best_score.first > 0) continue;
    if (const std::pair score(numbers, divides_all); score > best_score) {
      best = separator;
      best_score = score;
    }
  }
  return best;
}

Preamble find_preamble(std::span<const Record> records, const DataOptions& options) {
  const std::size_t width = usual_width(records);
  const auto is_title = [&](const Record& record) {
    return record.cells.size() < width && !(options.header && is_number(record.cells[0]));
  };
  std::size_t titles = 0;
  while (titles + 1 < records.size() && is_title(records[titles])) ++titles;
  // Over a single column, a title looks just like the header.
  while (width == 1 && titles + 1 < records.size() && !has_number(records[titles]) &&
         !has_number(records[titles + 1])) {
    ++titles;
  }
  const Record& first = records[titles];
  if (options.header || !has_number(first) || names_columns(first, options)) return {titles, true};
  // With no header below it, a short line that has numbers may be a damaged row.
  return {std::size_t(std::ranges::find_if(records, has_number) - records.begin()), false};
}

}  // namespace fascicle::formats
