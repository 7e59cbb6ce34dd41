#include "gpu/unfused/weight_grad_plan.hpp"

#include <algorithm>

namespace fascicle::gpu {
namespace {

using namespace engine;

std::int64_t steps_of(const Sliding& s, int columns) {
  return divide_up<std::int64_t>(std::int64_t{s.rows} * s.columns * columns, SHEET_STEP);
}

int sheet_count(const Sheets& one) { return divide_up<int>(one.sliding.channels, SHEET) * one.across; }

}  // namespace

bool is_product(Backend& backend, const Sweep& sweep, const Block& block, std::int64_t units) {
  return sweep.placement.lanes == Lanes::samples && sweep.job.weights.interleave == 1 && is_dense(block) &&
         std::min(block.targets, block.sources) >= backend.tuning().least_blas_side &&
         backend.multiplies(static_cast<double>(units) * block.targets * block.sources * sweep.placement.columns);
}

int take_over_outer(const Sweep& sweep, const Fold& fold, std::vector<Block>& outer) {
  const Block& back = fold.block;
  const Job& job = sweep.job;

  if (job.descends == 0 || job.pulls != 0 || job.length > 1 || sweep.placement.lanes != Lanes::neurons) return none;
  if (fold.fold != FOLD_SUM || !is_dense(back) || std::ranges::count(outer, back.weight, &Block::weight) != 1)
    return none;
  const auto block = std::ranges::find(outer, back.weight, &Block::weight);
  if (!is_dense(*block) || block->target != back.source || block->targets != back.sources ||
      block->sources != back.targets)
    return none;
  const int source = block->source;
  outer.erase(block);
  return source;
}

OuterPlan::OuterPlan(Backend& backend, const Sweep& sweep, const std::vector<Block>& blocks, std::int64_t units,
                     Tables& tables) {
  const Tuning& tuning = backend.tuning();
  const auto fills_a_sheet = [&](const Block& block) {
    return sweep.placement.lanes == Lanes::samples && !is_listed(block) &&
           (is_windowed(block) || (std::min(block.targets, block.sources) >= tuning.least_tiled_side &&
                                   tables.link_count(block) >= tuning.least_tiled_links));
  };
  // With one launch for large blocks, small dense ones are cheaper in it than in a launch of their own.
  const bool any_sheet = std::ranges::any_of(blocks, fills_a_sheet);
  const bool few_units = units * sweep.placement.columns <= tuning.most_merged_columns;
  std::vector<Sheets> large;
  std::vector<Block> rest;
  std::int64_t steps = 0;
  for (const Block& block : blocks) {
    if (is_product(backend, sweep, block, units)) {
      products.push_back(block);
    } else if (fills_a_sheet(block) ||
               (any_sheet && few_units && is_dense(block) && block.targets <= tuning.most_merged_targets)) {
      large.push_back({block, tables.sliding(block), divide_up<int>(block.sources, SHEET)});
      steps += sheet_count(large.back()) * steps_of(large.back().sliding, sweep.placement.columns);
    } else {
      rest.push_back(block);
      most_small_links =
          std::max<std::int64_t>(most_small_links, std::int64_t{tables.sliding(block).channels} * block.sources);
      if (is_listed(block)) most_small_links = std::max(most_small_links, tables.link_count(block));
    }
  }

  const auto steps_each =
      divide_up<std::int64_t>(steps * units, std::int64_t{backend.info().units} * tuning.gradient_blocks_per_sm);
  sheets = {static_cast<int>(tables.words().size()), static_cast<int>(large.size())};
  for (Sheets& one : large) {
    const std::int64_t all = steps_of(one.sliding, sweep.placement.columns);
    one.parts = static_cast<int>(divide_up(all, steps_each));
    one.steps = static_cast<int>(divide_up<std::int64_t>(all, one.parts));
    one.first_group = std::exchange(sheet_groups, sheet_groups + sheet_count(one) * one.parts);
    one.first_total = total_groups;
    one.first_part = parts;
    if (one.parts > 1) {
      total_groups += sheet_count(one) * SHEET;
      parts += sheet_count(one) * one.parts;
    }
    tables.add_struct(one);
  }
  small = {static_cast<int>(tables.words().size()), static_cast<int>(rest.size())};
  for (const Block& block : rest) tables.add_struct(block);
}

}  // namespace fascicle::gpu
