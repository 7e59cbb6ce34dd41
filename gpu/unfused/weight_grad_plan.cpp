#include "gpu/unfused/weight_grad_plan.hpp"

#include <algorithm>
#include <utility>

namespace fascicle::gpu {
namespace {

using namespace engine;

bool is_bias(const Pass& pass, const LinkBlock& links) { return links.source == pass.one; }

/// With the weights of a dense block contiguous along the product's rows, so that its epilogue is coalesced.
GradientProduct gradient_product(const LinkBlock& links, int bias, const Tables& tables, const Layout& weights) {
  const bool transposed = is_dense(links) && links.source_stride != 1 && links.sources > 1;
  const LinkBlock oriented = transposed ? dense_block(links.source, links.sources, links.target, links.targets,
                                                      links.weight, links.source_stride, links.target_stride)
                                        : links;
  const int channels = tables.geometry(links).channels;
  return {.links = oriented,
          .transposed = transposed ? 1 : 0,
          .aligned = has_rows_along_k(oriented, tables, weights) &&
                             ((oriented.weight | oriented.target_stride | oriented.sources | weights.length) % 4 == 0)
                         ? 1
                         : 0,
          .bias = bias,
          .sum_count = channels * links.sources + (bias == none ? 0 : channels),
          .rule = none};
}

/// Completes the products, and puts the longest first: the short ones then fill the SMs that it leaves idle as it ends.
void choose_tiles(std::vector<WeightGradPlan::Tiled>& products, const PassOp& pass_op, std::int64_t units,
                  const Tables& tables, const ProductShapes& product_shapes, const CostModel& model) {
  const auto size_of = [&](const GradientProduct& product) {
    ProductSize size = gradient_size(tables, product.links, pass_op.args.weights, pass_op.placement, units);
    if (product.transposed != 0) size.line_share = 0;  // overlapping tiles would both update a bias
    return size;
  };
  for (auto& [product, choice] : products) choice = choose_gradient_tile(size_of(product), model);
  std::ranges::stable_sort(products, std::greater{},
                           [](const WeightGradPlan::Tiled& each) { return each.choice.clocks; });
  for (auto& [product, choice] : products) {
    const ProductSize size = size_of(product);
    // A kernel with another tile needs another split of shared memory and L1 cache, and slows the one that it overlaps.
    const TileChoice& longest = products.front().choice;
    const TileChoice alike = choose_gradient_tile(size, model, &longest.tile);
    if (!size.windowed && alike.parts == 1 && alike.clocks < model.tuning.minor_gradient_share * longest.clocks)
      choice = alike;
    product.shape = product_shapes.of(product.links, tables, pass_op.placement.columns, size, choice.tile);
    product.overlap = choice.overlap;
    product.shape.tiles_across = divisor_of(tiles_across(size.columns, choice.tile, choice.overlap));
    product.chunks = static_cast<int>(divide_up<std::int64_t>(size.terms, choice.tile.terms));
    product.chunks_each = divide_up(product.chunks, choice.parts);
    product.parts = divisor_of(divide_up(product.chunks, product.chunks_each));
  }
}

}  // namespace

bool uses_blas(Backend& backend, const PassOp& pass_op, const LinkBlock& links) {
  return suits_blas(links, pass_op.args, pass_op.placement, backend.tuning()) && backend.has_blas();
}

bool is_gradient_product(const PassOp& pass_op, const LinkBlock& links, const Tuning& tuning) {
  const Pass& pass = *pass_op.pass;
  const auto large = [&](const LinkBlock& one) {
    return is_windowed(one) || (is_dense(one) && std::min(one.targets, one.sources) >= tuning.min_tiled_side &&
                                pass.tables.link_count(one) >= tuning.min_tiled_links);
  };
  if (pass_op.placement.lanes != Lanes::samples || is_sparse(links)) return false;
  // All small blocks can share one launch, but then the optimizer needs a launch of its own.
  return large(links) || pass_op.placement.bf16 ||
         (std::cmp_less_equal(pass.weight_grads.size(), 2 * tuning.max_small_tiled_gradients) &&
          std::ranges::any_of(pass.weight_grads, large) &&
          std::ranges::none_of(pass.weight_grads, [](const LinkBlock& one) { return is_sparse(one); }));
}

bool updates_in_epilogue(Backend& backend, const PassOp& pass_op) {
  const PassArgs& args = pass_op.args;
  const Pass& pass = *pass_op.pass;
  if (pass_op.placement.fused || pass_op.update.empty() || args.repeats > 1 || args.sequence_length > 1 ||
      !pass.forward.empty() || args.minibatch > pass_op.placement.columns || pass.has_loss())
    return false;
#define FASCICLE_IS_RULE(name, states) || rule == name##_rule
  const int rule = pass_op.update.back().rule;
  return (false FASCICLE_EPILOGUE_RULES(FASCICLE_IS_RULE)) && weight_grad_rounds(pass.weight_grads).size() == 1 &&
         std::all_of(pass_op.update.begin(), pass_op.update.end() - 1,
                     [](const RuleArgs& earlier) { return is_instance_rule(earlier.rule); }) &&
         std::ranges::all_of(pass.weight_grads, [&](const LinkBlock& links) {
           return is_gradient_product(pass_op, links, backend.tuning()) && !uses_blas(backend, pass_op, links);
         });
}

int fuse_sgd_into_backward(const PassOp& pass_op, const Contraction& contraction,
                           std::vector<LinkBlock>& weight_grads) {
  const LinkBlock& back = contraction.links;
  const PassArgs& args = pass_op.args;

  if (args.sgd_in_place == 0 || args.distance_grads != 0 || args.sequence_length > 1 ||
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
                               std::int64_t units, Tables& tables, ProductShapes& product_shapes) {
  const Pass& pass = *pass_op.pass;
  const CostModel model(backend.info(), backend.tuning());
  const auto is_tiled = [&](const LinkBlock& links) {
    return is_gradient_product(pass_op, links, model.tuning) && !uses_blas(backend, pass_op, links);
  };
  // Each bias goes with one block of weights into the same channels, if there is a tiled one.
  std::vector<LinkBlock> left = link_blocks;
  std::ranges::stable_partition(left, [&](const LinkBlock& links) { return !is_bias(pass, links); });
  std::vector<LinkBlock> rest;
  for (std::size_t i = 0; i < left.size(); ++i) {
    const LinkBlock links = left[i];
    if (uses_blas(backend, pass_op, links)) {
      blas_blocks.push_back(links);
      continue;
    }
    if (!is_tiled(links)) {
      rest.push_back(links);
      max_small_links =
          std::max(max_small_links, is_sparse(links) ? tables.link_count(links)
                                                     : std::int64_t{tables.geometry(links).channels} * links.sources);
      continue;
    }
    const auto own_bias =
        std::find_if(left.begin() + static_cast<std::ptrdiff_t>(i) + 1, left.end(), [&](const LinkBlock& other) {
          return is_bias(pass, other) && other.target == links.target && other.targets == links.targets &&
                 tables.geometry(other).channels == tables.geometry(links).channels;
        });
    GradientProduct product =
        gradient_product(links, own_bias == left.end() ? none : own_bias->weight, tables, pass_op.args.weights);
    if (own_bias != left.end()) left.erase(own_bias);
    product_shapes.add(links, tables);

    if (!pass_op.update.empty()) {
      product.rule = pass_op.update.back().rule;
      product.masked = pass_op.update.back().masked;
    }
    tiled.push_back({product});
  }
  choose_tiles(tiled, pass_op, units, tables, product_shapes, model);
  for (const Tiled& each : tiled) {
    if (const int parts = each.product.parts.value; parts > 1)
      split_floats = std::max(split_floats, std::int64_t{parts} * each.product.sum_count);
  }
  small = {static_cast<int>(tables.words().size()), static_cast<int>(rest.size())};
  for (const LinkBlock& links : rest) tables.add_struct(links);
}

}  // namespace fascicle::gpu
