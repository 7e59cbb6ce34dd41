#include "gpu/unfused/weight_grad_plan.hpp"

#include <algorithm>

namespace fascicle::gpu {
namespace {

using namespace engine;

std::int64_t steps_of(const ConvGeometry& s, int columns) {
  return divide_up<std::int64_t>(std::int64_t{s.rows} * s.columns * columns, GRAD_TILE_K);
}

int tile_count(const WeightGradTiling& one) { return divide_up<int>(one.geometry.channels, GRAD_TILE) * one.across; }

}  // namespace

bool uses_blas(Backend& backend, const PassOp& pass_op, const LinkBlock& links, std::int64_t units) {
  return pass_op.placement.lanes == Lanes::samples && pass_op.args.weights.interleave == 1 && is_dense(links) &&
         std::min(links.targets, links.sources) >= backend.tuning().min_blas_side &&
         backend.prefers_blas(static_cast<double>(units) * links.targets * links.sources * pass_op.placement.columns);
}

int fuse_sgd_into_backward(const PassOp& pass_op, const Contraction& contraction,
                           std::vector<LinkBlock>& weight_grads) {
  const LinkBlock& back = contraction.links;
  const PassArgs& args = pass_op.args;

  if (args.sgd_in_place == 0 || args.kohonen_pull != 0 || args.sequence_length > 1 ||
      pass_op.placement.lanes != Lanes::neurons)
    return none;
  if (contraction.op != CONTRACT_SUM || !is_dense(back) ||
      std::ranges::count(weight_grads, back.weight, &LinkBlock::weight) != 1)
    return none;
  const auto links = std::ranges::find(weight_grads, back.weight, &LinkBlock::weight);
  if (!is_dense(*links) || links->target != back.source || links->targets != back.sources ||
      links->sources != back.targets)
    return none;
  const int source = links->source;
  weight_grads.erase(links);
  return source;
}

WeightGradPlan::WeightGradPlan(Backend& backend, const PassOp& pass_op, const std::vector<LinkBlock>& link_blocks,
                               std::int64_t units, Tables& tables) {
  const Tuning& tuning = backend.tuning();
  const auto fills_a_tile = [&](const LinkBlock& links) {
    return pass_op.placement.lanes == Lanes::samples && !is_sparse(links) &&
           (is_windowed(links) || (std::min(links.targets, links.sources) >= tuning.min_tiled_side &&
                                   tables.link_count(links) >= tuning.min_tiled_links));
  };
  // With one launch for large blocks, small dense ones are cheaper in it than in a launch of their own.
  const bool any_tiled = std::ranges::any_of(link_blocks, fills_a_tile);
  const bool few_units = units * pass_op.placement.columns <= tuning.max_merged_columns;
  std::vector<WeightGradTiling> large;
  std::vector<LinkBlock> rest;
  std::int64_t steps = 0;
  for (const LinkBlock& links : link_blocks) {
    if (uses_blas(backend, pass_op, links, units)) {
      blas_blocks.push_back(links);
    } else if (fills_a_tile(links) ||
               (any_tiled && few_units && is_dense(links) && links.targets <= tuning.max_merged_targets)) {
      large.push_back({links, tables.geometry(links), divide_up<int>(links.sources, GRAD_TILE)});
      steps += tile_count(large.back()) * steps_of(large.back().geometry, pass_op.placement.columns);
    } else {
      rest.push_back(links);
      max_small_links =
          std::max<std::int64_t>(max_small_links, std::int64_t{tables.geometry(links).channels} * links.sources);
      if (is_sparse(links)) max_small_links = std::max(max_small_links, tables.link_count(links));
    }
  }

  const auto steps_each = divide_up<std::int64_t>(
      steps * units, std::int64_t{backend.info().multiprocessors} * tuning.gradient_blocks_per_sm);
  tiling = {static_cast<int>(tables.words().size()), static_cast<int>(large.size())};
  for (WeightGradTiling& one : large) {
    const std::int64_t all = steps_of(one.geometry, pass_op.placement.columns);
    one.parts = static_cast<int>(divide_up(all, steps_each));
    one.steps = static_cast<int>(divide_up<std::int64_t>(all, one.parts));
    one.first_block = std::exchange(tile_blocks, tile_blocks + tile_count(one) * one.parts);
    one.first_reduce_block = reduce_blocks;
    one.first_part = parts;
    if (one.parts > 1) {
      reduce_blocks += tile_count(one) * GRAD_TILE;
      parts += tile_count(one) * one.parts;
    }
    tables.add_struct(one);
  }
  small = {static_cast<int>(tables.words().size()), static_cast<int>(rest.size())};
  for (const LinkBlock& links : rest) tables.add_struct(links);
}

}  // namespace fascicle::gpu
