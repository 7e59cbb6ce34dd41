#pragma once

#include <csv.h>

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fascicle/data.hpp"
#include "formats/data/table.hpp"

namespace fascicle::formats {

/// A line's cells, trimmed, without the empty ones at its end.
struct Record {
  std::size_t line = 0;
  std::vector<std::string> cells;
  std::size_t empty_line = 0;  ///< since the last record, a line with only "", as a single column's empty cell is saved
  std::size_t written = 0;     ///< the number of cells, with those empty ones
};

/// Without the blanks around it, no-break spaces included.
[[nodiscard]] std::string_view trimmed_cell(std::string_view cell);

/// Turns text, given in blocks, into records, and drops the empty ones. With ' ' as separator, any run of blanks and
/// tabs is one.
class CsvParser {
 public:
  explicit CsvParser(char separator);
  CsvParser(const CsvParser&) = delete;
  CsvParser& operator=(const CsvParser&) = delete;
  ~CsvParser();

  /// An empty block is the end. False if a quote is left open, in the record that starts at `line()`.
  bool parse(std::string_view block);
  [[nodiscard]] std::size_t line() const { return current_.line; }
  /// The size of the record that has not ended yet.
  [[nodiscard]] std::size_t pending_bytes() const { return pending_bytes_; }

  std::deque<Record> records;

 private:
  static void on_cell(void* text, std::size_t size, void* self);
  static void on_line_end(int character, void* self);

  csv_parser parser_{};
  Record current_{.line = 1};
  std::size_t quoted_line_ends_ = 0;
  std::size_t pending_bytes_ = 0;
};

/// "1,234" can be read both ways.
struct Readings {
  std::optional<float> plain;
  std::optional<float> grouped{};  ///< with marks between its thousands

  [[nodiscard]] std::optional<float> either() const { return plain ? plain : grouped; }
};

[[nodiscard]] Readings readings_of(std::string_view cell);
[[nodiscard]] bool is_number(std::string_view cell);

/// What commas and points mean in a table's numbers, judged by those that leave no doubt.
class NumberStyle {
 public:
  NumberStyle() = default;
  NumberStyle(std::span<const Record> records, char separator);

  /// Throws, with the place of the table's current row, if the table does not tell which of two numbers the text is.
  [[nodiscard]] Cell read(std::string_view text, const Table& table, std::size_t column) const;

 private:
  [[nodiscard]] std::optional<float> choose(std::string_view cell, const Readings& readings) const;

  bool commas_ = false;  // are decimal marks
  bool points_ = false;
  char thousands_ = 0;
};

[[nodiscard]] char find_separator(std::string_view beginning);
/// Whether a text begins like a table of several columns.
[[nodiscard]] bool is_delimited(std::string_view beginning);
/// Overwrites the `#` comments at the top with blanks, but for a last one that names the columns. Returns their number.
std::size_t blank_out_comments(std::string& beginning, const DataOptions& options);

/// The records before the first row of data: titles, then perhaps a header.
struct Preamble {
  std::size_t titles = 0;
  bool header = false;
  bool row_names = false;      ///< each row begins with a name for which the header has no cell, as R writes them
  bool default_names = false;  ///< the header only numbers the columns from 0, as pandas does
};

/// A record with a name that the options give is a header, even if it has numbers too.
[[nodiscard]] Preamble find_preamble(std::span<const Record> records, std::string_view beginning, char separator,
                                     const DataOptions& options);

}  // namespace fascicle::formats
