// fuzzylite's data: a row a line, of the inputs and then perhaps the outputs. A header is passed over.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "formats/data/table.hpp"
#include "formats/data/table_writer.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

// Such as 0,5 or 1,2,3, which is no name either.
bool is_number_with_comma(std::string_view cell) {
  return cell.find(',') != cell.npos && cell.find_first_not_of("0123456789+-.,;eE") == cell.npos;
}

// Whether the user or the model has more to say of the columns than how many there are.
bool picks_columns(const DataOptions& options) {
  const Columns& saved = options.columns;
  return !options.targets.empty() || !options.ignore.empty() || options.classes || !saved.classes.empty() ||
         saved.lags > 0 || saved.horizon > 0 || (!saved.inputs.empty() && saved.inputs[0].starts_with(numbered_column));
}

class Fld final : public Table {
 public:
  Fld(const std::filesystem::path& path, const DataOptions& options) : Table(path) {
    by_position = true;
    pending_ = next_line();
    if (pending_ && (options.header || is_header())) pending_ = next_line();
    const Widths wanted{options.widths.inputs, options.inputs_only ? 0 : options.widths.outputs};
    if (wanted.inputs > 0 && (wanted.outputs > 0 || options.inputs_only) && !picks_columns(options)) {
      declared.widths = wanted;
      width = wanted.inputs + wanted.outputs;
    } else {
      width = words_of(row_).size();
    }
  }

  bool next() override {
    if (!std::exchange(pending_, false) && !next_line()) return false;
    values_.clear();
    for (std::string_view rest = row_; values_.size() < width;) {
      if (rest.empty()) refuse_short_row();
      const std::string_view cell(rest.begin(), std::ranges::find_if(rest, [](char c) { return is_blank(c); }));
      const std::optional<double> value = to_double(cell);
      if (!value) refuse_cell(cell);
      values_.push_back(float(*value));
      rest = trimmed(rest.substr(cell.size()));
    }
    return true;
  }

 private:
  bool is_header() {
    const std::vector<std::string_view> cells = words_of(row_);
    const auto numbers = std::ranges::count_if(
        cells, [](std::string_view cell) { return to_double(cell) || is_number_with_comma(cell); });
    if (numbers == std::ssize(cells)) return false;
    if (numbers > 0) {
      declared.remarks.push_back(fmt::format("{}, line {}: {} is not all numbers, so it is taken for a header",
                                             file.name(), line_, quote(row_)));
    }
    return true;
  }

  // Moves to the next line that holds something.
  bool next_line() {
    do {
      std::size_t end = text_.find('\n', start_);
      while (end == std::string::npos) {
        const std::size_t searched = text_.erase(0, std::exchange(start_, 0)).size();
        const std::string block = file.text_block();
        if (block.empty() && text_.empty()) return false;
        end = text_.append(block.empty() ? "\n" : block).find('\n', searched);
      }
      row_ = trimmed(std::string_view(text_).substr(start_, end - start_));
      start_ = end + 1;
      ++line_;
    } while (row_.empty() || row_.front() == '#');
    return true;
  }

  [[noreturn]] void refuse_cell(std::string_view cell) const {
    fail(values_.size(), cell.find(',') == cell.npos
                             ? fmt::format("{} is not a number, nor nan or inf", quote(cell))
                             : fmt::format("the comma in {} is ambiguous; write decimal points, and spaces between "
                                           "the numbers, or give --format csv",
                                           quote(cell)));
  }

  [[noreturn]] void refuse_short_row() const {
    const auto [inputs, outputs] = declared.widths;
    std::string needed =
        inputs > 0 ? "the model has " + counted(inputs, "input") : fmt::format("the first has {}", width);
    if (outputs > 0) needed += " and " + counted(outputs, "output");
    file.fail(line_, fmt::format("the row {} has {}, but {}", quote(row_), counted(values_.size(), "number"), needed));
  }

  std::string text_;
  std::size_t start_ = 0;  // of the next line
  std::string_view row_;
  bool pending_ = false;  // the first row has been found, but not read
};

}  // namespace

std::unique_ptr<Table> open_fld(const std::filesystem::path& path, const DataOptions& options) {
  return std::make_unique<Fld>(path, options);
}

// Names lose what fuzzylite takes out of them, and must not leave a header that reads as a row.
std::unique_ptr<TableWriter::Format> fld_writer(OutputFile& file, std::vector<TableWriter::Column> columns) {
  for (auto& [name, labels] : columns) {
    std::erase_if(name, [](unsigned char c) { return c > 127 || (std::isalnum(c) == 0 && c != '_' && c != '.'); });
    if (name.empty() || to_double(name)) name.insert(name.begin(), '_');
    labels.clear();
  }
  return csv_writer(file, std::move(columns), ' ');
}

}  // namespace fascicle::formats
