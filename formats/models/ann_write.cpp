// Any graph of sums over layers fits: the type gives most of its links, `remove` takes away those that it lacks, and
// `add` brings the others.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <ranges>

#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/models/ann.hpp"
#include "formats/models/models.hpp"

namespace fascicle::formats::ann {
namespace {

using engine::fail;

struct WeightedLink {
  std::size_t target = 0;
  std::size_t source = 0;
  float weight = 0;

  [[nodiscard]] std::pair<std::size_t, std::size_t> ends() const { return {target, source}; }
};

// All that `.ann` does not say of a Hopfield net or a Kohonen map.
Network frame_of(const Network& network) {
  Network frame{.neurons = network.neurons, .links = network.links};
  for (Links& links : frame.links) links.weights.clear();
  for (Neurons& group : frame.neurons) {
    if (group.name == network.inputs[0]) group.bias = false;
    if (group.settles > 0) group = {.name = group.name, .size = group.size, .frozen = group.frozen, .settles = 1};
    if (group.activation == std::vector<Activation>{"linear"}) group.activation.clear();
  }
  frame.inputs = network.inputs;
  frame.outputs = network.outputs;
  return frame;
}

class AnnWriter {
 public:
  explicit AnnWriter(const Network& network) : network_(network), resolved_(network), firsts_(first_numbers(network)) {}

  std::string text(const Model& model, const std::filesystem::path& path) && {
    if (!network_.input_scaling.empty() || !network_.output_scaling.empty()) {
      fail(".ann has no scaling of inputs or outputs; use .json, or train with --scale none");
    }
    for (const Neurons& group : network_.neurons) {
      if (!group.formula.empty()) fail(".ann has no formulas, as {} has; .json holds them", quote(group.name));
    }
    line("{}{}", version_comment, version);
    const std::vector<Neurons>& groups = network_.neurons;
    if (frame_of(network_) == frame_of(hopfield(groups[0].size))) {
      write_hopfield();
    } else if (groups.size() > 1 && frame_of(network_) == frame_of(kohonen(groups[0].size, groups[1].grid))) {
      write_kohonen();
    } else {
      write_layers();
    }
    if (model.options) write_training(*model.options);
    write_path("train_file", model.train_file, path);
    write_path("test_file", model.test_file, path);
    for (const Fault& fault : network_.faults) line("{}", to_string(fault));
    return std::move(text_);
  }

 private:
  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Arguments>(arguments)...);
    text_ += '\n';
  }

  void write_hopfield() {
    const Neurons& state = network_.neurons[0];
    const Activation& step = state.activation.at(0);
    if (step["high"] != 1 || (step["low"] != 0 && step["low"] != -1)) {
      fail("the states of a Hopfield net in .ann are -1 and 1, or 0 and 1");
    }
    line("type = Hopfield\nstructure = {}\nactivation = step ; <{},1>", state.size, step["low"]);
    line("epoch_limit = {}", state.settles);
    for (const WeightedLink& link : links_of(network_.links[0])) {
      if (link.source != link.target) write_weight(link);
    }
    write_biases(0);
  }

  void write_kohonen() {
    const auto [rows, columns] = network_.neurons[1].grid;
    for (const Fault& fault : network_.faults) {
      if (std::max(fault.neuron, fault.source) >= firsts_[2]) fail(".ann has no words for {}", to_string(fault));
    }
    line("type = Kohonen\nstructure = {}x{}{}", firsts_[1] - 1, rows > 1 ? fmt::format("{}x", rows) : "", columns);
    line("activation = step");
    for (const WeightedLink& link : links_of(network_.links[0])) write_weight(link);
  }

  void write_layers() {
    const std::vector<Neurons>& groups = network_.neurons;
    if (groups.size() < 2 || network_.inputs != std::vector{groups.front().name} ||
        network_.outputs != std::vector{groups.back().name}) {
      fail(".ann needs layers, of which the first is the inputs and the last the outputs; .json holds any graph");
    }
    if (network_.unsupervised) fail(".ann cannot say that layers learn without targets; .json can");
    std::vector<Activation> activations;
    for (const Neurons& group : groups | std::views::drop(1)) {
      activations.push_back(group.activation.empty() ? Activation() : group.activation[0]);
    }
    const std::vector<WeightedLink> links = layer_links();
    const bool shortcuts = has_shortcuts(links);
    line("type = {}", shortcuts ? "shortcut" : "feedforward");
    line("structure = {}", fmt::join(groups | std::views::transform(&Neurons::size), "x"));
    line("activation = {}", to_text(activations));
    for (std::size_t g = 1; g < groups.size(); ++g) {
      for (std::size_t i = 1; i < groups[g].activation.size(); ++i) {
        const Activation& own = groups[g].activation[i];
        if (own != activations[g - 1]) line("activation{} = {}", firsts_[g] + i, to_text({own}));
      }
      write_biases(g);
    }
    write_links(links, shortcuts);
  }

  [[nodiscard]] std::vector<WeightedLink> layer_links() const {
    for (const Neurons& group : network_.neurons) {
      if (group.gather != Gather::sum || group.combine != Combine::product || group.settles > 0 || group.frozen) {
        fail("layers in .ann are trainable sums, and {} is not; .json holds it", quote(group.name));
      }
    }
    std::vector<WeightedLink> links;
    for (const Links& entry : network_.links) {
      if (entry.window || entry.pool != Pool::none || entry.shares || entry.frozen) {
        fail(".ann has no windows, pools, shared or frozen weights, as into {}; .json has", quote(entry.to));
      }
      if (entry.delay != (resolved_entry(entry).to > resolved_entry(entry).from ? 0 : 1)) {
        fail("in .ann a link to a later layer has no delay and any other delay 1, but {} to {} has {}; use .json",
             quote(entry.from), quote(entry.to), entry.delay);
      }
      std::ranges::copy(links_of(entry), std::back_inserter(links));
    }
    std::ranges::sort(links, {}, &WeightedLink::ends);
    if (const auto twice = std::ranges::adjacent_find(links, {}, &WeightedLink::ends); twice != links.end()) {
      fail("two links lead from neuron {} to neuron {}, and .ann holds only one", twice->source, twice->target);
    }
    return links;
  }

  // Whether it takes fewer lines to remove the missing links that skip a layer than to add the others.
  [[nodiscard]] bool has_shortcuts(const std::vector<WeightedLink>& links) const {
    std::size_t possible = 0;
    for (std::size_t g = 2; g < network_.neurons.size(); ++g)
      possible += (firsts_[g - 1] - 1) * network_.neurons[g].size;
    const auto skips = [&](const WeightedLink& link) {
      return group_of(firsts_, link.target) > group_of(firsts_, link.source) + 1;
    };
    return 2 * std::size_t(std::ranges::count_if(links, skips)) > possible;
  }

  void write_links(const std::vector<WeightedLink>& links, bool shortcuts) {
    auto next = links.begin();
    const auto add_until = [&](std::size_t target, std::size_t source) {
      for (; next != links.end() && next->ends() < std::pair(target, source); ++next) {
        line("add w{},{}{}", next->source, next->target,
             std::isfinite(next->weight) ? fmt::format(" = {}", next->weight) : "");
      }
    };
    for (std::size_t target = firsts_[1]; target < firsts_.back(); ++target) {
      const std::size_t g = group_of(firsts_, target);
      for (std::size_t source = firsts_[shortcuts ? 0 : g - 1]; source < firsts_[g]; ++source) {
        add_until(target, source);
        if (next != links.end() && next->ends() == std::pair(target, source)) {
          write_weight(*next++);
        } else {
          line("remove w{},{}", source, target);
        }
      }
    }
    add_until(firsts_.back(), 0);
  }

  // A weight that is not finite is still to be drawn, or a fault's line gives it.
  void write_weight(const WeightedLink& link) {
    if (std::isfinite(link.weight)) line("w{},{} = {}", link.source, link.target, link.weight);
  }

  void write_biases(std::size_t g) {
    const std::vector<float>& biases = network_.neurons[g].biases;
    for (std::size_t i = 0; i < biases.size(); ++i) line("bias{} = {}", firsts_[g] + i, biases[i]);
  }

  void write_training(const TrainOptions& options) {
    const bool map = options.trainer == "kohonen";
    const auto setting = [&](const std::string& name) {
      const auto found = options.settings.find(name);
      return found == options.settings.end() ? "" : fmt::format(" {}", float(found->second.values.at(0)));
    };
    if (map || options.trainer == "backprop") {
      const std::string rate = setting("rate");
      line("training = {}{}", map ? "Kohonen" : "backpropagation",
           rate.empty() ? "" : " ;" + rate + setting(map ? "radius" : "momentum"));
      if (options.settings.contains("epsilon")) line("epsilon ={}", setting("epsilon"));
    }
    if (options.epochs > 0 && network_.neurons[0].settles == 0) line("epoch_limit = {}", options.epochs);
  }

  void write_path(std::string_view keyword, const std::filesystem::path& data, const std::filesystem::path& file) {
    if (data.empty()) return;
    const std::string name = proximate(absolute(data), absolute(file).parent_path()).string();
    if (name.find_first_of("#\n") != std::string::npos) fail("a {} cannot be named {}", keyword, quote(name));
    line("{} = {}", keyword, name);
  }

  [[nodiscard]] const engine::ResolvedNetwork::Entry& resolved_entry(const Links& entry) const {
    return resolved_.entries[&entry - network_.links.data()];
  }

  [[nodiscard]] std::vector<WeightedLink> links_of(const Links& entry) const {
    const std::size_t sources = network_.neurons[resolved_entry(entry).from].size;
    const std::size_t first_source = firsts_[resolved_entry(entry).from];
    const std::size_t first_target = firsts_[resolved_entry(entry).to];
    std::vector<WeightedLink> links(entry.weights.size());
    for (std::size_t i = 0; i < links.size(); ++i) {
      links[i] = {first_target + (entry.pairs ? (*entry.pairs)[i][1] : i / sources),
                  first_source + (entry.pairs ? (*entry.pairs)[i][0] : i % sources), entry.weights[i]};
    }
    return links;
  }

  const Network& network_;
  engine::ResolvedNetwork resolved_;
  std::vector<std::size_t> firsts_;
  std::string text_;
};

}  // namespace
}  // namespace fascicle::formats::ann

void fascicle::formats::write_ann(OutputFile& file, const Network& network, const Model& model) {
  file.write(ann::AnnWriter(network).text(model, file.path()));
}
