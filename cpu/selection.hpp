// The operations on swarms, in plain loops.
#pragma once

#include "engine/ir/program.hpp"

namespace fascicle::cpu {

void select_leaders(const engine::SelectOp& select_op);

constexpr int moments_piece = 256;  ///< positions

/// One swarm's sums at up to `moments_piece` positions from `start` on. It adds the particles in their order.
void add_up_moments(const engine::MomentsOp& moments_op, int swarm, int start);

void keep_best(const engine::BestOp& best_op, const float* fitness);

}  // namespace fascicle::cpu
