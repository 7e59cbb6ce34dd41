#include "formats/models/network_json_fields.hpp"

#include "formats/prepare/encoder.hpp"
#include "formats/prepare/figure.hpp"

namespace fascicle::formats {
namespace {

void append_numbers(const std::vector<Json>& items, std::vector<float>& values) {
  for (const Json& item : items) values.push_back(item.number());
}

// A kernel is a flat row, or nested as [rows, columns, channels].
void append_kernel(Json kernel, Extent size, const Neurons& source, std::vector<float>& weights) {
  const std::size_t channels = source.channels();
  const std::string per_channel = "a weight per channel of " + quote(source.name);
  if (const std::vector<Json> items = kernel.items(); items.empty() || !items[0].is_list()) {
    return append_numbers(kernel.items(size[0] * size[1] * channels, per_channel + " at each place in the window"),
                          weights);
  }
  for (const Json& row : kernel.items(size[0], "the window's rows")) {
    for (const Json& place : row.items(size[1], "the window's columns"))
      append_numbers(place.items(channels, per_channel), weights);
  }
}

std::vector<Encoding> encodings_in(Json list, std::size_t columns) {
  std::vector<Encoding> all;
  for (const Json& object : list.items(columns, "an encoding per input column")) {
    object.allow_keys({object.find("categories") ? "categories" : "median", "marks_missing"});
    Encoding& one = all.emplace_back();
    take(object, "categories", one.categories, &Json::texts);
    take(object, "median", one.median, &Json::number);
    take(object, "marks_missing", one.marks_missing, &Json::boolean);
  }
  return all;
}

}  // namespace

Extent extent_in(Json value) {
  if (!value.is_list()) return {value.count(), value.count()};
  const std::vector<Json> sides = value.items(2, "rows and columns");
  return {sides[0].count(), sides[1].count()};
}

Window window_in(Json object) {
  object.allow_keys({"size", "stride", "padding"});
  Window window{extent_in(object["size"])};
  take(object, "stride", window.stride, extent_in);
  take(object, "padding", window.padding, extent_in);
  return window;
}

std::vector<float> weights_in(Json list, const Links& entry, const Neurons& from, const Neurons& to) {
  if (entry.shares || entry.pool != Pool::none) list.fail("links that share or pool have no weights of their own");
  std::vector<float> weights;
  if (entry.pairs) {
    append_numbers(list.items(entry.pairs->size(), "a weight per pair"), weights);
  } else if (entry.window) {
    const Neurons& result = entry.transposed ? from : to;
    for (const Json& kernel : list.items(result.channels(), "a kernel per channel of " + quote(result.name))) {
      append_kernel(kernel, entry.window->size, entry.transposed ? to : from, weights);
    }
  } else {
    const std::string per_source = "a weight per neuron of " + quote(from.name);
    for (const Json& row : list.items(to.size, "a row of weights per neuron of " + quote(to.name))) {
      append_numbers(row.items(from.size, per_source), weights);
    }
  }
  return weights;
}

void take_biases(Json object, Neurons& group, bool windowed) {
  const auto list = object.find("bias");
  if (!list || list->is_bool()) return;
  append_numbers(list->items(windowed ? group.channels() : group.size,
                             fmt::format("a bias per {} of {}", windowed ? "channel" : "neuron", quote(group.name))),
                 group.biases);
}

Columns columns_in(Json object, std::size_t inputs, std::size_t outputs) {
  object.allow_keys({"inputs", "encodings", "targets", "classes", "lags", "horizon", "patch", "canvas", "figure"});
  Columns found;
  take(object, "inputs", found.inputs, &Json::texts);
  take(object, "encodings", found.encodings, [&](Json list) { return encodings_in(list, found.inputs.size()); });
  take(object, "targets", found.targets, &Json::texts);
  take(object, "classes", found.classes, &Json::texts);
  take(object, "lags", found.lags, &Json::count);
  take(object, "horizon", found.horizon, &Json::count);
  take(object, "patch", found.patch, extent_in);
  take(object, "canvas", found.canvas, extent_in);
  take(object, "figure", found.figure, &Json::count);
  const auto check = [&](bool fits, std::string_view key, std::size_t neurons) {
    if (!fits)
      object[key].fail(fmt::format("{} does not fit the network's {}", quote(key), counted(neurons, "neuron")));
  };
  const std::size_t lags = std::max<std::size_t>(found.lags, 1);
  const std::size_t classes = found.classes.size();
  check(inputs % lags == 0, "lags", inputs);
  check(found.inputs.empty() || encoded_width(found) == inputs / lags, found.encodings.empty() ? "inputs" : "encodings",
        inputs);
  check(found.targets.empty() || found.targets.size() == (classes > 0 ? 1 : outputs), "targets", outputs);
  check(classes == 0 || classes == std::max<std::size_t>(outputs, 2), "classes", outputs);
  const auto [rows, width] = found.patch;
  check(
      found.patch == Extent{} || (rows % 2 == 1 && width % 2 == 1 && inputs % rows == 0 && inputs / rows % width == 0),
      "patch", inputs);
  check(found.figure == 0 || shows_figure(found, inputs), "figure", inputs);
  return found;
}

}  // namespace fascicle::formats
