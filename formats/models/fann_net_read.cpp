// FANN numbers its neurons through all layers, bias neurons included. Each layer becomes a group here, and the links
// from bias neurons become biases.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "formats/io/text.hpp"
#include "formats/models/fann_activations.hpp"
#include "formats/models/fann_net.hpp"
#include "formats/models/models.hpp"

namespace fascicle::formats {
namespace {

// The file's `key=value` lines.
class Fields {
 public:
  explicit Fields(InputFile& file) : file_(file), text_(file.text()) {
    std::set<std::string> known{
        "num_layers",  "learning_rate",  "connection_rate",          "network_type",
        "layer_sizes", "scale_included", squeezed(fann_neurons_key), squeezed(fann_connections_key)};
    for (const std::string_view line : split_at(fann_training_lines, '\n')) known.emplace(split_at(line, '=')[0]);
    for (const std::string_view key : fann_scale_keys)
      known.insert({std::string(key) + "_in", std::string(key) + "_out"});

    const std::vector<TextLine> lines = lines_of(text_);
    if (lines.empty()) file.fail("is empty");
    check_version(lines[0].number, lines[0].text);
    for (const auto [number, line] : std::span(lines).subspan(1)) {
      const std::size_t equals = line.find('=');
      if (equals == std::string_view::npos) file.fail(number, "expected key=value, but found " + quote(line));
      const std::string_view key = trimmed(line.substr(0, equals));
      if (!known.contains(squeezed(key))) {
        file.fail(number,
                  fmt::format("FANN 2.2 has no key {}; if it does not change the outputs, remove it", quote(key)));
      }
      if (!fields_.emplace(squeezed(key), TextLine{number, trimmed(line.substr(equals + 1))}).second) {
        file.fail(number, fmt::format("the key {} comes twice", quote(key)));
      }
    }
  }

  [[nodiscard]] bool has(std::string_view key) const { return fields_.contains(squeezed(key)); }

  [[nodiscard]] TextLine operator[](std::string_view key) const {
    if (!has(key)) file_.fail(fmt::format("the line \"{}=\" is missing; is the file cut short?", key));
    return fields_.at(squeezed(key));
  }

  [[nodiscard]] bool flag(std::string_view key) const {
    const auto [line, value] = (*this)[key];
    if (value != "0" && value != "1") file_.fail(line, fmt::format("{} is 0 or 1, not {}", key, quote(value)));
    return value == "1";
  }

  [[nodiscard]] std::vector<float> numbers(std::string_view key, std::size_t count) const {
    const auto [line, value] = (*this)[key];
    std::vector<float> values;
    for (const std::string_view word : words_of(value)) values.push_back(file_.number(line, word));
    expect(key, count, values.size());
    return values;
  }

  /// "(1, 2, 0.5) (3, 4, 1,5)": only a tuple's last member can have a decimal comma.
  template <std::size_t Members>
  [[nodiscard]] std::vector<std::array<std::string_view, Members>> tuples(std::string_view key,
                                                                          std::size_t count) const {
    std::vector<std::array<std::string_view, Members>> found;
    auto [line, rest] = (*this)[key];
    while (!rest.empty()) {
      const std::string_view whole = rest;
      for (std::size_t i = 0; std::string_view & member : found.emplace_back()) {
        const std::size_t end = rest.find_first_of(++i < Members ? ",)" : ")", 1);
        if (whole[0] != '(' || end == std::string_view::npos || (i < Members && rest[end] == ')')) {
          file_.fail(line,
                     fmt::format("expected {} numbers in brackets in {}, but found {}", Members, key, quote(whole)));
        }
        member = trimmed(rest.substr(1, end - 1));
        rest.remove_prefix(end);
      }
      rest = trimmed(rest.substr(1));
    }
    expect(key, count, found.size());
    return found;
  }

  void expect(std::string_view key, std::size_t count, std::size_t found) const {
    if (found == count) return;
    file_.fail((*this)[key].number,
               fmt::format("the lines above need {} entries in {}, but it has {}", count, key, found));
  }

 private:
  void check_version(std::size_t line, std::string_view version) const {
    const std::string lower = lower_case(version);
    if (lower == "fann_flo_2.1" || lower == "fann_flo_2.0") return;
    file_.fail(
        line, fmt::format("expected FANN_FLO_2.1 or FANN_FLO_2.0, but found {}{}", quote(version),
                          lower.starts_with("fann_") ? "; save the network again with the float build of FANN 2" : ""));
  }

  InputFile& file_;
  std::string text_;
  std::map<std::string, TextLine> fields_;
};

class NetReader {
 public:
  explicit NetReader(InputFile& file) : file_(file), fields_(file), shortcut_(fields_.flag("network_type")) {}

  Network read() {
    read_layer_sizes();
    read_neurons();
    read_connections();
    network_.inputs = {network_.neurons.front().name};
    network_.outputs = {network_.neurons.back().name};
    if (fields_.has("scale_included") && fields_.flag("scale_included")) {
      network_.input_scaling = scales("_in", network_.neurons.front().size);
      network_.output_scaling = scales("_out", network_.neurons.back().size);
    }
    return std::move(network_);
  }

 private:
  struct Neuron {
    std::size_t layer = 0;
    std::size_t index = 0;  // within its group; the group's size for a bias neuron
    std::size_t links = 0;
    float weight_factor = 1;
  };

  void read_layer_sizes() {
    const auto [line, sizes] = fields_["layer_sizes"];
    const std::vector<std::string_view> words = words_of(sizes);
    const TextLine layers = fields_["num_layers"];
    fields_.expect("layer_sizes", file_.count(layers.number, layers.text, "the number of layers"), words.size());
    if (words.size() < 2) file_.fail(line, "layer_sizes needs at least an input and an output layer");
    for (std::size_t layer = 0; layer < words.size(); ++layer) {
      const std::size_t size = file_.count(line, words[layer], "a layer's size");
      const std::size_t biases = layer == 0 || !shortcut_ ? 1 : 0;
      if (size <= biases || size > UINT32_MAX) {
        file_.fail(line, fmt::format("layer_sizes cannot have a layer of {}, counting {}", size,
                                     counted(biases, "bias neuron")));
      }
      std::string name = words.size() == 3 ? "hidden" : fmt::format("hidden{}", layer);
      if (layer == 0 || layer + 1 == words.size()) name = layer == 0 ? "input" : "output";
      network_.neurons.push_back({.name = name, .size = size - biases});
      starts_.push_back(starts_.back() + size);
    }
  }

  void read_neurons() {
    const std::size_t line = fields_[fann_neurons_key].number;
    for (const auto& [links, function, steepness] : fields_.tuples<3>(fann_neurons_key, starts_.back())) {
      const std::size_t number = neurons_.size();
      const auto layer = std::size_t(std::ranges::upper_bound(starts_, number) - starts_.begin()) - 1;
      Neuron& neuron =
          neurons_.emplace_back(Neuron{layer, number - starts_[layer], file_.count(line, links, "num_inputs")});
      Neurons& group = network_.neurons[layer];
      const bool computes = layer > 0 && neuron.index < group.size;
      if (neuron.links > (computes ? UINT32_MAX : 0)) {
        file_.fail(line, fmt::format("neuron {} cannot have {} connections{}", number, links,
                                     computes ? "" : ": it is an input or a bias"));
      }
      if (!computes) continue;
      const float s = file_.number(line, steepness);
      if (s < 0)
        file_.fail(line,
                   fmt::format("neuron {} has the steepness {}, but FANN needs 0 or more", number, quote(steepness)));
      const std::optional<FromFann> ours = from_fann(file_.count(line, function, "an activation function"), s);
      if (!ours)
        file_.fail(line,
                   fmt::format("neuron {} has the activation {}, but FANN's go from 0 to 19", number, quote(function)));
      // To FANN any neuron without connections is a bias.
      group.activation.push_back(neuron.links > 0 ? ours->activation : Activation("step", {{"low", 1}, {"high", 1}}));
      group.biases.push_back(0);
      neuron.weight_factor = ours->weight_factor;
    }
    for (Neurons& group : network_.neurons) {
      if (std::ranges::adjacent_find(group.activation, std::not_equal_to()) == group.activation.end()) {
        if (!group.activation.empty()) group.activation.erase(group.activation.begin() + 1, group.activation.end());
      }
    }
  }

  void read_connections() {
    const std::size_t line = fields_[fann_connections_key].number;
    const bool full = fields_.numbers("connection_rate", 1)[0] >= 1;
    std::size_t total = 0;
    for (const Neuron& neuron : neurons_) total += neuron.links;
    const auto connections = fields_.tuples<2>(fann_connections_key, total);

    std::map<std::pair<std::size_t, std::size_t>, Links> entries;  // by target layer, then source layer
    auto connection = connections.begin();
    for (std::size_t number = 0; number < neurons_.size(); ++number) {
      const Neuron& target = neurons_[number];
      for (std::size_t i = 0; i < target.links; ++i, ++connection) {
        const std::size_t written = file_.count(line, (*connection)[0], "a source neuron");
        // At a full connection rate FANN goes by position, whatever source is written.
        const std::size_t from = full ? (shortcut_ ? 0 : starts_[target.layer - 1]) + i : written;
        if (std::max(written, from) >= number) {
          file_.fail(line, fmt::format("neuron {} has a connection from neuron {}, which does not come before it",
                                       number, std::max(written, from)));
        }
        const float weight = file_.number(line, (*connection)[1]) * target.weight_factor;
        const Neuron& source = neurons_[from];
        if (source.index == network_.neurons[source.layer].size) {
          network_.neurons[target.layer].biases[target.index] += weight;
          continue;
        }
        Links& entry = entries[{target.layer, source.layer}];
        if (!entry.pairs) entry.pairs.emplace();
        entry.pairs->push_back({std::uint32_t(source.index), std::uint32_t(target.index)});
        entry.weights.push_back(weight);
      }
    }
    for (auto& [layers, entry] : entries)
      add_links(std::move(entry), network_.neurons[layers.second], network_.neurons[layers.first]);
  }

  void add_links(Links entry, const Neurons& from, const Neurons& to) {
    entry.from = from.name;
    entry.to = to.name;
    std::size_t position = 0;
    const auto in_row_order = [&](const auto& pair) { return pair[1] * from.size + pair[0] == position++; };
    if (entry.pairs && std::ranges::all_of(*entry.pairs, in_row_order) && position == from.size * to.size)
      entry.pairs.reset();
    network_.links.push_back(std::move(entry));
  }

  [[nodiscard]] std::vector<Scale> scales(std::string_view side, std::size_t count) const {
    const auto list = [&](std::size_t i) {
      return fields_.numbers(fmt::format("{}{}", fann_scale_keys.at(i), side), count);
    };
    const auto [mean, deviation, new_min, factor] = std::array{list(0), list(1), list(2), list(3)};
    std::vector<Scale> found(count);
    for (std::size_t i = 0; i < count; ++i) {
      // A column that was constant is left as it is.
      if (deviation[i] != 0) found[i] = {mean[i], factor[i] / deviation[i], factor[i] + new_min[i]};
    }
    return found;
  }

  InputFile& file_;
  Fields fields_;
  bool shortcut_;
  Network network_;
  std::vector<std::size_t> starts_{0};  // each layer's first neuron, then the number of all
  std::vector<Neuron> neurons_;
};

}  // namespace

Network read_fann_net(InputFile& file) { return NetReader(file).read(); }

}  // namespace fascicle::formats
