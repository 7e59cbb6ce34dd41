#include "engine/reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <string>

#include "fascicle/error.hpp"

namespace fascicle {
namespace {

using Curve = std::function<double(double)>;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double stepwise_sigmoid(double x) {
  constexpr std::array xs{-2.6466529, -1.4722193, -0.54930615, 0.54930615, 1.4722193, 2.6466529};
  constexpr std::array ys{0.005, 0.05, 0.25, 0.75, 0.95, 0.995};
  if (std::isnan(x)) return x;
  if (x < xs.front()) return 0;
  if (x >= xs.back()) return 1;
  const std::size_t i = std::ranges::upper_bound(xs, x) - xs.begin();
  return std::lerp(ys[i - 1], ys[i], (x - xs[i - 1]) / (xs[i] - xs[i - 1]));
}

Curve unlimited_curve(const Activation& a) {
  const auto sloped = [&](const Curve& f) -> Curve {
    return [f, slope = a["slope"]](double u) { return f(slope * u); };
  };
  const auto spanning = [&](const Curve& unit) -> Curve {
    return [unit, low = double{a["low"]}, high = double{a["high"]}](double u) { return low + (high - low) * unit(u); };
  };
  if (a.kind == "linear") return sloped([](double x) { return x; });
  if (a.kind == "relu") return sloped([](double x) { return x < 0 ? 0 : x; });
  if (a.kind == "leaky_relu") return sloped([leak = a["leak"]](double x) { return x < 0 ? leak * x : x; });
  if (a.kind == "sigmoid") return sloped(sigmoid);
  if (a.kind == "tanh") return sloped([](double x) { return std::tanh(x); });
  if (a.kind == "swish") return sloped([](double x) { return x * sigmoid(x); });
  if (a.kind == "stepwise") return spanning(sloped([](double x) { return stepwise_sigmoid(x / 2); }));
  if (a.kind == "elliot") return spanning(sloped([](double x) { return x / (2 * (1 + std::abs(x))) + 0.5; }));
  if (a.kind == "sine") return spanning(sloped([](double x) { return std::sin(x) / 2 + 0.5; }));
  if (a.kind == "cosine") return spanning(sloped([](double x) { return std::cos(x) / 2 + 0.5; }));
  if (a.kind == "gaussian")
    return spanning([width = a["width"]](double u) { return std::exp(-std::pow(u / width, 2)); });
  if (a.kind == "step")
    return spanning([radius = a["radius"]](double u) { return (radius < 0 ? u < 0 : u > radius) ? 0.0 : 1.0; });
  if (a.kind == "ramp")
    return spanning([from = double{a["from"]}, to = double{a["to"]}](double u) {
      return std::clamp((u - from) / (to - from), 0.0, 1.0);
    });
  throw Error("the reference has no formula for the activation \"" + a.kind + "\"");
}

Curve curve_of(const Activation& a) {
  if (a.kind == "softmax") return std::identity{};  // the whole group is normalised afterwards
  return [f = unlimited_curve(a), limit = double{a["limit"]}](double u) { return f(std::clamp(u, -limit, limit)); };
}

void softmax(std::span<double> values) {
  const double top = std::ranges::max(values);
  for (double& value : values) value = std::exp(value - top);
  const double total = std::reduce(values.begin(), values.end());
  for (double& value : values) value /= total;
}

double to_network_units(const std::vector<Scale>& scaling, std::size_t column, double value) {
  if (scaling.empty()) return value;
  const Scale& scale = scaling[column];
  if (scale.log) value = std::copysign(std::log1p(std::abs(value)), value);
  return (value - scale.centre) * scale.factor + scale.shift;
}

double to_user_units(const std::vector<Scale>& scaling, std::size_t column, double value) {
  if (scaling.empty()) return value;
  const Scale& scale = scaling[column];
  return (value - scale.shift) / scale.factor + scale.centre;
}

/// What a neuron has gathered so far.
class Gathered {
 public:
  explicit Gathered(Gather gather) : gather_(gather) {}

  void add(double weight, double signal) {
    const double term = weight * signal;
    switch (gather_) {
      case Gather::sum: value_ += term; break;
      case Gather::product: value_ = empty_ ? term : value_ * term; break;
      case Gather::min: value_ = empty_ ? term : std::min(value_, term); break;
      case Gather::max: value_ = empty_ ? term : std::max(value_, term); break;
      case Gather::distance: value_ += (signal - weight) * (signal - weight); break;
    }
    empty_ = false;
  }

  [[nodiscard]] double value() const { return gather_ == Gather::distance ? std::sqrt(value_) : value_; }

 private:
  Gather gather_;
  double value_ = 0;
  bool empty_ = true;
};

/// Links into one neuron from `count` neighbouring neurons of a group, whose weights are neighbours too.
struct Fan {
  std::size_t group;
  std::size_t first;
  std::size_t count;
  std::size_t delay;
  std::size_t first_weight;
};

struct Group {
  const Neurons* neurons = nullptr;
  std::size_t first = 0;       ///< among all neurons
  std::size_t first_bias = 0;  ///< among the parameters
  std::size_t remembered = 0;  ///< where it starts in one step of the state
  bool input = false;
  bool softmax = false;
  std::vector<Curve> curves;
};

}  // namespace

struct Reference::Graph {
  explicit Graph(const Network& network);
  void order_by_dependencies();
  void fire(std::size_t neuron, std::span<const double> parameters, std::span<const double> state,
            std::span<double> signals) const;
  /// Gives rows of outputs in the network's units.
  [[nodiscard]] std::vector<double> run(std::span<const double> parameters, std::span<const float> rows,
                                        std::span<double> state) const;

  const Network* network;
  std::vector<Group> groups;
  std::vector<std::size_t> group_of;   ///< by neuron
  std::vector<std::vector<Fan>> fans;  ///< by target neuron
  std::vector<std::size_t> inputs, outputs, remembered;
  std::size_t longest_delay = 0;
  /// The neurons in an order that can run, and after the last of each group the number of neurons plus its index.
  std::vector<std::size_t> order;
};

Reference::Graph::Graph(const Network& network) : network(&network) {
  std::map<std::string, std::size_t> index;
  for (const Neurons& neurons : network.neurons) {
    Group group{.neurons = &neurons, .first = group_of.size()};
    group.softmax = !neurons.activation.empty() && neurons.activation[0].kind == "softmax";
    for (const Activation& activation : neurons.activation) group.curves.push_back(curve_of(activation));
    if (group.curves.empty()) group.curves.emplace_back(std::identity{});
    index[neurons.name] = groups.size();
    group_of.insert(group_of.end(), neurons.size, groups.size());
    groups.push_back(std::move(group));
  }
  const auto append = [](std::vector<std::size_t>& list, const Group& group) {
    for (std::size_t i = 0; i < group.neurons->size; ++i) list.push_back(group.first + i);
  };
  for (const std::string& name : network.inputs) {
    groups[index.at(name)].input = true;
    append(inputs, groups[index.at(name)]);
  }
  for (const std::string& name : network.outputs) append(outputs, groups[index.at(name)]);

  fans.resize(group_of.size());
  std::vector<bool> feeds_a_delay(groups.size());
  std::size_t parameter = 0;
  for (const Links& links : network.links) {
    const std::size_t from = index.at(links.from);
    const Group& to = groups[index.at(links.to)];
    const auto add = [&](std::size_t target, std::size_t first, std::size_t count) {
      fans[to.first + target].push_back({from, first, count, links.delay, parameter});
      parameter += count;
    };
    if (links.pairs) {
      for (const auto& [source, target] : *links.pairs) add(target, source, 1);
    } else {
      for (std::size_t target = 0; target < to.neurons->size; ++target) add(target, 0, groups[from].neurons->size);
    }
    if (links.delay > 0) feeds_a_delay[from] = true;
    longest_delay = std::max(longest_delay, links.delay);
  }
  for (std::size_t g = 0; g < groups.size(); ++g) {
    Group& group = groups[g];
    group.first_bias = parameter;
    group.remembered = remembered.size();
    if (group.neurons->bias && !group.input) parameter += group.neurons->size;
    if (feeds_a_delay[g]) append(remembered, group);
  }
  order_by_dependencies();
}

// Kahn's algorithm. A node for each whole group stands in for the sources of dense links and for a softmax.
void Reference::Graph::order_by_dependencies() {
  const std::size_t neurons = group_of.size();
  std::vector<std::vector<std::size_t>> followers(neurons + groups.size());
  std::vector<std::size_t> waiting(followers.size());
  const auto precede = [&](std::size_t earlier, std::size_t later) {
    followers[earlier].push_back(later);
    ++waiting[later];
  };
  for (std::size_t neuron = 0; neuron < neurons; ++neuron) {
    precede(neuron, neurons + group_of[neuron]);
    for (const Fan& fan : fans[neuron]) {
      const Group& from = groups[fan.group];
      if (fan.delay == 0) precede(fan.count > 1 || from.softmax ? neurons + fan.group : from.first + fan.first, neuron);
    }
  }
  for (std::size_t node = 0; node < waiting.size(); ++node)
    if (waiting[node] == 0) order.push_back(node);
  for (std::size_t done = 0; done < order.size(); ++done)
    for (const std::size_t follower : followers[order[done]])
      if (--waiting[follower] == 0) order.push_back(follower);
  if (order.size() < waiting.size()) throw Error("the network has a cycle with no delay");
}

void Reference::Graph::fire(std::size_t neuron, std::span<const double> parameters, std::span<const double> state,
                            std::span<double> signals) const {
  const Group& group = groups[group_of[neuron]];
  if (group.input) return;
  Gathered gathered(group.neurons->gather);
  for (const Fan& fan : fans[neuron]) {
    const Group& from = groups[fan.group];
    const double* sources =
        fan.delay == 0 ? &signals[from.first] : &state[(fan.delay - 1) * remembered.size() + from.remembered];
    for (std::size_t k = 0; k < fan.count; ++k) gathered.add(parameters[fan.first_weight + k], sources[fan.first + k]);
  }
  const std::size_t i = neuron - group.first;
  const double bias = group.neurons->bias ? parameters[group.first_bias + i] : 0;
  signals[neuron] = group.curves[i % group.curves.size()](gathered.value() + bias);
}

std::vector<double> Reference::Graph::run(std::span<const double> parameters, std::span<const float> rows,
                                          std::span<double> state) const {
  std::vector<double> signals(group_of.size());
  std::vector<double> results;
  for (; !rows.empty(); rows = rows.subspan(inputs.size())) {
    for (std::size_t i = 0; i < inputs.size(); ++i)
      signals[inputs[i]] = to_network_units(network->input_scaling, i, rows[i]);
    for (const std::size_t node : order) {
      if (node < signals.size()) {
        fire(node, parameters, state, signals);
      } else if (const Group& group = groups[node - signals.size()]; group.softmax) {
        softmax(std::span(signals).subspan(group.first, group.neurons->size));
      }
    }
    for (const std::size_t neuron : outputs) results.push_back(signals[neuron]);
    std::shift_right(state.begin(), state.end(), std::ssize(remembered));
    std::ranges::transform(remembered, state.begin(), [&](std::size_t neuron) { return signals[neuron]; });
  }
  return results;
}

Reference::Reference(const Network& network) : graph_(std::make_unique<Graph>(network)) {}
Reference::~Reference() = default;

std::size_t Reference::state_size() const { return graph_->longest_delay * graph_->remembered.size(); }

std::vector<double> Reference::run(std::span<const double> parameters, std::span<const float> inputs,
                                   std::span<double> state) const {
  std::vector<double> outputs = graph_->run(parameters, inputs, state);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = to_user_units(graph_->network->output_scaling, i % graph_->outputs.size(), outputs[i]);
  return outputs;
}

double Reference::mse(std::span<const double> parameters, std::span<const float> inputs,
                      std::span<const float> targets) const {
  std::vector<double> state(state_size());
  const std::vector<double> outputs = run(parameters, inputs, state);
  double total = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) total += std::pow(outputs[i] - targets[i], 2);
  return total / static_cast<double>(outputs.size());
}

double Reference::objective(std::span<const double> parameters, std::span<const float> inputs,
                            std::span<const float> targets, Loss loss) const {
  std::vector<double> state(state_size());
  const std::vector<double> outputs = graph_->run(parameters, inputs, state);
  const auto weighted_log = [](double weight, double y) { return weight == 0 ? 0 : weight * std::log(y); };
  const std::size_t width = graph_->outputs.size();
  double total = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const double y = outputs[i];
    const double t = to_network_units(graph_->network->output_scaling, i % width, targets[i]);
    if (loss == Loss::mse) {
      total += (y - t) * (y - t) / 2;
    } else if (graph_->groups[graph_->group_of[graph_->outputs[i % width]]].softmax) {
      total -= weighted_log(t, y);
    } else {
      total -= weighted_log(t, y) + weighted_log(1 - t, 1 - y);
    }
  }
  return total * static_cast<double>(width) / static_cast<double>(outputs.size());
}

std::vector<double> Reference::gradient(std::span<const double> parameters, std::span<const float> inputs,
                                        std::span<const float> targets, Loss loss) const {
  constexpr double nudge = 1e-7;  // seldom straddles a kink, and leaves nine digits of a double
  std::vector<double> moved(parameters.begin(), parameters.end());
  std::vector<double> slopes(parameters.size());
  for (std::size_t i = 0; i < moved.size(); ++i) {
    moved[i] = parameters[i] + nudge;
    const double above = objective(moved, inputs, targets, loss);
    moved[i] = parameters[i] - nudge;
    slopes[i] = (above - objective(moved, inputs, targets, loss)) / (2 * nudge);
    moved[i] = parameters[i];
  }
  return slopes;
}

}  // namespace fascicle
