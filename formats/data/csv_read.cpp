#include <fmt/format.h>

#include <algorithm>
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
  const bool lone = ended.cells.size() == 1;
  while (!ended.cells.empty() && ended.cells.back().empty()) ended.cells.pop_back();
  if (ended.cells.empty()) {
    parser.current_.empty_line = lone ? ended.line : ended.empty_line;
  } else {
    parser.records.push_back(std::move(ended));
  }
}

namespace {

constexpr std::size_t longest_record = std::size_t{16} << 20;
constexpr std::size_t records_judged = 200;

class Csv final : public Table {
 public:
  Csv(const std::filesystem::path& path, const DataOptions& options)
      : Table(path), block_(first_lines()), separator_(find_separator(block_)), parser_(separator_) {
    declared.table = true;
    parse_block();
    while (parser_.records.size() < records_judged && read_block()) {
    }
    if (parser_.records.empty()) file.fail("is empty");
    const auto judged = std::ptrdiff_t(std::min(parser_.records.size(), records_judged));
    const std::vector<Record> first(parser_.records.begin(), parser_.records.begin() + judged);
    style_ = NumberStyle(first, separator_);
    read_preamble(first, options);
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
    filled_ = cells_.size();
    cells_.resize(width);
    return true;
  }

  [[nodiscard]] bool is_text(std::size_t column) const override {
    return !cells_[column].empty() && !is_number(cells_[column]);
  }

  float number(std::size_t column) override {
    const std::string& cell = filled_cell(column);
    const Readings readings = readings_of(cell);
    if (const std::optional<float> value = style_.choose(cell, readings)) return *value;
    if (readings.either()) {
      fail(
          column,
          fmt::format("{} may be {} or {}; if the mark sets thousands apart, remove it, and if not, add a 0 at the end",
                      quote(cell), *readings.plain, *readings.grouped));
    }
    fail(column, fmt::format("{} is not a finite 32-bit number; {}", quote(cell), advice_on_text()));
  }

  std::string text(std::size_t column) override { return filled_cell(column); }

 private:
  // Enough to judge the separator by, however long a line is.
  std::string first_lines() {
    std::string text;
    for (std::ptrdiff_t lines = 0; lines < 3 && text.size() < longest_record;) {
      const std::string block = file.text_block();
      if (block.empty()) break;
      lines += std::ranges::count(block, '\n');
      text += block;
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
    cells_ = std::move(parser_.records.front().cells);
    parser_.records.pop_front();
  }

  void read_preamble(const std::vector<Record>& first, const DataOptions& options) {
    const auto [titles, header] = find_preamble(first, options);
    for (std::size_t i = 0; i < titles; ++i) {
      take_record();
      declared.remarks.push_back(
          fmt::format("{}, line {}: skipped as a title: {}", file.name(), line_, quote(cells_[0])));
    }
    first_line_ = first[titles].line;
    width = first[titles].cells.size();
    if (!header && titles > 0) doubt_title(first[titles - 1], first[titles]);
    if (!header) return doubt_first_row(first[titles]);
    take_record();
    names = std::move(cells_);
    if (names[0] == "#" && separator_ == ' ') names.erase(names.begin());  // numpy.savetxt comments its header out
    if (names[0].starts_with("# ")) names[0].erase(0, 2);
    width = names.size();
    if (!parser_.records.empty()) below_header_ = parser_.records.front().line;
  }

  // A header over rows that have row names, or numbers that the separator has cut in two, looks like a title.
  void doubt_title(const Record& title, const Record& row) const {
    const std::size_t cells = title.cells.size();
    if (cells == 1 && width == 2) {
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

  void doubt_first_row(const Record& row) {
    const std::vector<std::string>& cells = row.cells;
    if (width > 2 && cells[0] == "0" && cells[1] == "1" && cells[2] == "2") {
      declared.remarks.push_back(
          fmt::format("{}, line {}: taken as data; if it numbers the columns, give --header", file.name(), row.line));
    }
  }

  [[nodiscard]] std::string advice_on_text() const {
    const std::string usual = "--ignore to leave its column out, or --target if it holds classes";
    if (line_ == first_line_)
      return "mend it, remove this line if it is a title, or give --header if it is one, " + usual;
    if (line_ == below_header_ && std::ranges::none_of(cells_, is_number)) {
      return fmt::format(
          "line {} is taken for the header, so remove a title or a line of units; or mend it, or give {}", first_line_,
          usual);
    }
    return "mend it, or give " + usual;
  }

  [[nodiscard]] const std::string& filled_cell(std::size_t column) const {
    if (!cells_[column].empty()) return cells_[column];
    fail(
        column,
        fmt::format("the cell is empty{}; fill it in or remove the row",
                    column < filled_ ? "" : fmt::format(" (this line has {} of {})", filled_, counted(width, "cell"))));
  }

  std::string block_;
  char separator_;
  CsvParser parser_;
  NumberStyle style_;
  std::size_t first_line_ = 0;
  std::size_t below_header_ = 0;
  std::vector<std::string> cells_;
  std::size_t filled_ = 0;
};

}  // namespace

std::unique_ptr<Table> open_csv(const std::filesystem::path& path, const DataOptions& options) {
  return std::make_unique<Csv>(path, options);
}

}  // namespace fascicle::formats
