// The list of all trainers, and the epochs of the gradient-based ones, each a program over the rules of
// engine/formulas/update_rules.h. Vectors are added in the order in which update_rule_list.h numbers them.

#include <algorithm>

#include "train/program_builder.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

constexpr double almost_one = 1 - 1e-7;
constexpr double max_dropout = 0.99;

Program backprop(ProgramBuilder& builder) {
  constexpr int max_repeats = 1000;
  builder.set_constant(RATE, "rate");
  const bool cycles = builder.uses("epsilon");
  const bool plain = !cycles && !builder.uses("momentum");
  if (plain && !builder.uses("decay")) return {builder.descent(builder.gradient_pass())};

  builder.add_gradient();
  builder.set_constant(BACKPROP_DECAY, "decay");
  if (plain) return {builder.gradient({descend_rule})};

  builder.add_vector("step");
  builder.set_constant(BACKPROP_MOMENTUM, "momentum");
  builder.start(AGAIN, 1);
  if (!cycles) return {builder.gradient({backprop_rule})};

  builder.set_constant(BACKPROP_EPSILON, "epsilon");
  builder.continue_while(BACKPROP_NEEDED);
  return {builder.apply(inner_start_rule),
          builder.gradient({inner_cycle_rule, backprop_rule}, Metric::loss, max_repeats)};
}

Program quickprop(ProgramBuilder& builder) {
  builder.add_gradient();
  builder.add_vector("step");
  builder.add_vector("slope");
  builder.set_constant(RATE, "rate");
  builder.set_constant(QUICKPROP_MU, "mu");
  builder.set_constant(QUICKPROP_DECAY, "decay");
  builder.set_constant(QUICKPROP_SAMPLES, [&](int i) { return builder.rows_in_update(i); });
  return {builder.gradient({quickprop_rule})};
}

Program rprop(ProgramBuilder& builder) {
  builder.add_gradient();
  builder.add_vector("step");
  builder.add_vector("sign");
  builder.set_constant(RPROP_INCREASE, "increase");
  builder.set_constant(RPROP_DECREASE, "decrease");
  builder.set_constant(RPROP_FIRST, "first_step");
  builder.set_constant(RPROP_MIN, "min_step");
  builder.set_constant(RPROP_MAX, "max_step");
  builder.set_constant(RPROP_DECAY, "decay");
  return {builder.gradient({rprop_rule})};
}

Program adam(ProgramBuilder& builder) {
  builder.add_gradient();
  builder.add_vector("first_moment");
  builder.add_vector("second_moment");
  builder.set_constant(RATE, "rate");
  builder.set_constant(ADAM_BETA1, "beta1");
  builder.set_constant(ADAM_BETA2, "beta2");
  builder.set_constant(ADAM_DECAY, "decay");
  builder.set_constant(ADAM_FALL,
                       [&](int i) { return builder.setting("falling", i) / std::max(builder.updates_in_all(), 1.0); });
  return {builder.gradient({adam_clock_rule, adam_rule})};
}

Program conjugate_gradients(ProgramBuilder& builder) {
  constexpr int trials = 3;
  builder.add_gradient();
  builder.add_vector("direction");
  builder.add_vector("last_gradient");
  builder.add_vector("origin");
  builder.set_constant(CG_LIU_STOREY, "liu_storey");
  const auto parameters = static_cast<double>(builder.batch.plan.summary.parameters);
  builder.set_constant(CG_RESTART, [&](int i) { return builder.setting_or("restart", i, parameters); });
  builder.start(CG_REACH, 1);
  RuleOp products = builder.apply(cg_products_rule);
  products.rule_args.sums = CG_NORM;
  return {builder.gradient({}, Metric::loss),
          products,
          builder.apply(cg_beta_rule),
          builder.apply(cg_direction_rule),
          Loop{trials, {builder.apply(cg_move_rule), builder.loss(Metric::loss), builder.apply(cg_search_rule)}},
          builder.apply(cg_settle_rule),
          builder.apply(cg_move_rule)};
}

}  // namespace

const std::vector<TrainerSpec>& trainer_specs() {
  static const std::vector<TrainerSpec> all{
      {.name = "rprop",
       .hyperparameters = {{"increase", 1.2, 1},
                           {"decrease", 0.5, 0, 1},
                           {"first_step", 0.1},
                           {"min_step", 1e-6, 1e-30},
                           {"max_step", 50, 1e-30},
                           {"decay", 0},
                           {"dropout", 0, 0, max_dropout}},
       .epoch = rprop},
      {.name = "backprop",
       .hyperparameters =
           {{"rate", 0.7}, {"momentum", 0, 0, 1}, {"decay", 0}, {"epsilon", 0}, {"dropout", 0, 0, max_dropout}},
       .epoch = backprop,
       .batch = 1},
      {.name = "quickprop",
       .hyperparameters = {{"rate", 0.7}, {"mu", 1.75}, {"decay", 0.0001}, {"dropout", 0, 0, max_dropout}},
       .epoch = quickprop},
      {.name = "cg",
       .hyperparameters = {{"liu_storey", 0, 0, 1}, {"restart", 0}, {"dropout", 0, 0, max_dropout}},
       .epoch = conjugate_gradients,
       .takes_batches = false},
      {.name = "adam",
       .hyperparameters = {{"rate", 0.001},
                           {"beta1", 0.9, 0, almost_one},
                           {"beta2", 0.999, 0, almost_one},
                           {"decay", 0},
                           {"falling", 0, 0, 1},
                           {"dropout", 0, 0, max_dropout}},
       .epoch = adam,
       .batch = 64,
       .shuffles = true},
      {.name = "pso",
       .hyperparameters = {{"omega", 0.72984, -1}, {"phi_p", 1.49618}, {"phi_g", 1.49618}, {"clamp", 0}},
       .epoch = particle_swarm,
       .takes_batches = false,
       .swarms = true,
       .differentiates = false},
      {.name = "es",
       .hyperparameters = {{"rate", 0}, {"deviation", 0}, {"adaptation", 0.1}, {"selective", 0, 0, 1}},
       .epoch = evolution_strategy,
       .takes_batches = false,
       .swarms = true,
       .min_particles = 2,
       .differentiates = false},
      {.name = "cd",
       .hyperparameters = {{"rate", 0.1}, {"steps", 1, 1, 1000}, {"persistent", 0, 0, 1}},
       .epoch = contrastive_divergence,
       .batch = 10,
       .differentiates = false},
      {.name = "hebb", .epoch = hebbian, .takes_batches = false, .differentiates = false, .max_epochs = 1},
      {.name = "kohonen",
       .hyperparameters = {{"rate", 0.5, 0, 1}, {"radius", 0}, {"gaussian", 0, 0, 1}, {"epsilon", 0}},
       .epoch = self_organising_map,
       .batch = 1,
       .shuffles = true,
       .differentiates = false}};
  return all;
}

}  // namespace fascicle::training
