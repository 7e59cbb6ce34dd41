#include "train/radial.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/outline.hpp"
#include "engine/starting_weights.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

/// One instance's rows in the network's units, by a network that has nothing but the inputs.
std::vector<float> scaled_rows(Population& batch, Address inputs, Rows rows, int instance) {
  const std::size_t columns = batch.plan.inputs;
  std::vector<float> values(rows.count * columns);
  batch.backend.download(inputs, instance * values.size(), values);
  const Network scaling{
      .neurons = {{"x", columns}}, .inputs = {"x"}, .outputs = {"x"}, .input_scaling = batch.network.input_scaling};
  return Batch(scaling, {.device = "cpu", .threads = 1}).run(values);
}

/// Distinct rows for as long as there are any.
std::vector<int> pick_rows(Draws draws, int rows, int count) {
  std::vector<int> order(std::max(rows, count));
  for (int i = 0; i < std::ssize(order); ++i) order[i] = i % rows;
  for (int i = 0; i < std::min(rows, count); ++i) std::swap(order[i], order[i + draws.below(i, rows - i)]);
  order.resize(count);
  return order;
}

/// Equal centres are passed over, or repeated rows would shrink the widths.
double mean_spacing(const std::vector<std::vector<float>>& centres) {
  double total = 0;
  for (const std::vector<float>& centre : centres) {
    double nearest = std::numeric_limits<double>::infinity();
    for (const std::vector<float>& other : centres) {
      const double squared = std::transform_reduce(centre.begin(), centre.end(), other.begin(), 0.0, std::plus(),
                                                   [](double a, double b) { return (a - b) * (a - b); });
      if (squared > 0) nearest = std::min(nearest, squared);
    }
    total += std::sqrt(nearest);
  }
  return total / static_cast<double>(centres.size());
}

}  // namespace

void start_radial_neurons(Population& batch, Address inputs, Rows rows) {
  const Outline outline(batch.network);
  std::vector<int> first_column(outline.groups.size());
  for (int column = 0; const int g : outline.inputs)
    first_column[g] = std::exchange(column, column + outline.groups[g].size);
  std::map<int, std::vector<Outline::Entry>> radial;
  for (std::size_t e = 0; e < outline.entries.size(); ++e) {
    const Outline::Entry& entry = outline.entries[e];
    const Links& links = batch.network.links[e];
    const bool drawn = !links.pairs && links.weights.empty() && outline.groups[entry.from].input;
    if (drawn && batch.network.neurons[entry.to].gather == Gather::distance) radial[entry.to].push_back(entry);
  }
  if (radial.empty()) return;

  std::vector<float> data;
  for (int instance = 0; instance < batch.instances(); ++instance) {
    if (instance == 0 || rows.own) data = scaled_rows(batch, inputs, rows, instance);
    std::vector<float> parameters = batch.weights.flat(batch.plan, instance, instance + 1);
    for (const auto& [g, entries] : radial) {
      const std::vector<int> picked =
          pick_rows(Draws(batch.seed, STREAM_CENTRES, instance, g), rows.count, outline.groups[g].size);
      std::vector<std::vector<float>> centres(picked.size());
      for (const Outline::Entry& entry : entries) {
        const std::size_t size = outline.groups[entry.from].size;
        for (std::size_t t = 0; t < picked.size(); ++t) {
          const float* const row = &data[std::size_t{1} * picked[t] * batch.plan.inputs + first_column[entry.from]];
          std::copy_n(row, size, &parameters[entry.weights + t * size]);
          centres[t].insert(centres[t].end(), row, row + size);
        }
      }
      // A width belongs to the network, so the first instance speaks for all, however many there are.
      const double width = instance == 0 ? mean_spacing(centres) : 0;
      for (Activation& activation : batch.network.neurons[g].activation) {
        if (activation.kind == "gaussian" && width > 0 && std::isfinite(width))
          activation.parameters.emplace("width", width);
      }
    }
    batch.weights.set_flat(batch.plan, instance, instance + 1, parameters);
  }
  batch.plan = compile(batch.network);
}

}  // namespace fascicle::training
