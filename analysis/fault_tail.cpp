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
// Every instance loads each source at every place, and a convolution's places fill a GPU without many instances.
constexpr std::size_t most_source_maps = 4;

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
    if (entry.to != head.name) continue;
    if (entry.pool != Pool::none || entry.transposed || is_later(entry.from)) return std::nullopt;
    if (entry.window && std::ranges::count(specimen.links, head.name, &Links::to) > 1) return std::nullopt;
  }
  return Tail(specimen, group, later);
}

Tail::Tail(const Network& specimen, std::size_t group, const std::vector<bool>& later)
    : numbering_(specimen),
      group_(group),
      targets_(specimen.neurons[group].size),
      sources_at_once_(std::clamp<std::size_t>(wanted_instances / targets_, 1, most_sources)),
      first_columns_(specimen.neurons.size()) {
  for (const Links& entry : specimen.links) {
    if (!entry.window || number_of(specimen, entry.to) != group) continue;
    const Neurons& source = specimen.group(entry.from);
    convolution_ = {*entry.window, number_of(specimen, entry.from), source.grid, source.channels()};
    grid_ = specimen.neurons[group].grid;
    targets_ = specimen.neurons[group].channels();
    sources_at_once_ = most_source_maps;
  }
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
  const std::size_t places = grid_[0] * grid_[1];
  const std::optional<Window> each_place = convolution_ ? std::optional(Window{}) : std::nullopt;
  Links identity{.from = potentials, .to = head, .weights = std::vector(places * targets_, 1.0F)};
  identity.pairs.emplace();
  for (std::uint32_t i = 0; i < places * targets_; ++i) identity.pairs->push_back({i, i});
  network_ = {
      .neurons = {{potentials, places * targets_},
                  {.name = sources, .size = places * sources_at_once_, .grid = grid_},
                  {.name = change, .size = places, .bias = false, .grid = grid_}},
      .links = {{.from = sources, .to = change, .weights = std::vector(sources_at_once_, 0.0F), .window = each_place},
                {.from = change, .to = head, .weights = std::vector(targets_, 0.0F), .window = each_place},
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

std::size_t Tail::signal_of(const WeightChange& change) const {
  if (!convolution_) return change.source;
  const auto& [window, source, source_grid, channels] = *convolution_;
  const std::size_t from = change.source - numbering_.first(source);
  const std::size_t pixel = from / channels;
  const std::size_t place = (change.target - numbering_.first(group_)) / targets_;
  const std::size_t row = pixel / source_grid[1] + window.padding[0] - place / grid_[1] * window.stride[0];
  const std::size_t column = pixel % source_grid[1] + window.padding[1] - place % grid_[1] * window.stride[1];
  return (row * window.size[1] + column) * channels + from % channels;
}

std::vector<std::optional<std::size_t>> Tail::columns_of(std::size_t signal) const {
  if (!convolution_) return {column_of(signal)};
  const auto& [window, source, source_grid, channels] = *convolution_;
  const std::size_t offset = signal / channels;
  std::vector<std::optional<std::size_t>> columns(grid_[0] * grid_[1]);
  for (std::size_t place = 0; place < columns.size(); ++place) {
    // In the padding before the first pixel these wrap around, and so fail the same test as those after the last.
    const std::size_t row = place / grid_[1] * window.stride[0] + offset / window.size[1] - window.padding[0];
    const std::size_t column = place % grid_[1] * window.stride[1] + offset % window.size[1] - window.padding[1];
    if (row >= source_grid[0] || column >= source_grid[1]) continue;
    columns[place] = first_columns_[source] + (row * source_grid[1] + column) * channels + signal % channels;
  }
  return columns;
}

float Tail::peak_of(std::size_t signal) const {
  float peak = 0;
  for (const std::optional<std::size_t> column : columns_of(signal))
    peak = std::max(peak, column ? peaks_[*column] : 0);
  return peak;
}

bool Tail::has_no_effect(const WeightChange& change) const {
  return change.to == change.from || (std::isfinite(change.to) && peak_of(change.signal) == 0);
}

// A large term has rounded the potential's others away. An infinite one would reach all targets, as 0 times it.
bool Tail::can_add(const WeightChange& change) const {
  constexpr float largest_term = 4096;
  const float peak = peak_of(change.signal);
  return std::abs(change.from) * peak <= largest_term && std::isfinite((change.to - change.from) * peak);
}

Path Tail::run(std::span<const WeightChange> changes, TrialRange share, DataMeasure& measure, BatchOptions options,
               std::size_t floats, const OnErrors& on_errors) const {
  const std::vector<float> healthy = Batch(network_, {.device = "cpu", .threads = 1}).parameters();
  const std::size_t most_instances = std::max<std::size_t>(floats / (healthy.size() + measure.floats_per_trial()), 1);
  std::vector<TrialRange> ranges;
  for (std::size_t i = 0, sources = 0; i < changes.size(); ++i) {
    if (i == 0 || changes[i].signal != changes[i - 1].signal) ++sources;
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
  const std::size_t given = width - grid_[0] * grid_[1] * sources_at_once_;
  const std::size_t rows = stored_.size() / peaks_.size();
  std::vector<float> inputs(rows * width);
  for (std::size_t row = 0; row < rows; ++row) std::copy_n(&stored_[row * peaks_.size()], given, &inputs[row * width]);

  for (const std::span<const WeightChange> chunk : chunks) {
    std::vector<std::size_t> signals;
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      if (i == 0 || chunk[i].signal != chunk[i - 1].signal) signals.push_back(chunk[i].signal);
      float* const own = &parameters[i * healthy.size()];
      std::fill_n(own, sources_at_once_ + targets_, 0);
      own[signals.size() - 1] = chunk[i].to - chunk[i].from;
      own[sources_at_once_ + column_of(chunk[i].target) % targets_] = 1;
    }
    for (std::size_t k = 0; k < signals.size(); ++k) {
      const std::vector<std::optional<std::size_t>> columns = columns_of(signals[k]);
      for (std::size_t row = 0; row < rows; ++row) {
        for (std::size_t place = 0; place < columns.size(); ++place) {
          inputs[row * width + given + place * sources_at_once_ + k] =
              columns[place] ? stored_[row * peaks_.size() + *columns[place]] : 0;
        }
      }
    }
    batch.set_parameters(parameters);
    const std::vector<float> errors = measure.of_instances(batch, inputs);
    on_errors(std::span(errors).first(chunk.size()));
  }
  return batch.path();
}

}  // namespace fascicle::analysis
