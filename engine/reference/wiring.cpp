#include "engine/reference/wiring.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "engine/network/formula.hpp"
#include "fascicle/error.hpp"

namespace fascicle::reference {
namespace {

std::size_t channels_in(const Neurons& map) { return map.size / (map.grid[0] * map.grid[1]); }

/// Calls visit(place, tap, cell) for each target pixel and each window offset, with the source pixel that they select.
/// All are numbered row by row. In the padding, `cell` is empty.
template <typename Visit>
void slide_over(const Window& window, Extent cells, Extent places, const Visit& visit) {
  for (std::size_t place = 0; place < places[0] * places[1]; ++place) {
    for (std::size_t tap = 0; tap < window.size[0] * window.size[1]; ++tap) {
      // A coordinate before the grid wraps around to a huge value, so one comparison finds the padding on both sides.
      const std::size_t row = place / places[1] * window.stride[0] + tap / window.size[1] - window.padding[0];
      const std::size_t column = place % places[1] * window.stride[1] + tap % window.size[1] - window.padding[1];
      visit(place, tap, row < cells[0] && column < cells[1] ? std::optional(row * cells[1] + column) : std::nullopt);
    }
  }
}

/// Adds the fans of one entry. There is a method for each form of entry, which returns how many weights the entry has.
struct EntryFans {
  const Neurons& from;
  const Neurons& to;
  std::span<std::vector<Fan>> fans;  ///< of the target group
  Fan common;
  bool transposed;

  void add(std::size_t target, std::optional<std::size_t> first, std::size_t count, std::size_t weight = 0,
           std::size_t weight_step = 1) const {
    fans[target].push_back({common.group, first, count, common.delay, common.first_weight + weight, weight_step,
                            common.pools, common.matrix});
  }

  std::size_t dense() const {
    for (std::size_t target = 0; target < to.size; ++target)
      add(target, 0, from.size, transposed ? target : target * from.size, transposed ? to.size : 1);
    return common.pools ? 0 : from.size * to.size;
  }

  std::size_t listed(const std::vector<std::array<std::uint32_t, 2>>& pairs, bool reversed) const {
    for (std::size_t k = 0; k < pairs.size(); ++k) add(pairs[k][reversed ? 0 : 1], pairs[k][reversed ? 1 : 0], 1, k);
    return pairs.size();
  }

  std::size_t convolution(const Window& window) const {
    const Neurons& input = transposed ? to : from;
    const Neurons& result = transposed ? from : to;
    const std::size_t depth = channels_in(input);
    const std::size_t kernels = channels_in(result);
    const std::size_t kernel = window.size[0] * window.size[1] * depth;
    slide_over(window, input.grid, result.grid, [&](std::size_t place, std::size_t tap, auto cell) {
      if (!transposed) {
        const auto first = cell ? std::optional(*cell * depth) : std::nullopt;
        for (std::size_t k = 0; k < kernels; ++k) add(place * kernels + k, first, depth, k * kernel + tap * depth);
      } else if (cell) {
        for (std::size_t c = 0; c < depth; ++c)
          add(*cell * depth + c, place * kernels, kernels, tap * depth + c, kernel);
      }
    });
    return kernels * kernel;
  }

  std::size_t pooling(const Window& window, Pool pool) const {
    const std::size_t depth = channels_in(from);
    slide_over(window, from.grid, to.grid, [&](std::size_t place, std::size_t /*tap*/, auto cell) {
      if (!cell && pool == Pool::max) return;
      for (std::size_t c = 0; c < depth; ++c)
        add(place * depth + c, cell ? std::optional(*cell * depth + c) : std::nullopt, 1);
    });
    return 0;
  }
};

void wire_links(Wiring& wiring, const Network& network) {
  const std::map<std::string, std::size_t>& index = wiring.index;
  std::vector<std::size_t> first_weights;
  for (const Links& links : network.links) {
    const Links* owner = &links;
    std::size_t first_weight = wiring.frozen.size();
    bool transposed = false;
    for (; owner->shares; owner = &network.links[*owner->shares]) {
      transposed ^= owner->transposed;
      first_weight = first_weights[*owner->shares];
    }
    transposed ^= owner->transposed;
    first_weights.push_back(first_weight);

    const std::size_t from = index.at(links.from);
    Group& to = wiring.groups[index.at(links.to)];
    const bool pools = links.pool != Pool::none;
    const std::optional<Window>& window = links.window ? links.window : owner->window;
    const bool matrix = !pools && !links.pairs && !owner->pairs;
    const EntryFans entry{
        *wiring.groups[from].neurons,
        *to.neurons,
        std::span(wiring.fans).subspan(to.first),
        {.group = from, .delay = links.delay, .first_weight = first_weight, .pools = pools, .matrix = matrix},
        transposed};
    const std::size_t weights = window && pools ? entry.pooling(*window, links.pool)
                                : window        ? entry.convolution(*window)
                                : links.pairs   ? entry.listed(*links.pairs, false)
                                : owner->pairs  ? entry.listed(*owner->pairs, transposed)
                                                : entry.dense();
    if (!links.shares) wiring.frozen.resize(first_weight + weights);
    if (links.frozen) std::fill_n(wiring.frozen.begin() + static_cast<std::ptrdiff_t>(first_weight), weights, true);
    if (window) to.windowed = true;
    if (matrix) to.has_matrix = true;
    if (pools) to.pool = links.pool;
    wiring.longest_delay = std::max(wiring.longest_delay, links.delay);
  }
}

// Kahn's algorithm. A node for each whole group stands in for its neurons, wherever they are read or changed together.
std::vector<std::size_t> order_by_dependencies(const Wiring& wiring) {
  const std::size_t neurons = wiring.group_of.size();
  std::vector<std::vector<std::size_t>> followers(neurons + wiring.groups.size());
  std::vector<std::size_t> waiting(followers.size());
  const auto precede = [&](std::size_t earlier, std::size_t later) {
    followers[earlier].push_back(later);
    ++waiting[later];
  };
  for (std::size_t neuron = 0; neuron < neurons; ++neuron) {
    precede(neuron, neurons + wiring.group_of[neuron]);
    if (wiring.groups[wiring.group_of[neuron]].input) continue;
    for (const Fan& fan : wiring.fans[neuron]) {
      if (fan.delay > 0 || !fan.first) continue;
      const Group& from = wiring.groups[fan.group];
      precede(fan.count > 1 || from.completes_together() || from.input ? neurons + fan.group : from.first + *fan.first,
              neuron);
    }
  }
  for (std::size_t g = 0; g < wiring.groups.size(); ++g) {
    for (const Fan& read : wiring.groups[g].reads)
      if (read.delay == 0) precede(neurons + read.group, neurons + g);
  }
  std::vector<std::size_t> order;
  for (std::size_t node = 0; node < waiting.size(); ++node)
    if (waiting[node] == 0) order.push_back(node);
  for (std::size_t done = 0; done < order.size(); ++done)
    for (const std::size_t follower : followers[order[done]])
      if (--waiting[follower] == 0) order.push_back(follower);
  if (order.size() < waiting.size()) throw Error("the network has a cycle with no delay");
  return order;
}

/// Applies a fault of the kind stuck or remove. A batch has already turned all other kinds into those.
void suffer(Wiring& wiring, const Fault& fault) {
  if (fault.kind != Fault::Kind::stuck && fault.kind != Fault::Kind::remove) return;
  const double value = fault.kind == Fault::Kind::stuck ? fault.value.value_or(0) : 0;
  if (fault.source == 0) {
    wiring.stuck_output.at(fault.neuron - 1) = value;
    return;
  }
  std::set<std::size_t> weights;
  for (const Fan& fan : wiring.fans.at(fault.neuron - 1)) {
    if (fan.pools || !fan.first) continue;
    const std::size_t k = fault.source - 1 - wiring.groups[fan.group].first - *fan.first;
    if (k < fan.count) weights.insert(fan.weight(k));
  }
  for (std::size_t number = 0; const std::size_t weight : weights) {
    if (fault.weight.value_or(number) == number) wiring.stuck_weights[weight] = value;
    ++number;
  }
}

}  // namespace

Wiring::Wiring(const Network& network, std::size_t instance) {
  std::set<std::size_t> delayed;
  for (const Neurons& neurons : network.neurons) {
    Group group{.neurons = &neurons, .first = group_of.size()};
    group.softmax = !neurons.activation.empty() && neurons.activation[0].kind == "softmax";
    for (const Activation& activation : neurons.activation) group.curves.push_back(curve_of(activation));
    if (group.curves.empty()) group.curves.emplace_back(std::identity{});
    if (!neurons.formula.empty()) {
      group.formula = engine::expr::parse(neurons.formula);
      // Only the list of what it reads comes from the engine. A read that is missing there would give wrong values
      // here.
      for (const engine::Formula::Read& read :
           engine::compile_formula(network, static_cast<int>(groups.size())).reads) {
        const Fan& fan =
            group.reads.emplace_back(Fan{.group = std::size_t(read.group), .delay = std::size_t(read.delay)});
        longest_delay = std::max(longest_delay, fan.delay);
        if (fan.delay > 0) delayed.insert(fan.group);
      }
    }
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
  wire_links(*this, network);
  for (Group& group : groups) {
    const Neurons& neurons = *group.neurons;
    if (neurons.bias && (!group.input || neurons.settles > 0))
      group.biases = group.windowed ? channels_in(neurons) : neurons.size;
    group.first_bias = frozen.size();
    frozen.insert(frozen.end(), group.biases, neurons.frozen);
    group.remembered = remembered.size();
    const auto delays_it = [&](const Links& links) { return links.delay > 0 && links.from == neurons.name; };
    if (delayed.contains(index[neurons.name]) || std::ranges::any_of(network.links, delays_it))
      append(remembered, group);
  }
  order = order_by_dependencies(*this);

  // Faults count the input groups first.
  stuck_output.resize(group_of.size());
  std::vector<std::size_t> numbered{0};
  for (const std::size_t neuron : inputs) numbered.push_back(neuron + 1);
  for (std::size_t neuron = 0; neuron < group_of.size(); ++neuron)
    if (!groups[group_of[neuron]].input) numbered.push_back(neuron + 1);
  for (const Fault& fault : network.faults)
    if (fault.instance.value_or(instance) == instance)
      suffer(*this, {fault.kind, numbered.at(fault.neuron), numbered.at(fault.source), fault.value, {}, fault.weight});
}

}  // namespace fascicle::reference
