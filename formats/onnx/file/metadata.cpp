#include "formats/onnx/file/metadata.hpp"

#include <set>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/encoder.hpp"
#include "formats/prepare/figure.hpp"

namespace fascicle::formats::onnx {
namespace {

constexpr const char* version_key = "fascicle";
constexpr std::size_t onnx_version = 1;

std::string key_of(std::string_view list, std::size_t index) { return fmt::format("fascicle.{}.{}", list, index); }

std::vector<std::string> names_under(const Metadata& metadata, std::string_view list) {
  std::vector<std::string> names;
  while (metadata.contains(key_of(list, names.size())))
    names.push_back(as_utf8(metadata.at(key_of(list, names.size()))));
  return names;
}

/// The limit keeps a product with a number of columns from overflowing.
std::size_t count_under(const Metadata& metadata, const std::string& key) {
  constexpr std::size_t most = std::size_t{1} << 24U;
  if (!metadata.contains(key)) return 0;
  const std::optional<std::size_t> count = to_count(metadata.at(key));
  if (!count || *count > most) engine::fail("its metadata {} must be a whole number up to {}", key, most);
  return *count;
}

Columns input_columns(const Metadata& metadata) {
  Columns columns{.inputs = names_under(metadata, "input"),
                  .lags = count_under(metadata, "fascicle.lags"),
                  .horizon = count_under(metadata, "fascicle.horizon")};
  for (const std::string& text : names_under(metadata, "median")) {
    const std::size_t i = columns.encodings.size();
    const std::optional<float> median = to_number(text);
    if (!median) engine::fail("its metadata {} must be a number", key_of("median", i));
    columns.encodings.push_back(
        {names_under(metadata, fmt::format("category.{}", i)), *median, metadata.contains(key_of("marks_missing", i))});
  }
  check_encodings(columns, 0);
  return columns;
}

std::size_t inputs_made_by(const Columns& columns) {
  return encoded_width(columns) * std::max<std::size_t>(columns.lags, 1);
}

}  // namespace

Metadata metadata_of(const Network& network) {
  Metadata metadata{{version_key, std::to_string(onnx_version)}};
  const auto add = [&](std::string_view list, const std::vector<std::string>& names) {
    for (std::size_t i = 0; i < names.size(); ++i) metadata[key_of(list, i)] = as_utf8(names[i]);
  };
  add("input", network.columns.inputs);
  add("target", network.columns.targets);
  add("class", network.columns.classes);
  for (std::size_t i = 0; i < network.columns.encodings.size(); ++i) {
    const Encoding& encoding = network.columns.encodings[i];
    metadata[key_of("median", i)] = fmt::to_string(encoding.median);
    if (encoding.marks_missing) metadata[key_of("marks_missing", i)] = "1";
    add(fmt::format("category.{}", i), encoding.categories);
  }
  if (network.columns.lags > 0) metadata["fascicle.lags"] = std::to_string(network.columns.lags);
  if (network.columns.horizon > 0) metadata["fascicle.horizon"] = std::to_string(network.columns.horizon);
  if (network.columns.figure > 0) {
    metadata["fascicle.canvas.rows"] = std::to_string(network.columns.canvas[0]);
    metadata["fascicle.canvas.columns"] = std::to_string(network.columns.canvas[1]);
    metadata["fascicle.figure"] = std::to_string(network.columns.figure);
  }
  return metadata;
}

void check_version(const Metadata& metadata) {
  const auto found = metadata.find(version_key);
  if (found != metadata.end() && to_count(found->second).value_or(0) > onnx_version) {
    engine::fail("has version {} of fascicle's ONNX files, but this release reads up to version {}", found->second,
                 onnx_version);
  }
}

std::size_t encoded_count(const Metadata& metadata) {
  const Columns columns = input_columns(metadata);
  return columns.encodings.empty() ? 0 : inputs_made_by(columns);
}

void read_columns(const Metadata& metadata, Network& network) {
  Columns& columns = network.columns;
  columns = input_columns(metadata);
  if (!columns.inputs.empty() && inputs_made_by(columns) != network.input_count()) columns = {};
  const Columns picture{
      .canvas = {count_under(metadata, "fascicle.canvas.rows"), count_under(metadata, "fascicle.canvas.columns")},
      .figure = count_under(metadata, "fascicle.figure")};
  if (shows_figure(picture, network.input_count())) {
    columns.canvas = picture.canvas;
    columns.figure = picture.figure;
  }
  columns.targets = names_under(metadata, "target");
  set_classes(names_under(metadata, "class"), network);
  if (columns.targets.size() != (columns.classes.empty() ? network.output_count() : 1)) columns.targets.clear();
}

void set_classes(std::vector<std::string> classes, Network& network) {
  for (std::string& name : classes) name = as_utf8(name);
  const bool distinct = std::set(classes.begin(), classes.end()).size() == classes.size();
  // One output stands for the second of two classes.
  if (distinct && classes.size() == std::max<std::size_t>(network.output_count(), 2)) {
    network.columns.classes = std::move(classes);
  }
}

}  // namespace fascicle::formats::onnx
