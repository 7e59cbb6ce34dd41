#include "analysis/fault_tail.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/network_kinds.hpp"

namespace fascicle::analysis {
namespace {

// Sources enough for a batch of this many instances fill a GPU. Each source costs every instance a link.
constexpr std::size_t wanted_instances = 1024;
constexpr std::size_t most_sources = 32;

/// The group, and all that its signals reach.
std::vector<bool> reached_from(const Network& network, std::size_t group) {
  std::vector<bool> reached(network.neurons.size());
  reached[group] = true;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Links& entry : network.links) {
      const std::size_t to = number_of(network, entry.to);
      if (reached[number_of(network, entry.from)] && !reached[to]) reached[to] = grew = true;
    }
  }
  return reached;
}

}  // namespace

std::optional<Tail> Tail::from(const Network& specimen, std::size_t group) {
  const Neurons& head = specimen.neurons[group];
  if (head.gather != Gather::sum || head.combine != Combine::product) return std::nullopt;
  if (settles(specimen) || has_delays(specimen)) return std::nullopt;
  if (std::ranges::count(specimen.neurons, "", &Neurons::formula) < std::ssize(specimen.neurons)) return std::nullopt;
  const std::vector<bool> later = reached_from(specimen, group);
  for (const Links& entry : specimen.links) {
    const auto is_later = [&](const std::string& name) { return later[number_of(specimen, name)]; };
    // A batch would take a weight that is stuck at NaN for one to draw.
    if (std::ranges::any_of(entry.weights, [](float w) { return std::isnan(w); })) return std::nullopt;
    if (entry.shares && (is_later(entry.to) || is_later(specimen.links[*entry.shares].to))) return std::nullopt;
    if (entry.to == head.name && (entry.window || entry.pool != Pool::none || is_later(entry.from)))
      return std::nullopt;
  }
  return Tail(specimen, group, later);
}

Tail::Tail(const Network& specimen, std::size_t group, const std::vector<bool>& later)
    : numbering_(specimen),
      group_(group),
      targets_(specimen.neurons[group].size),
      sources_at_once_(std::clamp<std::size_t>(wanted_instances / targets_, 1, most_sources)),
      first_columns_(specimen.neurons.size()) {
  // First what the tail takes as it is: the potentials, and the earlier groups that it reads or gives as outputs.
  std::vector<std::size_t> stored{group};
  const auto store = [&](const std::string& name) {
    const std::size_t g = number_of(specimen, name);
    if (!later[g] && std::ranges::count(stored, g) == 0) stored.push_back(g);
  };
  for (const Links& entry : specimen.links) {
    if (const std::size_t to = number_of(specimen, entry.to); later[to] && to != group) store(entry.from);
  }
  std::ranges::for_each(specimen.outputs, store);
  build_network(specimen, later, stored);

  for (const Links& entry : specimen.links) {
    if (number_of(specimen, entry.to) == group) store(entry.from);
  }
  build_probe(specimen, stored);
}

void Tail::build_probe(const Network& specimen, const std::vector<std::size_t>& stored) {
  probe_ = specimen;
  probe_.neurons[group_].activation.clear();
  std::erase_if(probe_.faults,
                [&](const Fault& fault) { return fault.source == 0 && numbering_.group_of(fault.neuron) == group_; });
  probe_.output_scaling.clear();
  probe_.outputs.clear();
  for (const std::size_t g : stored) {
    first_columns_[g] = probe_.output_count();
    probe_.outputs.push_back(specimen.neurons[g].name);
  }
}

// The first parameters are an instance's own: a weight for each of the sources, and then for each of the targets.
void Tail::build_network(const Network& specimen, const std::vector<bool>& later,
                         const std::vector<std::size_t>& given) {
  const std::string& head = specimen.neurons[group_].name;
  const std::string potentials = head + "\tpotentials";
  const std::string sources = head + "\tsources";
  const std::string change = head + "\tchange";
  Links identity{.from = potentials, .to = head, .weights = std::vector(targets_, 1.0F)};
  identity.pairs.emplace();
  for (std::uint32_t i = 0; i < targets_; ++i) identity.pairs->push_back({i, i});
  network_ = {
      .neurons = {{potentials, targets_}, {sources, sources_at_once_}, {.name = change, .size = 1, .bias = false}},
      .links = {{.from = sources, .to = change, .weights = std::vector(sources_at_once_, 0.0F)},
                {.from = change, .to = head, .weights = std::vector(targets_, 0.0F)},
                identity},
      .inputs = {potentials},
      .outputs = specimen.outputs,
      .output_scaling = specimen.output_scaling};
  for (const std::size_t g : std::span(given).subspan(1)) {
    const Neurons& group = specimen.neurons[g];
    network_.neurons.push_back({.name = group.name, .size = group.size, .grid = group.grid});
    network_.inputs.push_back(group.name);
  }
  network_.inputs.push_back(sources);

  for (std::size_t g = 0; g < later.size(); ++g) {
    if (!later[g]) continue;
    const std::size_t first = FaultNumbering(network_).neurons() + 1;
    // The faults of links are in the specimen's weights already.
    for (Fault fault : specimen.faults) {
      if (fault.source != 0 || numbering_.group_of(fault.neuron) != g) continue;
      fault.neuron = fault.neuron - numbering_.first(g) + first;
      network_.faults.push_back(fault);
    }
    Neurons& group = network_.neurons.emplace_back(specimen.neurons[g]);
    if (g != group_) continue;
    group.bias = false;
    group.biases.clear();
  }
  for (const Links& entry : specimen.links) {
    if (later[number_of(specimen, entry.to)] && entry.to != head) network_.links.push_back(entry);
  }
}

bool Tail::store(View inputs, const BatchOptions& options) {
  stored_ = Batch(probe_, options).run(inputs);
  peaks_.assign(stored_width(), 0);
  bool finite = true;
  for (std::size_t row = 0; row < stored_.size(); row += peaks_.size()) {
    for (std::size_t i = 0; i < peaks_.size(); ++i) {
      peaks_[i] = std::max(peaks_[i], std::abs(stored_[row + i]));
      finite &= std::isfinite(stored_[row + i]);
    }
  }
  return finite;
}

std::size_t Tail::column_of(std::size_t neuron) const {
  const std::size_t group = numbering_.group_of(neuron);
  return first_columns_[group] + neuron - numbering_.first(group);
}

bool Tail::has_no_effect(const WeightChange& change) const {
  return change.to == change.from || (std::isfinite(change.to) && peaks_[column_of(change.source)] == 0);
}

// A large term has rounded the potential's others away. An infinite one would reach all targets, as 0 times it.
bool Tail::can_add(const WeightChange& change) const {
  constexpr float largest_term = 4096;
  const float peak = peaks_[column_of(change.source)];
  return std::abs(change.from) * peak <= largest_term && std::isfinite((change.to - change.from) * peak);
}

Path Tail::run(std::span<const WeightChange> changes, TrialRange share, DataMeasure& measure, BatchOptions options,
               std::size_t floats, const OnErrors& on_errors) const {
  const std::vector<float> healthy = Batch(network_, {.device = "cpu", .threads = 1}).parameters();
  const std::size_t most_instances = std::max<std::size_t>(floats / (healthy.size() + measure.floats_per_trial()), 1);
  std::vector<TrialRange> ranges;
  for (std::size_t i = 0, sources = 0; i < changes.size(); ++i) {
    if (i == 0 || changes[i].source != changes[i - 1].source) ++sources;
    if (i == 0 || sources > sources_at_once_ || ranges.back().size() == most_instances) {
      ranges.push_back({i, i});
      sources = 1;
    }
    ++ranges.back().end;
  }
  // The batch is placed as that of one process alone would be, and so adds up in the same order.
  std::vector<std::span<const WeightChange>> chunks;
  for (const TrialRange range : ranges) {
    const TrialRange own = share.within(range);
    if (own.size() > 0) chunks.push_back(changes.subspan(own.first, own.size()));
    options.instances = std::max(options.instances, own.size());
    options.part.whole = std::max(options.part.whole, range.size());
  }

  options.parameters = healthy;
  Batch batch(network_, options);
  std::vector<float> parameters;
  parameters.reserve(options.instances * healthy.size());
  for (std::size_t i = 0; i < options.instances; ++i)
    parameters.insert(parameters.end(), healthy.begin(), healthy.end());
  const std::size_t width = network_.input_count();
  const std::size_t given = width - sources_at_once_;
  const std::size_t rows = stored_.size() / peaks_.size();
  std::vector<float> inputs(rows * width);
  for (std::size_t row = 0; row < rows; ++row) std::copy_n(&stored_[row * peaks_.size()], given, &inputs[row * width]);

  for (const std::span<const WeightChange> chunk : chunks) {
    std::vector<std::size_t> columns;
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      if (i == 0 || chunk[i].source != chunk[i - 1].source) columns.push_back(column_of(chunk[i].source));
      float* const own = &parameters[i * healthy.size()];
      std::fill_n(own, sources_at_once_ + targets_, 0);
      own[columns.size() - 1] = chunk[i].to - chunk[i].from;
      own[sources_at_once_ + column_of(chunk[i].target)] = 1;
    }
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t k = 0; k < columns.size(); ++k) {
        inputs[row * width + given + k] = stored_[row * peaks_.size() + columns[k]];
      }
    }
    batch.set_parameters(parameters);
    const std::vector<float> errors = measure.of_instances(batch, inputs);
    on_errors(std::span(errors).first(chunk.size()));
  }
  return batch.path();
}

}  // namespace fascicle::analysis
