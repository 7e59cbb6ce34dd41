#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/host_memory.hpp"
#include "formats/io/text.hpp"
#include "formats/models/ann.hpp"
#include "formats/models/models.hpp"

namespace fascicle::formats::ann {
namespace {

using engine::fail;

enum class AnnType : std::uint8_t { feedforward, shortcut, hopfield, kohonen };

AnnType type_in(std::string_view text) {
  const std::string name = squeezed(text);
  if (name == "feedforward" || name == "feed-forward") return AnnType::feedforward;
  if (name == "shortcut") return AnnType::shortcut;
  if (name == "hopfield") return AnnType::hopfield;
  if (name == "kohonen") return AnnType::kohonen;
  fail("the types are feedforward, shortcut, Hopfield and Kohonen");
}

std::vector<std::size_t> sizes_in(std::string_view text) {
  const std::string lower = lower_case(text);
  std::vector<std::size_t> sizes;
  for (const std::string_view word : split_at(lower, 'x')) {
    sizes.push_back(to_count(word).value_or(0));
    if (sizes.back() == 0) fail("{} is not a size; they are whole numbers from 1, joined by x", quote(word));
  }
  return sizes;
}

Network network_of(AnnType type, const std::vector<std::size_t>& sizes) {
  if (type == AnnType::hopfield) {
    if (sizes.size() != 1) fail("a Hopfield net has one size, its number of neurons");
    return hopfield(sizes[0]);
  }
  if (type == AnnType::kohonen) {
    if (sizes.size() < 2 || sizes.size() > 3) fail("a Kohonen map is INPUTS x N, or INPUTS x ROWS x COLUMNS");
    return kohonen(sizes[0], {sizes.size() == 3 ? sizes[1] : 1, sizes.back()});
  }
  if (sizes.size() < 2) fail("give the sizes of at least two layers, as in 2x3x1");
  return type == AnnType::shortcut ? shortcut(sizes) : mlp(sizes);
}

// One short line can ask for a list as long as a layer, whose size is not to be trusted.
template <typename Value>
void lengthen(std::vector<Value>& list, std::size_t size, Value value) {
  if (list.size() == size) return;
  engine::require_host_memory(double(size) * sizeof(Value) / sizeof(float), "this structure");
  list.assign(size, value);
}

class Reader {
 public:
  explicit Reader(InputFile& file) : file_(file), lines_(read_lines(file)) {}

  Model read() && {
    read_head();
    for (const Line& line : lines_) on_line(file_, line, [&] { obey(line); });
    if (type_ == AnnType::hopfield) finish_hopfield();
    add_faults(file_, lines_, neurons(), model_);
    return std::move(model_);
  }

 private:
  void read_head() {
    std::set<std::string> missing{"type", "structure", "activation"};
    const Line* structure = nullptr;
    for (const Line& line : lines_) {
      on_line(file_, line, [&] {
        if (line.keyword == "type") type_ = type_in(line.required_value());
        if (line.keyword == "structure") structure = &line;
        if (type_ == AnnType::kohonen) missing.erase("activation");
        if (line.subject.empty() && (line.keyword == "type" || &line == structure || line.keyword == "activation")) {
          missing.erase(line.keyword);
        } else if (!missing.empty()) {
          fail("the file must first give its {}", fmt::join(missing, " and its "));
        }
      });
    }
    if (!missing.empty()) file_.fail(fmt::format("does not give its {}", fmt::join(missing, " or its ")));
    on_line(file_, *structure, [&] {
      network_ = network_of(type_, sizes_in(structure->required_value()));
      const engine::ResolvedNetwork resolved(network_);  // checks the limits
      for (const auto& entry : resolved.entries) entries_.emplace(std::pair(entry.from, entry.to), entries_.size());
    });
    firsts_ = first_numbers(network_);
    if (type_ == AnnType::kohonen) firsts_.pop_back();  // the winner is no part of the language
  }

  void obey(const Line& line) {
    const std::string& keyword = line.keyword;
    if (is_fault(line)) return;
    if (keyword == "w") return set_weight(link_in(line.subject, neurons()), number_in(line.required_value()));
    if (keyword == "bias") return set_bias(neuron_in(line.subject, neurons()), number_in(line.required_value()));
    if (keyword == "activation" && !line.subject.empty()) {
      return set_activation(neuron_in(line.subject, neurons()), line.required_value());
    }
    if (line.subject.empty()) {
      if (keyword == "type") return;
      if (keyword == "structure") return void(sizes_in(line.required_value()));
      if (keyword == "activation") return set_activations(line);
      if (keyword == "training") return set_training(lower_case(line.required_value()));
      if (keyword == "epsilon") return set_epsilon(setting_in(line.required_value()));
      if (keyword == "epoch_limit") return set_epoch_limit(line.required_value());
      if (keyword == "train_file") return void(model_.train_file = beside(line.required_value()));
      if (keyword == "test_file") return void(model_.test_file = beside(line.required_value()));
    }
    fail(
        "a line begins with type, structure, activation, wI,J, biasI, activationI, training, epsilon, epoch_limit, "
        "train_file, test_file, stuck, remove, add, flip or noise");
  }

  void set_weight(std::array<std::size_t, 2> link, float weight) {
    const auto [source, target] = link;
    const std::size_t from = group_of(firsts_, source);
    const std::size_t to = group_of(firsts_, target);
    const auto entry = entries_.find({from, to});
    if (entry == entries_.end() || source == target) {
      fail("there is no link from neuron {} to neuron {}{}", source, target, layered() ? "; add makes a new one" : "");
    }
    const std::size_t sources = network_.neurons[from].size;
    std::vector<float>& weights = network_.links[entry->second].weights;
    lengthen(weights, sources * network_.neurons[to].size, std::numeric_limits<float>::quiet_NaN());
    weights[(target - firsts_[to]) * sources + source - firsts_[from]] = weight;
  }

  void set_bias(std::size_t neuron, float bias) {
    const std::size_t g = group_of(firsts_, neuron);
    if (type_ == AnnType::kohonen) fail("a Kohonen map has no biases");
    if (layered() && g == 0) fail("neuron {} is an input, which has no bias", neuron);
    Neurons& group = network_.neurons[g];
    group.bias = true;
    lengthen(group.biases, group.size, 0.0F);
    group.biases[neuron - firsts_[g]] = bias;
  }

  void set_activation(std::size_t neuron, std::string_view text) {
    if (type_ == AnnType::kohonen) return;
    if (type_ == AnnType::hopfield) fail("a Hopfield net's neurons all have one activation");
    const std::size_t g = group_of(firsts_, neuron);
    if (g == 0) fail("neuron {} is an input, which has no activation", neuron);
    const std::vector<Activation> given = activations_in(text);
    if (given.size() != 1) fail("one neuron has one activation");
    Neurons& group = network_.neurons[g];
    lengthen(group.activation, group.size, group.activation[0]);
    group.activation[neuron - firsts_[g]] = given[0];
  }

  void set_activations(const Line& line) {
    if (type_ == AnnType::kohonen) return;
    const std::vector<Activation> given = activations_in(line.required_value());
    if (type_ == AnnType::hopfield) return set_states(given);
    const std::size_t layers = network_.neurons.size();
    if (given.size() != 1 && given.size() != layers && given.size() != layers - 1) {
      fail("got {} kinds for {} after the inputs; give one for all, or one for each", given.size(),
           counted(layers - 1, "layer"));
    }
    for (std::size_t g = 1; g < layers; ++g) {
      network_.neurons[g].activation = {given[given.size() == 1 ? 0 : g + given.size() - layers]};
    }
  }

  void set_states(const std::vector<Activation>& given) {
    const Activation& step = given[0];
    if (given.size() != 1 || step.kind != "step" || step["high"] != 1 || (step["low"] != 0 && step["low"] != -1)) {
      fail("a Hopfield net takes step ; <-1,1> or step ; <0,1>");
    }
    const bool from_zero = !step.parameters.empty() && step["low"] == 0;
    network_.neurons[0].activation = from_zero ? std::vector<Activation>{"step"} : hopfield(1).neurons[0].activation;
  }

  void set_training(const std::string& text) {
    if (type_ == AnnType::hopfield) fail("a Hopfield net stores its patterns by Hebb's rule, which takes no such line");
    const std::vector<std::string_view> parts = split_at(text, ';');
    const std::string_view rule = layered() ? "backpropagation" : "kohonen";
    const std::array<std::string, 2> names{"rate", layered() ? "momentum" : "radius"};
    const std::vector<std::string_view> words = words_of(parts.size() == 2 && parts[1] != "default" ? parts[1] : "");
    if (parts[0] != rule || parts.size() > 2 || words.size() > names.size()) {
      fail("this type takes training = {} ; {} {}, where the numbers may be left out", rule, names[0], names[1]);
    }
    auto& settings = trained().settings;
    for (const std::string& name : names) settings.erase(name);
    for (std::size_t i = 0; i < words.size(); ++i) settings[names.at(i)] = setting_in(words[i]);
    if (words.size() < names.size()) return;
    if (layered() && setting_in(words[1]) > 1) fail("the momentum is at most 1");
    // The trainer takes a radius of 0 for half the map.
    if (!layered() && setting_in(words[1]) == 0) settings["radius"] = winner_only;
  }

  void set_epsilon(double epsilon) {
    if (type_ == AnnType::hopfield) {
      ignored_change_ = epsilon;
    } else {
      trained().settings["epsilon"] = epsilon;
    }
  }

  void set_epoch_limit(std::string_view text) {
    const std::size_t limit = to_count(text).value_or(0);
    if (limit == 0 || limit > INT32_MAX) fail("the limit is a whole number from 1 to {}", INT32_MAX);
    (type_ == AnnType::hopfield ? network_.neurons[0].settles : options().epochs) = limit;
  }

  void finish_hopfield() {
    Neurons& state = network_.neurons[0];
    if (ignored_change_ >= state.activation[0]["high"] - state.activation[0]["low"]) state.settles = 1;
    std::vector<float>& weights = network_.links[0].weights;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const std::size_t mirrored = i % state.size * state.size + i / state.size;
      if (std::isnan(weights[i])) weights[i] = mirrored == i ? 0 : weights[mirrored];
    }
  }

  static float setting_in(std::string_view text) {
    if (number_in(text) < 0) fail("{} must not be negative", quote(text));
    return number_in(text);
  }

  TrainOptions& options() { return model_.options ? *model_.options : model_.options.emplace(); }

  TrainOptions& trained() {
    options().trainer = layered() ? "backprop" : "kohonen";
    return options();
  }

  [[nodiscard]] std::filesystem::path beside(const std::string& name) const {
    return std::filesystem::path(file_.name()).parent_path() / name;
  }
  [[nodiscard]] bool layered() const { return type_ == AnnType::feedforward || type_ == AnnType::shortcut; }
  [[nodiscard]] std::size_t neurons() const { return firsts_.back() - 1; }

  static constexpr float winner_only = 0.01F;

  InputFile& file_;
  std::vector<Line> lines_;
  AnnType type_ = AnnType::feedforward;
  Model model_;
  Network& network_ = model_.network;
  std::vector<std::size_t> firsts_;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> entries_;  // of `links`, by their two groups
  double ignored_change_ = 0;                                           // of a Hopfield net's state
};

}  // namespace
}  // namespace fascicle::formats::ann

fascicle::Model fascicle::formats::read_ann(InputFile& file) { return ann::Reader(file).read(); }
