// Any graph of sums without delays fits FANN: each neuron goes one layer past its latest source, and the outputs go
// last. Where links skip a layer, the result is a shortcut network.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"
#include "formats/models/fann_activations.hpp"
#include "formats/models/fann_net.hpp"
#include "formats/models/models.hpp"

namespace fascicle::formats {
namespace {

struct Link {
  std::size_t source = 0;
  double weight = 0;
};

struct Neuron {
  ToFann fann;
  double bias = 0;
  std::vector<Link> links{};
  std::vector<std::size_t> readers{};
  std::size_t layer = 0;
  std::size_t number = 0;  // FANN's
};

std::string fann_number(double value) {
  if (!std::isfinite(float(value))) throw Error(fmt::format("FANN would need {}, which is not a finite float", value));
  return fmt::format("{:.9g}", float(value));
}

std::string scale_lines(std::vector<Scale> scales, std::size_t count, std::string_view side) {
  scales.resize(count);
  std::array<std::string, fann_scale_keys.size()> lists;
  for (const Scale& scale : scales) {
    if (scale.log) throw Error("FANN has no logarithmic scaling");
    if (scale.clamps) throw Error("FANN does not clamp its inputs");
    const double factor = scale.factor == 0 ? 0 : 1;
    const std::array<double, 4> values{scale.centre, factor == 0 ? 1 : 1.0 / scale.factor, scale.shift - factor,
                                       factor};
    for (std::size_t i = 0; i < lists.size(); ++i) lists.at(i) += fann_number(values.at(i)) + " ";
  }
  std::string lines;
  for (std::size_t i = 0; i < lists.size(); ++i)
    lines += fmt::format("{}{}={}\n", fann_scale_keys.at(i), side, lists.at(i));
  return lines;
}

void refuse_what_fann_lacks(const Network& network) {
  if (!network.faults.empty()) throw Error("FANN has no faults; .json and .safetensors keep them");
  for (const Links& entry : network.links) {
    const auto refuse = [&](std::string_view lacking) {
      throw Error(fmt::format("FANN has no {}, which the links from {} to {} need", lacking, quote(entry.from),
                              quote(entry.to)));
    };
    if (entry.delay > 0) refuse("delays");
    if (entry.pool != Pool::none) refuse("pooling");
    if (entry.window) refuse("convolutions");
    if (entry.shares) refuse("shared weights");
  }
  for (const Neurons& group : network.neurons) {
    if (group.gather != Gather::sum || group.combine != Combine::product) {
      throw Error(fmt::format("FANN only sums products, but {} gathers otherwise", quote(group.name)));
    }
    if (!group.formula.empty()) throw Error(fmt::format("FANN has no formulas, as {} has", quote(group.name)));
    if (group.settles > 0) throw Error(fmt::format("FANN has no groups that settle, as {} does", quote(group.name)));
  }
}

class NetWriter {
 public:
  explicit NetWriter(const Network& network) : network_(network) {
    refuse_what_fann_lacks(network);
    const std::set<std::string> inputs(network.inputs.begin(), network.inputs.end());
    for (const Neurons& group : network.neurons) add_neurons(group, inputs.contains(group.name));
    for (const Links& entry : network.links) add_links(entry);
    arrange_layers();
    number_neurons();
  }

  void write(OutputFile& file) const {
    std::vector<std::size_t> sizes(layers_.size());
    std::string neurons;
    std::string connections;
    std::size_t links = 0;
    std::size_t possible = 0;
    bool full = true;
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      sizes[layer] = starts_[layer + 1] - starts_[layer];
      for (const std::size_t id : layers_[layer]) {
        const Neuron& neuron = neurons_[id];
        const std::vector<Link> row = layer == 0 ? std::vector<Link>() : connections_of(neuron);
        neurons += fmt::format("({}, {}, {}) ", row.size(), neuron.fann.function, fann_number(neuron.fann.steepness));
        if (layer == 0) continue;
        std::size_t expected = shortcut_ ? 0 : starts_[layer - 1];
        links += row.size();
        possible += starts_[layer] - expected;
        for (const Link& link : row) {
          connections += fmt::format("({}, {}) ", link.source, fann_number(link.weight));
          full &= link.source == expected++;
        }
        full &= expected == starts_[layer];
      }
      if (has_bias(layer)) neurons += "(0, 0, 0) ";
    }
    // Only at a rate below 1 does FANN heed the sources.
    const double rate = full ? 1 : std::min(0.99, double(links) / double(possible));
    file.write(
        fmt::format("FANN_FLO_2.1\nnum_layers={}\nlearning_rate=0.7\nconnection_rate={:.6f}\nnetwork_type={:d}\n{}\n",
                    layers_.size(), rate, shortcut_, fann_training_lines));
    file.write(fmt::format("layer_sizes={} \n{}", fmt::join(sizes, " "), scaling()));
    file.write(fmt::format("{}={}\n{}={}\n", fann_neurons_key, neurons, fann_connections_key, connections));
  }

 private:
  struct Range {
    std::size_t first = 0;
    std::size_t size = 0;
  };

  void add_neurons(const Neurons& group, bool input) {
    groups_[group.name] = {neurons_.size(), group.size};
    for (std::size_t i = 0; i < group.size; ++i) {
      Neuron& neuron = neurons_.emplace_back();
      if (input) continue;
      neuron.fann = to_fann(group.activation.empty() ? "linear" : group.activation[i % group.activation.size()]);
      neuron.bias = group.biases.empty() ? 0 : group.biases[i];
      neuron.layer = 1;
    }
  }

  void link(std::size_t source, std::size_t target, double weight) {
    neurons_[target].links.push_back({source, weight});
    neurons_[source].readers.push_back(target);
  }

  void add_links(const Links& entry) {
    const Range from = groups_.at(entry.from);
    const Range to = groups_.at(entry.to);
    for (std::size_t i = 0; i < entry.weights.size(); ++i) {
      const std::size_t source = entry.pairs ? (*entry.pairs)[i][0] : i % from.size;
      const std::size_t target = entry.pairs ? (*entry.pairs)[i][1] : i / from.size;
      link(from.first + source, to.first + target, entry.weights[i]);
    }
  }

  [[nodiscard]] std::vector<std::size_t> members(const std::vector<std::string>& names) const {
    std::vector<std::size_t> ids;
    for (const std::string& name : names) {
      for (std::size_t i = 0; i < groups_.at(name).size; ++i) ids.push_back(groups_.at(name).first + i);
    }
    return ids;
  }

  void find_depths() {
    std::vector<std::size_t> waiting(neurons_.size());
    std::vector<std::size_t> ready;
    for (std::size_t id = 0; id < neurons_.size(); ++id) {
      waiting[id] = neurons_[id].links.size();
      if (waiting[id] == 0) ready.push_back(id);
    }
    for (std::size_t i = 0; i < ready.size(); ++i) {
      const Neuron& done = neurons_[ready[i]];
      for (const std::size_t reader : done.readers) {
        neurons_[reader].layer = std::max(neurons_[reader].layer, done.layer + 1);
        if (--waiting[reader] == 0) ready.push_back(reader);
      }
    }
  }

  void arrange_layers() {
    std::vector<std::size_t> outputs = members(network_.outputs);
    std::vector<bool> last(neurons_.size() + outputs.size());
    for (std::size_t& id : outputs) {
      // An output that cannot stand last, or whose value must yet be stretched, is copied by a linear neuron.
      if (const Neuron& own = neurons_[id];
          own.layer == 0 || last[id] || !own.readers.empty() || own.fann.output != Line{}) {
        neurons_.push_back({to_fann("linear")});
        link(id, neurons_.size() - 1, 1);
        id = neurons_.size() - 1;
      }
      last[id] = true;
    }
    find_depths();
    layers_ = {members(network_.inputs)};
    for (std::size_t id = 0; id < neurons_.size(); ++id) {
      if (last[id] || neurons_[id].layer == 0) continue;
      layers_.resize(std::max(layers_.size(), neurons_[id].layer + 1));
      layers_[neurons_[id].layer].push_back(id);
    }
    for (const std::size_t id : outputs) neurons_[id].layer = layers_.size();
    layers_.push_back(outputs);
  }

  [[nodiscard]] bool has_bias(std::size_t layer) const { return layer == 0 || !shortcut_; }

  void number_neurons() {
    for (const Neuron& neuron : neurons_) {
      for (const Link& link : neuron.links) shortcut_ |= neurons_[link.source].layer + 1 != neuron.layer;
    }
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      std::size_t next = starts_.back();
      for (const std::size_t id : layers_[layer]) neurons_[id].number = next++;
      starts_.push_back(next + (has_bias(layer) ? 1 : 0));
    }
  }

  // In FANN's numbers and order. The bias is always there, since FANN takes a neuron with no connections for a bias.
  [[nodiscard]] std::vector<Link> connections_of(const Neuron& neuron) const {
    const Line& sum = neuron.fann.sum;
    std::vector<Link> row;
    double bias = neuron.bias;
    for (const auto& [id, weight] : neuron.links) {
      const Neuron& source = neurons_[id];
      row.push_back({source.number, sum.factor * weight * source.fann.output.factor});
      bias += weight * source.fann.output.offset;
    }
    row.push_back({starts_[shortcut_ ? 1 : neuron.layer] - 1, sum.factor * bias + sum.offset});
    std::ranges::sort(row, {}, [](const Link& link) { return std::pair(link.source, link.weight); });
    return row;
  }

  [[nodiscard]] std::string scaling() const {
    if (network_.input_scaling.empty() && network_.output_scaling.empty()) return "scale_included=0\n";
    return "scale_included=1\n" + scale_lines(network_.input_scaling, layers_.front().size(), "_in") +
           scale_lines(network_.output_scaling, layers_.back().size(), "_out");
  }

  const Network& network_;
  std::map<std::string, Range> groups_;
  std::vector<Neuron> neurons_;
  std::vector<std::vector<std::size_t>> layers_;
  std::vector<std::size_t> starts_{0};  // each layer's first number, then the count of all
  bool shortcut_ = false;
};

}  // namespace

void write_fann_net(OutputFile& file, const Network& network) { NetWriter(network).write(file); }

}  // namespace fascicle::formats
