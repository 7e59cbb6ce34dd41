#include "engine/network/resolved_network.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <unordered_map>

#include "engine/network/activation.hpp"
#include "engine/network/validate_links.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle::engine {
namespace {

constexpr std::size_t max_neurons = std::size_t{1} << 27U;
constexpr std::size_t max_parameters = std::numeric_limits<int>::max();
constexpr std::size_t max_rounds = 10000;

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

std::vector<ActivationFn> functions_of(const Neurons& group) {
  if (group.activation.size() > 1 && group.activation.size() != group.size) {
    fail("got {} activations, but its {} neurons need one for all or one each", group.activation.size(), group.size);
  }
  std::vector<ActivationFn> functions;
  for (std::size_t i = 0; i < group.activation.size(); ++i) {
    const Activation& activation = group.activation[i];
    if ((activation.kind == "softmax") != is_softmax(group)) fail("softmax acts on a whole group, not on some of it");
    functions.push_back(i > 0 && activation == group.activation[i - 1] ? functions.back() : compile(activation));
  }
  if (functions.empty()) functions.push_back(compile(Activation()));
  return functions;
}

void check_settling(const Neurons& group, bool input) {
  if (!input) fail("a group that settles starts from the data, so it must be among the inputs");
  if (group.settles > max_rounds) fail("it settles for {} rounds; the limit is {}", group.settles, max_rounds);
  if (group.activation.size() != 1 || group.activation[0].kind != "step" || group.gather != Gather::sum) {
    fail("a group that settles sums its links, and has one step activation for all its neurons");
  }
}

void check_group(const Neurons& group, bool input) {
  if (group.size == 0) fail("its size is 0; it needs at least one neuron");
  if (group.grid[0] == 0 || group.grid[1] == 0 || group.size % group.grid[0] != 0 ||
      group.size / group.grid[0] % group.grid[1] != 0) {
    fail("its {} neurons are not a whole number of channels on a grid of {}", group.size, fmt::join(group.grid, "x"));
  }
  if (group.gather == Gather::distance && group.combine != Combine::product) fail("a distance takes no combine");
  if (group.settles > 0) check_settling(group, input);
  const auto plain = [](const Activation& activation) {
    return activation.kind == "linear" && activation["slope"] == 1 && std::isinf(activation["limit"]);
  };
  if (input && group.settles == 0 &&
      (!std::ranges::all_of(group.activation, plain) || group.gather != Gather::sum || !group.biases.empty())) {
    fail("an input takes no activation, gather or bias; link it to a group that has them");
  }
  if (!group.formula.empty() && input) fail("an input takes no formula; give it to a group that reads the input");
  if (!group.formula.empty() && !std::ranges::all_of(group.activation, plain))
    fail("it has both an activation and a formula; call the activation in the formula, as in tanh(potential)");
  if (!group.biases.empty() && !group.bias) fail("it has bias values, but its bias is off");
}

/// Checks what depends on the links into a group, and returns how many biases the group has.
std::size_t check_fed_group(const Neurons& given, const ResolvedNetwork::Group& group) {
  if (given.settles > 0 && group.entries == 0) fail("a group that settles needs dense links to itself");
  if (group.windowed && given.activation.size() > 1) fail("a group that a window feeds has one activation");
  const std::size_t count = group.windowed ? given.channels() : given.size;
  if (!given.biases.empty() && given.biases.size() != count) {
    fail("got {} biases, but it has {} {}", given.biases.size(), count, group.windowed ? "channels" : "neurons");
  }
  return given.bias && (!group.input || given.settles > 0) ? count : 0;
}

void check_scaling(const std::vector<Scale>& scaling, std::size_t columns, std::string_view side) {
  if (!scaling.empty() && scaling.size() != columns) {
    fail("the {} scaling has {} entries, but there are {} {}s", side, scaling.size(), columns, side);
  }
  for (const Scale& scale : scaling) {
    if (!std::isfinite(scale.centre) || !std::isfinite(scale.factor) || !std::isfinite(scale.shift)) {
      fail("the {} scaling has a value that is not finite", side);
    }
    if (side == "output" && (scale.log || scale.clamps || scale.factor == 0))
      fail("an output's scaling takes no log, no clamp and no factor 0");
  }
}

void add_formula(const Network& network, int g, ResolvedNetwork::Group& group) {
  Formula formula = compile_formula(network, g);
  if (const std::optional<ActivationFn> function = formula.as_activation()) {
    group.functions = {*function};
  } else {
    group.functions.resize(1);
    group.formula = std::make_shared<const Formula>(std::move(formula));
  }
}

void mark_remembered(ResolvedNetwork& resolved) {
  std::int64_t width = 0;
  const auto read = [&](int g, int delay) {
    if (delay > 0 && !std::exchange(resolved.groups[g].remembered, true)) width += resolved.groups[g].size;
    resolved.max_delay = std::max(resolved.max_delay, delay);
  };
  for (const ResolvedNetwork::Entry& entry : resolved.entries) read(entry.from, entry.delay);
  for (const ResolvedNetwork::Group& group : resolved.groups) {
    for (const Formula::Read& one : group.reads()) read(one.group, one.delay);
  }
  if (width * resolved.max_delay > std::numeric_limits<int>::max()) {
    fail("remembering {} neurons for {} steps passes the limit of 2^31 values an instance", width, resolved.max_delay);
  }
}

}  // namespace

ResolvedNetwork::ResolvedNetwork(const Network& network) : groups(network.neurons.size()) {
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
    groups[g].op = op_of(given.gather, given.combine);
    neurons += groups[g].size;
  }

  const auto take = [&](std::size_t count) {
    if (count > max_parameters - parameters)
      fail("the network passes the limit of {} links and biases", max_parameters);
    return std::exchange(parameters, parameters + static_cast<int>(count));
  };
  for (const Links& given : network.links) {
    try {
      Entry& entry = entries.emplace_back(Entry{names.number(given.from, "from"), names.number(given.to, "to")});
      const EntrySize size = validate_last_entry(network, *this);
      entry.weights = take(size.weights);
      entry.count = static_cast<int>(size.weights);
      if (size.links > max_parameters - links) fail("the network passes the limit of {} links", max_parameters);
      links += static_cast<int>(size.links);
    } catch (const Error& error) {
      fail("links \"{}->{}\": {}", given.from, given.to, error.what());
    }
  }
  weights = parameters;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    try {
      groups[g].bias_count = static_cast<int>(check_fed_group(network.neurons[g], groups[g]));
      if (!network.neurons[g].formula.empty()) add_formula(network, static_cast<int>(g), groups[g]);
    } catch (const Error& error) {
      fail("neuron group \"{}\": {}", network.neurons[g].name, error.what());
    }
    if (groups[g].bias_count > 0) groups[g].biases = take(groups[g].bias_count);
  }
  mark_remembered(*this);
  first_numbers.resize(groups.size());
  int next = 1;
  for (const int g : inputs) first_numbers[g] = std::exchange(next, next + groups[g].size);
  for (std::size_t g = 0; g < groups.size(); ++g) {
    if (!groups[g].input) first_numbers[g] = std::exchange(next, next + groups[g].size);
  }

  const auto width = [&](const std::vector<int>& listed) {
    std::size_t sum = 0;
    for (const int g : listed) sum += groups[g].size;
    return sum;
  };
  check_scaling(network.input_scaling, width(inputs), "input");
  check_scaling(network.output_scaling, width(outputs), "output");
}

std::pair<int, int> ResolvedNetwork::numbered(std::size_t number) const {
  for (int g = 0; g < std::ssize(groups); ++g) {
    const std::size_t i = number - first_numbers[g];
    if (std::cmp_less(i, groups[g].size)) return {g, static_cast<int>(i)};
  }
  fail("there is no neuron {}; they go from 1 to {}", number, neurons);
}

}  // namespace fascicle::engine
