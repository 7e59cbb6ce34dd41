#include <csv.h>

#include <array>
#include <charconv>
#include <cmath>

#include "formats/data/table_writer.hpp"
#include "formats/io/input_file.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

std::string cell_of(std::string text) {
  // A spreadsheet would run such text as a formula; an apostrophe keeps it text.
  if (text.size() > 1 && text.find_first_of("=+-@\t\r") == 0 && !to_number(text)) text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos && text == trimmed(text)) return text;
  std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), '\0');
  csv_write(quoted.data(), quoted.size(), text.data(), text.size());
  return quoted;
}

class CsvWriter final : public TableWriter::Format {
 public:
  CsvWriter(OutputFile& file, std::vector<TableWriter::Column> columns, char separator)
      : file_(file), columns_(std::move(columns)), separator_(separator) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      for (std::string& label : columns_[i].labels) label = cell_of(label);
      text_.append(cell_of(columns_[i].name));
      end_cell(i);
    }
  }

  void write(std::span<const float> rows) override {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t column = i % columns_.size();
      if (const std::vector<std::string>& labels = columns_[column].labels; labels.empty()) {
        constexpr int digits = 9;  // enough to tell any two floats apart
        std::array<char, 24> number{};
        const float value = std::isnan(rows[i]) ? NAN : rows[i];  // a NaN's sign differs between devices
        text_.append(number.begin(),
                     std::to_chars(number.begin(), number.end(), value, std::chars_format::general, digits).ptr);
      } else if (!std::isnan(rows[i])) {
        text_.append(labels.at(std::size_t(rows[i])));
      }
      end_cell(column);
      if (text_.size() >= InputFile::block_size) finish();
    }
  }

  void finish() override {
    file_.write(text_);
    text_.clear();
  }

 private:
  void end_cell(std::size_t column) { text_ += column + 1 < columns_.size() ? separator_ : '\n'; }

  OutputFile& file_;
  std::vector<TableWriter::Column> columns_;
  char separator_;
  std::string text_;
};

}  // namespace

std::unique_ptr<TableWriter::Format> csv_writer(OutputFile& file, std::vector<TableWriter::Column> columns,
                                                char separator) {
  return std::make_unique<CsvWriter>(file, std::move(columns), separator);
}

}  // namespace fascicle::formats
