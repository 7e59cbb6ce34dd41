#include "cpu/selection.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "engine/runtime/ranking.hpp"

namespace fascicle::cpu {

using namespace engine;

namespace {

/// Ranks the losses from 0 for the lowest. Equal losses share the mean of their ranks.
void find_fitness_ranks(std::span<const float> losses, float* fitness_ranks) {
  const std::vector<std::size_t> order = rank_on_host(losses);
  for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
    while (end < order.size() && !is_ahead(losses[order[first]], losses[order[end]])) ++end;
    for (std::size_t i = first; i < end; ++i) fitness_ranks[order[i]] = static_cast<float>(first + end - 1) / 2;
  }
}

}  // namespace

void select_leaders(const SelectOp& select_op) {
  const SelectArgs& args = select_op.select_args;
  const auto row = [&](int number, int swarm) {
    return static_cast<float*>(select_op.operands.scalars) + std::ptrdiff_t{number} * args.stride +
           std::ptrdiff_t{swarm} * args.swarm_size;
  };
  for (int swarm = 0; swarm < args.swarms; ++swarm) {
    float* const records = row(RECORD, swarm);
    for (int i = 0; i < args.swarm_size; ++i) {
      records[i] = std::min(records[i], row(LOSS, swarm)[i]);
      row(CLOCK, swarm)[i] += 1;
    }
    row(LEADER, 0)[swarm] = static_cast<float>(std::min_element(records, records + args.swarm_size) - records);
    if (args.fitness_ranks > 0)
      find_fitness_ranks({row(LOSS, swarm), static_cast<std::size_t>(args.swarm_size)}, row(args.fitness_ranks, swarm));
  }
}

void add_up_moments(const MomentsOp& moments_op, int swarm, int start) {
  const MomentsArgs& args = moments_op.args;
  const std::ptrdiff_t count = std::min(moments_piece, args.swarms.length - start);
  const float* const weights = static_cast<float*>(moments_op.scalars) + std::ptrdiff_t{args.weights} * args.stride;
  std::array<float, moments_piece> first{};
  std::array<float, moments_piece> second{};
  for (int i = swarm * args.swarm_size; i < (swarm + 1) * args.swarm_size; ++i) {
    const float* const vector = static_cast<float*>(moments_op.particles) + element_at(args.particles, i, start);
    const float a = weights[i];
    const float b = weights[std::ptrdiff_t{args.stride} + i];
    for (std::ptrdiff_t p = 0; p < count; ++p) {
      const float z = vector[p * args.particles.interleave];
      first[p] += a * z;
      second[p] += b * (z * z - 1);
    }
  }
  for (int p = 0; p < count; ++p) {
    const std::size_t element = element_at(args.swarms, swarm, start + p);
    static_cast<float*>(moments_op.first)[element] = first[p];
    static_cast<float*>(moments_op.second)[element] = second[p];
  }
}

void keep_best(const BestOp& best_op, const float* fitness) {
  const Layout& layout = best_op.args.candidates;
  const std::span losses(static_cast<float*>(best_op.losses), layout.instances);
  for (std::size_t i = 0; i < losses.size(); ++i) losses[i] = best_op.args.maximizes != 0 ? -fitness[i] : fitness[i];
  const auto leader = static_cast<int>(std::ranges::min_element(losses, is_ahead) - losses.begin());
  auto* const status = static_cast<float*>(best_op.status);
  const bool improved = is_ahead(losses[leader], status[STATUS_LOSS]);
  status[STATUS_LEADER] = static_cast<float>(leader);
  status[STATUS_IMPROVED] = improved ? 1 : 0;
  if (!improved) return;
  status[STATUS_INSTANCE] = status[STATUS_LEADER];
  status[STATUS_LOSS] = losses[leader];
  const float* const vector = static_cast<float*>(best_op.candidates) + element_at(layout, leader, 0);
  for (std::ptrdiff_t p = 0; p < layout.length; ++p)
    static_cast<float*>(best_op.best)[p] = vector[p * layout.interleave];
}

}  // namespace fascicle::cpu
