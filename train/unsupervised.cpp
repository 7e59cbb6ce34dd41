// The trainers that need no targets and no derivatives. Each is a pass that ends in outer products of its own signals.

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

Intake inputs_alone(const Workshop& shop, Pass& pass) {
  return intake(shop.batch.plan, {shop.samples.inputs, {}}, pass);
}

/// Copies slots to new ones, and returns the first of those.
int set_aside(int first, int count, Pass& pass) {
  const int copies = pass.take(count);
  pass.backward.emplace_back(move(MOVE_COPY, count, from(copies), from(first)));
  return copies;
}

/// What ends in a product with these slots counts only where a column holds a sample.
void weigh(int first, int count, float factor, Pass& pass) {
  pass.backward.emplace_back(with_value(MOVE_WEIGH, first, count, factor));
}

Block between(Block block, int target, int source) {
  block.target = target;
  block.source = source;
  return block;
}

/// The fold of a stage that has only one, over dense links.
const Fold* only_fold(const Stage& stage, int fold) {
  const bool fits = stage.folds.size() == 1 && stage.folds[0].fold == fold && is_dense(stage.folds[0].block);
  return fits ? stage.folds.data() : nullptr;
}

/// Up from the visible neurons, and down again.
std::pair<Fold, Fold> boltzmann_folds(const Plan& plan) {
  const auto logistic = [](const Fold* fold) {
    return fold != nullptr && fold->functions == none && fold->function.kind == sigmoid_kind;
  };
  if (plan.stages.size() == 2 && plan.depth == 0 && plan.relaxations.empty()) {
    const Fold* up = only_fold(plan.stages[0], FOLD_SUM);
    const Fold* down = only_fold(plan.stages[1], FOLD_SUM);
    if (logistic(up) && logistic(down) && up->block.weight == down->block.weight && up->block.sources == plan.inputs &&
        down->block.targets == plan.inputs && down->block.target_stride == up->block.source_stride) {
      return {*up, *down};
    }
  }
  fail("cd trains an RBM: two layers of sigmoids, of which the second has the first one's weights, transposed");
}

/// The chain runs in the plan's own slots, so that stuck neurons stay stuck in it.
Pass gibbs_pass(const Workshop& shop, int steps, bool persistent) {
  const Plan& plan = shop.batch.plan;
  auto [up, down] = boltzmann_folds(plan);
  const int visible = down.block.target = plan.first_input;
  const int hidden = up.block.target;
  const int hiddens = up.block.targets;
  Pass pass = empty_pass(plan);
  Steps& chain = pass.backward;
  int blocks = 0;
  const auto sample = [&](int first, int count, const Pins& pins) {
    Move step = move(MOVE_DRAW, count, from(first), from(0));
    step.first_counter = std::exchange(blocks, blocks + round_up(count, 64) / 4);
    chain.emplace_back(step);
    pin(pins, chain);
  };
  const auto go_up = [&, up = up] {
    chain.emplace_back(up);
    pin(plan.stages[0].pins, chain);
  };

  chain = inputs_alone(shop, pass).steps;
  go_up();
  const int seen = set_aside(visible, plan.inputs, pass);
  const int inferred = set_aside(hidden, hiddens, pass);
  if (persistent) chain.emplace_back(move(MOVE_FETCH, pass.chain = hiddens, from(hidden), from(0)));
  for (int step = 0; step < steps; ++step) {
    sample(hidden, hiddens, plan.stages[0].pins);
    chain.emplace_back(down);
    sample(visible, plan.inputs, plan.input_pins);
    go_up();
  }
  if (persistent) chain.emplace_back(move(MOVE_KEEP, hiddens, from(hidden), from(0)));

  const int signs = pass.take(2);
  chain.emplace_back(fill(signs, 2, 1));
  weigh(signs, 2, 1, pass);
  weigh(signs + 1, 1, -1, pass);
  weigh(hidden, hiddens, 1, pass);
  weigh(inferred, hiddens, -1, pass);
  pass.outer = {up.block, between(up.block, inferred, seen)};
  for (const int first : {hidden, inferred}) {
    if (up.bias != none) pass.outer.push_back(from_constant(first, hiddens, signs, up.bias));
  }
  if (down.bias != none) {
    pass.outer.push_back(from_constant(visible, plan.inputs, signs, down.bias));
    pass.outer.push_back(from_constant(seen, plan.inputs, signs + 1, down.bias));
  }
  pass.outer_slots = pass.slots;
  return pass;
}

void start_small(Population& batch) {
  constexpr float deviation = 0.01F;
  const Outline outline(batch.network);
  const std::size_t width = batch.plan.summary.parameters;
  const std::vector<float> before = batch.weights.flat(batch.plan, 0, batch.instances());
  std::vector<float> rows = before;
  for (int instance = 0; instance < batch.instances(); ++instance) {
    Draws draws(batch.seed, STREAM_WEIGHTS, batch.in_job(instance));
    const std::span<float> row = std::span(rows).subspan(instance * width, width);
    for (int i = 0; i < outline.weights; ++i) row[i] = deviation * draws.normal(i);
    batch.damage.keep_fixed(instance, std::span(before).subspan(instance * width, width), row);
  }
  batch.set_weights(0, batch.instances(), rows);
}

/// A map's links, with each neuron's pull towards the sample in place of its error.
Pass pulling_pass(const Workshop& shop, const Fold& map, int columns) {
  const Plan& plan = shop.batch.plan;
  Pass pass = empty_pass(plan);
  propagate(plan, inputs_alone(shop, pass), pass.backward);
  const int winner = set_aside(plan.stages.back().first, 1, pass);
  pass.backward.emplace_back(falling(pass.take(1), KOHONEN_RATE, 1));
  // Ordering the map takes a wide radius but little time, and fitting it the rest.
  pass.backward.emplace_back(falling(pass.take(1), KOHONEN_RADIUS, 4));
  Fold near =
      open_sum(dense_block(pass.take(map.block.targets), map.block.targets, winner, 3, none, columns, 0), false);
  near.fold = shop.common("gaussian") != 0 ? POOL_NEAR_GAUSSIAN : POOL_NEAR;
  pass.backward.emplace_back(near);
  if (shop.rows_in_update() > 1) weigh(near.block.target, map.block.targets, 1, pass);
  pass.outer = {between(map.block, near.block.target, map.block.source)};
  pass.outer_slots = pass.slots;
  return pass;
}

}  // namespace

Program contrastive_divergence(Workshop& shop) {
  const Pass pass = gibbs_pass(shop, shop.common("steps"), shop.common("persistent") != 0);
  if (shop.batch.untouched && shop.batch.network.links[0].weights.empty()) start_small(shop.batch);
  shop.hold(RATE, "rate");
  return {shop.descent(pass), shop.apply(tick_rule)};
}

Program hebbian(Workshop& shop) {
  const Plan& plan = shop.batch.plan;
  if (plan.relaxations.size() != 1 || !plan.stages.empty()) fail("hebb trains a Hopfield net: one group that settles");
  const Relax& net = plan.relaxations[0];
  Pass pass = empty_pass(plan);
  pass.backward = inputs_alone(shop, pass).steps;
  pass.backward.pop_back();  // the patterns are taken as they are, and do not settle
  // Each value counts as -1 or 1 by its side of the middle: a step with a radius, once the middle is made positive.
  const float middle = (net.low + net.high) / 2;
  Fold shift = open_sum(dense_block(net.first, net.count, 0, 0, 0, 1, net.count), true);
  shift.ending = END_ACTIVATE;
  shift.function = {ramp_kind, net.count, none, {0, 2, middle - 1, middle + 1}};
  pass.backward.emplace_back(shift);
  const float above = net.high > net.low ? 1 : -1;
  shift.function = {step_kind, net.count, none, {above, -above, 1}};
  pass.backward.emplace_back(shift);
  weigh(net.first, net.count, 1, pass);
  pass.outer = {dense_block(net.first, net.count, net.first, net.count, net.weight, net.count, 1)};
  pass.outer_slots = pass.slots;

  shop.add_gradient();
  shop.hold(HEBB_PATTERNS, [&](int) { return shop.rows_in_update(); });
  return {shop.sweep(std::move(pass), {hebb_rule})};
}

Program self_organising_map(Workshop& shop) {
  const Plan& plan = shop.batch.plan;
  const Network& network = shop.batch.network;
  const bool two = plan.stages.size() == 2 && plan.depth == 0;
  const Fold* map = two ? only_fold(plan.stages[0], FOLD_DISTANCE) : nullptr;
  if (map == nullptr || map->bias != none || only_fold(plan.stages[1], POOL_WINNER) == nullptr) {
    fail("kohonen trains a map: a layer of distance neurons with no bias, and their winner");
  }
  const bool online = shop.rows_in_update() == 1;
  if (!online && shop.rows_in_update() != shop.samples.inputs.count)
    fail("kohonen takes a batch of 1, or all for the batch map");
  const Neurons& group = *std::ranges::find(network.neurons, Gather::distance, &Neurons::gather);
  const Extent grid = group.channels() == 1 ? group.grid : Extent{1, group.size};
  Pass pass = pulling_pass(shop, *map, static_cast<int>(grid[1]));

  shop.add_gradient();
  shop.add_vector("last_weights");
  shop.hold(RATE, [](int) { return 1; });
  shop.hold(FALL, [&](int) { return 1 / std::max(static_cast<double>(shop.options.epochs), 1.0); });
  shop.hold(KOHONEN_RATE, [&](int i) { return online ? shop.setting("rate", i) : 1; });
  shop.hold(KOHONEN_RADIUS,
            [&](int i) { return shop.setting_or("radius", i, static_cast<double>(std::ranges::max(grid)) / 2); });
  shop.hold(KOHONEN_EPSILON, "epsilon");
  Program epoch;
  if (online) {
    epoch = {shop.descent(pass, true)};
  } else {
    Address pulls = shop.add_vector("pulls").address();
    epoch = {shop.sweep(pass, {})};
    const int ones = pass.outer[0].source = pass.take(map->block.sources);
    pass.prepare.emplace_back(fill(ones, map->block.sources, 1));
    pass.outer_slots = pass.slots;
    Sweep total = shop.sweep(pass, {});
    total.operands.vectors[GRADIENT] = pulls;
    epoch.insert(epoch.end(), {total, shop.apply(kohonen_mean_rule)});
  }
  epoch.emplace_back(shop.apply(tick_rule));
  if (!shop.uses("epsilon")) return epoch;
  Apply moved = shop.apply(kohonen_moved_rule);
  moved.map.sums = KOHONEN_MOVED;
  epoch.emplace_back(moved);
  shop.goes_on_while(KOHONEN_MOVED);
  return epoch;
}

}  // namespace fascicle::training
