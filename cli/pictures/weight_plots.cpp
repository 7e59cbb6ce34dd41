#include "cli/pictures/weight_plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "cli/network_kinds.hpp"
#include "cli/output.hpp"
#include "cli/pictures/chart.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle::cli {
namespace {

std::vector<float> inputs_throughout(const Data& data, std::size_t most) {
  const std::size_t count = std::min(most, data.rows());
  return some_rows(data, 0, count, data.rows() / count).inputs;
}

/// The first dense links that read all of the inputs with weights of their own.
const Links* first_layer(const Network& network) {
  const auto found = std::ranges::find_if(network.links, [&](const Links& entry) {
    return network.inputs == std::vector{entry.from} && !entry.pairs && !entry.window && !entry.weights.empty();
  });
  return found == network.links.end() ? nullptr : &*found;
}

/// Each pattern, a probe with a tenth of its bits flipped, and where that settles.
void draw_recall(const Report& report, Batch& batch, const PictureShape& shape, const std::vector<float>& patterns,
                 std::uint64_t seed) {
  const Network& network = batch.network();
  const Activation& step = network.group(network.inputs[0]).activation.at(0);
  const std::size_t width = network.input_count();
  std::vector<float> probes = patterns;
  std::vector<std::size_t> bits(width);
  std::iota(bits.begin(), bits.end(), 0);
  std::mt19937_64 random(seed);
  for (std::size_t first = 0; first < probes.size(); first += width) {
    for (std::size_t i = 0; i < (width + 5) / 10; ++i) {
      std::swap(bits[i], bits[i + random() % (width - i)]);
      probes[first + bits[i]] = step["low"] + step["high"] - probes[first + bits[i]];
    }
  }
  compared(shape, {patterns, probes, batch.run(probes)}).write(report, "recall");
}

/// For each neuron of a map, the mean distance from its weights to those of the four next to it.
std::vector<float> u_matrix(Extent grid, const std::vector<float>& weights) {
  const std::size_t count = grid[0] * grid[1];
  const std::size_t width = weights.size() / count;
  std::vector<float> sums(count);
  std::vector<float> neighbours(count);
  const auto join = [&](std::size_t a, std::size_t b) {
    float squares = 0;
    for (std::size_t k = 0; k < width; ++k) squares += std::pow(weights[a * width + k] - weights[b * width + k], 2.0F);
    for (const std::size_t neuron : {a, b}) {
      sums[neuron] += std::sqrt(squares);
      ++neighbours[neuron];
    }
  };
  for (std::size_t i = 0; i < count; ++i) {
    if ((i + 1) % grid[1] != 0) join(i, i + 1);
    if (i + grid[1] < count) join(i, i + grid[1]);
  }
  for (std::size_t i = 0; i < count; ++i) sums[i] /= std::max(neighbours[i], 1.0F);
  return sums;
}

/// A map of two inputs, as a net over the data.
Chart net_chart(const Network& network, Extent grid, const std::vector<float>& weights, const Data& data) {
  constexpr std::size_t most_points = 1500;
  const std::vector<std::string> names = formats::encoded_width(network.columns) == 2
                                             ? formats::input_names(network.columns)
                                             : std::vector<std::string>{"input 1", "input 2"};
  Chart chart{network.input_scaling.empty() ? "The map over its data" : "The map over its data, scaled", names[0],
              names[1]};
  const auto add = [&](Chart::Curve curve, const std::vector<float>& points, std::size_t first, std::size_t count,
                       std::size_t step) {
    for (std::size_t i = first; i < first + count * step; i += step) {
      curve.x.push_back(points[2 * i]);
      curve.y.push_back(points[2 * i + 1]);
    }
    chart.curves.push_back(std::move(curve));
  };
  const std::vector<float> rows = in_network_units(network, inputs_throughout(data, most_points));
  add({.name = "data", .colour = 5, .line = false, .markers = true}, rows, 0, rows.size() / 2, 1);
  for (std::size_t row = 0; row < grid[0]; ++row) add({row == 0 ? "map" : "", 1}, weights, row * grid[1], grid[1], 1);
  for (std::size_t column = 0; column < grid[1]; ++column) add({"", 1}, weights, column, grid[0], grid[1]);
  return chart;
}

void draw_map(const Report& report, const Network& network, const Links& entry, const PictureShape& shape,
              const Data& data) {
  const Neurons& map = network.group(entry.to);
  const Extent grid = map.channels() == 1 ? map.grid : Extent{1, map.size};
  const std::size_t inputs = network.input_count();
  const std::array<float, 2> range = range_of(entry.weights);
  if (inputs == 1 || inputs == 3) {
    ImageGrid{{grid[0], grid[1], inputs}, entry.weights, range}.write(report, "map");
  } else {
    ImageGrid{shape, entry.weights, range, grid[0] == 1 ? 0 : grid[1]}.write(report, "map");
  }
  if (inputs == 2) write_text(report / "net.svg", net_chart(network, grid, entry.weights, data).svg());
  const std::vector<float> distances = u_matrix(grid, entry.weights);
  ImageGrid{{grid[0], grid[1], 1}, distances, range_of(distances)}.write(report, "u-matrix");
}

}  // namespace

PictureShape input_shape(const Network& network, const DataInfo& info) {
  const std::size_t inputs = network.input_count();
  const Extent patch = info.columns.patch;
  if (patch[0] > 0) return {patch[0], patch[1], inputs / (patch[0] * patch[1])};
  if (info.image) return {(*info.image)[0], (*info.image)[1], inputs / ((*info.image)[0] * (*info.image)[1])};
  const Neurons& first = network.group(network.inputs.at(0));
  if (first.size == inputs && first.grid != Extent{1, 1}) return {first.grid[0], first.grid[1], first.channels()};
  auto rows = std::size_t(std::sqrt(double(inputs)));
  while (inputs % rows != 0) --rows;
  return {rows, inputs / rows, 1};
}

void draw_kernels(const Report& report, const Network& network) {
  std::size_t number = 0;
  for (const Links& entry : network.links) {
    if (!entry.window || entry.weights.empty()) continue;
    const std::size_t channels = network.group(entry.transposed ? entry.to : entry.from).channels();
    const std::size_t across = channels == 1 || channels == 3 ? 0 : channels;
    ImageGrid{{entry.window->size[0], entry.window->size[1], channels}, entry.weights, {}, across}.write(
        report, fmt::format("kernels{}", ++number));
  }
}

void draw_weight_plots(const Report& report, const Network& network, const DataInfo& info, const Data& data,
                       const BatchOptions& options) {
  constexpr std::size_t samples_shown = 16;
  draw_kernels(report, network);
  const PictureShape shape = input_shape(network, info);
  const Links* const layer = first_layer(network);
  if (layer != nullptr && finds_winner(network)) return draw_map(report, network, *layer, shape, data);
  if (layer != nullptr && (network.unsupervised || info.image))
    ImageGrid{shape, layer->weights}.write(report, "filters");
  if (!reconstructs(network)) return;
  Batch batch(network, options);
  const std::vector<float> samples = inputs_throughout(data, samples_shown);
  if (settles(network)) return draw_recall(report, batch, shape, samples, options.seed);
  compared(shape, {samples, batch.run(samples)}).write(report, "reconstructions");
}

}  // namespace fascicle::cli
