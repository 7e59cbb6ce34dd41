// Says what each flat parameter is, and which are frozen.
#include "engine/network/parameter_views.hpp"

#include <map>

#include "engine/runtime/fail.hpp"

namespace fascicle {

std::vector<ParameterView> Network::views() const {
  const engine::ResolvedNetwork resolved(*this);
  std::vector<ParameterView> all;
  std::map<std::string, int> uses;
  const auto add = [&](const std::string& stem, int first, std::vector<std::size_t> shape) {
    std::string name = stem;
    while (uses[name]++ > 0) name = fmt::format("{}#{}", stem, uses[stem]);
    all.push_back({name, static_cast<std::size_t>(first), std::move(shape)});
  };
  for (std::size_t e = 0; e < links.size(); ++e) {
    const Links& entry = links[e];
    if (entry.shares || entry.pool != Pool::none) continue;
    const Neurons& from = group(entry.transposed ? entry.to : entry.from);
    const Neurons& to = group(entry.transposed ? entry.from : entry.to);
    add(fmt::format("{}{}->{}", entry.from, entry.delay > 0 ? fmt::format("[-{}]", entry.delay) : "", entry.to),
        resolved.entries[e].weights,
        entry.pairs    ? std::vector{entry.pairs->size()}
        : entry.window ? std::vector{to.channels(), entry.window->size[0], entry.window->size[1], from.channels()}
                       : std::vector{to.size, from.size});
  }
  for (std::size_t g = 0; g < neurons.size(); ++g) {
    const engine::ResolvedNetwork::Group& group = resolved.groups[g];
    if (group.bias_count > 0)
      add(neurons[g].name + ".bias", group.biases, {static_cast<std::size_t>(group.bias_count)});
  }
  return all;
}

std::vector<bool> engine::frozen_parameters(const Network& network, const ResolvedNetwork& resolved) {
  std::vector<bool> frozen;
  const auto freeze = [&](int first, int count, int stride = 1) {
    frozen.resize(resolved.parameters);
    for (int i = 0; i < count; ++i) frozen[first + i * stride] = true;
  };
  for (std::size_t e = 0; e < resolved.entries.size(); ++e) {
    const ResolvedNetwork::Entry& entry = resolved.entries[resolved.entries[e].owner];
    const ResolvedNetwork::Group& to = resolved.groups[entry.to];
    if (network.links[e].frozen && entry.count > 0) freeze(entry.weights, entry.count);
    if (to.input) freeze(entry.weights, to.size, to.size + 1);  // a Hopfield net's diagonal
  }
  for (std::size_t g = 0; g < resolved.groups.size(); ++g) {
    const ResolvedNetwork::Group& group = resolved.groups[g];
    if (network.neurons[g].frozen && group.bias_count > 0) freeze(group.biases, group.bias_count);
  }
  return frozen;
}

std::vector<bool> Network::free_parameters() const {
  const engine::ResolvedNetwork resolved(*this);
  std::vector<bool> mask = engine::frozen_parameters(*this, resolved);
  mask.resize(resolved.parameters);
  mask.flip();
  return mask;
}

}  // namespace fascicle
