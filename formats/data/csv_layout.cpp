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

std::vector<Record> records_in(std::string_view text, char separator) {
  CsvParser parser(separator);
  parser.parse(text);
  parser.parse("");
  return {std::make_move_iterator(parser.records.begin()), std::make_move_iterator(parser.records.end())};
}

bool are_mostly_divided(std::span<const Record> records) {
  return 2 * std::ranges::count_if(records, [](const Record& record) { return record.cells.size() > 1; }) >
         std::ssize(records);
}

// The first of many records may be a header, and the last may be cut short.
bool are_equally_long(std::span<const Record> records) {
  if (records.size() > 3) records = records.subspan(1, records.size() - 2);
  return std::ranges::all_of(records, [&](const Record& record) { return record.written == records[0].written; });
}

bool has_numbers_in_one_cell(const Record& record) {
  return std::ranges::any_of(record.cells, [](const std::string& cell) {
    return !cell.empty() && !is_number(cell) && std::ranges::all_of(words_of(cell), is_number);
  });
}

// A row with no number is data if most of its words recur in their columns, or are known to the model.
// A line that recurs whole is more likely the header of a second file.
bool is_row_of_words(std::span<const Record> records, const Columns& saved) {
  std::set<std::wstring> known;
  for (const Encoding& encoding : saved.encodings) {
    for (const std::string& name : encoding.categories) known.insert(caseless(name));
  }
  const std::vector<std::string>& cells = records[0].cells;
  std::size_t recurring = 0;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const auto repeats = [&](const Record& row) {
      return column < row.cells.size() && row.cells[column] == cells[column] &&
             (cells.size() == 1 || row.cells != cells);
    };
    const bool is_class = column + 1 == cells.size() && std::ranges::count(saved.classes, cells[column]) > 0;
    if (is_class || known.contains(caseless(cells[column])) || is_missing(cells[column]) || to_boolean(cells[column]) ||
        std::ranges::any_of(records.subspan(1), repeats))
      ++recurring;
  }
  return 2 * recurring > cells.size();
}

bool count_up(std::span<const std::string> cells) {
  const std::size_t first = !cells.empty() && cells[0] == "1" ? 1 : 0;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (to_count(cells[i]) != first + i) return false;
  }
  return !cells.empty();
}

std::vector<std::string> first_column(std::span<const Record> records) {
  std::vector<std::string> cells;
  for (const Record& record : records) cells.push_back(record.cells[0]);
  return cells;
}

// pandas leaves the index's name empty, and by default numbers both the rows and the columns from 0.
bool numbers_columns(const Record& header) {
  return header.cells[1] == "0" && count_up(std::span(header.cells).subspan(1));
}

bool is_header_over_an_index(std::span<const Record> records) {
  const std::vector<std::string> index = first_column(records.subspan(1));
  if (!records[0].cells[0].empty() || index.empty()) return false;
  return (numbers_columns(records[0]) && (records[0].cells.size() > 2 || index[0] == "0")) ||
         (index.size() > 1 && count_up(index));
}

// One cell too many in each row could also be a decimal comma, so the names must be words, quoted or set off by tabs.
bool is_header_over_row_names(std::span<const Record> records, std::string_view beginning, char separator) {
  const std::size_t columns = records[0].cells.size();
  const std::span<const Record> rows = records.subspan(1);
  const std::vector<std::string> names = first_column(rows);
  if (has_number(records[0]) || records[0].cells[0].starts_with('#') ||
      !std::ranges::all_of(rows, [&](const Record& row) { return row.written == columns + 1; }) ||
      std::set(names.begin(), names.end()).size() < names.size()) {
    return false;
  }
  const std::vector<std::string_view> lines = split_at(beginning, '\n');
  const auto is_quoted = [&](const Record& row) {
    return row.line <= lines.size() && lines[row.line - 1].starts_with('"');
  };
  if (is_quoted(records[0]) && is_quoted(rows[0])) return true;
  return columns > 1 && has_number(rows[0]) && (separator == '\t' || std::ranges::none_of(names, is_number));
}

}  // namespace

// The separator that yields the most numbers. A decimal comma splits a number in two, but spoils as many beside it.
char find_separator(std::string_view beginning) {
  char best = ',';
  std::pair<std::size_t, bool> best_score;
  bool tabs_are_blanks = false;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    const std::vector<Record> records = records_in(beginning, separator);
    std::size_t numbers = 0;
    for (const Record& record : records) numbers += std::size_t(std::ranges::count_if(record.cells, is_number));
    const bool divides_all = are_mostly_divided(records);
    if (!divides_all && separator != ',') continue;
    if (separator == '\t') tabs_are_blanks = has_numbers_in_one_cell(records[records.size() / 2]);
    // Blanks also stand inside names and dates, so they separate only where nothing else does.
    if (separator == ' ') {
      if (best_score.second && best_score.first > 0 && !(best == '\t' && tabs_are_blanks)) continue;
      if ((best_score.second || numbers == 0) && !are_equally_long(records)) continue;
    }
    if (const std::pair score(numbers, divides_all); score > best_score) {
      best = separator;
      best_score = score;
    }
  }
  return best;
}

bool is_delimited(std::string_view beginning) {
  const char separator = find_separator(beginning);
  const std::vector<Record> records = records_in(beginning, separator);
  return are_mostly_divided(records) && (separator != ' ' || (records.size() > 1 && are_equally_long(records)));
}

std::size_t blank_out_comments(std::string& beginning, const DataOptions& options) {
  std::vector<std::string_view> comments;
  std::string_view rest = beginning;
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
    const std::string_view line = trimmed(rest.substr(0, end));
    if (line.empty()) continue;
    if (line != "#" && !line.starts_with("# ") && !line.starts_with("##")) break;
    comments.push_back(line);
  }
  if (comments.empty()) return 0;
  const char separator = find_separator(rest);
  const std::vector<Record> rows = records_in(rest, separator);
  const std::vector<Record> last = records_in(comments.back().substr(1), separator);
  if (!rows.empty() && !last.empty() && !comments.back().starts_with("##") &&
      last[0].cells.size() >= usual_width(rows) && last[0].cells.size() <= rows[0].written &&
      !names_columns(rows[0], options) &&
      (names_columns(last[0], options) || (has_number(rows[0]) && (options.header || !has_number(last[0]))))) {
    comments.pop_back();
  }
  for (const std::string_view line : comments)
    beginning.replace(std::size_t(line.data() - beginning.data()), line.size(), line.size(), ' ');
  return comments.size();
}

Preamble find_preamble(std::span<const Record> records, std::string_view beginning, char separator,
                       const DataOptions& options) {
  const std::size_t width = usual_width(records);
  const auto is_title = [&](const Record& record) {
    return record.cells.size() < width && !(options.header && is_number(record.cells[0]));
  };
  std::size_t titles = 0;
  for (; titles + 1 < records.size() && is_title(records[titles]); ++titles) {
    if (is_header_over_row_names(records.subspan(titles), beginning, separator)) return {titles, true, true};
  }
  const auto first_with_number = std::size_t(std::ranges::find_if(records, has_number) - records.begin());
  // Over a single column of numbers, a title looks just like the header.
  if (width == 1 && first_with_number < records.size()) {
    for (std::size_t i = titles; i < first_with_number && !is_missing(records[i].cells[0]); ++i) titles = i;
  }
  const std::span<const Record> rest = records.subspan(titles);
  if (options.header || names_columns(rest[0], options)) return {titles, true};
  if (is_header_over_an_index(rest))
    return {.titles = titles, .header = true, .default_names = numbers_columns(rest[0])};
  if (!has_number(rest[0]) && !is_row_of_words(rest, options.columns)) return {titles, true};
  // With no header below it, a short line that has numbers may be a damaged row.
  return {std::min(first_with_number, titles), false};
}

}  // namespace fascicle::formats
