#include "formats/onnx/file/metadata.hpp"

#include <set>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/encoder.hpp"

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

}  // namespace

Metadata metadata_of(const Network& network) {
  Metadata metadata{{version_key, std::to_string(onnx_version)}};
  const auto add = [&](std::string_view list, const std::vector<std::string>& names) {
    for (std::size_t i = 0; i < names.size(); ++i) metadata[key_of(list, i)] = names[i];
  };
  add("input", input_names(network.columns));
  add("target", network.columns.targets);
  add("class", network.columns.classes);
  return metadata;
}

void check_version(const Metadata& metadata) {
  const auto found = metadata.find(version_key);
  if (found != metadata.end() && to_count(found->second).value_or(0) > onnx_version) {
    engine::fail("has version {} of fascicle's ONNX files, but this release reads up to version {}", found->second,
                 onnx_version);
  }
}

void read_columns(const Metadata& metadata, Network& network) {
  Columns& columns = network.columns;
  columns.inputs = names_under(metadata, "input");
  columns.targets = names_under(metadata, "target");
  set_classes(names_under(metadata, "class"), network);
  if (columns.inputs.size() != network.input_count()) columns.inputs.clear();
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
