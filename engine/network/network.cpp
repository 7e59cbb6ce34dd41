// The methods of the public Network that count and set its parameters, and plan().
#include "fascicle/network.hpp"

#include <algorithm>

#include "engine/compile/plan.hpp"
#include "engine/network/faults.hpp"
#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle {
namespace {

std::size_t width(const Network& network, const std::vector<std::string>& names) {
  std::size_t sum = 0;
  for (const std::string& name : names) sum += network.group(name).size;
  return sum;
}

}  // namespace

std::size_t Neurons::channels() const { return std::ranges::min(grid) == 0 ? 0 : size / grid[0] / grid[1]; }

const Neurons& Network::group(const std::string& name) const {
  const auto found = std::ranges::find(neurons, name, &Neurons::name);
  if (found == neurons.end()) engine::fail("there is no neuron group \"{}\"", name);
  return *found;
}

std::size_t Network::input_count() const { return width(*this, inputs); }

std::size_t Network::output_count() const { return width(*this, outputs); }

std::size_t Network::parameter_count() const { return engine::ResolvedNetwork(*this).parameters; }

std::size_t Network::longest_delay() const {
  std::size_t longest = 0;
  for (const Links& entry : links) longest = std::max(longest, entry.delay);
  const bool has_formulas = std::ranges::any_of(neurons, [](const Neurons& group) { return !group.formula.empty(); });
  return has_formulas ? engine::ResolvedNetwork(*this).max_delay : longest;
}

Network Network::with_parameters(const std::vector<float>& parameters) const {
  const engine::ResolvedNetwork resolved(*this);
  if (std::cmp_not_equal(parameters.size(), resolved.parameters)) {
    engine::fail("got {} parameters, but the network has {}", parameters.size(), resolved.parameters);
  }
  Network filled = *this;
  for (std::size_t e = 0; e < links.size(); ++e) {
    const auto first = parameters.begin() + resolved.entries[e].weights;
    filled.links[e].weights.assign(first, first + resolved.entries[e].count);
  }
  for (std::size_t g = 0; g < neurons.size(); ++g) {
    if (resolved.groups[g].biases == engine::none) continue;
    const auto first = parameters.begin() + resolved.groups[g].biases;
    filled.neurons[g].biases.assign(first, first + resolved.groups[g].bias_count);
  }
  return filled;
}

PlanSummary plan(const Network& network) { return engine::compile(engine::with_added_links(network), 0).summary; }

}  // namespace fascicle
