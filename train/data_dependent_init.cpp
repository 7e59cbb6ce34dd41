#include "train/data_dependent_init.hpp"

#include <algorithm>
#include <cmath>

#include "engine/network/resolved_network.hpp"
#include "engine/runtime/rng.hpp"
#include "engine/runtime/scope.hpp"
#include "train/neighbours.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

/// Downloads the `picked` input rows of an instance, or if none are picked all the rows of instance 0. It applies the
/// input scaling by running them through a network that has only inputs.
std::vector<float> scaled_rows(const DeviceBatch& batch, const Data& data, int instance,
                               const std::vector<int>& picked) {
  const Rows& rows = data.samples.inputs;
  const std::size_t columns = batch.plan.inputs;
  std::vector<float> values(picked.empty() ? rows.count * columns : picked.size() * columns);
  if (picked.empty()) batch.backend.download(data.call.inputs, 0, values);
  for (std::size_t i = 0; i < picked.size(); ++i) {
    const std::span<float> row = std::span(values).subspan(i * columns, columns);
    if (!rows.patches) {
      batch.backend.download(data.call.inputs,
                             (std::size_t{1} * (rows.own ? instance : 0) * rows.count + picked[i]) * columns, row);
      continue;
    }
    const PatchGeometry patch_geometry = patch_geometry_of(rows);
    const Patch patch = patch_at(patch_geometry, instance, picked[i]);
    for (std::size_t column = 0; column < columns; ++column) {
      const int cell = patch_cell(patch_geometry, patch, static_cast<int>(column));
      if (cell != none) batch.backend.download(data.call.inputs, patch.image + cell, row.subspan(column, 1));
    }
  }
  if (batch.network.input_scaling.empty()) return values;
  const Network scaling{
      .neurons = {{"x", columns}}, .inputs = {"x"}, .outputs = {"x"}, .input_scaling = batch.network.input_scaling};
  return Batch(scaling, {.device = "cpu", .threads = 1}).run(values);
}

/// Draws `count` rows without replacement. Rows repeat only if there are fewer than `count`.
std::vector<int> pick_rows(Rng rng, int rows, int count) {
  std::vector<int> order(std::max(rows, count));
  for (int i = 0; i < std::ssize(order); ++i) order[i] = i % rows;
  for (int i = 0; i < std::min(rows, count); ++i) std::swap(order[i], order[i + rng.integer_below(i, rows - i)]);
  order.resize(count);
  return order;
}

}  // namespace

void start_radial_neurons(DeviceBatch& batch, const Data& data) {
  const ResolvedNetwork resolved(batch.network);
  std::vector<int> first_column(resolved.groups.size());
  for (int column = 0; const int g : resolved.inputs)
    first_column[g] = std::exchange(column, column + resolved.groups[g].size);
  std::map<int, std::vector<ResolvedNetwork::Entry>> radial;
  for (std::size_t e = 0; e < resolved.entries.size(); ++e) {
    const ResolvedNetwork::Entry& entry = resolved.entries[e];
    const Links& links = batch.network.links[e];
    const bool drawn = !links.pairs && links.weights.empty() && !links.frozen && resolved.groups[entry.from].input;
    if (drawn && batch.network.neurons[entry.to].gather == Gather::distance) radial[entry.to].push_back(entry);
  }
  if (radial.empty()) return;

  const Rows& rows = data.samples.inputs;
  std::vector<float> all;  // if many instances pick from the same rows
  if (!rows.own && !rows.patches && batch.instances() > 1) all = scaled_rows(batch, data, 0, {});
  // The widths reach the batch together with its new plan, since a poll may end this function early.
  std::vector<Neurons> neurons = batch.network.neurons;
  for (int instance = 0; instance < batch.instances(); ++instance) {
    poll();
    std::vector<float> parameters = batch.weights.flat(batch.plan, instance, instance + 1);
    for (const auto& [g, entries] : radial) {
      const std::vector<int> picked = pick_rows(Rng(batch.seed, STREAM_CENTRES, batch.global_index(instance), g),
                                                rows.count, resolved.groups[g].size);
      const std::vector<float> own = all.empty() ? scaled_rows(batch, data, instance, picked) : std::vector<float>();
      std::vector<std::vector<float>> centres(picked.size());
      for (const ResolvedNetwork::Entry& entry : entries) {
        const std::size_t size = resolved.groups[entry.from].size;
        for (std::size_t t = 0; t < picked.size(); ++t) {
          const float* const row =
              (all.empty() ? &own[t * batch.plan.inputs] : &all[std::size_t{1} * picked[t] * batch.plan.inputs]) +
              first_column[entry.from];
          std::copy_n(row, size, &parameters[entry.weights + t * size]);
          centres[t].insert(centres[t].end(), row, row + size);
        }
      }
      // A width is part of the network, which all instances share, so it is computed from the first one's centres.
      std::vector<Activation>& activations = neurons[g].activation;
      const bool has_widths = instance == 0 && std::ranges::count(activations, "gaussian", &Activation::kind) > 0;
      const float width =
          has_widths ? batch.joined(std::array{static_cast<float>(mean_neighbour_distance(centres))}).front() : 0;
      for (Activation& activation : activations) {
        if (activation.kind == "gaussian" && width > 0 && std::isfinite(width))
          activation.parameters.emplace("width", width);
      }
    }
    batch.set_weights(instance, instance + 1, parameters);
  }
  batch.network.neurons = std::move(neurons);
  batch.plan = compile(batch.network, batch.seed);
}

void start_hopfield_states(DeviceBatch& batch, const Data& data) {
  const Rows& rows = data.samples.inputs;
  const std::vector<Settle>& nets = batch.plan.settle_steps;
  if (nets.size() != 1 || nets[0].count != batch.plan.inputs || nets[0].low != -1 || nets[0].high != 1) return;
  if (rows.patches || !batch.network.input_scaling.empty()) return;
  std::vector<float> patterns(std::size_t{1} * (rows.own ? batch.instances() : 1) * rows.count * batch.plan.inputs);
  batch.backend.download(data.call.inputs, 0, patterns);
  const bool zeros = batch.anywhere(std::ranges::count(patterns, 0.0F) > 0);
  if (batch.anywhere(std::ranges::any_of(patterns, [](float x) { return x != 0 && x != 1; })) || !zeros) return;
  for (Neurons& group : batch.network.neurons) {
    if (group.settles > 0) group.activation[0].parameters["low"] = 0;
  }
  batch.plan = compile(batch.network, batch.seed);
}

}  // namespace fascicle::training
