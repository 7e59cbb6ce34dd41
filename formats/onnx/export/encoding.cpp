// The rules of formats/prepare/encoder.cpp as nodes.
#include "formats/onnx/export/encoding.hpp"

#include <algorithm>
#include <numeric>

#include "formats/io/text.hpp"
#include "formats/onnx/file/metadata.hpp"

namespace fascicle::formats::onnx {
namespace {

Wire as_floats(Writer& writer, const Wire& flags) {
  constexpr Int float_code = 1;
  return writer.node("Cast", {flags}, {{"to", float_code}});
}

/// ONNX compares strings exactly, and its operator for letter case needs a locale. So the usual spellings are listed.
std::vector<std::string> spellings_of(const std::string& word) {
  const auto upper = [](char c) { return c >= 'a' && c <= 'z' ? char(c - 'a' + 'A') : c; };
  std::string capitals = word;
  std::ranges::transform(word, capitals.begin(), upper);
  const std::string small = lower_case(word);
  std::vector spellings{small, capitals, word.empty() ? word : capitals[0] + small.substr(1)};
  // A column of whole numbers with gaps is one of floats in pandas.
  if (to_number(word) && word.find_first_not_of("-0123456789") == std::string::npos) spellings.push_back(word + ".0");
  return spellings;
}

/// The index of each word's category, the number of categories for a missing cell, and -1 for any other word.
Wire category_codes(Writer& writer, const Wire& words, const Encoding& encoding) {
  std::map<std::string, Int> codes;
  const std::vector<std::string>& categories = encoding.categories;
  for (Int k = 0; k < std::ssize(categories); ++k) codes.emplace(as_utf8(categories[k]), k);
  for (Int k = 0; k < std::ssize(categories); ++k) {
    for (const std::string& spelling : spellings_of(as_utf8(categories[k]))) codes.emplace(spelling, k);
  }
  for (const char* mark : {"", "NA", "N/A", "NaN", "null", "?", "#N/A", "<NA>"}) {
    codes.emplace(mark, std::ssize(categories));
    for (const std::string& spelling : spellings_of(mark)) codes.emplace(spelling, std::ssize(categories));
  }
  std::vector<std::string> keys;
  Dims values;
  for (const auto& [key, code] : codes) {
    keys.push_back(key);
    values.push_back(code);
  }
  return writer.node("ai.onnx.ml.LabelEncoder", {words},
                     {{"keys_strings", Attribute(keys)}, {"values_int64s", values}, {"default_int64", Int{-1}}});
}

/// A column's own name, unless the graph has another use for it.
std::string free_input_name(const Graph& graph, std::string name) {
  static const std::set<std::string_view> reserved{
      "", "output", "state", "next_state", "step_input", "step_state", "step_next_state", "step_output", encoded_name};
  while (name.starts_with('/') || reserved.contains(name) || std::ranges::count(graph.inputs, name, &Port::name) > 0) {
    name.insert(0, "_");
  }
  return name;
}

}  // namespace

Wire encoded_inputs(Writer& writer, Graph& graph, const Columns& columns) {
  const auto lags = Int(std::max<std::size_t>(columns.lags, 1));
  const Int count = std::ssize(columns.encodings);
  const bool only_numbers =
      std::ranges::all_of(columns.encodings, [](const Encoding& encoding) { return encoding.categories.empty(); });
  Wires cells;  // each column's numbers or codes, if it has an input of its own
  if (only_numbers) graph.inputs.push_back({"input", Dims{Port::open, lags * count}});
  for (Int i = 0; i < count && !only_numbers; ++i) {
    const bool words = !columns.encodings[i].categories.empty();
    const Wire input(writer, free_input_name(graph, as_utf8(columns.inputs[i])));
    graph.inputs.push_back({input.name, Dims{Port::open, lags}, words ? Port::Type::text : Port::Type::real});
    cells.push_back(words ? category_codes(writer, input, columns.encodings[i]) : input);
  }

  Wires parts;
  for (Int place = 0; place < lags * count; ++place) {
    const Encoding& encoding = columns.encodings[place % count];
    const Wire cell = only_numbers ? writer.columns({writer, "input"}, place, 1)
                      : lags == 1  ? cells[place]
                                   : writer.columns(cells[place % count], place / count, 1);
    if (encoding.categories.empty()) {
      const Wire missing = apply("IsNaN", {cell});
      parts.push_back(apply("Where", {missing, encoding.median, cell}));
      if (encoding.marks_missing) parts.push_back(as_floats(writer, missing));
    } else {
      Dims codes(encoding.width());
      std::iota(codes.begin(), codes.end(), 0);
      parts.push_back(as_floats(writer, apply("Equal", {cell, writer.integers(codes)})));
    }
  }
  writer.name_as(writer.concat(parts), encoded_name);
  return {writer, encoded_name};
}

}  // namespace fascicle::formats::onnx
