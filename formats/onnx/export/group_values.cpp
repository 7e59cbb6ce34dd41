#include "formats/onnx/export/group_values.hpp"

#include <algorithm>

namespace fascicle::formats::onnx {

void GroupValues::add_part(int group, const Dims& neurons, const Wire& part) {
  Forms& forms = values_[{group, 0}];
  forms.columns.resize(network.neurons[group].size);
  for (const Int neuron : neurons) forms.columns[neuron] = forms.filled++;
  forms.parts.push_back(part);
}

Wire GroupValues::flat(int group, int delay) {
  Forms& forms = values_.at({group, delay});
  if (!forms.flat && forms.image) forms.flat = flattened(group, *forms.image);
  if (!forms.flat) {
    const Wire all = writer.concat(forms.parts);
    forms.flat = std::ranges::is_sorted(forms.columns) ? all : writer.columns(all, integer_tensor(forms.columns));
  }
  return *forms.flat;
}

Wire GroupValues::image(int group, int delay) {
  std::optional<Wire>& image = values_.at({group, delay}).image;
  if (!image) {
    const Neurons& neurons = network.neurons[group];
    const Dims dims{0, Int(neurons.grid[0]), Int(neurons.grid[1]), Int(neurons.channels())};
    image = writer.node("Transpose", {writer.reshape(flat(group, delay), dims)}, {{"perm", Dims{0, 3, 1, 2}}});
  }
  return *image;
}

Wire GroupValues::some(int group, int delay, const Tensor& neurons) {
  Forms& forms = values_.at({group, delay});
  if (forms.filled == std::ssize(forms.columns)) return writer.columns(flat(group, delay), neurons);
  List<double> places;
  for (const double neuron : *neurons.values) places.push_back(double(forms.columns[Int(neuron)]));
  forms.parts = {writer.concat(forms.parts)};
  return writer.columns(forms.parts[0], {neurons.dims, std::move(places), true});
}

Wire GroupValues::flattened(int group, const Wire& image) {
  const Wire channels_last = writer.node("Transpose", {image}, {{"perm", Dims{0, 2, 3, 1}}});
  return writer.reshape(channels_last, {0, Int(network.neurons[group].size)});
}

Wire GroupValues::expanded(const Wire& x, Int columns) {
  if (!rows_) rows_ = writer.node("Gather", {writer.node("Shape", {inputs_}), writer.integers({0})});
  return writer.node("Expand", {x, writer.concat({*rows_, writer.integers({columns})}, 0)});
}

}  // namespace fascicle::formats::onnx
