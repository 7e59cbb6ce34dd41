#include "engine/ir/placement.hpp"

#include <algorithm>

namespace fascicle::engine {

LinkMix link_mix(const Plan& plan) {
  std::size_t dense = 0;
  std::size_t widest = 0;
  for (const LinkGroup& group : plan.summary.groups) {
    dense += group.dense_links;
    widest = std::max(widest, group.dense_links);
  }
  return {.mostly_sparse = 2 * dense < plan.summary.links, .max_dense_links = widest};
}

int mixed_slice_size(const PassArgs& args, int wanted_units) {
  constexpr int whole_microbatches = 256;  // a multiple of the samples that any device takes at once
  constexpr int longest_sum = 1 << 16;     // samples; a longer sum in float32 loses accuracy
  const int slices = std::max(divide_up(wanted_units, args.weights.instances), args.minibatch / longest_sum);
  return round_up(divide_up(args.minibatch, slices), whole_microbatches);
}

std::string name_of(Lanes lanes) {
  return lanes == Lanes::instances ? "instances" : lanes == Lanes::samples ? "samples" : "neurons";
}

}  // namespace fascicle::engine
