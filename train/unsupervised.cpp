// The unsupervised trainers: contrastive divergence, Hebb's rule and Kohonen's map. Each builds a pass with no
// backpropagation, whose "weight gradient" is a sum of outer products of activations.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "engine/lower/forward_steps.hpp"
#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/rng.hpp"
#include "train/program_builder.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

InputSteps inputs_alone(const ProgramBuilder& builder, Pass& pass) {
  return make_input_steps(builder.batch.plan, {builder.samples.inputs, {}}, pass);
}

/// Copies slots to new ones, and returns the first of those.
int set_aside(int first, int count, Pass& pass) {
  const int copies = pass.take(count);
  add_copy(from(copies), from(first), count, pass, pass.backward);
  return copies;
}

/// Multiplies slots by `factor`, and zeroes them in columns that only pad a microbatch. So even a factor of 1 matters:
/// it keeps the padding out of the weight gradient.
void scale_slots(int first, int count, float factor, Pass& pass) {
  StepBuilder each(pass, count);
  each.store(from(first), each.if_valid(each.slots(from(first)) * factor));
  each.emit(pass.backward);
}

LinkBlock between(LinkBlock links, int target, int source) {
  links.target = target;
  links.source = source;
  return links;
}

/// The stage's contraction if it has exactly one, which is dense and has this `op`. Otherwise null.
const Contraction* only_contraction(const Stage& stage, int op) {
  const bool fits =
      stage.contractions.size() == 1 && stage.contractions[0].op == op && is_dense(stage.contractions[0].links);
  return fits ? stage.contractions.data() : nullptr;
}

/// An RBM's two contractions: visible to hidden, and hidden to visible. Throws if the plan is not an RBM's.
std::pair<Contraction, Contraction> rbm_contractions(const Plan& plan) {
  const auto logistic = [](const Contraction* contraction) {
    return contraction != nullptr && contraction->functions == none && contraction->function.kind == sigmoid_kind;
  };
  if (plan.stages.size() == 2 && plan.max_delay == 0 && plan.settle_steps.empty()) {
    const Contraction* up = only_contraction(plan.stages[0], CONTRACT_SUM);
    const Contraction* down = only_contraction(plan.stages[1], CONTRACT_SUM);
    if (logistic(up) && logistic(down) && up->links.weight == down->links.weight && up->links.sources == plan.inputs &&
        down->links.targets == plan.inputs && down->links.target_stride == up->links.source_stride) {
      return {*up, *down};
    }
  }
  fail("cd trains an RBM: two layers of sigmoids, of which the second has the first one's weights, transposed");
}

/// The pass of CD-k, or with `persistent` of persistent CD, for k = `steps` steps of Gibbs sampling. The Markov chain
/// runs in the plan's own slots, so that faults hold its stuck neurons too.
Pass gibbs_pass(const ProgramBuilder& builder, int steps, bool persistent) {
  const Plan& plan = builder.batch.plan;
  auto [up, down] = rbm_contractions(plan);
  const int visible = down.links.target = plan.first_input;
  const int hidden = up.links.target;
  const int hiddens = up.links.targets;
  Pass pass = empty_pass(plan);
  Steps& chain = pass.backward;
  int counters = 0;
  const auto sample = [&](int first, int count, const StuckNeurons& stuck) {
    StepBuilder each(pass, count);
    const Draw draw{
        .first_counter = std::exchange(counters, counters + round_up(count, 64) / 4), .salt = 0, .clock = CLOCK};
    const expr::Value drawn = each.expression.draw(draw);
    each.store(from(first), less(drawn, each.slots(from(first))));
    each.emit(chain);
    add_stuck_outputs(stuck, pass, chain);
  };
  const auto go_up = [&, up = up] {
    chain.emplace_back(up);
    add_stuck_outputs(plan.stages[0].stuck, pass, chain);
  };

  chain = inputs_alone(builder, pass).steps;
  go_up();
  const int seen = set_aside(visible, plan.inputs, pass);
  const int inferred = set_aside(hidden, hiddens, pass);
  if (persistent) chain.emplace_back(move(MOVE_LOAD_PERSISTENT, pass.persistent = hiddens, from(hidden)));
  for (int step = 0; step < steps; ++step) {
    sample(hidden, hiddens, plan.stages[0].stuck);
    chain.emplace_back(down);
    sample(visible, plan.inputs, plan.stuck_inputs);
    go_up();
  }
  if (persistent) chain.emplace_back(move(MOVE_STORE_PERSISTENT, hiddens, from(hidden)));

  const int signs = pass.take(2);
  StepBuilder both(pass, 2);
  both.store(from(signs), both.if_valid(both.constants(std::array{1.0F, -1.0F})));
  both.emit(chain);
  scale_slots(hidden, hiddens, 1, pass);
  scale_slots(inferred, hiddens, -1, pass);
  pass.weight_grads = {up.links, between(up.links, inferred, seen)};
  for (const int first : {hidden, inferred}) {
    if (up.bias != none) pass.weight_grads.push_back(from_constant(first, hiddens, signs, up.bias));
  }
  if (down.bias != none) {
    pass.weight_grads.push_back(from_constant(visible, plan.inputs, signs, down.bias));
    pass.weight_grads.push_back(from_constant(seen, plan.inputs, signs + 1, down.bias));
  }
  pass.weight_grad_slots = pass.slots;
  return pass;
}

void start_small(DeviceBatch& batch) {
  constexpr float deviation = 0.01F;
  const ResolvedNetwork resolved(batch.network);
  const std::size_t width = batch.plan.summary.parameters;
  const std::vector<float> before = batch.weights.flat(batch.plan, 0, batch.instances());
  std::vector<float> rows = before;
  for (int instance = 0; instance < batch.instances(); ++instance) {
    Rng rng(batch.seed, STREAM_WEIGHTS, batch.global_index(instance));
    const std::span<float> row = std::span(rows).subspan(instance * width, width);
    for (int i = 0; i < resolved.weights; ++i) row[i] = deviation * rng.normal(i);
    batch.fixed_parameters.keep_fixed(instance, std::span(before).subspan(instance * width, width), row);
  }
  batch.set_weights(0, batch.instances(), rows);
}

/// Returns each neuron's pull towards the sample: the rate times the neighbourhood function around the winner, on a
/// grid that is `columns` wide. The result is the first of their slots.
int add_pulls(const ProgramBuilder& builder, int winner, int neurons, int columns, Pass& pass) {
  const int winner_row = pass.take(1);
  const int winner_column = pass.take(1);
  const int rate = pass.take(1);
  const int radius = pass.take(1);
  StepBuilder once(pass, 1);
  const expr::Value row = floor((once.one_slot(winner) + 0.5) / columns);
  once.store(from(winner_row), row);
  once.store(from(winner_column), once.one_slot(winner) - row * columns);
  const expr::Value left = 1 - once.scalar(KOHONEN_FALL) * (once.scalar(CLOCK) + once.progress());
  const expr::Value held = max(left, 0);
  once.store(from(rate), once.if_valid(once.scalar(KOHONEN_RATE) * held));
  // The radius decays faster than the rate: a short phase with a wide radius orders the map, and the rest tunes it.
  const expr::Value reach = once.scalar(KOHONEN_RADIUS) * (held * held * held * held);
  const bool gaussian = builder.common("gaussian") != 0;
  once.store(from(radius), gaussian ? -1 / max(2 * reach * reach, 1e-6F) : reach);
  once.emit(pass.backward);

  std::array<std::vector<float>, 2> places;
  for (int i = 0; i < neurons; ++i) {
    const auto [own_row, own_column] = std::div(i, columns);
    places[0].push_back(static_cast<float>(own_row));
    places[1].push_back(static_cast<float>(own_column));
  }
  StepBuilder each(pass, neurons);
  const expr::Value down = each.constants(places[0]) - each.one_slot(winner_row);
  const expr::Value across = each.constants(places[1]) - each.one_slot(winner_column);
  const int pulls = pass.take(neurons);
  each.store(from(pulls),
             gaussian ? each.one_slot(rate) * exp(max((down * down + across * across) * each.one_slot(radius), -100))
                      : select(less(each.one_slot(radius), max(abs(down), abs(across))), 0, each.one_slot(rate)));
  each.emit(pass.backward);
  return pulls;
}

/// The pass of a self-organising map. In the weight gradient, each neuron's pull takes the place of its delta.
Pass pulling_pass(const ProgramBuilder& builder, const Contraction& distances, int columns) {
  const Plan& plan = builder.batch.plan;
  Pass pass = empty_pass(plan);
  ForwardSteps(plan, pass, pass.backward).add_all(inputs_alone(builder, pass));
  const int pulls = add_pulls(builder, plan.stages.back().first, distances.links.targets, columns, pass);
  pass.weight_grads = {between(distances.links, pulls, distances.links.source)};
  pass.weight_grad_slots = pass.slots;
  return pass;
}

}  // namespace

Program contrastive_divergence(ProgramBuilder& builder) {
  const Pass pass = gibbs_pass(builder, builder.common("steps"), builder.common("persistent") != 0);
  if (builder.batch.untouched && builder.batch.network.links[0].weights.empty()) start_small(builder.batch);
  builder.set_constant(RATE, "rate");
  return {builder.descent(pass), builder.apply(tick_rule)};
}

Program hebbian(ProgramBuilder& builder) {
  const Plan& plan = builder.batch.plan;
  if (plan.settle_steps.size() != 1 || !plan.stages.empty()) fail("hebb trains a Hopfield net: one group that settles");
  const Settle& net = plan.settle_steps[0];
  Pass pass = empty_pass(plan);
  pass.backward = inputs_alone(builder, pass).steps;
  pass.backward.pop_back();  // the patterns are taken as they are, and do not settle
  // Each value becomes 1 if it is nearer to the high state than to the low one, and otherwise -1.
  StepBuilder each(pass, net.count);
  const float above = net.high > net.low ? 1 : -1;
  each.store(from(net.first),
             each.if_valid(select(less((net.low + net.high) / 2, each.slots(from(net.first))), above, -above)));
  each.emit(pass.backward);
  pass.weight_grads = {dense_block(net.first, net.count, net.first, net.count, net.weight, net.count, 1)};
  pass.weight_grad_slots = pass.slots;

  builder.add_gradient();
  builder.set_constant(HEBB_PATTERNS, [&](int) { return builder.rows_in_update(); });
  return {builder.pass_op(std::move(pass), {hebb_rule})};
}

Program self_organising_map(ProgramBuilder& builder) {
  const Plan& plan = builder.batch.plan;
  const Network& network = builder.batch.network;
  const bool two = plan.stages.size() == 2 && plan.max_delay == 0;
  const Contraction* distances = two ? only_contraction(plan.stages[0], CONTRACT_DISTANCE) : nullptr;
  if (distances == nullptr || distances->bias != none || only_contraction(plan.stages[1], POOL_WINNER) == nullptr) {
    fail("kohonen trains a map: a layer of distance neurons with no bias, and their winner");
  }
  const bool online = builder.rows_in_update() == 1;
  if (!online && builder.rows_in_update() != builder.samples.inputs.count)
    fail("kohonen takes a batch of 1, or all for the batch map");
  const Neurons& group = *std::ranges::find(network.neurons, Gather::distance, &Neurons::gather);
  const Extent grid = group.channels() == 1 ? group.grid : Extent{1, group.size};
  Pass pass = pulling_pass(builder, *distances, static_cast<int>(grid[1]));

  builder.add_gradient();
  builder.add_vector("last_weights");
  builder.set_constant(RATE, [](int) { return 1; });
  builder.set_constant(KOHONEN_FALL,
                       [&](int) { return 1 / std::max(static_cast<double>(builder.options.epochs), 1.0); });
  builder.set_constant(KOHONEN_RATE, [&](int i) { return online ? builder.setting("rate", i) : 1; });
  builder.set_constant(KOHONEN_RADIUS, [&](int i) {
    return builder.setting_or("radius", i, static_cast<double>(std::ranges::max(grid)) / 2);
  });
  builder.set_constant(KOHONEN_EPSILON, "epsilon");
  Program epoch;
  if (online) {
    pass.distance_grads = true;
    epoch = {builder.descent(pass)};
  } else {
    Address pulls = builder.add_vector("pulls").address();
    epoch = {builder.pass_op(pass, {})};
    const int ones = pass.weight_grads[0].source = pass.take(distances->links.sources);
    add_fill(from(ones), distances->links.sources, 1, pass, pass.prepare);
    pass.weight_grad_slots = pass.slots;
    PassOp total = builder.pass_op(pass, {});
    total.operands.vectors[GRADIENT] = pulls;
    epoch.insert(epoch.end(), {total, builder.apply(kohonen_mean_rule)});
  }
  epoch.emplace_back(builder.apply(tick_rule));
  if (!builder.uses("epsilon")) return epoch;
  RuleOp moved = builder.apply(kohonen_moved_rule);
  moved.rule_args.sums = KOHONEN_MOVED;
  epoch.emplace_back(moved);
  builder.continue_while(KOHONEN_MOVED);
  return epoch;
}

}  // namespace fascicle::training
