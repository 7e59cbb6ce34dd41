#include "formats/onnx/import/builder.hpp"

#include <map>

#include "engine/runtime/fail.hpp"

namespace fascicle::formats::onnx {
namespace {

// What a layer or an entry of a map costs apart from its lists.
constexpr std::size_t small_parts = 256;

/// Whether element k of the items is each neuron of one layer once.
bool is_permuted_layer(const Items& items, Int k, const Layers& layers) {
  const int layer = items[0][k].layer;
  if (layer == nowhere || std::cmp_not_equal(layers[layer].size(), items.count())) return false;
  List<char> seen(items.count());
  for (Int item = 0; item < items.count(); ++item) {
    const Element& element = items[item][k];
    if (element.layer != layer || std::exchange(seen[element.index], 1) == 1) return false;
  }
  return true;
}

}  // namespace

List<Element> Items::column(Int k) const {
  List<Element> column(count());
  for (Int item = 0; item < count(); ++item) column[item] = elements[item * width + k];
  return column;
}

Tensor Items::results(Dims dims, const std::function<Element(Int, Int)>& result) const {
  List<Element> all;
  all.reserve(count_of(dims));
  const Int each = count_of(dims) / std::ssize(places);
  for (const Place& place : places) {
    for (Int k = 0; k < each; ++k) all.emplace_back(result(place.item, k)).row = place.row;
  }
  return {std::move(dims), std::move(all)};
}

Tensor Items::results(Dims dims, int layer) const {
  const Int each = count_of(dims) / std::ssize(places);
  return results(std::move(dims), [&](Int item, Int k) { return neuron(layer, item * each + k); });
}

int Builder::add(Layer layer) {
  if (layer.size() == 0) engine::fail("its result is empty");
  Allowance::take(small_parts * (1 + layer.entries.size()) + layer.formula.size());
  layers_.push_back(std::move(layer));
  return int(layers_.size()) - 1;
}

Tensor Builder::input(const Dims& dims, Int batch, Int time, bool integer) {
  List<Element> elements(count_of(dims));
  List<std::uint32_t> filled(rows_.samples * rows_.steps);
  Layer layer(elements.size() / filled.size(), Layer::Kind::input);
  layer.scaling.resize(layer.size(), {.factor = 0});
  const int number = add(std::move(layer));
  const auto stride = [&](Int axis) { return count_of({dims.begin() + (axis + 1), dims.end()}); };
  const Int sample_stride = stride(batch);
  const Int step_stride = stride(time);
  for (Int i = 0; i < std::ssize(elements); ++i) {
    const Int row = i / sample_stride % rows_.samples * rows_.steps + i / step_stride % rows_.steps;
    elements[i] = {number, filled[row]++, int(row), 1, 0};
  }
  return {dims, std::move(elements), integer};
}

/// The scale and offset with which an input is first used become the network's input scaling, so that the first weights
/// stay in the units that they were trained in. A factor of 0 marks an input that is not yet used.
void Builder::rescale_input(Element& element) {
  if (element.is_constant() || layers_[element.layer].kind != Layer::Kind::input) return;
  Scale& scaling = layers_[element.layer].scaling[element.index];
  const Scale wanted{.centre = float(0 - element.offset / element.scale), .factor = element.scale};
  if (scaling.factor == 0) scaling = wanted;
  element.offset = scaling == wanted ? 0 : element.offset + double(element.scale) * scaling.centre;
  element.scale /= scaling.factor;
}

Items Builder::items(const Tensor& tensor, Int width) {
  if (tensor.size() == 0) engine::fail("it takes an empty tensor");
  Items items{width};
  items.places.resize(tensor.size() / width);
  items.elements.reserve(tensor.size() / (rows_.samples * rows_.steps));
  List<std::uint32_t> met(rows_.samples * rows_.steps);  // how many items each row has had
  List<std::uint32_t> of_a_row;
  std::map<std::string, std::uint32_t> of_no_row;  // by their bytes
  List<Element> item(width);
  for (Int i = 0; Items::Place & place : items.places) {
    place = {nowhere, std::uint32_t(items.count())};
    for (Element& element : item) {
      element = tensor.at(i++);
      const int row = std::exchange(element.row, nowhere);
      if (row != nowhere && place.row != nowhere && row != place.row) {
        throw MixesRows("it mixes several samples or time steps");
      }
      place.row = std::max(place.row, row);
    }
    if (place.row == nowhere) {
      const auto [known, is_new] = of_no_row.emplace(
          std::string(reinterpret_cast<const char*>(item.data()), item.size() * sizeof(Element)), place.item);
      if (is_new) Allowance::take(small_parts + known->first.size());
      place.item = known->second;
    } else {
      if (met[place.row] == of_a_row.size()) of_a_row.push_back(place.item);
      place.item = of_a_row[met[place.row]++];
    }
    if (place.item == items.count()) {
      items.elements.insert(items.elements.end(), item.begin(), item.end());
    } else if (place.row != nowhere && !std::ranges::equal(item, items[place.item])) {
      throw MixesRows("it treats samples or time steps differently");
    }
  }
  for (Element& element : items.elements) rescale_input(element);
  return items;
}

std::pair<Items, std::optional<Extent>> Builder::operands(std::vector<Tensor> tensors) {
  const Int width = std::ssize(tensors);
  Items found = items(stacked(std::move(tensors), -1), width);
  Int leader = nowhere;
  std::optional<Extent> grid;
  for (Int k = 0; k < width && !grid; ++k) {
    if (!is_permuted_layer(found, k, layers_)) continue;
    grid = layers_[found[0][k].layer].grid;
    if (leader == nowhere || grid) leader = k;
  }
  if (leader == nowhere) return {std::move(found), grid};
  List<Element> ordered(found.elements.size());
  for (Int item = 0; item < found.count(); ++item) {
    std::ranges::copy(found[item], ordered.begin() + found[item][leader].index * width);
  }
  for (Items::Place& place : found.places) place.item = found[place.item][leader].index;
  found.elements = std::move(ordered);
  return {std::move(found), grid};
}

int Builder::whole_layer(std::span<const Element> elements) const {
  const int layer = elements[0].layer;
  if (layer == nowhere || layers_[layer].size() != elements.size()) return nowhere;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (elements[i].layer != layer || elements[i].index != i) return nowhere;
  }
  return layer;
}

int Builder::gathered(std::span<const Element> elements, Int width, Gather gather) {
  // Only a sum can move its terms' offsets into the bias.
  List<Element> copies;
  if (gather != Gather::sum &&
      std::ranges::any_of(elements, [](const Element& term) { return term.is_constant() || term.offset != 0; })) {
    const int copy = gathered(elements);
    copies.resize(elements.size());
    for (Int i = 0; i < std::ssize(copies); ++i) copies[i] = neuron(copy, i);
    elements = copies;
  }
  Layer layer(elements.size() / width);
  layer.gather = gather;
  std::map<int, Entry> entries;
  for (Int i = 0; const Element& element : elements) {
    const auto target = std::uint32_t(i++ / width);
    layer.biases[target] += element.offset;
    if (element.is_constant()) continue;
    Entry& entry = entries[element.layer];
    entry.pairs.push_back({element.index, target});
    entry.weights.push_back(element.scale);
  }
  for (auto& [from, entry] : entries) {
    entry.from = from;
    entry.frozen = true;
    layer.weighted |= gather == Gather::sum && layers_[from].weighted && layers_[from].size() == layer.size();
    layer.entries.push_back(std::move(entry));
  }
  return add(std::move(layer));
}

Map Builder::map(std::span<const Element> elements, Extent grid, bool (*can_apply)(const Element&)) {
  const std::size_t channels = elements.size() / grid[0] / grid[1];
  Map map{whole_layer(elements), {elements.begin(), elements.begin() + Int(channels)}};
  bool fits = map.layer != nowhere && layers_[map.layer].kind != Layer::Kind::delayed &&
              layers_[map.layer].grid.value_or(grid) == grid && std::ranges::all_of(map.channels, can_apply);
  for (std::size_t i = channels; fits && i < elements.size(); ++i) {
    fits = elements[i].scale == elements[i - channels].scale && elements[i].offset == elements[i - channels].offset;
  }
  if (!fits) {
    map.layer = gathered(elements);
    map.channels.assign(channels, neuron(map.layer, 0));
  }
  layers_[map.layer].grid = grid;
  return map;
}

List<Element> Builder::output_row(const Tensor& output) {
  if (output.is_constant() || output.size() == 0) engine::fail("its output does not depend on its input");
  List<Int> counts(rows_.samples * rows_.steps);
  for (const Element& element : *output.elements) {
    if (element.row != nowhere) ++counts[element.row];
  }
  // A recurrent model gives either every step of a sequence, or the last one.
  const bool last_only = counts[0] == 0;
  for (Int row = 0; row < std::ssize(counts); ++row) {
    const bool given = !last_only || row % rows_.steps == rows_.steps - 1;
    if (counts[row] != (given ? counts.back() : 0)) throw MixesRows("its output leaves out samples or time steps");
  }
  const Int rows = last_only ? rows_.samples : std::ssize(counts);
  // Elements of no row, such as padding, are taken to be in the row of those around them.
  const Int width = counts.back() * rows == output.size() ? 1 : output.size() / rows;
  if (width == 0 || output.size() % rows != 0) throw MixesRows("its output does not divide into samples");
  Items found = items(output, width);
  if (std::ssize(found.elements) != output.size() / rows) throw MixesRows("its output does not divide into samples");
  return std::move(found.elements);
}

Network Builder::finish(const Tensor& output) && {
  const List<Element> row = output_row(output);
  int last = whole_layer(row);
  const bool scaled = !std::ranges::all_of(row, &Element::is_unscaled);
  if (last == nowhere || layers_[last].kind != Layer::Kind::ordinary || (scaled && layers_[last].weighted)) {
    last = gathered(row);
  } else if (scaled) {
    for (const Element& element : row) layers_[last].scaling.push_back({float(element.offset), 1 / element.scale});
  }
  simplify(layers_, last);
  return to_network(std::move(layers_), last);
}

}  // namespace fascicle::formats::onnx
