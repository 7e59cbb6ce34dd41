// The plan compiler. Level by level, it gives each neuron a slot and each weight a position, and writes the
// contractions that compute the level.
#include "engine/compile/plan.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "engine/compile/conv_and_tied_blocks.hpp"
#include "engine/compile/dense_blocks.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/host_memory.hpp"
#include "engine/runtime/rng.hpp"

namespace fascicle::engine {
namespace {

using Words = std::array<int, ACTIVATION_FN_WORDS>;

/// Refuses at once a network whose tables cannot fit in memory, which would otherwise take many seconds to find out.
/// The estimate is a lower bound, so that no network that fits is refused.
ResolvedNetwork resolved_if_it_fits(const Network& network) {
  ResolvedNetwork resolved(network);
  if (resolved.neurons < 1'000'000) return resolved;
  // Five tables have a word for each neuron. A dense entry with fewer sources than targets also needs a segment for
  // each target, and the list of segments exists one and a half times while it grows.
  constexpr double words_of_a_segment = 1.5 * sizeof(Segment) / sizeof(float);
  std::vector<int> segments(resolved.groups.size());
  for (std::size_t e = 0; e < resolved.entries.size(); ++e) {
    const ResolvedNetwork::Entry& entry = resolved.entries[e];
    const int targets = resolved.groups[entry.to].size;
    if (!entry.standalone && !network.links[e].pairs && resolved.groups[entry.from].size < targets)
      segments[entry.to] = targets;
  }
  double words = 0;
  for (std::size_t g = 0; g < resolved.groups.size(); ++g)
    words += (resolved.groups[g].input ? 4.0 : 5.0) * resolved.groups[g].size + words_of_a_segment * segments[g];
  require_host_memory(words, fmt::format("compiling a network of {} neurons", resolved.neurons));
  return resolved;
}

class PlanCompiler {
 public:
  PlanCompiler(const Network& network, std::uint64_t seed)
      : network_(network),
        seed_(seed),
        resolved_(resolved_if_it_fits(network)),
        graph_(network, resolved_),
        slots_(resolved_.neurons + graph_.taps().size(), none),
        dense_block_finder_(resolved_, graph_, slots_),
        weight_layout_(plan_),
        standalone_(network, resolved_, weight_layout_, plan_.tables) {}

  Plan compile() && {
    plan_.summary = {.neurons = static_cast<std::size_t>(resolved_.neurons),
                     .links = static_cast<std::size_t>(resolved_.links),
                     .parameters = static_cast<std::size_t>(resolved_.parameters)};
    for (const Fault& fault : network_.faults) {
      if (fault.source != 0) continue;
      const auto [g, i] = resolved_.numbered(fault.neuron);
      stuck_.insert(resolved_.groups[g].first + i);
    }
    place_sources();
    add_inputs();
    find_dropped_groups();
    for (const std::vector<int>& level : graph_.levels()) add_level(level);
    weight_layout_.finish();
    add_delays();
    for (const int g : resolved_.outputs) {
      const ResolvedNetwork::Group& group = resolved_.groups[g];
      const auto wins = [&](int e) { return network_.links[e].pool == Pool::winner; };
      const bool winner = std::ranges::any_of(graph_.standalone_into(g), wins);
      for (int neuron = group.first; neuron < group.first + group.size; ++neuron) {
        plan_.outputs.push_back({slots_[neuron], function_of(neuron), group.softmax, winner && neuron > group.first});
      }
    }
    plan_.input_scaling = add_scaling(network_.input_scaling);
    plan_.output_scaling = add_scaling(network_.output_scaling);
    return std::move(plan_);
  }

 private:
  void place_sources() {
    for (const int g : resolved_.inputs) plan_.inputs += resolved_.groups[g].size;
    plan_.taps = static_cast<int>(graph_.taps().size());
    // Pad at the front, so that the first stage starts at a multiple of four slots, as vector loads need.
    plan_.slots = plan_.first_input = round_up(plan_.inputs + plan_.taps, 4) - plan_.inputs - plan_.taps;
    for (const int g : resolved_.inputs) {
      for (int i = 0; i < resolved_.groups[g].size; ++i) slots_[resolved_.groups[g].first + i] = plan_.slots++;
    }
    plan_.first_tap = plan_.slots;
    for (int tap = 0; tap < plan_.taps; ++tap) slots_[resolved_.neurons + tap] = plan_.slots++;
  }

  void find_dropped_groups() {
    dropped_.resize(resolved_.groups.size());
    for (std::size_t e = 0; e < resolved_.entries.size(); ++e) {
      const ResolvedNetwork::Entry& entry = resolved_.entries[e];
      if (entry.delay == 0 && network_.links[e].pool == Pool::none && !resolved_.groups[entry.from].softmax)
        dropped_[entry.from] = true;
    }
    for (const int g : resolved_.outputs) dropped_[g] = false;
  }

  void add_level(std::vector<int> level) {
    const auto has_no_formula = [&](int neuron) { return !resolved_.groups[graph_.group_of(neuron)].formula; };
    const auto plain_end = std::stable_partition(level.begin(), level.end(), has_no_formula);
    for (auto first = level.begin(), end = first; first != level.end(); first = end) {
      end = first < plain_end ? plain_end : first + resolved_.groups[graph_.group_of(*first)].size;
      add_stage({first, end});
    }
  }

  void add_stage(const std::vector<int>& neurons) {
    Stage& stage = plan_.stages.emplace_back(Stage{.first = plan_.slots, .count = static_cast<int>(neurons.size())});
    int softmax = none;
    for (const Bundle& bundle : dense_block_finder_.bundle(neurons)) {
      if (bundle.kind.softmax != softmax) {
        softmax = bundle.kind.softmax;
        stage.softmaxes.push_back({plan_.slots, resolved_.groups[softmax].size});
      }
      add_bundle(bundle, stage.contractions);
    }
    if (const int g = graph_.group_of(neurons.front()); resolved_.groups[g].formula) add_formula(g, stage);
    stage.stuck = add_stuck_neurons(neurons);
    stage.dropped = dropped_among(neurons);
    describe(neurons, stage);
  }

  /// The slots of a group's neurons or taps, in the group's order.
  Index slots_of(int g, int delay) {
    const int first = graph_.source(resolved_.groups[g].first, delay);
    return plan_.tables.index(std::span(slots_).subspan(first, resolved_.groups[g].size));
  }

  void add_formula(int g, Stage& stage) {
    const ResolvedNetwork::Group& group = resolved_.groups[g];
    PlacedFormula& placed = stage.formula.emplace(PlacedFormula{group.formula, slots_of(g, 0)});
    for (const Formula::Read& read : group.reads()) placed.reads.push_back(slots_of(read.group, read.delay));
    if (!group.formula->potential) stage.contractions.clear();
    plan_.draws = plan_.draws || group.formula->expression.draws();
  }

  DroppedNeurons dropped_among(const std::vector<int>& neurons) {
    std::vector<int> slots;
    bool remembered = false;
    for (const int neuron : neurons) {
      if (!dropped_[graph_.group_of(neuron)]) continue;
      slots.push_back(slots_[neuron]);
      remembered = remembered || resolved_.groups[graph_.group_of(neuron)].remembered;
    }
    if (!std::ranges::is_sorted(slots)) std::ranges::sort(slots);
    return {static_cast<int>(slots.size()), plan_.tables.index(slots), remembered};
  }

  /// Adds what happens to the inputs before any link reads them: stuck inputs, and the settling of Hopfield nets.
  void add_inputs() {
    std::vector<int> neurons;
    for (const int g : resolved_.inputs) {
      const ResolvedNetwork::Group& group = resolved_.groups[g];
      const auto stuck = stuck_.lower_bound(group.first);
      const bool any_stuck = stuck != stuck_.end() && *stuck < group.first + group.size;
      for (int neuron = group.first; any_stuck && neuron < group.first + group.size; ++neuron) {
        if (network_.neurons[g].settles > 0) stuck_.insert(neuron);
        neurons.push_back(neuron);
      }
    }
    plan_.stuck_inputs = add_stuck_neurons(neurons);
    for (const int g : resolved_.inputs) {
      if (network_.neurons[g].settles > 0) add_settle_step(g);
    }
  }

  void add_settle_step(int g) {
    const ResolvedNetwork::Group& group = resolved_.groups[g];
    const ResolvedNetwork::Entry& entry = resolved_.entries[graph_.standalone_into(g).front()];
    const auto rounds = static_cast<int>(network_.neurons[g].settles);
    std::vector<int> orders;
    for (int round = 0; round < rounds; ++round) {
      std::ranges::copy(settling_order(seed_, round, group.size), std::back_inserter(orders));
    }
    const auto stuck_at = plan_.stuck.find(group.first);
    plan_.settle_steps.push_back({.first = slots_[group.first],
                                  .count = group.size,
                                  .weight = weight_layout_.store(entry.weights, entry.count),
                                  .bias = group.biases == none ? none : weight_layout_.store(group.biases, group.size),
                                  .stuck = stuck_at == plan_.stuck.end() ? none : stuck_at->second.flag,
                                  .orders = plan_.tables.add(orders),
                                  .rounds = rounds,
                                  .low = group.functions[0].p[0],
                                  .high = group.functions[0].p[1]});
    const std::string& name = network_.neurons[g].name;
    const auto links = static_cast<std::size_t>(entry.count - group.size);
    plan_.summary.groups.push_back({links, network_.neurons[g].size, links, {name}, {name}});
  }

  StuckNeurons add_stuck_neurons(std::vector<int> neurons) {
    std::erase_if(neurons, [&](int neuron) { return !stuck_.contains(neuron); });
    const auto count = static_cast<int>(neurons.size());
    if (count == 0) return {};
    const int position = weight_layout_.reserve(2 * count, 1);
    for (int i = 0; i < count; ++i) {
      plan_.stuck[neurons[i]] = {position + i, position + count + i};
      neurons[i] = slots_[neurons[i]];
    }
    return {count, plan_.tables.index(neurons), position};
  }

  void add_bundle(const Bundle& bundle, std::vector<Contraction>& contractions) {
    const int first = plan_.slots;
    for (const int neuron : bundle.neurons) slots_[neuron] = plan_.slots++;
    std::vector<int> standalone;
    if (bundle.kind.whole != none) standalone = graph_.standalone_into(bundle.kind.whole);
    std::vector<LinkBlock> link_blocks = dense_blocks(bundle, first);
    add_sparse_block(bundle, first, link_blocks, standalone.empty());
    const std::size_t earlier = contractions.size();
    for (const LinkBlock& links : link_blocks) {
      contractions.push_back(plain_sum(links, contractions.size() > earlier));
      contractions.back().op = bundle.kind.op;
      if (bundle.kind.op != CONTRACT_SUM) plan_.non_sum_links += plan_.tables.link_count(links);
    }
    // A windowed block goes last. The last step adds the bias, and only a windowed step knows each target's channel.
    std::ranges::sort(standalone, {}, [&](int e) { return std::pair(network_.links[e].window.has_value(), e); });
    for (const int e : standalone) {
      const ResolvedNetwork::Entry& entry = resolved_.entries[e];
      const int source = slots_[graph_.source(resolved_.groups[entry.from].first, entry.delay)];
      contractions.push_back(plain_sum(standalone_.link_block(e, first, source), contractions.size() > earlier));
      if (const Pool pool = network_.links[e].pool; pool != Pool::none) {
        contractions.back().op = op_of(pool);
      }
    }

    Contraction& last = contractions.back();
    last.epilogue = EPILOGUE_ACTIVATE;
    set_functions(bundle.neurons, last);
    if (!bundle.kind.biased) return;
    const int count = plan_.tables.geometry(last.links).channels;
    last.bias = weight_layout_.reserve(count);
    for (int t = 0; t < count; ++t) {
      const ResolvedNetwork::Group& group = resolved_.groups[graph_.group_of(bundle.neurons[t])];
      weight_layout_.assign({group.biases + bundle.neurons[t] - group.first, last.bias + t, 1, 1});
    }
  }

  // A block's weights are contiguous along its longer side, so that vector loads are full both forward and backward.
  std::vector<LinkBlock> dense_blocks(const Bundle& bundle, int first) {
    const auto targets = static_cast<int>(bundle.neurons.size());
    std::vector<LinkBlock> link_blocks;
    for (const auto [source, sources] : bundle.kind.spans) {
      const bool target_major = sources >= targets;
      link_blocks.push_back(dense_block(first, targets, source, sources, weight_layout_.reserve(targets * sources),
                                        target_major ? sources : 1, target_major ? 1 : targets));
    }
    for (int t = 0; t < targets && !link_blocks.empty(); ++t) {
      auto links = link_blocks.begin();
      int k = 0;
      for (const Run& run : dense_block_finder_.dense_links(bundle.neurons[t])) {
        if (k == links->sources) ++links, k = 0;
        const int position = links->weight + t * links->target_stride + k * links->source_stride;
        weight_layout_.assign({run.weight, position, run.count, links->source_stride});
        k += run.count;
      }
    }
    return link_blocks;
  }

  /// Dense links that are not summed may have to be expanded into a sparse block, of which a batch keeps several
  /// copies.
  void require_room_for_sparse(const Bundle& bundle) const {
    constexpr double floats_each = 6;
    double count = 0;
    for (const int neuron : bundle.neurons) {
      for (const int e : graph_.dense_into(graph_.group_of(neuron)))
        count += resolved_.groups[resolved_.entries[e].from].size;
    }
    require_host_memory(floats_each * count, fmt::format("listing {:.0f} links that are not summed", count));
  }

  void add_sparse_block(const Bundle& bundle, int first, std::vector<LinkBlock>& link_blocks, bool needs_a_block) {
    if (bundle.kind.op != CONTRACT_SUM && link_blocks.empty()) require_room_for_sparse(bundle);
    const int weight = plan_.length;
    std::vector<int> starts{0};
    std::vector<int> sources;
    for (const int neuron : bundle.neurons) {
      for (const Run& run : dense_block_finder_.sparse_links(neuron, !link_blocks.empty())) {
        weight_layout_.assign({run.weight, weight_layout_.reserve(run.count, 1), run.count, 1});
        for (int i = 0; i < run.count; ++i) sources.push_back(run.slot + i);
      }
      starts.push_back(static_cast<int>(sources.size()));
    }
    if (sources.empty() && !(needs_a_block && link_blocks.empty())) return;
    // A trainable vector has only biases. As a dense block it keeps the network on the paths for dense layers.
    if (const auto targets = static_cast<int>(bundle.neurons.size()); sources.empty() && bundle.kind.op == CONTRACT_SUM)
      return link_blocks.push_back(dense_block(first, targets, 0, 0, 0, 1, targets));
    link_blocks.push_back(plan_.tables.sparse(first, starts, sources));
    link_blocks.back().weight = weight;
  }

  [[nodiscard]] const ActivationFn& function_of(int neuron) const {
    const ResolvedNetwork::Group& group = resolved_.groups[graph_.group_of(neuron)];
    return group.functions[group.functions.size() == 1 ? 0 : neuron - group.first];
  }

  void set_functions(const std::vector<int>& neurons, Contraction& contraction) {
    const auto words = [&](int neuron) { return std::bit_cast<Words>(function_of(neuron)); };
    contraction.function = function_of(neurons.front());
    contraction.function.run = static_cast<int>(neurons.size());
    if (std::ranges::adjacent_find(neurons, std::not_equal_to(), words) == neurons.end()) return;
    std::vector<int> table(neurons.size() * ACTIVATION_FN_WORDS);
    int run = 0;
    for (std::size_t i = neurons.size(); i-- > 0;) {
      ActivationFn function = function_of(neurons[i]);
      function.run = run = run > 0 && words(neurons[i]) == words(neurons[i + 1]) ? run + 1 : 1;
      std::ranges::copy(std::bit_cast<Words>(function), &table[i * ACTIVATION_FN_WORDS]);
    }
    contraction.functions = plan_.tables.add(table);
  }

  void add_delays() {
    plan_.max_delay = resolved_.max_delay;
    std::vector<int> remembered;
    std::vector<int> to_column(resolved_.groups.size());
    for (std::size_t g = 0; g < resolved_.groups.size(); ++g) {
      if (!resolved_.groups[g].remembered) continue;
      const auto first = slots_.begin() + resolved_.groups[g].first;
      to_column[g] = static_cast<int>(remembered.size()) - resolved_.groups[g].first;
      remembered.insert(remembered.end(), first, first + resolved_.groups[g].size);
    }
    plan_.remembered = plan_.tables.index(remembered);
    plan_.history_width = static_cast<int>(remembered.size());

    const std::vector<DependencyGraph::Tap>& taps = graph_.taps();
    for (int tap = 0; tap < plan_.taps;) {
      Delay delay{.steps = taps[tap].delay, .first = plan_.first_tap + tap};
      std::vector<int> sources;
      std::vector<int> columns;
      for (; tap < plan_.taps && taps[tap].delay == delay.steps; ++tap, ++delay.count) {
        sources.push_back(slots_[taps[tap].neuron]);
        columns.push_back(taps[tap].neuron + to_column[graph_.group_of(taps[tap].neuron)]);
      }
      delay.sources = plan_.tables.index(sources);
      delay.columns = plan_.tables.index(columns);
      plan_.delays.push_back(delay);
    }
  }

  int add_scaling(const std::vector<Scale>& scaling) {
    std::vector<int> table;
    for (const Scale& scale : scaling) {
      for (const float value : {scale.centre, scale.factor, scale.shift}) table.push_back(std::bit_cast<int>(value));
      table.push_back((scale.log ? SCALE_LOG : 0) + (scale.clamps ? SCALE_CLAMPS : 0));
    }
    return scaling.empty() ? none : plan_.tables.add(table);
  }

  void describe(const std::vector<int>& level, const Stage& stage) {
    LinkGroup& summary = plan_.summary.groups.emplace_back(LinkGroup{.neurons = level.size()});
    for (const Contraction& contraction : stage.contractions) {
      summary.links += plan_.tables.link_count(contraction.links);
      if (!is_sparse(contraction.links)) summary.dense_links += plan_.tables.link_count(contraction.links);
    }
    std::set<int> from;
    std::set<int> to;
    for (const int neuron : level) {
      const int g = graph_.group_of(neuron);
      if (to.insert(g).second) {
        for (const int e : graph_.dense_into(g)) from.insert(resolved_.entries[e].from);
        for (const int e : graph_.standalone_into(g)) from.insert(resolved_.entries[e].from);
        for (const Formula::Read& read : resolved_.groups[g].reads()) from.insert(read.group);
      }
      for (const DependencyGraph::Link& link : graph_.sparse_into(neuron)) from.insert(entry_of(link).from);
    }
    for (const int g : from) summary.from.push_back(network_.neurons[g].name);
    for (const int g : to) summary.to.push_back(network_.neurons[g].name);
  }

  [[nodiscard]] const ResolvedNetwork::Entry& entry_of(const DependencyGraph::Link& link) const {
    return *std::prev(std::ranges::upper_bound(resolved_.entries, link.weight, {}, &ResolvedNetwork::Entry::weights));
  }

  const Network& network_;
  std::uint64_t seed_;
  ResolvedNetwork resolved_;
  DependencyGraph graph_;
  std::vector<int> slots_;  // the slot of each neuron and tap
  DenseBlockFinder dense_block_finder_;
  std::set<int> stuck_;        // the neurons that are stuck in any instance
  std::vector<bool> dropped_;  // by group, whether dropout acts on it
  Plan plan_;
  WeightLayout weight_layout_;
  ConvAndTiedBlocks standalone_;
};

}  // namespace

Plan compile(const Network& network, std::uint64_t seed) { return PlanCompiler(network, seed).compile(); }

}  // namespace fascicle::engine
