#include "cli/network_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/output.hpp"

namespace fascicle::cli {
std::optional<States> states_of(const Network& network) {
  if (network.neurons.size() != 1 || !settles(network) || !network.input_scaling.empty()) return std::nullopt;
  const Activation& step = network.neurons[0].activation.at(0);
  return States{step["low"], step["high"]};
}

bool warn_of_other_states(const States& states, const Data& data) {
  const auto other = std::ranges::find_if(data.inputs, [&](float x) { return x != states[0] && x != states[1]; });
  if (other == data.inputs.end()) return false;
  warn(
      fmt::format("the data has the value {:g}, but the net's states are {:g} and {:g}", *other, states[0], states[1]));
  return true;
}

View targets_of(const Data& data) { return data.targets.empty() ? View() : data.target_view(); }

}  // namespace fascicle::cli
