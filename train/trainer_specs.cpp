// The list of trainers, and those that follow the gradient, each as a program over the rules of
// engine/formulas/update_rules.h. Vectors are made in the order in which update_rule_list.h numbers them.

#include <algorithm>

#include "train/program_builder.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

constexpr double almost_one = 1 - 1e-7;

Program backprop(Workshop& shop) {
  constexpr int most_repeats = 1000;
  shop.hold(RATE, "rate");
  const bool cycles = shop.uses("epsilon");
  const bool plain = !cycles && !shop.uses("momentum");
  if (plain && !shop.uses("decay")) return {shop.descent(shop.gradient_pass())};

  shop.add_gradient();
  shop.hold(BACKPROP_DECAY, "decay");
  if (plain) return {shop.gradient({descend_rule})};

  shop.add_vector("step");
  shop.hold(BACKPROP_MOMENTUM, "momentum");
  shop.start(AGAIN, 1);
  if (!cycles) return {shop.gradient({backprop_rule})};

  shop.hold(BACKPROP_EPSILON, "epsilon");
  shop.goes_on_while(BACKPROP_NEEDED);
  return {shop.apply(inner_start_rule), shop.gradient({inner_cycle_rule, backprop_rule}, TALLY_LOSS, most_repeats)};
}

Program quickprop(Workshop& shop) {
  shop.add_gradient();
  shop.add_vector("step");
  shop.add_vector("slope");
  shop.hold(RATE, "rate");
  shop.hold(QUICKPROP_MU, "mu");
  shop.hold(QUICKPROP_DECAY, "decay");
  shop.hold(QUICKPROP_SAMPLES, [&](int) { return shop.rows_in_update(); });
  return {shop.gradient({quickprop_rule})};
}

Program rprop(Workshop& shop) {
  shop.add_gradient();
  shop.add_vector("step");
  shop.add_vector("sign");
  shop.hold(RPROP_INCREASE, "increase");
  shop.hold(RPROP_DECREASE, "decrease");
  shop.hold(RPROP_FIRST, "first_step");
  shop.hold(RPROP_MIN, "min_step");
  shop.hold(RPROP_MAX, "max_step");
  shop.hold(RPROP_DECAY, "decay");
  return {shop.gradient({rprop_rule})};
}

Program adam(Workshop& shop) {
  shop.add_gradient();
  shop.add_vector("first_moment");
  shop.add_vector("second_moment");
  shop.hold(RATE, "rate");
  shop.hold(ADAM_BETA1, "beta1");
  shop.hold(ADAM_BETA2, "beta2");
  shop.hold(ADAM_DECAY, "decay");
  shop.hold(ADAM_FALL, [&](int i) { return shop.setting("falling", i) / std::max(shop.updates_in_all(), 1.0); });
  return {shop.gradient({adam_clock_rule, adam_rule})};
}

Program conjugate_gradients(Workshop& shop) {
  constexpr int trials = 3;
  shop.add_gradient();
  shop.add_vector("direction");
  shop.add_vector("last_gradient");
  shop.add_vector("origin");
  shop.hold(CG_LIU_STOREY, "liu_storey");
  const auto parameters = static_cast<double>(shop.batch.plan.summary.parameters);
  shop.hold(CG_RESTART, [&](int i) { return shop.setting_or("restart", i, parameters); });
  shop.start(CG_REACH, 1);
  Apply products = shop.apply(cg_products_rule);
  products.map.sums = CG_NORM;
  return {shop.gradient({}, TALLY_LOSS),
          products,
          shop.apply(cg_beta_rule),
          shop.apply(cg_direction_rule),
          Loop{trials, {shop.apply(cg_move_rule), shop.loss(TALLY_LOSS), shop.apply(cg_search_rule)}},
          shop.apply(cg_settle_rule),
          shop.apply(cg_move_rule)};
}

}  // namespace

const std::vector<Recipe>& recipes() {
  static const std::vector<Recipe> all{
      {.name = "rprop",
       .knobs = {{"increase", 1.2, 1},
                 {"decrease", 0.5, 0, 1},
                 {"first_step", 0.1},
                 {"min_step", 1e-6, 1e-30},
                 {"max_step", 50, 1e-30},
                 {"decay", 0}},
       .epoch = rprop},
      {.name = "backprop",
       .knobs = {{"rate", 0.7}, {"momentum", 0, 0, 1}, {"decay", 0}, {"epsilon", 0}},
       .epoch = backprop,
       .batch = 1},
      {.name = "quickprop", .knobs = {{"rate", 0.7}, {"mu", 1.75}, {"decay", 0.0001}}, .epoch = quickprop},
      {.name = "cg",
       .knobs = {{"liu_storey", 0, 0, 1}, {"restart", 0}},
       .epoch = conjugate_gradients,
       .takes_batches = false},
      {.name = "adam",
       .knobs = {{"rate", 0.001},
                 {"beta1", 0.9, 0, almost_one},
                 {"beta2", 0.999, 0, almost_one},
                 {"decay", 0},
                 {"falling", 0, 0, 1}},
       .epoch = adam,
       .batch = 64,
       .shuffles = true},
      {.name = "pso",
       .knobs = {{"omega", 0.72984, -1}, {"phi_p", 1.49618}, {"phi_g", 1.49618}, {"clamp", 0}},
       .epoch = particle_swarm,
       .takes_batches = false,
       .swarms = true,
       .differentiates = false},
      {.name = "es",
       .knobs = {{"rate", 0}, {"deviation", 0}, {"adaptation", 0.1}},
       .epoch = evolution_strategy,
       .takes_batches = false,
       .swarms = true,
       .least_particles = 2,
       .differentiates = false},
      {.name = "cd",
       .knobs = {{"rate", 0.1}, {"steps", 1, 1, 1000}, {"persistent", 0, 0, 1}},
       .epoch = contrastive_divergence,
       .batch = 10,
       .differentiates = false},
      {.name = "hebb", .epoch = hebbian, .takes_batches = false, .differentiates = false, .most_epochs = 1},
      {.name = "kohonen",
       .knobs = {{"rate", 0.5, 0, 1}, {"radius", 0}, {"gaussian", 0, 0, 1}, {"epsilon", 0}},
       .epoch = self_organising_map,
       .batch = 1,
       .shuffles = true,
       .differentiates = false}};
  return all;
}

}  // namespace fascicle::training
