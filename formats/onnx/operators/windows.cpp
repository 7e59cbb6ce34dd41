// Convolutions and pooling. The engine's windows have one or two dimensions, the same padding on both sides, and no
// dilation or groups. Other windows are rearranged into those.
#include "engine/runtime/fail.hpp"
#include "formats/onnx/operators/operators.hpp"
#include "formats/onnx/operators/slide.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

Dims with_places(Dims dims, const Slides& slides, std::size_t first) {
  for (std::size_t k = 0; k < slides.size(); ++k) dims[first + k] = slides[k].places;
  return dims;
}

/// x is [samples, places..., channels], and the weights are [kernels, offsets..., channels].
Tensor convolved(Builder& builder, Tensor x, Slides slides, const Tensor& weights) {
  Dims dims = with_places(x.dims, slides, 1);
  dims.back() = weights.dims[0];
  const Tensor kernels = reshaped(weights, {weights.dims[0], weights.extent(1, weights.rank())});
  if (slides.size() > 2 || std::ranges::any_of(slides, &Slide::is_dilated)) {
    const Tensor patches = unfolded(x, 1, slides, false);
    return reshaped(
        dense(builder, reshaped(patches, {x.dims[0], count_of(dims) / dims[0] / dims.back(), kernels.dims[1]}),
              kernels),
        dims);
  }
  for (Int k = 0; Slide & slide : slides) {
    ++k;
    if (slide.is_native()) continue;
    slide.length = (slide.places - 1) * slide.stride + slide.size;
    x = sliced(x, k, -std::exchange(slide.before, 0), slide.length);
  }
  const Items items = builder.items(x, x.extent(1, x.rank()));
  List<int> layers;
  for (Int item = 0; item < items.count(); ++item) {
    layers.push_back(add_convolution(builder, items[item], grid_of(slides), window_of(slides), kernels));
  }
  return items.results(dims, [&](Int item, Int k) { return neuron(layers[item], k); });
}

/// Does `convolve` for each group of channels, and adds the bias. It gets and gives its tensors with the channels last.
template <typename Convolve>
Tensors grouped(const Call& call, Convolve convolve) {
  const Tensor& weights = call.constant(1);
  const Int groups = call.node.integer("group", 1);
  const Tensor x = moved_axis(call[0], 1, -1);
  const Int channels = x.dims.back();
  const Int taken = call.node.op == "Conv" ? weights.dims[1] * groups : weights.dims[0];
  if (groups < 1 || channels != taken || weights.dims[0] % groups != 0 || x.size() == 0 || weights.size() == 0) {
    fail("an input of {} does not fit weights of {} in {} groups", text_of(call[0].dims), text_of(weights.dims),
         groups);
  }
  Tensors parts;
  for (Int group = 0, each = weights.dims[0] / groups; group < groups; ++group) {
    parts.push_back(
        convolve(sliced(x, -1, group * channels / groups, channels / groups), sliced(weights, 0, group * each, each)));
    if (!call.has(2)) continue;
    const Int kernels = parts.back().dims.back();
    const Tensor biases = sliced(reshaped(call[2], {kernels * groups}), 0, group * kernels, kernels);
    parts.back() = add(call.builder, parts.back(), biases);
  }
  const Tensor result = joined(parts, -1);
  parts.clear();
  return {moved_axis(result, -1, 1)};
}

Dims kernel_shape(const Call& call) {
  const Dims& dims = call.constant(1).dims;
  if (dims.size() < 3) fail("its weights of {} have no window", text_of(dims));
  return {dims.begin() + 2, dims.end()};
}

Tensors convolution(const Call& call) {
  const Slides slides = slides_of(call.node, call[0], kernel_shape(call));
  return grouped(call, [&](const Tensor& x, const Tensor& weights) {
    return convolved(call.builder, x, slides, moved_axis(weights, 1, -1));
  });
}

/// This is a convolution, with the kernels flipped, of the input with zeros between its places.
Tensors transposed_convolution(const Call& call) {
  const Slides slides = transposed_slides_of(call.node, call[0], kernel_shape(call));
  return grouped(call, [&](Tensor x, const Tensor& weights) {
    Tensor kernels = moved_axis(weights, 0, -1);
    Slides plain = slides;
    for (Int axis = 1; Slide & slide : plain) {
      List<Int> places(count_of({(slide.length - 1) * slide.stride + 1}), nowhere);
      for (Int i = 0; i < slide.length; ++i) places[i * slide.stride] = i;
      x = selected(x, axis, places);
      kernels = sliced(kernels, axis++, slide.size - 1, slide.size, -1);
      slide.length = std::ssize(places);
      slide.stride = 1;
      slide.before = slide.reach() - 1 - slide.before;
    }
    return convolved(call.builder, x, plain, kernels);
  });
}

/// For each place, the window's size over the number of its offsets that count for an average.
Tensor mean_corrections(Builder& builder, const Slides& slides, bool counts_padding) {
  Tensor corrections(1.0);
  for (const Slide& slide : slides) {
    Allowance::spend(double(slide.places) * double(slide.size) * sizeof(Int));
    List<double> factors(slide.places);
    for (Int place = 0; place < slide.places; ++place) {
      Int counted = 0;
      for (Int offset = 0; offset < slide.size; ++offset) {
        const Int at = slide.at(place, offset);
        counted += counts_padding ? at < slide.length + slide.after : at >= 0 && at < slide.length;
      }
      factors[place] = double(slide.size) / double(std::max<Int>(counted, 1));
    }
    corrections = multiply(builder, stacked({corrections}, -1), Tensor({slide.places}, std::move(factors)));
  }
  return corrections;
}

Tensor pooled(Builder& builder, const Tensor& x, const Slides& slides, Pool pool) {
  const Dims dims = with_places(x.dims, slides, 2);
  if (slides.size() > 2 || !std::ranges::all_of(slides, &Slide::is_native)) {
    const Tensor patches = unfolded(x, 2, slides, pool == Pool::max);
    const Dims offsets = axes_from(x.rank(), patches);
    return reshaped(reduced(builder, patches, offsets, pool == Pool::max ? Reduction::max : Reduction::mean), dims);
  }
  const Items items = builder.items(moved_axis(x, 1, -1), x.extent(1, x.rank()));
  List<Map> maps;
  for (Int item = 0; item < items.count(); ++item) {
    maps.push_back(add_pooling(builder, items[item], grid_of(slides), window_of(slides), pool));
  }
  const Int places = count_of({dims.begin() + 2, dims.end()});
  return items.results(dims, [&](Int item, Int k) {
    Element element = maps[item].channels[k / places];
    element.index = std::uint32_t(k % places * dims[1] + k / places);
    return element;
  });
}

Tensors pooling(const Call& call) {
  const Slides slides = slides_of(call.node, call[0], call.node.integers("kernel_shape"));
  if (call.node.op == "MaxPool") return {pooled(call.builder, call[0], slides, Pool::max)};
  const Tensor means = pooled(call.builder, call[0], slides, Pool::mean);
  const bool counts_padding = call.node.integer("count_include_pad", 0) != 0;
  return {multiply(call.builder, means, mean_corrections(call.builder, slides, counts_padding))};
}

// Padding reads as 0 before an offset is added, and a maximum turns into a minimum under a negative scale.
bool always(const Element& /*channel*/) { return true; }
bool has_no_offset(const Element& channel) { return channel.offset == 0; }
bool keeps_order(const Element& channel) { return channel.scale > 0; }

Layer layer_under(Window window, Extent grid, Int channels) {
  const Extent places = window.places(grid);
  Layer layer(count_of({Int(places[0]), Int(places[1]), channels}));
  layer.grid = places;
  return layer;
}

}  // namespace

int add_convolution(Builder& builder, std::span<const Element> image, Extent grid, Window window,
                    const Tensor& weights) {
  const Map map = builder.map(image, grid, window.padding == Extent{} ? always : has_no_offset);
  const Int kernels = weights.dims[0];
  Layer layer = layer_under(window, grid, kernels);
  layer.weighted = true;
  Entry entry{.from = map.layer, .weights = List<float>(weights.size()), .window = window, .origin = weights.origin};
  for (Int i = 0; i < weights.size(); ++i) {
    const Element& channel = map.channels[i % std::ssize(map.channels)];
    entry.weights[i] = float((*weights.values)[i] * channel.scale);
    layer.biases[i / (weights.size() / kernels)] += (*weights.values)[i] * channel.offset;
  }
  for (std::size_t i = kernels; i < layer.size(); ++i) layer.biases[i] = layer.biases[i - kernels];
  layer.entries.push_back(std::move(entry));
  return builder.add(std::move(layer));
}

Map add_pooling(Builder& builder, std::span<const Element> image, Extent grid, Window window, Pool pool) {
  Map map = builder.map(image, grid,
                        pool == Pool::max            ? keeps_order
                        : window.padding == Extent{} ? always
                                                     : has_no_offset);
  Layer layer = layer_under(window, grid, std::ssize(map.channels));
  layer.entries.push_back({.from = map.layer, .window = window, .pool = pool});
  map.layer = builder.add(std::move(layer));
  for (Element& channel : map.channels) channel.layer = map.layer;
  return map;
}

Operators window_operators() {
  return {
      {"Conv", convolution}, {"ConvTranspose", transposed_convolution}, {"MaxPool", pooling}, {"AveragePool", pooling}};
}

}  // namespace fascicle::formats::onnx
