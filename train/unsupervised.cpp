// The unsupervised trainers: contrastive divergence, Hebb's rule and Kohonen's map. Each builds a pass with no
// backpropagation, whose "weight gradient" is a sum of outer products of activations.

#include <algorithm>
#include <limits>

#include "engine/lower/lowering.hpp"
#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/rng.hpp"
#include "train/program_builder.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

Pass empty_pass(const Plan& plan) { return {.slots = plan.slots, .tables = plan.tables}; }

InputSteps inputs_alone(const ProgramBuilder& builder, Pass& pass) {
  return make_input_steps(builder.batch.plan, {builder.samples.inputs, {}}, pass);
}

/// Copies slots to new ones, and returns the first of those.
int set_aside(int first, int count, Pass& pass) {
  const int copies = pass.take(count);
  pass.backward.emplace_back(move(MOVE_COPY, count, from(copies), from(first)));
  return copies;
}

/// Multiplies slots by `factor`, and zeroes them in columns that only pad a microbatch. So even a factor of 1 matters:
/// it keeps the padding out of the weight gradient.
void scale_slots(int first, int count, float factor, Pass& pass) {
  pass.backward.emplace_back(with_value(MOVE_SCALE, first, count, factor));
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
  if (plan.stages.size() == 2 && plan.max_delay == 0 && plan.hopfield_steps.empty()) {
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
    Move step = move(MOVE_BERNOULLI, count, from(first), from(0));
    step.first_counter = std::exchange(counters, counters + round_up(count, 64) / 4);
    chain.emplace_back(step);
    add_stuck_outputs(stuck, chain);
  };
  const auto go_up = [&, up = up] {
    chain.emplace_back(up);
    add_stuck_outputs(plan.stages[0].stuck, chain);
  };

  chain = inputs_alone(builder, pass).steps;
  go_up();
  const int seen = set_aside(visible, plan.inputs, pass);
  const int inferred = set_aside(hidden, hiddens, pass);
  if (persistent) chain.emplace_back(move(MOVE_LOAD_CHAIN, pass.chain = hiddens, from(hidden), from(0)));
  for (int step = 0; step < steps; ++step) {
    sample(hidden, hiddens, plan.stages[0].stuck);
    chain.emplace_back(down);
    sample(visible, plan.inputs, plan.stuck_inputs);
    go_up();
  }
  if (persistent) chain.emplace_back(move(MOVE_STORE_CHAIN, hiddens, from(hidden), from(0)));

  const int signs = pass.take(2);
  chain.emplace_back(fill(signs, 2, 1));
  scale_slots(signs, 2, 1, pass);
  scale_slots(signs + 1, 1, -1, pass);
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

/// The pass of a self-organising map. In the weight gradient, each neuron's pull towards the sample (the rate times
/// the neighbourhood function around the winner) takes the place of its delta.
Pass pulling_pass(const ProgramBuilder& builder, const Contraction& distances, int columns) {
  const Plan& plan = builder.batch.plan;
  Pass pass = empty_pass(plan);
  propagate(plan, inputs_alone(builder, pass), pass.backward);
  const int winner = set_aside(plan.stages.back().first, 1, pass);
  pass.backward.emplace_back(decayed_scalar(pass.take(1), KOHONEN_RATE, 1));
  // The radius decays faster than the rate: a short phase with a wide radius orders the map, and the rest tunes it.
  pass.backward.emplace_back(decayed_scalar(pass.take(1), KOHONEN_RADIUS, 4));
  Contraction near = plain_sum(
      dense_block(pass.take(distances.links.targets), distances.links.targets, winner, 3, none, columns, 0), false);
  near.op = builder.common("gaussian") != 0 ? POOL_NEIGHBOURHOOD_GAUSSIAN : POOL_NEIGHBOURHOOD;
  pass.backward.emplace_back(near);
  if (builder.rows_in_update() > 1) scale_slots(near.links.target, distances.links.targets, 1, pass);
  pass.weight_grads = {between(distances.links, near.links.target, distances.links.source)};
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
  if (plan.hopfield_steps.size() != 1 || !plan.stages.empty())
    fail("hebb trains a Hopfield net: one group that settles");
  const HopfieldStep& net = plan.hopfield_steps[0];
  Pass pass = empty_pass(plan);
  pass.backward = inputs_alone(builder, pass).steps;
  pass.backward.pop_back();  // the patterns are taken as they are, and do not settle
  // Each value becomes -1 or 1 by its side of the middle between the two states. The step activation's threshold (its
  // radius) cannot be negative, so a ramp first maps the values to [0, 2], with the middle at 1.
  const float middle = (net.low + net.high) / 2;
  Contraction shift = plain_sum(dense_block(net.first, net.count, 0, 0, 0, 1, net.count), true);
  shift.epilogue = EPILOGUE_ACTIVATE;
  shift.function = {ramp_kind, net.count, none, {0, 2, middle - 1, middle + 1}};
  pass.backward.emplace_back(shift);
  const float above = net.high > net.low ? 1 : -1;
  shift.function = {step_kind, net.count, none, {above, -above, 1}};
  pass.backward.emplace_back(shift);
  scale_slots(net.first, net.count, 1, pass);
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
  builder.set_constant(FALL, [&](int) { return 1 / std::max(static_cast<double>(builder.options.epochs), 1.0); });
  builder.set_constant(KOHONEN_RATE, [&](int i) { return online ? builder.setting("rate", i) : 1; });
  builder.set_constant(KOHONEN_RADIUS, [&](int i) {
    return builder.setting_or("radius", i, static_cast<double>(std::ranges::max(grid)) / 2);
  });
  builder.set_constant(KOHONEN_EPSILON, "epsilon");
  Program epoch;
  if (online) {
    epoch = {builder.descent(pass, true)};
  } else {
    Address pulls = builder.add_vector("pulls").address();
    epoch = {builder.pass_op(pass, {})};
    const int ones = pass.weight_grads[0].source = pass.take(distances->links.sources);
    pass.prepare.emplace_back(fill(ones, distances->links.sources, 1));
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
