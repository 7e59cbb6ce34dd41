#include "formats/prepare/encoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {

std::string category_of(const Cell& cell) {
  const bool by_value =
      cell.kind == Cell::Kind::number && (cell.text.empty() || std::abs(cell.number) < exact_whole_numbers);
  return by_value ? fmt::to_string(cell.number + 0) : as_utf8(cell.text);  // adding 0 turns -0 into 0
}

std::size_t encoded_width(const Columns& columns) {
  if (columns.encodings.empty()) return columns.inputs.size();
  std::size_t width = 0;
  for (const Encoding& encoding : columns.encodings) width += encoding.width();
  return width;
}

std::vector<std::string> input_names(const Columns& columns) {
  if (columns.encodings.size() != columns.inputs.size()) return columns.inputs;
  std::vector<std::string> names;
  for (std::size_t i = 0; const Encoding& encoding : columns.encodings) {
    const std::string& name = columns.inputs[i++];
    if (encoding.categories.empty()) names.push_back(name);
    for (const std::string& category : encoding.categories) names.push_back(fmt::format("{}={}", name, category));
    if (encoding.marks_missing) names.push_back(name + " missing");
  }
  return names;
}

void check_encodings(const Columns& columns, std::size_t inputs) {
  if (columns.encodings.empty()) return;
  if (columns.encodings.size() != columns.inputs.size()) {
    throw Error(fmt::format("the model names {}, but has {}", counted(columns.inputs.size(), "input column"),
                            counted(columns.encodings.size(), "encoding")));
  }
  const std::size_t made = encoded_width(columns) * std::max<std::size_t>(columns.lags, 1);
  if (inputs > 0 && made != inputs) {
    throw Error(fmt::format("the model's encodings make {}, but its network has {}", counted(made, "input"), inputs));
  }
}

Encoder::Encoder(std::size_t column, std::optional<Encoding> encoding)
    : column_(column), encoding_(std::move(encoding)) {
  for (std::size_t i = 0; encoding_ && i < encoding_->categories.size(); ++i) {
    const std::string& name = encoding_->categories[i];
    const std::optional<float> number = to_number(name);
    by_spelling_.emplace(number ? category_of({Cell::Kind::number, *number, name}) : name, i);
    by_caseless_.emplace(caseless(name), i);
  }
}

std::optional<std::size_t> Encoder::find_category(const Cell& cell) {
  const std::string name = category_of(cell);
  if (const auto found = by_spelling_.find(name); found != by_spelling_.end()) return found->second;
  const auto alike = by_caseless_.find(caseless(name));
  return alike == by_caseless_.end() ? std::nullopt : std::optional(alike->second);
}

Encoder::Outcome Encoder::encode(const Cell& cell, std::vector<float>& inputs) {
  const bool missing = cell.kind == Cell::Kind::missing;
  Outcome outcome = Outcome::encoded;
  if (encoding_ && !encoding_->categories.empty()) {
    const std::size_t first = inputs.size();
    inputs.resize(first + encoding_->categories.size());
    if (const auto index = missing ? std::nullopt : find_category(cell)) {
      inputs[first + *index] = 1;
    } else if (!missing) {
      outcome = Outcome::unknown_category;
    }
  } else if (cell.kind == Cell::Kind::number) {
    inputs.push_back(cell.number);
  } else if (missing && encoding_) {
    inputs.push_back(encoding_->median);
  } else if (const std::optional<bool> truth = to_boolean(cell.text)) {
    inputs.push_back(*truth ? 1 : 0);
  } else {
    return Outcome::refused;
  }
  if (!encoding_ || !encoding_->marks_missing) return missing ? Outcome::unmarked_gap : outcome;
  inputs.push_back(missing ? 1 : 0);
  return outcome;
}

void Encoder::append(Table& table, std::vector<float>& inputs) {
  const Cell cell = table.cell(column_);
  const Outcome outcome = encode(cell, inputs);
  if (outcome == Outcome::encoded) return;
  if (outcome == Outcome::refused && cell.kind == Cell::Kind::word) throw Error(table.stray_word(column_));
  if (outcome == Outcome::refused) {
    table.fail(column_,
               fmt::format("{}, and the model has no median to put there, since it learnt from no table with "
                           "gaps or words; fill it in or remove the row",
                           cell.text.empty() ? "the cell is empty" : quote(cell.text) + " is a missing value"));
  }
  Surprises& surprises = surprises_[outcome];
  if (surprises.count++ > 0) return;
  const std::string what =
      outcome == Outcome::unknown_category
          ? fmt::format("{} is no category that the model knows from training, so it sets no indicator",
                        quote(category_of(cell)))
          : fmt::format("the cell is missing, which none was in training, so it {}",
                        encoding_->categories.empty() ? fmt::format("becomes the median, {}", encoding_->median)
                                                      : "sets no indicator");
  surprises.first = fmt::format("{}: {}", table.place(column_), what);
}

void Encoder::add_remarks(std::vector<std::string>& remarks) const {
  for (const auto& [outcome, surprises] : surprises_) {
    const auto& [count, first] = surprises;
    remarks.push_back(count == 1 ? first : fmt::format("{}; the column has {} such cells", first, count));
  }
}

}  // namespace fascicle::formats
