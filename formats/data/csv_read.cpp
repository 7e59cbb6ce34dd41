#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "formats/data/csv.hpp"
#include "formats/data/table.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {

std::string_view trimmed_cell(std::string_view cell) {
  constexpr std::string_view no_break = "\u00A0";
  cell = trimmed(cell);
  while (cell.starts_with(no_break)) cell = trimmed(cell.substr(no_break.size()));
  while (cell.ends_with(no_break)) cell = trimmed(cell.substr(0, cell.size() - no_break.size()));
  return cell;
}

CsvParser::CsvParser(char separator) {
  csv_init(&parser_, CSV_REPALL_NL | CSV_STRICT_FINI | CSV_STRICT);
  csv_set_delim(&parser_, static_cast<unsigned char>(separator));
  csv_set_blk_size(&parser_, std::size_t{1} << 20);
}

CsvParser::~CsvParser() { csv_free(&parser_); }

bool CsvParser::parse(std::string_view block) {
  pending_bytes_ += block.size();
  if (block.empty()) return csv_fini(&parser_, on_cell, on_line_end, this) == 0;
  std::string blanks;
  if (csv_get_delim(&parser_) == ' ') {
    std::ranges::replace_copy(block, std::back_inserter(blanks), '\t', ' ');
    block = blanks;
  }
  return csv_parse(&parser_, block.data(), block.size(), on_cell, on_line_end, this) == block.size();
}

void CsvParser::on_cell(void* text, std::size_t size, void* self) {
  CsvParser& parser = *static_cast<CsvParser*>(self);
  const std::string_view cell(static_cast<const char*>(text), size);
  parser.quoted_line_ends_ += std::size_t(std::ranges::count(cell, '\n'));
  if (!cell.empty() || csv_get_delim(&parser.parser_) != ' ') parser.current_.cells.emplace_back(trimmed_cell(cell));
}

void CsvParser::on_line_end(int /*character*/, void* self) {
  CsvParser& parser = *static_cast<CsvParser*>(self);
  Record ended =
      std::exchange(parser.current_, {parser.current_.line + 1 + std::exchange(parser.quoted_line_ends_, 0)});
  parser.current_.cells.reserve(ended.cells.size());
  parser.pending_bytes_ = 0;
  ended.written = ended.cells.size();
  const bool lone = ended.written == 1;
  while (!ended.cells.empty() && ended.cells.back().empty()) ended.cells.pop_back();
  if (ended.cells.empty()) {
    parser.current_.empty_line = lone ? ended.line : ended.empty_line;
  } else {
    parser.records.push_back(std::move(ended));
  }
}

namespace {

constexpr std::size_t longest_record = std::size_t{16} << 20;

class Csv final : public Table {
 public:
  Csv(InputFile opened, const DataOptions& options)
      : Table(std::move(opened)),
        block_(first_lines(options)),
        separator_(find_separator(block_)),
        parser_(separator_) {
    declared.table = true;
    const std::string beginning = block_;
    parse_block();
    while (parser_.records.size() < rows_judged && read_block()) {
    }
    if (parser_.records.empty()) file.fail("is empty");
    const auto judged = std::ptrdiff_t(std::min(parser_.records.size(), rows_judged));
    const std::vector<Record> first(parser_.records.begin(), parser_.records.begin() + judged);
    style_ = NumberStyle(first, separator_);
    read_preamble(first, find_preamble(first, beginning, separator_, options), options);
  }

  bool next() override {
    while (parser_.records.empty()) {
      if (!read_block()) return false;
    }
    if (const std::size_t line = parser_.records.front().empty_line; width == 1 && line > first_line_) {
      file.fail(line, "the cell is empty; fill it in or remove the row");
    }
    take_record();
    if (cells_.size() > width) {
      file.fail(line_,
                fmt::format("has {} cells, but line {} has {}; the last is {}{}", cells_.size(), first_line_, width,
                            quote(cells_.back()), separator_ == ',' ? "; quote a number that has a comma in it" : ""));
    }
    if (width > 1 && cells_ == names && std::ranges::none_of(names, is_number))
      file.fail(line_, "repeats the header; remove it");
    cells_.resize(width);
    return true;
  }

  Cell cell(std::size_t column) override { return style_.read(written_cell(column), *this, column); }
  std::string text(std::size_t column) override { return written_cell(column); }

  [[nodiscard]] std::vector<std::string> first_cells(std::size_t column) const override {
    std::vector<std::string> found;
    if (!is_missing(cells_[column])) found.push_back(cells_[column]);
    for (const Record& record : parser_.records | std::views::take(rows_judged - 1)) {
      if (column < record.cells.size() && !is_missing(record.cells[column])) found.push_back(record.cells[column]);
    }
    return found;
  }

  [[nodiscard]] std::string advice_on_row() const override {
    if (line_ == first_line_) return "remove this line if it is a title, or give --header if it is one; or ";
    if (line_ != below_header_ || std::ranges::any_of(cells_, is_number)) return "";
    return fmt::format("line {} is taken for the header, so remove a title or a line of units; or ", first_line_);
  }

 private:
  // Enough to judge the separator by, however long a line is.
  std::string first_lines(const DataOptions& options) {
    std::string text;
    for (std::ptrdiff_t lines = 0; lines < 3 && text.size() < longest_record;) {
      const std::string block = file.text_block();
      if (block.empty()) break;
      lines += std::ranges::count(block, '\n');
      text += block;
    }
    if (const std::size_t comments = blank_out_comments(text, options); comments > 0) {
      declared.remarks.push_back(fmt::format("{}: skipped {} at the top", file.name(), counted(comments, "comment")));
    }
    return text;
  }

  void parse_block() {
    if (!parser_.parse(block_)) {
      file.fail(parser_.line(),
                "has a quote that is not closed, or one inside a cell; quote the whole cell and double it");
    }
    if (parser_.pending_bytes() > longest_record) file.fail(parser_.line(), "does not end within 16 MB");
  }

  bool read_block() {
    if (block_.empty()) return false;
    block_ = file.text_block();
    parse_block();
    return true;
  }

  void take_record() {
    line_ = parser_.records.front().line;
    written_ = parser_.records.front().written;
    cells_ = std::move(parser_.records.front().cells);
    parser_.records.pop_front();
  }

  void read_preamble(const std::vector<Record>& first, const Preamble& preamble, const DataOptions& options) {
    const auto [titles, header, row_names, default_names] = preamble;
    for (std::size_t i = 0; i < titles; ++i) {
      take_record();
      declared.remarks.push_back(
          fmt::format("{}, line {}: skipped as a title: {}", file.name(), line_, quote(cells_[0])));
    }
    first_line_ = first[titles].line;
    width = first[titles].cells.size();
    if (!header) {
      // The first row's last cells may be empty, if other rows or the model have those columns.
      const std::span<const Record> rows = std::span(first).subspan(titles);
      width = std::max(width, options.columns.encodings.size());
      for (const Record& row : rows) width = std::max(width, row.cells.size());
      width = std::min(width, rows[0].written);
      if (titles > 0) doubt_title(first[titles - 1], rows[0]);
      if (options.columns.inputs.empty()) doubt_first_row(rows);
      return;
    }
    take_record();
    names = std::move(cells_);
    if (names[0] == "#" && separator_ == ' ') names.erase(names.begin());  // numpy.savetxt comments its header out
    if (names[0].starts_with("# ")) names[0].erase(0, 2);
    if (row_names) names.insert(names.begin(), "");
    // As names, these would be mistaken for the numbers from 1 that options take.
    for (std::size_t i = 1; default_names && i < names.size(); ++i) names[i] = fmt::format("{}{}", numbered_column, i);
    width = names.size();
    if (!parser_.records.empty()) below_header_ = parser_.records.front().line;
  }

  // A header that lacks a name, or one over numbers that the separator has cut in two, looks like a title.
  void doubt_title(const Record& title, const Record& row) const {
    const std::size_t cells = title.cells.size();
    if (cells == 1 && width == 2 && row.cells.size() == 2) {
      const std::string whole = row.cells[0] + separator_ + row.cells[1];
      if (!is_number(whole)) return;
      file.fail(row.line, fmt::format("{} may be two columns under a title, or one number with a decimal comma or "
                                      "thousands; name both columns, or write plain numbers",
                                      quote(whole)));
    }
    if (cells == 1 || title.cells[0].starts_with('#') || (separator_ == ' ' && cells + 1 < width)) return;
    file.fail(title.line, fmt::format("has {} cells, but line {} has {}; if it is the header, name every column, and "
                                      "if it is a title, remove it",
                                      cells, row.line, width));
  }

  // A header may have numbers, such as years. It then shows by counting up, or by a word that its column never repeats.
  void doubt_first_row(std::span<const Record> rows) {
    const std::vector<std::string>& cells = rows[0].cells;
    const auto doubt = [&](std::string_view what) {
      declared.remarks.push_back(fmt::format("{}, line {}: taken as data; if it {} the columns, give --header",
                                             file.name(), rows[0].line, what));
    };
    if (cells.size() > 2 && cells[0] == "0" && cells[1] == "1" && cells[2] == "2") return doubt("numbers");
    if (std::ranges::none_of(cells, is_number)) return doubt("names");
    for (std::size_t column = 0; column + 1 < cells.size(); ++column) {
      const auto repeats = [&](const Record& row) {
        return column < row.cells.size() && row.cells[column] == cells[column];
      };
      if (!is_number(cells[column]) && !is_missing(cells[column]) && std::ranges::count_if(rows, repeats) == 1) {
        return doubt("names");
      }
    }
  }

  // A line with too few separators is more likely damaged than meant to end in gaps.
  [[nodiscard]] const std::string& written_cell(std::size_t column) const {
    if (column < written_) return cells_[column];
    fail(column, fmt::format("the cell is empty (this line has {} of {}); fill it in or remove the row", written_,
                             counted(width, "cell")));
  }

  std::string block_;
  char separator_;
  CsvParser parser_;
  NumberStyle style_;
  std::size_t first_line_ = 0;
  std::size_t below_header_ = 0;
  std::vector<std::string> cells_;
  std::size_t written_ = 0;
};

}  // namespace

std::unique_ptr<Table> open_csv(InputFile file, const DataOptions& options) {
  return std::make_unique<Csv>(std::move(file), options);
}

}  // namespace fascicle::formats
