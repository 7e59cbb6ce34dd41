// Reverse-mode differentiation. The conjugate plan is the plan's stages in reverse, with each block transposed and each
// activation replaced by a product with its derivative. Each stage *gathers* its deltas from the stages that it feeds,
// so no two threads add to the same sum. A formula's derivative adds to the deltas that it reads, element by element.
//
// For backpropagation through time, a first loop forward stores only what delayed links read. The loop backward
// recomputes each time step from that, so a column never holds more than one time step.

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <set>

#include "engine/lower/forward_steps.hpp"
#include "engine/lower/losses.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {
namespace {

/// A slot that has what later time steps send back to a neuron.
struct Echo {
  int neuron;
  int slot;
};

/// The slots [first, first + count), and the links by which deltas come back to them.
struct Receiver {
  /// Adds a link from the slot `delta` back to `slot`. `weight` is a position, or `none` for a link without a weight.
  void receive(int slot, int delta, int weight) {
    (weight == none ? weightless : weighted).push_back({slot - first, delta, weight});
  }

  int first = 0;
  int count = 0;
  std::vector<Contraction> dense;  // windowed blocks too
  std::vector<Tables::Link> weighted;
  std::vector<Tables::Link> weightless;
  std::vector<int> columns;  // the output columns whose slots are in this range
  std::vector<Echo> echoes;  // those that must bypass dropout
};

/// Which loss is differentiated, and whether by the inputs as well as by the weights.
struct GradientRequest {
  Metric metric = Metric::none;
  Objective objective{};
  std::optional<float> gain{};  // as in LossSteps
  bool to_inputs = false;
};

/// Whether all of a stage's neurons have one activation, whose derivative is 1 or follows from the output.
bool needs_no_derivatives(const Stage& stage) {
  if (stage.formula) return false;
  const ActivationFn& common = stage.contractions.back().function;
  const auto differs = [&](const Contraction& step) {
    return step.epilogue == EPILOGUE_ACTIVATE && (step.functions != none || step.function.kind != common.kind ||
                                                  step.function.p[0] != common.p[0] || step.function.limit >= 0);
  };
  const bool known = common.kind == relu_kind || common.kind == sigmoid_kind || common.kind == tanh_kind ||
                     (common.kind == linear_kind && common.p[0] == 1);
  return known && stage.softmaxes.empty() && stage.stuck.count == 0 &&
         std::ranges::none_of(stage.contractions, differs);
}

class ConjugateBuilder {
 public:
  ConjugateBuilder(const Plan& plan, GradientRequest wanted)
      : plan_(plan),
        wanted_(wanted),
        first_delta_(wanted.to_inputs ? 0 : plan.first_tap),
        pass_(empty_pass(plan)),
        written_(plan.slots) {
    receivers_.push_back({0, plan.first_tap});
    receivers_.push_back({plan.first_tap, plan.taps});
    for (const Stage& stage : plan.stages) receivers_.push_back({stage.first, stage.count});
    for (int column = 0; column < std::ssize(plan.outputs); ++column) {
      receiver_of(plan.outputs[column].slot)->columns.push_back(column);
    }
  }

  Pass conjugate(const Samples& samples, int length) && {
    pass_.one = pass_.take(1);
    add_fill(from(pass_.one), 1, 1, pass_, pass_.prepare);
    to_deltas_ = take_parallel(first_delta_);
    int next_link_grad = pass_.take(plan_.non_sum_links);
    pass_.weight_grad_slots = pass_.slots;
    to_source_grads_ = pass_.take(plan_.non_sum_links) - next_link_grad;
    first_derivative_ = first_stored_derivative();
    to_derivatives_ = take_parallel(first_derivative_);
    losses_.emplace(plan_, samples, pass_, wanted_.metric, wanted_.objective, wanted_.gain);

    input_steps_ = make_input_steps(plan_, samples, pass_, wanted_.objective.noise);

    if (plan_.taps > 0) recompute_time_step(length);
    ForwardSteps forward(plan_, pass_, pass_.backward, wanted_.objective.dropout,
                         DerivativeSlots{to_derivatives_, first_derivative_});
    forward.add_all(input_steps_);
    record_argmax();
    for (std::size_t s = plan_.stages.size(); s-- > 0;) {
      const Stage& stage = plan_.stages[s];
      complete(receivers_[s + 2], stage, !stage.formula || forward.drops(stage));
      add_echoes(receivers_[s + 2].echoes, stage.dropped, forward.stages[s].undropped);
      zero_stuck_deltas(stage.stuck);
      for (const Span group : stage.softmaxes) through_softmax(group);
      if (stage.formula) through_formula(*stage.formula, stage.count, *forward.stages[s].formula);
      for (const Contraction& contraction : stage.contractions) send_back(contraction, next_link_grad);
    }
    if (plan_.taps > 0) {
      for (const Contraction& contraction : gather_deltas(receivers_[1])) pass_.backward.emplace_back(contraction);
      pass_.backward.emplace_back(store_history(tap_deltas_, from(plan_.first_tap + to_deltas_)));
    }
    if (wanted_.to_inputs) {
      store_input_deltas();
    } else {
      add_losses(receivers_[0], {});
    }
    return std::move(pass_);
  }

 private:
  /// Allocates a second slot for each of the plan's slots from `first` on, with the same alignment. Returns the
  /// distance from a slot to its second one.
  int take_parallel(int first) {
    const int alignment = plan_.slots > 256 ? 16 : 4;
    const int distance = round_up(pass_.slots - first, alignment);
    pass_.take(std::int64_t{plan_.slots} + distance - pass_.slots);
    return distance;
  }

  /// Returns the first slot whose derivative is stored. Earlier stages get theirs from their activations, which saves a
  /// third of the slots in most networks.
  [[nodiscard]] int first_stored_derivative() const {
    for (std::size_t s = 0; s < plan_.stages.size(); ++s) {
      const Stage& stage = plan_.stages[s];
      const bool drops = wanted_.objective.dropout && stage.dropped.count > 0;
      if (!needs_no_derivatives(stage) || drops || !receivers_[s + 2].columns.empty()) return stage.first;
    }
    return plan_.slots;
  }

  std::vector<Receiver>::iterator receiver_of(int slot) {
    return std::prev(std::ranges::upper_bound(receivers_, slot, {}, &Receiver::first));
  }

  /// Makes each max pooling of the gradient pass record which window offset it chose.
  void record_argmax() {
    for (Step& step : pass_.backward) {
      auto* const contraction = std::get_if<Contraction>(&step);
      if (contraction == nullptr || contraction->op != POOL_MAX) continue;
      contraction->argmax = argmax_[contraction->links.window] = pass_.take(contraction->links.targets);
    }
  }

  void zero_stuck_deltas(const StuckNeurons& stuck) {
    if (stuck.count == 0) return;
    StepBuilder each(pass_, stuck.count);
    const Index deltas = shifted(stuck.slots, to_deltas_);
    each.store(deltas, select(each.weights(stuck.position), 0, each.slots(deltas)));
    each.emit(pass_.backward);
  }

  /// The deltas are already multiplied by the outputs. Those are read from the derivatives' slots, where stuck neurons
  /// have not overwritten them.
  void through_softmax(Span group) {
    StepBuilder each(pass_, group.count);
    const Index deltas = from(group.first + to_deltas_);
    const expr::Value delta = each.slots(deltas);
    each.store(deltas, delta + -each.expression.sum(delta) * each.slots(from(group.first + to_derivatives_)));
    each.emit(pass_.backward);
  }

  /// Turns the derivatives by a formula's results into those by its potentials, and adds to those of what it reads.
  void through_formula(const PlacedFormula& placed, int count, StepBuilder& each) {
    const Formula& formula = *placed.formula;
    const Index deltas = shifted(placed.slots, to_deltas_);
    const std::vector<expr::Value> by =
        differentiate(each.expression, formula.result, each.slots(deltas), each.index());
    if (formula.potential) each.store(deltas, by[formula.potential->node]);
    for (std::size_t r = 0; r < formula.reads.size(); ++r) {
      const expr::Value part = by[formula.reads[r].value.node];
      if (part.is(0) || pass_.tables.at(placed.reads[r], 0) < first_delta_) continue;
      const Index to = shifted(placed.reads[r], to_deltas_);
      if (formula.reads[r].shared) {
        each.store_one(to.first, each.expression.sum(part) + (claim(placed.reads[r], 1) ? each.one_slot(to.first) : 0));
      } else {
        each.store(to, part + (claim(placed.reads[r], count) ? each.slots(to) : 0));
      }
    }
    each.emit(pass_.backward);
  }

  /// Notes that the next step writes the deltas of these slots, and returns whether it must add to them. If only some
  /// have been written, it first zeroes the others.
  bool claim(Index slots, int count) {
    std::vector<int> fresh;
    for (int i = 0; i < count; ++i) {
      const int slot = pass_.tables.at(slots, i);
      if (!written_[slot]) fresh.push_back(slot + to_deltas_);
      written_[slot] = true;
    }
    const auto fresh_count = static_cast<int>(fresh.size());
    if (fresh_count == count) return false;
    if (fresh_count > 0) add_fill(pass_.tables.index(fresh), fresh_count, 0, pass_, pass_.backward);
    return true;
  }

  /// Adds the loop forward, which fills the history. In the loop backward, it reloads this time step's taps and the
  /// deltas that later time steps send to their sources.
  void recompute_time_step(int length) {
    const std::int64_t history =
        std::int64_t{length} * plan_.history_width + std::int64_t{plan_.max_delay} * plan_.taps;
    if (history > std::numeric_limits<int>::max()) fail("sequences of {} steps are too long for this network", length);
    pass_.history = static_cast<int>(history);
    const Ring activations{0, length, plan_.history_width};
    tap_deltas_ = {length * plan_.history_width, plan_.max_delay, plan_.taps};
    load_taps(plan_, activations, pass_.forward);
    ForwardSteps forward(plan_, pass_, pass_.forward, wanted_.objective.dropout);
    forward.add_all(input_steps_);
    pass_.forward.emplace_back(
        store_history(activations, forward.before_dropout(plan_.remembered, plan_.history_width)));

    load_taps(plan_, activations, pass_.backward);
    for (const Delay& delay : plan_.delays) load_echoes(delay);
  }

  void load_echoes(const Delay& delay) {
    const auto load = [&](int first_slot) {
      pass_.backward.emplace_back(
          load_history(tap_deltas_, -delay.steps, delay.count, first_slot, from(delay.first - plan_.first_tap)));
    };
    // The first delay to consecutive neurons starts their deltas, which takes no further step.
    if (&delay == plan_.delays.data() && delay.sources.table == none && delay.sources.first >= first_delta_ &&
        !wanted_.objective.dropout) {
      claim(delay.sources, delay.count);
      return load(delay.sources.first + to_deltas_);
    }
    const int echoes = pass_.take(delay.count);
    load(echoes);
    std::set<int> dropped;
    for (const Stage& stage : plan_.stages) {
      for (int i = 0; wanted_.objective.dropout && stage.dropped.remembered && i < stage.dropped.count; ++i)
        dropped.insert(pass_.tables.at(stage.dropped.slots, i));
    }
    for (int i = 0; i < delay.count; ++i) {
      const int source = plan_.tables.at(delay.sources, i);
      if (dropped.contains(source)) {
        receiver_of(source)->echoes.push_back({source, echoes + i});
      } else {
        receiver_of(source)->receive(source, echoes + i, none);
      }
    }
  }

  /// Later time steps have read these neurons before dropout, so their echoes take the derivatives from before it too.
  void add_echoes(std::vector<Echo> echoes, const DroppedNeurons& dropped, int undropped) {
    std::map<int, int> derivative_of;
    for (int i = 0; i < dropped.count && !echoes.empty(); ++i)
      derivative_of[pass_.tables.at(dropped.slots, i)] = undropped + i;
    while (!echoes.empty()) {  // a step takes one echo for each neuron
      std::vector<Echo> later;
      std::set<int> taken;
      std::vector<int> deltas, slots, derivatives;
      for (const Echo& echo : echoes) {
        if (!taken.insert(echo.neuron).second) {
          later.push_back(echo);
          continue;
        }
        deltas.push_back(echo.neuron + to_deltas_);
        slots.push_back(echo.slot);
        derivatives.push_back(derivative_of.at(echo.neuron));
      }
      StepBuilder each(pass_, static_cast<int>(deltas.size()));
      const Index to = pass_.tables.index(deltas);
      each.store(to,
                 each.slots(to) + each.slots(pass_.tables.index(slots)) * each.slots(pass_.tables.index(derivatives)));
      each.emit(pass_.backward);
      echoes = std::move(later);
    }
  }

  Contraction sparse_deltas(const Receiver& receiver, std::span<const Tables::Link> edges, int op) {
    Contraction step = plain_sum(pass_.tables.sparse_indexed(receiver.first + to_deltas_, receiver.count, edges), true);
    step.op = op;
    return step;
  }

  [[nodiscard]] Contraction no_links(const Receiver& receiver) const {
    return plain_sum(dense_block(receiver.first + to_deltas_, receiver.count, 0, 0, 0, 1, receiver.count), true);
  }

  /// Returns steps that sum all that comes back to the receiver into its delta slots.
  std::vector<Contraction> gather_deltas(const Receiver& receiver) {
    std::vector<Contraction> contractions;
    if (!receiver.weightless.empty())
      contractions.push_back(sparse_deltas(receiver, receiver.weightless, CONTRACT_UNWEIGHTED));
    if (!receiver.weighted.empty()) contractions.push_back(sparse_deltas(receiver, receiver.weighted, CONTRACT_SUM));
    contractions.insert(contractions.end(), receiver.dense.begin(), receiver.dense.end());
    if (claim(from(receiver.first), receiver.count)) return contractions;
    if (contractions.empty() || contractions.front().links.targets != receiver.count)
      contractions.insert(contractions.begin(), no_links(receiver));
    contractions.front().accumulate = 0;
    return contractions;
  }

  void add_losses(const Receiver& receiver, std::optional<LossDeltas> deltas) {
    losses_->add(receiver.columns, input_steps_.given, deltas, pass_.backward);
  }

  void store_input_deltas() {
    if (!plan_.settle_steps.empty()) fail("a group that settles has no derivative by its inputs");
    for (const Contraction& contraction : gather_deltas(receivers_[0])) pass_.backward.emplace_back(contraction);
    add_losses(receivers_[0], LossDeltas{.to_deltas = to_deltas_, .to_derivatives = none, .accumulate = true});
    zero_stuck_deltas(plan_.stuck_inputs);
    std::vector<int> scaling;  // MOVE_STORE divides by the factor in this table
    for (int i = 0; i < plan_.inputs; ++i) {
      const auto word = [&](int number) {
        return plan_.tables.words()[plan_.input_scaling + i * SCALE_WORDS + number];
      };
      const bool scales = plan_.input_scaling != none;
      if (scales && word(SCALE_FLAGS) != 0)
        fail("inputs that are scaled by a logarithm, or clamped, have no derivative here");
      scaling.insert(
          scaling.end(),
          {0, std::bit_cast<int>(wanted_.gain.value_or(1) / (scales ? std::bit_cast<float>(word(SCALE_FACTOR)) : 1)), 0,
           0});
    }
    pass_.backward.emplace_back(
        move(MOVE_STORE, plan_.inputs, from(plan_.first_input + to_deltas_), pass_.tables.add(scaling)));
  }

  /// Whether these deltas all come through one plain max pool, whose own deltas the last step has just completed. The
  /// pool's output is the activation that it chose, so that step can apply the derivative instead. The activations
  /// before the pool are then not needed again.
  [[nodiscard]] bool is_only_max_pooled(const std::vector<Contraction>& contractions) const {
    const Contraction& back = contractions.front();
    const auto* const last = std::get_if<Contraction>(&pass_.backward.back());
    if (contractions.size() > 1 || back.op != POOL_MAX_BACKWARD || back.accumulate != 0 || last == nullptr)
      return false;
    const auto is_the_pool = [&](const Step& step) {
      const auto* const pool = std::get_if<Contraction>(&step);
      return pool != nullptr && pool->op == POOL_MAX && pool->argmax == back.argmax && pool->bias == none &&
             pool->links.target < first_derivative_ && pool->links.target + to_deltas_ == last->links.target &&
             pool->links.targets == last->links.targets;
    };
    return last->epilogue == EPILOGUE_NONE && std::ranges::any_of(pass_.backward, is_the_pool);
  }

  /// Sums a stage's deltas, and if it `has_derivatives` multiplies them by those.
  void complete(const Receiver& receiver, const Stage& stage, bool has_derivatives) {
    const auto written = written_.begin() + receiver.first;
    const bool only_outputs = std::ssize(receiver.columns) == receiver.count && receiver.dense.empty() &&
                              receiver.weighted.empty() && receiver.weightless.empty() &&
                              std::none_of(written, written + receiver.count, std::identity());
    if (!only_outputs) {
      std::vector<Contraction> contractions = gather_deltas(receiver);
      const bool stored = stage.first >= first_derivative_;
      if (has_derivatives && (stored || stage.contractions.back().function.kind != linear_kind)) {
        if (contractions.empty() || contractions.back().links.targets != receiver.count)
          contractions.push_back(no_links(receiver));
        Contraction& last =
            is_only_max_pooled(contractions) ? std::get<Contraction>(pass_.backward.back()) : contractions.back();
        last.epilogue = EPILOGUE_TIMES_DERIVATIVE;
        last.derivatives = last.links.target - to_deltas_ + (stored ? to_derivatives_ : 0);
        if (!stored) last.function = stage.contractions.back().function;
      }
      pass_.backward.insert(pass_.backward.end(), contractions.begin(), contractions.end());
    }
    add_losses(receiver, LossDeltas{.to_deltas = to_deltas_,
                                    .to_derivatives = has_derivatives ? to_derivatives_ : none,
                                    .accumulate = !only_outputs});
  }

  void add_bias(const Contraction& contraction) {
    const ConvGeometry s = plan_.tables.geometry(contraction.links);
    LinkBlock links =
        from_constant(contraction.links.target + to_deltas_, contraction.links.targets, pass_.one, contraction.bias);
    // A convolution's bias is a 1x1 window with a stride of 0, so that every pixel reads the slot that holds 1.
    if (is_windowed(contraction.links)) {
      const ConvGeometry still{.rows = s.rows,
                               .columns = s.columns,
                               .channels = s.channels,
                               .source_rows = 1,
                               .source_columns = 1,
                               .source_channels = 1,
                               .height = 1,
                               .width = 1,
                               .stride_down = 0,
                               .stride_across = 0};
      links.window = pass_.tables.add_struct(still);
    }
    pass_.weight_grads.push_back(links);
  }

  void send_through_window(const Contraction& contraction) {
    const LinkBlock& links = contraction.links;
    if (contraction.op == CONTRACT_SUM) {
      pass_.weight_grads.push_back(links);
      pass_.weight_grads.back().target += to_deltas_;
    }
    Contraction back =
        plain_sum(pass_.tables.reversed(links, links.source + to_deltas_, links.target + to_deltas_), true);
    back.op = contraction.op == POOL_MAX ? POOL_MAX_BACKWARD : contraction.op;
    if (contraction.op == POOL_MAX) back.argmax = argmax_.at(links.window);
    receiver_of(links.source)->dense.push_back(back);
  }

  void send_back(const Contraction& contraction, int& next_link_grad) {
    const LinkBlock& links = contraction.links;
    const int deltas = links.target + to_deltas_;
    const auto count = static_cast<int>(plan_.tables.link_count(links));
    if (contraction.bias != none) add_bias(contraction);
    if (is_windowed(links)) return send_through_window(contraction);
    if (is_pool(contraction)) fail("a winner or a defuzzifier has no gradient; train with kohonen or pso");
    if (count == 0) return;
    if (contraction.op != CONTRACT_SUM) {
      const int by_weight = std::exchange(next_link_grad, next_link_grad + count);
      pass_.backward.emplace_back(NonSumBackward{.links = links,
                                                 .op = contraction.op,
                                                 .deltas = deltas,
                                                 .by_source = by_weight + to_source_grads_,
                                                 .by_weight = by_weight});
      pass_.weight_grads.push_back(from_constant(by_weight, count, pass_.one, links.weight));
      for (int j = 0; j < count; ++j) {
        const int source = plan_.tables.source_of(links, j);
        receiver_of(source)->receive(source, by_weight + to_source_grads_ + j, none);
      }
      return;
    }
    pass_.weight_grads.push_back(links);
    pass_.weight_grads.back().target = deltas;
    if (is_dense(links)) return transpose(links);
    std::vector<int> target_index;
    for (int t = 0; t < links.targets; ++t) {
      for (int j = plan_.tables.first_link(links, t); j < plan_.tables.first_link(links, t + 1); ++j) {
        target_index.push_back(t);
        const int source = plan_.tables.source_of(links, j);
        if (source >= first_delta_) receiver_of(source)->receive(source, deltas + t, plan_.tables.weight_of(links, j));
      }
    }
    pass_.weight_grads.back().target_index = pass_.tables.add(target_index);
  }

  void transpose(const LinkBlock& links) {
    const int end = links.source + links.sources;
    for (auto to = receiver_of(links.source); to != receivers_.end() && to->first < end; ++to) {
      const int first = std::max(to->first, links.source);
      const int count = std::min(to->first + to->count, end) - first;
      const int weight = links.weight + (first - links.source) * links.source_stride;
      to->dense.push_back(plain_sum(dense_block(first + to_deltas_, count, links.target + to_deltas_, links.targets,
                                                weight, links.source_stride, links.target_stride),
                                    true));
    }
  }

  const Plan& plan_;
  GradientRequest wanted_;
  int first_delta_;  // the first slot that has a delta
  Pass pass_;
  std::vector<bool> written_;  // by slot, whether a step has written its delta
  std::optional<LossSteps> losses_;
  std::vector<Receiver> receivers_;  // the inputs, the taps, and then each stage
  InputSteps input_steps_;
  std::map<int, int> argmax_;  // each max pooling's first argmax slot, by its window's table
  int first_derivative_ = 0;   // the stages before this slot store no derivatives
  int to_deltas_ = 0;
  int to_derivatives_ = 0;
  int to_source_grads_ = 0;
  Ring tap_deltas_{};
};

}  // namespace

Pass gradient_pass(const Plan& plan, const Samples& samples, Metric metric, const Objective& objective, int length) {
  return ConjugateBuilder(plan, {metric, objective}).conjugate(samples, length);
}

Pass backward_pass(const Plan& plan, const Samples& samples, bool to_inputs) {
  // A PassOp takes the mean over the samples, but the chain rule needs their sum, so multiply by their number.
  const int rows = samples.inputs.count;
  return ConjugateBuilder(plan, {.gain = static_cast<float>(rows), .to_inputs = to_inputs}).conjugate(samples, rows);
}

}  // namespace fascicle::engine
