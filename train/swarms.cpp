// The gradient-free trainers, particle swarm optimisation and an evolution strategy. Each instance has its own swarm of
// particles, which are weight vectors.

#include <algorithm>
#include <cmath>

#include "train/program_builder.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

PassOp fitness(ProgramBuilder& builder) {
  return builder.loss(builder.options.loss == Loss::mse ? Metric::mse : Metric::loss);
}

/// A rule that copies the leader of each swarm, from one of the particles' vectors, into the instance's weights.
RuleOp copy_leaders(const ProgramBuilder& builder, Address particles) {
  const RuleOp on_particles = builder.apply(copy_last_rule);
  RuleArgs rule_args = on_particles.rule_args;
  rule_args.layout = builder.batch.weights.layout();
  rule_args.scalars = rule_args.masked = 0;
  rule_args.swarm_size = builder.particles;
  rule_args.reads_leader = rule_args.span = 1;
  rule_args.interleave = on_particles.rule_args.layout.interleave;
  Operands operands{.vectors = {builder.batch.weights.address()}, .scalars = on_particles.operands.scalars};
  operands.vectors[LAST_VECTOR] = particles;
  return {rule_args, operands, on_particles.threads};
}

/// A rule that draws each swarm's particles around the instance's weights.
RuleOp draw_particles(const ProgramBuilder& builder, const InstanceArray& deviations) {
  RuleOp draw = builder.apply(es_draw_rule);
  draw.operands.vectors[ES_CENTRE] = builder.batch.weights.address();
  draw.operands.vectors[ES_CENTRE_DEVIATION] = deviations.address();
  draw.rule_args.masked = 0;
  draw.rule_args.swarm_size = 1;
  draw.rule_args.span = builder.particles;
  draw.rule_args.interleave = deviations.layout().interleave;
  return draw;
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

double default_deviation(double free_parameters) { return std::clamp(2.4 / std::sqrt(free_parameters), 0.1, 0.3); }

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
  move.rule_args.reads_leader = 1;
  builder.publish = {copy_leaders(builder, move.operands.vectors[BEST_WEIGHT])};

  return {fitness(builder), builder.apply(keep_better_rule),
          SelectOp{{builder.batch.instances(), particles, move.rule_args.stride}, move.operands}, move};
}

// A separable natural evolution strategy with mirrored sampling. The instance's weights are the centre of a normal
// distribution. A frozen or stuck parameter has a standard deviation of 0, so no rule needs the mask.
Program evolution_strategy(ProgramBuilder& builder) {
  const DeviceBatch& batch = builder.batch;
  const std::vector<double> free = free_parameter_counts(batch);
  builder.add_vector("");  // the particles' weights
  Address offsets = builder.add_vector("").address();
  InstanceArray& deviations = builder.add_instance_vector("deviation");
  deviations.write(0, batch.instances(), [&](int instance, StridedSpan elements) {
    std::vector<float> row(
        batch.plan.summary.parameters,
        static_cast<float>(builder.setting_or("deviation", instance, default_deviation(free[instance]))));
    batch.fixed_parameters.keep_fixed(instance, {}, row);
    scatter(batch.plan, row.data(), elements);
  });
  builder.set_constant(RATE, [&](int i) {
    return builder.setting_or("rate", i, std::clamp(1.5 * std::sqrt(builder.particles) / std::sqrt(free[i]), 1.0, 2.0));
  });
  builder.set_constant(ES_ADAPTATION, "adaptation");
  double leads = 0;
  for (int rank = 0; 2 * rank < builder.particles; ++rank)
    leads += std::log((builder.particles / 2.0 + 1) / (rank + 1));
  builder.set_constant(ES_UTILITY_SCALE, [&](int i) { return builder.setting("selective", i) != 0 ? 1 / leads : 0; });
  builder.set_constant(ES_PARTICLES, [&](int) { return builder.particles; });

  const RuleOp weigh = builder.apply(es_weigh_rule);
  const int stride = weigh.rule_args.stride;
  const MomentsOp moments{.args = {.particles = weigh.rule_args.layout,
                                   .swarms = batch.weights.layout(),
                                   .swarm_size = builder.particles,
                                   .stride = stride,
                                   .weights = ES_SHIFT_WEIGHT},
                          .particles = offsets,
                          .scalars = weigh.operands.scalars,
                          .first = builder.add_instance_vector("").address(),
                          .second = builder.add_instance_vector("").address(),
                          .threads = weigh.threads};
  RuleOp update{
      batch.rule_args(es_update_rule, batch.weights.layout(), 0), {.scalars = moments.scalars}, weigh.threads};
  update.operands.vectors[WEIGHT] = batch.weights.address();
  update.operands.vectors[ES_SHIFT] = moments.first;
  update.operands.vectors[ES_DEVIATION] = deviations.address();
  update.operands.vectors[ES_GROWTH] = moments.second;
  return {draw_particles(builder, deviations),
          fitness(builder),
          SelectOp{{batch.instances(), builder.particles, stride, ES_FITNESS_RANK}, weigh.operands},
          weigh,
          moments,
          update};
}

}  // namespace fascicle::training
