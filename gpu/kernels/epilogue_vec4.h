// The epilogue of one target for four neighbouring samples.

#ifndef FASCICLE_KERNELS_EPILOGUE_VEC4_H
#define FASCICLE_KERNELS_EPILOGUE_VEC4_H

#include "gpu/kernels/bf16.h"
#include "gpu/kernels/contract.h"

#if !defined(LANES) || TILED || FUSED_LAYERS

DEVICE SLOT_SPACE float4* vec4_at(Column col, int slot) {
  return (SLOT_SPACE float4*)(col.slots + (Offset)slot * col.pitch);
}

// The loop has one copy of the activations' code. It always works on element 0 and rotates the arrays, because a
// variable index would move them from registers to memory.
DEVICE void activate_looped(ActivationFn function, float* values, float* derivatives) {
  _Pragma("unroll 1") for (int c = 0; c < 4; ++c) {
    const Dual result = apply_activation(function, values[0]);
    FOR_UNROLLED(i, 3) {
      values[i] = values[i + 1];
      derivatives[i] = derivatives[i + 1];
    }
    values[3] = result.y;
    derivatives[3] = result.derivative;
  }
}

#define FASCICLE_AS_VEC4_CASE(name, parameters)             \
  case name##_kind:                                         \
    if (!(ACTIVATIONS_USED >> name##_kind & 1U)) break;     \
    FOR_UNROLLED(c, 4) {                                    \
      const Dual result = name##_at(values[c], function.p); \
      values[c] = result.y;                                 \
      derivatives[c] = result.derivative;                   \
    }                                                       \
    return;

// An unrolled activation is three times as fast, but four times the code. So only the most common ones are unrolled,
// unless `unroll_all` is set.
DEVICE void activate_vec4(ActivationFn function, float* values, float* derivatives, bool unroll_all) {
  if (function.limit < 0 && unroll_all) {
    switch (function.kind) { FASCICLE_ACTIVATIONS(FASCICLE_AS_VEC4_CASE) }
  } else if (function.limit < 0) {
    switch (function.kind) {
      FASCICLE_AS_VEC4_CASE(linear, "")
      FASCICLE_AS_VEC4_CASE(relu, "")
      FASCICLE_AS_VEC4_CASE(sigmoid, "")
      FASCICLE_AS_VEC4_CASE(tanh, "")
    }
  }
  activate_looped(function, values, derivatives);
}

// All of the epilogue but storing the result, which is left in `sums`.
DEVICE void finish_sums_vec4(Column col, Contraction contraction, int t, float* sums, bool unroll_all) {
  float stored[4] = {0, 0, 0, 0};
  if (contraction.accumulate) {
    from_float4(*vec4_at(col, contraction.links.target + t), stored);
    FOR_UNROLLED(c, 4) sums[c] += stored[c];
  }
  if (contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE) {
    from_float4(*vec4_at(col, contraction.derivatives + t), stored);
    FOR_UNROLLED(c, 4) sums[c] *= derivative_from(contraction.function, stored[c]);
  }
  if (contraction.epilogue == EPILOGUE_ACTIVATE) {
    activate_vec4(function_at(col, contraction, t), sums, stored, unroll_all);
    if (contraction.derivatives >= 0) *vec4_at(col, contraction.derivatives + t) = to_float4(stored);
  }
}

DEVICE void apply_epilogue_vec4(Column col, Contraction contraction, int t, float* sums, bool unroll_all) {
  finish_sums_vec4(col, contraction, t, sums, unroll_all);
  *vec4_at(col, contraction.links.target + t) = to_float4(sums);
}

#endif

#ifndef LANES

// The first of the four columns [4 * vec4, 4 * vec4 + 4) of a unit in the scratch buffer.
DEVICE Column vec4_column(PassArgs args, LaunchInfo launch_info, int unit, int vec4, GLOBAL float* scratch,
                          GLOBAL const int* tables, GLOBAL float* weights) {
  const Column col = {
      scratch + launch_info.slots + (size_t)unit * launch_info.slot_count * launch_info.columns + vec4 * 4,
      weights + element_at(args.weights, launch_info.first_unit + unit, 0), tables, launch_info.columns,
      args.weights.interleave};
  return col;
}

// Stores the values of such columns, from `sample` on, in the BLAS's copy in bfloat16.
DEVICE void store_rounded_vec4(Column col, int sample, int half_slot, const float* values) {
  const float2 pairs = {pair_of(values[0], values[1]), pair_of(values[2], values[3])};
  *(GLOBAL float2*)(col.slots - sample / 2 + (size_t)half_slot * (col.pitch / 2)) = pairs;
}

DEVICE float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return contract_combine(CONTRACT_MAX, a, b);
#endif
}

// A 2 x 2 max pool in a product's epilogue takes its four pixels in order, and then is finished.
typedef struct {
  float largest[4];
  float argmax[4];
} RunningPool;

DEVICE void add_to_pool(RunningPool* running, Contraction pool, int offset, const float* values) {
  FOR_UNROLLED(c, 4) {
    const float largest = running->largest[c];
    if (pool.argmax >= 0) running->argmax[c] = offset == 0 || largest < values[c] ? (float)offset : running->argmax[c];
    running->largest[c] = offset == 0 ? values[c] : max_or_nan(largest, values[c]);
  }
}

DEVICE void finish_pool(Column col, RunningPool* running, Contraction pool, int t, int channel) {
  if (pool.argmax >= 0) *vec4_at(col, pool.argmax + t) = to_float4(running->argmax);
  if (pool.bias >= 0)
    FOR_UNROLLED(c, 4) running->largest[c] += bias_of(col, pool, channel);
  apply_epilogue_vec4(col, pool, t, running->largest, false);
}

// Takes deltas back through such a pool. Each goes to the pixel that the pool chose, and 0 to the other three. The
// first of them is the slot `corner`.
DEVICE void unpool_vec4(Column col, int corner, int pixel_slots, int row_slots, const float* deltas,
                        const float* argmax) {
  FOR_UNROLLED(offset, 4) {
    float chosen[4];
    FOR_UNROLLED(c, 4) chosen[c] = argmax[c] == (float)offset ? deltas[c] : 0.0F;
    *vec4_at(col, corner + offset / 2 * row_slots + offset % 2 * pixel_slots) = to_float4(chosen);
  }
}

#endif
#endif
