// The trainers that try many particles for each instance.

#include <algorithm>
#include <cmath>

#include "train/program_builder.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

Sweep fitness(Workshop& shop) { return shop.loss(shop.options.loss == Loss::mse ? TALLY_MSE : TALLY_LOSS); }

/// A rule over the instances' weights and a third vector of theirs, which also reads one of the particles' vectors.
Apply from_particles(const Workshop& shop, int rule, Address particles, Address third = nullptr) {
  const Apply own = shop.apply(rule);
  Map map = own.map;
  map.layout = shop.batch.weights.layout();
  map.scalars = map.masked = 0;
  map.group = shop.particles;
  map.span = 1;
  map.interleave = own.map.layout.interleave;
  return {map, {{shop.batch.weights.address(), nullptr, third, nullptr, particles}, own.operands.scalars}, own.threads};
}

/// A rule over the particles, which also reads a vector of their instance's.
Apply from_instances(const Workshop& shop, int rule, const Vectors& vectors) {
  Apply apply = shop.apply(rule);
  apply.operands.vectors.back() = vectors.address();
  apply.map.masked = 0;
  apply.map.group = 1;
  apply.map.span = shop.particles;
  apply.map.interleave = vectors.layout().interleave;
  return apply;
}

/// For each instance, the number of parameters that are neither frozen nor stuck, and at least 1.
std::vector<double> free_parameter_counts(const Population& batch) {
  std::vector<double> counts(batch.instances(), static_cast<double>(batch.plan.summary.parameters));
  if (!batch.damage.fixes_anything()) return counts;
  for (int instance = 0; instance < batch.instances(); ++instance) {
    std::vector<float> is_free(batch.plan.summary.parameters, 1);
    batch.damage.keep_fixed(instance, {}, is_free);
    counts[instance] = std::max(static_cast<double>(std::ranges::count(is_free, 1.0F)), 1.0);
  }
  return counts;
}

}  // namespace

Program particle_swarm(Workshop& shop) {
  const auto [low, high] = shop.options.init.value_or(std::array{-1.0F, 1.0F});
  const Plan& plan = shop.batch.plan;
  const int particles = shop.particles;
  // Unless told where to start, a swarm's first particle is its instance's weights, so that a trained model is not
  // lost.
  const auto has_weights = [](const Links& links) { return !links.weights.empty(); };
  const bool keeps_weights =
      !shop.options.init && (!shop.batch.untouched || std::ranges::any_of(shop.batch.network.links, has_weights));
  for (const auto& [name, stream] :
       {std::pair{"position", STREAM_POSITIONS}, {"velocity", STREAM_VELOCITIES}, {"best", STREAM_POSITIONS}}) {
    Vectors& vectors = shop.add_vector(name);
    draw_uniformly(shop.batch, vectors, stream, low, high);
    for (int i = 0; keeps_weights && stream == STREAM_POSITIONS && i < shop.batch.instances(); ++i) {
      vectors.set_flat(plan, i * particles, i * particles + 1, shop.batch.weights.flat(plan, i, i + 1));
    }
    shop.batch.damage.impose(vectors, 0, shop.batch.instances(), particles);
  }
  shop.hold(SWARM_OMEGA, "omega");
  shop.hold(SWARM_PHI_P, "phi_p");
  shop.hold(SWARM_PHI_G, "phi_g");
  shop.hold(SWARM_CLAMP, [&, span = high - low](int i) { return shop.setting_or("clamp", i, span); });
  shop.start(RECORD, std::numeric_limits<float>::infinity());

  Apply move = shop.apply(swarm_move_rule);
  move.operands.vectors[SWARM_BEST] = move.operands.vectors[BEST_WEIGHT];
  move.map.group = move.map.span = particles;
  move.map.interleave = move.map.layout.interleave;

  Apply take_best = from_particles(shop, copy_last_rule, move.operands.vectors[BEST_WEIGHT]);
  take_best.map.leads = move.map.leads = 1;
  shop.publish = {take_best};

  return {fitness(shop), shop.apply(keep_better_rule),
          Choose{{shop.batch.instances(), particles, move.map.stride}, move.operands}, move};
}

// What is frozen or stuck has no deviation, and so needs no mask.
Program evolution_strategy(Workshop& shop) {
  const Population& batch = shop.batch;
  // The more free parameters there are, the less a generation tells of each.
  const auto root = [counts = free_parameter_counts(batch)](int instance) { return std::sqrt(counts[instance]); };
  Address positions = shop.add_vector("").address();
  Address offsets = shop.add_vector("").address();
  Vectors& deviations = shop.add_instance_vector("deviation");
  deviations.write(0, batch.instances(), [&](int instance, Lane lane) {
    std::vector<float> row(
        batch.plan.summary.parameters,
        static_cast<float>(shop.setting_or("deviation", instance, std::clamp(2.4 / root(instance), 0.1, 0.3))));
    batch.damage.keep_fixed(instance, {}, row);
    scatter(batch.plan, row.data(), lane);
  });
  shop.hold(RATE, [&](int i) {
    return shop.setting_or("rate", i, std::clamp(1.5 * std::sqrt(shop.particles) / root(i), 1.0, 2.0));
  });
  shop.hold(ES_ADAPTATION, "adaptation");
  shop.hold(ES_PARTICLES, [&](int) { return shop.particles; });

  Apply weigh = shop.apply(es_weigh_rule);
  weigh.map.masked = 0;
  return {from_instances(shop, es_draw_rule, deviations),
          from_instances(shop, add_last_rule, batch.weights),
          fitness(shop),
          Choose{{batch.instances(), shop.particles, weigh.map.stride, ES_PLACE}, weigh.operands},
          weigh,
          from_particles(shop, es_shift_rule, positions, deviations.address()),
          from_particles(shop, es_adapt_rule, offsets, deviations.address())};
}

}  // namespace fascicle::training
