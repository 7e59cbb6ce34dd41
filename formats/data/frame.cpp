// A table in memory. Its words are read as the cells of a CSV file are, so that both give the same samples.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/data/csv.hpp"
#include "formats/data/table.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

std::size_t length_of(const FrameColumn& column) {
  return column.numbers.empty() ? column.words.size() : column.numbers.size();
}

class FrameTable final : public Table {
 public:
  explicit FrameTable(Frame frame) : Table(InputFile("the table", {})), columns_(std::move(frame.columns)) {
    unit_ = "row";
    declared.table = true;
    may_end_in_label = false;
    if (columns_.empty()) file.fail("has no columns");
    width = columns_.size();
    rows_ = length_of(columns_[0]);
    for (const FrameColumn& column : columns_) names.emplace_back(trimmed_cell(column.name));
    is_array = std::ranges::all_of(names, &std::string::empty);
    if (is_array) names.clear();
    std::vector<Record> samples;
    for (std::size_t column = 0; column < width; ++column) {
      check(column);
      samples.push_back({.cells = first_cells(column)});
    }
    style_ = NumberStyle(samples, ',');
  }

  bool next() override {
    if (line_ == rows_) {
      columns_.clear();  // which makes room for the samples
      return false;
    }
    ++line_;
    return true;
  }

  Cell cell(std::size_t column) override {
    if (!columns_[column].words.empty()) return style_.read(word(column, line_ - 1), *this, column);
    return cell_of(columns_[column].numbers[line_ - 1], column);
  }

  std::string text(std::size_t column) override {
    const FrameColumn& values = columns_[column];
    return values.words.empty() ? fmt::to_string(values.numbers[line_ - 1]) : std::string(word(column, line_ - 1));
  }

  [[nodiscard]] std::vector<std::string> first_cells(std::size_t column) const override {
    std::vector<std::string> cells;
    for (std::size_t row = 0; !columns_[column].words.empty() && row < rows_ && cells.size() < rows_judged; ++row) {
      if (!is_missing(word(column, row))) cells.emplace_back(word(column, row));
    }
    return cells;
  }

 private:
  void check(std::size_t column) const {
    const FrameColumn& values = columns_[column];
    if (length_of(values) != rows_) {
      file.fail(fmt::format("column {} has {}, but the first has {}", label(column), counted(length_of(values), "row"),
                            rows_));
    }
    if (values.words.empty()) return;
    for (const float index : values.numbers) {
      if (std::isnan(index) ||
          (index >= 0 && double(index) < double(values.words.size()) && index == std::floor(index))) {
        continue;
      }
      file.fail(fmt::format("column {} has {}, so {} is no index into them", label(column),
                            counted(values.words.size(), "word"), index));
    }
  }

  [[nodiscard]] std::string_view word(std::size_t column, std::size_t row) const {
    const FrameColumn& values = columns_[column];
    if (values.numbers.empty()) return trimmed_cell(values.words[row]);
    return std::isnan(values.numbers[row]) ? "" : trimmed_cell(values.words[std::size_t(values.numbers[row])]);
  }

  std::vector<FrameColumn> columns_;
  std::size_t rows_ = 0;
  NumberStyle style_;
};

}  // namespace

std::unique_ptr<Table> open_frame(Frame frame) { return std::make_unique<FrameTable>(std::move(frame)); }

}  // namespace fascicle::formats
