// A contraction over many samples, for links that are sparse or too few for a tiled kernel:
//
//   Y[t][n] = epilogue(bias[t] + reduce_k term(W[t][k], X[k][n]))
//
// for a target t, a source k and a sample n. It handles every reduction but the pools. A thread owns one target for
// four neighbouring samples, which it loads as a float4.

#ifndef FASCICLE_KERNELS_CONTRACT_VEC4_H
#define FASCICLE_KERNELS_CONTRACT_VEC4_H

#include "gpu/kernels/epilogue_vec4.h"
#include "gpu/kernels/thread_context.h"

DEVICE void reduce_links_vec4(Column col, LinkBlock links, int op, int t, float* sums) {
  const int first = first_link(col, links, t);
  const int end = first_link(col, links, t + 1);
  FOR_UNROLLED(c, 4) sums[c] = first < end ? contract_identity(op) : 0.0F;
  _Pragma("unroll 2") for (int j = first; j < end; ++j) {
    const Link link = link_at(col, links, t, j);
    const float weight = op == CONTRACT_UNWEIGHTED ? 1.0F : weight_at(col, link.weight);
    float x[4];
    from_float4(*vec4_at(col, link.source), x);
    FOR_UNROLLED(c, 4) sums[c] = contract_combine(op, sums[c], contract_term(op, weight, x[c]));
  }
  FOR_UNROLLED(c, 4) sums[c] = contract_finish(op, sums[c]);
}

// As a constant, this lets the compiler drop the arithmetic for the activations' derivatives.
DEVICE Contraction without_derivatives(Contraction contraction) {
  contraction.derivatives = -1;
  return contraction;
}

// A block covers `width` float4s of samples by BLOCK_DIM / width targets. The grid is (units x blocks of samples,
// blocks of targets), and loops over the targets that are left. Unless `rounded` is 0, the results also go to a copy in
// bfloat16, which begins so many half slots into the unit.
KERNEL(256, 5)
contract_vec4_kernel(PassArgs args, LaunchInfo launch_info, Contraction contraction, int width, int rounded,
                     ARRAY_PARAMS) {
  grid_launch_dependents();
  const int blocks = (launch_info.columns / 4 + width - 1) / width;
  const int vec4 = BLOCK_IDX(0) % blocks * width + THREAD_IDX % width;
  const Column col = vec4_column(args, launch_info, BLOCK_IDX(0) / blocks, vec4, scratch, tables, v0);
  grid_dependency_wait();
  if (vec4 >= launch_info.columns / 4) return;
  for (int t = (BLOCK_IDX(1) * BLOCK_DIM + THREAD_IDX) / width; t < contraction.links.targets;
       t += GRID_DIM(1) * BLOCK_DIM / width) {
    float sums[4];
    switch (contraction.op) {  // the common ones as constants, since telling them apart costs more than a link
      case CONTRACT_SUM: reduce_links_vec4(col, contraction.links, CONTRACT_SUM, t, sums); break;
      case CONTRACT_UNWEIGHTED: reduce_links_vec4(col, contraction.links, CONTRACT_UNWEIGHTED, t, sums); break;
      case CONTRACT_MIN: reduce_links_vec4(col, contraction.links, CONTRACT_MIN, t, sums); break;
      default: reduce_links_vec4(col, contraction.links, contraction.op, t, sums);
    }
    const float bias = bias_of(col, contraction, t);
    FOR_UNROLLED(c, 4) sums[c] += bias;
    if (contraction.derivatives < 0) {
      apply_epilogue_vec4(col, without_derivatives(contraction), t, sums, true);
    } else {
      apply_epilogue_vec4(col, contraction, t, sums, true);
    }
    if (rounded > 0) store_rounded_vec4(col, 4 * vec4, rounded + t, sums);
  }
}

#endif
