// The trainers that try many particles for each instance.

#include <algorithm>
#include <cmath>

#include "train/program_builder.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

PassOp fitness(ProgramBuilder& builder) {
  return builder.loss(builder.options.loss == Loss::mse ? METRIC_MSE : METRIC_LOSS);
}

/// A rule over the instances' weights and a third vector of theirs, which also reads one of the particles' vectors.
RuleOp from_particles(const ProgramBuilder& builder, int rule, Address particles, Address third = nullptr) {
  const RuleOp own = builder.apply(rule);
  RuleArgs rule_args = own.rule_args;
  rule_args.layout = builder.batch.weights.layout();
  rule_args.scalars = rule_args.masked = 0;
  rule_args.swarm_size = builder.particles;
  rule_args.span = 1;
  rule_args.interleave = own.rule_args.layout.interleave;
  return {rule_args,
          {{builder.batch.weights.address(), nullptr, third, nullptr, particles}, own.operands.scalars},
          own.threads};
}

/// A rule over the particles, which also reads a vector of their instance's.
RuleOp from_instances(const ProgramBuilder& builder, int rule, const InstanceArray& vectors) {
  RuleOp rule_op = builder.apply(rule);
  rule_op.operands.vectors.back() = vectors.address();
  rule_op.rule_args.masked = 0;
  rule_op.rule_args.swarm_size = 1;
  rule_op.rule_args.span = builder.particles;
  rule_op.rule_args.interleave = vectors.layout().interleave;
  return rule_op;
}

/// For each instance, the number of parameters that are neither frozen nor stuck, and at least 1.
std::vector<double> free_parameter_counts(const DeviceBatch& batch) {
  std::vector<double> counts(batch.instances(), static_cast<double>(batch.plan.summary.parameters));
  if (!batch.fixed_parameters.fixes_anything()) return counts;
  for (int instance = 0; instance < batch.instances(); ++instance) {
    std::vector<float> is_free(batch.plan.summary.parameters, 1);
    batch.fixed_parameters.keep_fixed(instance, {}, is_free);
    counts[instance] = std::max(static_cast<double>(std::ranges::count(is_free, 1.0F)), 1.0);
  }
  return counts;
}

}  // namespace

Program particle_swarm(ProgramBuilder& builder) {
  const auto [low, high] = builder.options.init.value_or(std::array{-1.0F, 1.0F});
  const Plan& plan = builder.batch.plan;
  const int particles = builder.particles;
  // Unless told where to start, a swarm's first particle is its instance's weights, so that a trained model is not
  // lost.
  const auto has_weights = [](const Links& links) { return !links.weights.empty(); };
  const bool keeps_weights = !builder.options.init && (!builder.batch.untouched ||
                                                       std::ranges::any_of(builder.batch.network.links, has_weights));
  for (const auto& [name, stream] :
       {std::pair{"position", STREAM_POSITIONS}, {"velocity", STREAM_VELOCITIES}, {"best", STREAM_POSITIONS}}) {
    InstanceArray& vectors = builder.add_vector(name);
    draw_uniformly(builder.batch, vectors, stream, low, high);
    for (int i = 0; keeps_weights && stream == STREAM_POSITIONS && i < builder.batch.instances(); ++i) {
      vectors.set_flat(plan, i * particles, i * particles + 1, builder.batch.weights.flat(plan, i, i + 1));
    }
    builder.batch.fixed_parameters.impose(vectors, 0, builder.batch.instances(), particles);
  }
  builder.set_constant(SWARM_OMEGA, "omega");
  builder.set_constant(SWARM_PHI_P, "phi_p");
  builder.set_constant(SWARM_PHI_G, "phi_g");
  builder.set_constant(SWARM_CLAMP, [&, span = high - low](int i) { return builder.setting_or("clamp", i, span); });
  builder.start(RECORD, std::numeric_limits<float>::infinity());

  RuleOp move = builder.apply(swarm_move_rule);
  move.operands.vectors[SWARM_BEST] = move.operands.vectors[BEST_WEIGHT];
  move.rule_args.swarm_size = move.rule_args.span = particles;
  move.rule_args.interleave = move.rule_args.layout.interleave;

  RuleOp take_best = from_particles(builder, copy_last_rule, move.operands.vectors[BEST_WEIGHT]);
  take_best.rule_args.reads_leader = move.rule_args.reads_leader = 1;
  builder.publish = {take_best};

  return {fitness(builder), builder.apply(keep_better_rule),
          SelectOp{{builder.batch.instances(), particles, move.rule_args.stride}, move.operands}, move};
}

// What is frozen or stuck has no deviation, and so needs no mask.
Program evolution_strategy(ProgramBuilder& builder) {
  const DeviceBatch& batch = builder.batch;
  // The more free parameters there are, the less a generation tells of each.
  const auto root = [counts = free_parameter_counts(batch)](int instance) { return std::sqrt(counts[instance]); };
  Address positions = builder.add_vector("").address();
  Address offsets = builder.add_vector("").address();
  InstanceArray& deviations = builder.add_instance_vector("deviation");
  deviations.write(0, batch.instances(), [&](int instance, StridedSpan elements) {
    std::vector<float> row(
        batch.plan.summary.parameters,
        static_cast<float>(builder.setting_or("deviation", instance, std::clamp(2.4 / root(instance), 0.1, 0.3))));
    batch.fixed_parameters.keep_fixed(instance, {}, row);
    scatter(batch.plan, row.data(), elements);
  });
  builder.set_constant(RATE, [&](int i) {
    return builder.setting_or("rate", i, std::clamp(1.5 * std::sqrt(builder.particles) / root(i), 1.0, 2.0));
  });
  builder.set_constant(ES_ADAPTATION, "adaptation");
  builder.set_constant(ES_PARTICLES, [&](int) { return builder.particles; });

  RuleOp weigh = builder.apply(es_weigh_rule);
  weigh.rule_args.masked = 0;
  return {from_instances(builder, es_draw_rule, deviations),
          from_instances(builder, add_last_rule, batch.weights),
          fitness(builder),
          SelectOp{{batch.instances(), builder.particles, weigh.rule_args.stride, ES_FITNESS_RANK}, weigh.operands},
          weigh,
          from_particles(builder, es_shift_rule, positions, deviations.address()),
          from_particles(builder, es_adapt_rule, offsets, deviations.address())};
}

}  // namespace fascicle::training
