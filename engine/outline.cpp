#include "engine/outline.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <unordered_map>

#include "engine/activation.hpp"
#include "engine/fail.hpp"

namespace fascicle::engine {
namespace {

constexpr std::size_t max_neurons = std::size_t{1} << 27U;
constexpr std::size_t max_parameters = std::numeric_limits<int>::max();
constexpr std::size_t max_delay = 65535;

class Names {
 public:
  explicit Names(const std::vector<Neurons>& groups) : groups_(groups) {
    for (const Neurons& group : groups) {
      if (!numbers_.emplace(group.name, numbers_.size()).second) fail("two neuron groups are named \"{}\"", group.name);
    }
  }

  [[nodiscard]] int number(const std::string& name, std::string_view user) const {
    if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
    std::vector<std::string_view> known;
    for (std::size_t i = 0; i < std::min<std::size_t>(groups_.size(), 20); ++i) known.emplace_back(groups_[i].name);
    fail("{}: there is no neuron group \"{}\"; the groups are {}", user, name, fmt::join(known, ", "));
  }

  [[nodiscard]] std::vector<int> numbers(const std::vector<std::string>& names, std::string_view user) const {
    if (names.empty()) fail("the network has no {}; name at least one group", user);
    std::vector<int> listed;
    std::vector<bool> seen(groups_.size());
    for (const std::string& name : names) {
      listed.push_back(number(name, user));
      if (seen[listed.back()]) fail("{}: \"{}\" is listed twice", user, name);
      seen[listed.back()] = true;
    }
    return listed;
  }

 private:
  const std::vector<Neurons>& groups_;
  std::unordered_map<std::string_view, int> numbers_;
};

std::vector<Function> functions_of(const Neurons& group) {
  if (group.activation.size() > 1 && group.activation.size() != group.size) {
    fail("got {} activations, but its {} neurons need one for all or one each", group.activation.size(), group.size);
  }
  std::vector<Function> functions;
  for (std::size_t i = 0; i < group.activation.size(); ++i) {
    const Activation& activation = group.activation[i];
    if ((activation.kind == "softmax") != is_softmax(group)) fail("softmax acts on a whole group, not on some of it");
    functions.push_back(i > 0 && activation == group.activation[i - 1] ? functions.back() : compile(activation));
  }
  if (functions.empty()) functions.push_back(compile(Activation()));
  return functions;
}

void check_group(const Neurons& group, bool input) {
  if (group.size == 0) fail("its size is 0; it needs at least one neuron");
  const auto plain = [](const Activation& activation) {
    return activation.kind == "linear" && activation["slope"] == 1 && std::isinf(activation["limit"]);
  };
  if (input &&
      (!std::ranges::all_of(group.activation, plain) || group.gather != Gather::sum || !group.biases.empty())) {
    fail("an input takes no activation, gather or bias; link it to a group that has them");
  }
  if (!group.biases.empty() && !group.bias) fail("it has bias values, but its bias is off");
  if (!group.biases.empty() && group.biases.size() != group.size) {
    fail("got {} biases, but it has {} neurons", group.biases.size(), group.size);
  }
}

/// Returns how many links the entry has.
std::size_t check_links(const Links& links, const Outline::Group& from, const Outline::Group& to) {
  if (to.input) fail("no link may lead into an input");
  if (links.delay > max_delay) fail("the delay is {}; the limit is {}", links.delay, max_delay);
  const auto sources = static_cast<std::size_t>(from.size);
  const auto targets = static_cast<std::size_t>(to.size);
  const std::size_t count = links.pairs ? links.pairs->size() : sources * targets;
  if (!links.weights.empty() && links.weights.size() != count) {
    if (links.pairs) fail("got {} weights for {} pairs", links.weights.size(), count);
    fail("got {} weights, but {} sources x {} targets need {}", links.weights.size(), sources, targets, count);
  }
  for (std::size_t i = 0; links.pairs && i < count; ++i) {
    const auto [source, target] = (*links.pairs)[i];
    if (source >= sources || target >= targets) {
      fail("the pair [{}, {}] is out of range: sources go from 0 to {} and targets from 0 to {}", source, target,
           sources - 1, targets - 1);
    }
  }
  return count;
}

void check_scaling(const std::vector<Scale>& scaling, std::size_t columns, std::string_view side) {
  if (!scaling.empty() && scaling.size() != columns) {
    fail("the {} scaling has {} entries, but there are {} {}s", side, scaling.size(), columns, side);
  }
  for (const Scale& scale : scaling) {
    if (!std::isfinite(scale.centre) || !std::isfinite(scale.factor) || !std::isfinite(scale.shift)) {
      fail("the {} scaling has a value that is not finite", side);
    }
    if (side == "output" && (scale.log || scale.factor == 0)) fail("an output's scaling takes no log and no factor 0");
  }
}

}  // namespace

Outline::Outline(const Network& network) : groups(network.neurons.size()) {
  const Names names(network.neurons);
  inputs = names.numbers(network.inputs, "inputs");
  outputs = names.numbers(network.outputs, "outputs");
  for (const int input : inputs) groups[input].input = true;

  for (std::size_t g = 0; g < groups.size(); ++g) {
    const Neurons& given = network.neurons[g];
    try {
      if (given.size > max_neurons - neurons) fail("it takes the network past the limit of {} neurons", max_neurons);
      groups[g].functions = functions_of(given);
      check_group(given, groups[g].input);
    } catch (const Error& error) {
      fail("neuron group \"{}\": {}", given.name, error.what());
    }
    groups[g].first = neurons;
    groups[g].size = static_cast<int>(given.size);
    groups[g].softmax = is_softmax(given);
    neurons += groups[g].size;
  }

  const auto take = [&](std::size_t count) {
    if (count > max_parameters - parameters)
      fail("the network passes the limit of {} links and biases", max_parameters);
    return std::exchange(parameters, parameters + static_cast<int>(count));
  };
  for (const Links& given : network.links) {
    try {
      const int from = names.number(given.from, "from");
      const int to = names.number(given.to, "to");
      const std::size_t count = check_links(given, groups[from], groups[to]);
      entries.push_back({from, to, static_cast<int>(given.delay), take(count), static_cast<int>(count)});
    } catch (const Error& error) {
      fail("links \"{}->{}\": {}", given.from, given.to, error.what());
    }
  }
  links = parameters;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    if (network.neurons[g].bias && !groups[g].input) groups[g].biases = take(groups[g].size);
  }

  const auto width = [&](const std::vector<int>& listed) {
    std::size_t sum = 0;
    for (const int g : listed) sum += groups[g].size;
    return sum;
  };
  check_scaling(network.input_scaling, width(inputs), "input");
  check_scaling(network.output_scaling, width(outputs), "output");
}

}  // namespace fascicle::engine
