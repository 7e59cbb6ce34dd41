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

using Words = std::array<int, FUNCTION_WORDS>;

/// Refuses at once a network whose tables cannot fit in memory, which would otherwise take many seconds to find out.
/// The estimate is a lower bound, so that no network that fits is refused.
Outline outline_that_fits(const Network& network) {
  Outline outline(network);
  if (outline.neurons < 1'000'000) return outline;
  // Five tables have a word for each neuron. A dense entry with fewer sources than targets also needs a segment for
  // each target, and the list of segments exists one and a half times while it grows.
  constexpr double words_of_a_segment = 1.5 * sizeof(Segment) / sizeof(float);
  std::vector<int> segments(outline.groups.size());
  for (std::size_t e = 0; e < outline.entries.size(); ++e) {
    const Outline::Entry& entry = outline.entries[e];
    const int targets = outline.groups[entry.to].size;
    if (!entry.apart && !network.links[e].pairs && outline.groups[entry.from].size < targets)
      segments[entry.to] = targets;
  }
  double words = 0;
  for (std::size_t g = 0; g < outline.groups.size(); ++g)
    words += (outline.groups[g].input ? 4.0 : 5.0) * outline.groups[g].size + words_of_a_segment * segments[g];
  require_host_memory(words, fmt::format("compiling a network of {} neurons", outline.neurons));
  return outline;
}

class Compiler {
 public:
  Compiler(const Network& network, std::uint64_t seed)
      : network_(network),
        seed_(seed),
        outline_(outline_that_fits(network)),
        graph_(network, outline_),
        slots_(outline_.neurons + graph_.taps().size(), none),
        bundler_(outline_, graph_, slots_),
        positions_(plan_),
        apart_(network, outline_, positions_, plan_.tables) {}

  Plan compile() && {
    plan_.summary = {.neurons = static_cast<std::size_t>(outline_.neurons),
                     .links = static_cast<std::size_t>(outline_.links),
                     .parameters = static_cast<std::size_t>(outline_.parameters)};
    for (const Fault& fault : network_.faults) {
      if (fault.source != 0) continue;
      const auto [g, i] = outline_.numbered(fault.neuron);
      stuck_.insert(outline_.groups[g].first + i);
    }
    place_sources();
    add_inputs();
    for (const std::vector<int>& level : graph_.levels()) add_stage(level);
    positions_.finish();
    add_delays();
    for (const int g : outline_.outputs) {
      const Outline::Group& group = outline_.groups[g];
      const auto wins = [&](int e) { return network_.links[e].pool == Pool::winner; };
      const bool winner = std::ranges::any_of(graph_.apart_into(g), wins);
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
    for (const int g : outline_.inputs) plan_.inputs += outline_.groups[g].size;
    plan_.taps = static_cast<int>(graph_.taps().size());
    // Unused slots come first, so that the first stage starts where a vector load can.
    plan_.slots = plan_.first_input = round_up(plan_.inputs + plan_.taps, 4) - plan_.inputs - plan_.taps;
    for (const int g : outline_.inputs) {
      for (int i = 0; i < outline_.groups[g].size; ++i) slots_[outline_.groups[g].first + i] = plan_.slots++;
    }
    plan_.first_tap = plan_.slots;
    for (int tap = 0; tap < plan_.taps; ++tap) slots_[outline_.neurons + tap] = plan_.slots++;
  }

  void add_stage(const std::vector<int>& level) {
    Stage& stage = plan_.stages.emplace_back(Stage{.first = plan_.slots, .count = static_cast<int>(level.size())});
    int softmax = none;
    for (const Bundle& bundle : bundler_.bundle(level)) {
      if (bundle.kind.softmax != softmax) {
        softmax = bundle.kind.softmax;
        stage.softmaxes.push_back({plan_.slots, outline_.groups[softmax].size, none, none});
      }
      add_bundle(bundle, stage.folds);
    }
    stage.pins = add_pins(level);
    describe(level, stage);
  }

  /// What happens to the inputs before any link reads them.
  void add_inputs() {
    std::vector<int> neurons;
    for (const int g : outline_.inputs) {
      const Outline::Group& group = outline_.groups[g];
      const auto stuck = stuck_.lower_bound(group.first);
      const bool pinned = stuck != stuck_.end() && *stuck < group.first + group.size;
      for (int neuron = group.first; pinned && neuron < group.first + group.size; ++neuron) {
        if (network_.neurons[g].settles > 0) stuck_.insert(neuron);
        neurons.push_back(neuron);
      }
    }
    plan_.input_pins = add_pins(neurons);
    for (const int g : outline_.inputs) {
      if (network_.neurons[g].settles > 0) add_relaxation(g);
    }
  }

  void add_relaxation(int g) {
    const Outline::Group& group = outline_.groups[g];
    const Outline::Entry& entry = outline_.entries[graph_.apart_into(g).front()];
    const auto rounds = static_cast<int>(network_.neurons[g].settles);
    std::vector<int> orders;
    for (int round = 0; round < rounds; ++round) {
      std::ranges::copy(settling_order(seed_, round, group.size), std::back_inserter(orders));
    }
    const auto pin = plan_.pins.find(group.first);
    plan_.relaxations.push_back({.first = slots_[group.first],
                                 .count = group.size,
                                 .weight = positions_.store(entry.weights, entry.count),
                                 .bias = group.biases == none ? none : positions_.store(group.biases, group.size),
                                 .pins = pin == plan_.pins.end() ? none : pin->second.flag,
                                 .orders = plan_.tables.add(orders),
                                 .rounds = rounds,
                                 .low = group.functions[0].p[0],
                                 .high = group.functions[0].p[1]});
    const std::string& name = network_.neurons[g].name;
    const auto links = static_cast<std::size_t>(entry.count - group.size);
    plan_.summary.groups.push_back({links, network_.neurons[g].size, links, {name}, {name}});
  }

  Pins add_pins(std::vector<int> neurons) {
    std::erase_if(neurons, [&](int neuron) { return !stuck_.contains(neuron); });
    const auto count = static_cast<int>(neurons.size());
    if (count == 0) return {};
    const int position = positions_.reserve(2 * count, 1);
    for (int i = 0; i < count; ++i) {
      plan_.pins[neurons[i]] = {position + i, position + count + i};
      neurons[i] = slots_[neurons[i]];
    }
    return {count, plan_.tables.index(neurons), position};
  }

  void add_bundle(const Bundle& bundle, std::vector<Fold>& folds) {
    const int first = plan_.slots;
    for (const int neuron : bundle.neurons) slots_[neuron] = plan_.slots++;
    std::vector<int> apart;
    if (bundle.kind.whole != none) apart = graph_.apart_into(bundle.kind.whole);
    std::vector<Block> blocks = dense_blocks(bundle, first);
    add_listed_block(bundle, first, blocks, apart.empty());
    const std::size_t earlier = folds.size();
    for (const Block& block : blocks) {
      folds.push_back(open_sum(block, folds.size() > earlier));
      folds.back().fold = bundle.kind.fold;
      if (bundle.kind.fold != FOLD_SUM) plan_.unsummed_links += plan_.tables.link_count(block);
    }
    // A window goes last, as it knows each target's channel, and so its bias.
    std::ranges::sort(apart, {}, [&](int e) { return std::pair(network_.links[e].window.has_value(), e); });
    for (const int e : apart) {
      const Outline::Entry& entry = outline_.entries[e];
      const int source = slots_[graph_.source(outline_.groups[entry.from].first, entry.delay)];
      folds.push_back(open_sum(apart_.block(e, first, source), folds.size() > earlier));
      if (const Pool pool = network_.links[e].pool; pool != Pool::none) {
        folds.back().fold = fold_of(pool);
      }
    }

    Fold& last = folds.back();
    last.ending = END_ACTIVATE;
    set_functions(bundle.neurons, last);
    if (!bundle.kind.biased) return;
    const int count = plan_.tables.sliding(last.block).channels;
    last.bias = positions_.reserve(count);
    for (int t = 0; t < count; ++t) {
      const Outline::Group& group = outline_.groups[graph_.group_of(bundle.neurons[t])];
      positions_.map({group.biases + bundle.neurons[t] - group.first, last.bias + t, 1, 1});
    }
  }

  // A block's longer side is the contiguous one, so that vectors are full going forward and going back.
  std::vector<Block> dense_blocks(const Bundle& bundle, int first) {
    const auto targets = static_cast<int>(bundle.neurons.size());
    std::vector<Block> blocks;
    for (const auto [source, sources] : bundle.kind.spans) {
      const bool by_target = sources >= targets;
      blocks.push_back(dense_block(first, targets, source, sources, positions_.reserve(targets * sources),
                                   by_target ? sources : 1, by_target ? 1 : targets));
    }
    for (int t = 0; t < targets && !blocks.empty(); ++t) {
      auto block = blocks.begin();
      int k = 0;
      for (const Run& run : bundler_.dense_links(bundle.neurons[t])) {
        if (k == block->sources) ++block, k = 0;
        const int position = block->weight + t * block->target_stride + k * block->source_stride;
        positions_.map({run.weight, position, run.count, block->source_stride});
        k += run.count;
      }
    }
    return blocks;
  }

  /// Dense links that are not summed may have to be listed, and a batch keeps several copies of a list.
  void require_room_for_list(const Bundle& bundle) const {
    constexpr double floats_each = 6;
    double links = 0;
    for (const int neuron : bundle.neurons) {
      for (const int e : graph_.dense_into(graph_.group_of(neuron)))
        links += outline_.groups[outline_.entries[e].from].size;
    }
    require_host_memory(floats_each * links, fmt::format("listing {:.0f} links that are not summed", links));
  }

  void add_listed_block(const Bundle& bundle, int first, std::vector<Block>& blocks, bool needs_a_block) {
    if (bundle.kind.fold != FOLD_SUM && blocks.empty()) require_room_for_list(bundle);
    const int weight = plan_.length;
    std::vector<int> starts{0};
    std::vector<int> sources;
    for (const int neuron : bundle.neurons) {
      for (const Run& run : bundler_.listed_links(neuron, !blocks.empty())) {
        positions_.map({run.weight, positions_.reserve(run.count, 1), run.count, 1});
        for (int i = 0; i < run.count; ++i) sources.push_back(run.slot + i);
      }
      starts.push_back(static_cast<int>(sources.size()));
    }
    if (sources.empty() && !(needs_a_block && blocks.empty())) return;
    blocks.push_back(plan_.tables.listed(first, starts, sources));
    blocks.back().weight = weight;
  }

  [[nodiscard]] const Function& function_of(int neuron) const {
    const Outline::Group& group = outline_.groups[graph_.group_of(neuron)];
    return group.functions[group.functions.size() == 1 ? 0 : neuron - group.first];
  }

  void set_functions(const std::vector<int>& neurons, Fold& fold) {
    const auto words = [&](int neuron) { return std::bit_cast<Words>(function_of(neuron)); };
    fold.function = function_of(neurons.front());
    fold.function.run = static_cast<int>(neurons.size());
    if (std::ranges::adjacent_find(neurons, std::not_equal_to(), words) == neurons.end()) return;
    std::vector<int> table(neurons.size() * FUNCTION_WORDS);
    int run = 0;
    for (std::size_t i = neurons.size(); i-- > 0;) {
      Function function = function_of(neurons[i]);
      function.run = run = run > 0 && words(neurons[i]) == words(neurons[i + 1]) ? run + 1 : 1;
      std::ranges::copy(std::bit_cast<Words>(function), &table[i * FUNCTION_WORDS]);
    }
    fold.functions = plan_.tables.add(table);
  }

  void add_delays() {
    std::set<int> remembered_groups;
    for (const Outline::Entry& entry : outline_.entries) {
      if (entry.delay > 0) remembered_groups.insert(entry.from);
      plan_.depth = std::max(plan_.depth, entry.delay);
    }
    std::vector<int> remembered;
    std::vector<int> to_column(outline_.groups.size());
    for (const int g : remembered_groups) {
      const auto first = slots_.begin() + outline_.groups[g].first;
      to_column[g] = static_cast<int>(remembered.size()) - outline_.groups[g].first;
      remembered.insert(remembered.end(), first, first + outline_.groups[g].size);
    }
    plan_.remembered = plan_.tables.index(remembered);
    plan_.width = static_cast<int>(remembered.size());

    const std::vector<Graph::Tap>& taps = graph_.taps();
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
    for (const Fold& fold : stage.folds) {
      summary.links += plan_.tables.link_count(fold.block);
      if (!is_listed(fold.block)) summary.dense_links += plan_.tables.link_count(fold.block);
    }
    std::set<int> from;
    std::set<int> to;
    for (const int neuron : level) {
      const int g = graph_.group_of(neuron);
      if (to.insert(g).second) {
        for (const int e : graph_.dense_into(g)) from.insert(outline_.entries[e].from);
        for (const int e : graph_.apart_into(g)) from.insert(outline_.entries[e].from);
      }
      for (const Graph::Link& link : graph_.listed_into(neuron)) from.insert(entry_of(link).from);
    }
    for (const int g : from) summary.from.push_back(network_.neurons[g].name);
    for (const int g : to) summary.to.push_back(network_.neurons[g].name);
  }

  [[nodiscard]] const Outline::Entry& entry_of(const Graph::Link& link) const {
    return *std::prev(std::ranges::upper_bound(outline_.entries, link.weight, {}, &Outline::Entry::weights));
  }

  const Network& network_;
  std::uint64_t seed_;
  Outline outline_;
  Graph graph_;
  std::vector<int> slots_;  // of each neuron and tap
  Bundler bundler_;
  std::set<int> stuck_;  // neurons
  Plan plan_;
  Positions positions_;
  ApartBlocks apart_;
};

}  // namespace

Plan compile(const Network& network, std::uint64_t seed) { return Compiler(network, seed).compile(); }

}  // namespace fascicle::engine
