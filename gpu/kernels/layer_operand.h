// Where fused layers keep activations: the slots, their paired copy, and the current layer's operand in shared memory.

#ifndef FASCICLE_KERNELS_LAYER_OPERAND_H
#define FASCICLE_KERNELS_LAYER_OPERAND_H

#include "gpu/kernels/warpgroup.h"

#if FUSED_LAYERS

enum { THREADS = COLUMNS * THREADS_PER_COLUMN, OPERAND_BATCH = 4 };
enum { SOURCES_IN_A_LINE = LAYERS_IN_BF16 ? 2 : 1 };  // of the operand in shared memory

DEVICE GLOBAL float* block_slots(const ThreadContext* ctx, int slot) {
  return unit_slots(ctx->launch_info, ctx->scratch, ctx->unit, slot, false) + ctx->first_column;
}
DEVICE GLOBAL float4* paired_slots(const ThreadContext* ctx, int slot) {
  return (GLOBAL float4*)unit_slots(ctx->launch_info, ctx->scratch, ctx->unit, slot, true) + ctx->first_column / 8;
}

// The first of the samples that a vec4 of a tile stands for. A thread has two neighbouring vec4s, and in this order
// each of its accesses to the slots covers whole sectors together with its neighbours'. The paired slots need no order.
DEVICE int first_sample_of(int vec4) { return 4 * (vec4 / 8 * 8 + vec4 % 2 * 4 + vec4 % 8 / 2); }

DEVICE float4 paired_samples(const float* eight) {
  float pairs[4];
  FOR_UNROLLED(c, 4) pairs[c] = pair_of(eight[2 * c], eight[2 * c + 1]);
  return to_float4(pairs);
}

// Where four samples of an even source go in the operand. The offsets of sources that are multiples of TILE_K, and of
// vec4s that have no bit in common, add up. So a thread computes one address, and the rest are constants.
DEVICE int operand_offset(unsigned source, unsigned vec4) {
#if WARPGROUPS
  return core_position(source, vec4);
#else
  return source / SOURCES_IN_A_LINE * PITCH + 4 * vec4;
#endif
}

// Writes four samples of an even source and of the next. Of the sources from `end` on, those that complete a step of
// the product are written as zeros.
DEVICE void set_operand(SHARED float* to, int source, int end, bool may_end, const float* even, const float* odd) {
  if (may_end && source >= (end + TILE_K - 1) / TILE_K * TILE_K) return;
  float values[8];
  FOR_UNROLLED(c, 8) values[c] = may_end && source + c / 4 >= end ? 0.0F : (c < 4 ? even : odd)[c % 4];
#if WARPGROUPS
  FOR_UNROLLED(n, 4) to[n % 2 * CORE_FLOATS + n / 2 * 4] = pair_of(values[2 * n], values[2 * n + 1]);
#else
  FOR_UNROLLED(c, LAYERS_IN_BF16 ? 4 : 0) values[c] = pair_of(values[c], values[4 + c]);
  *(SHARED float4*)to = to_float4(values);
  if (!LAYERS_IN_BF16) *(SHARED float4*)(to + PITCH) = to_float4(values + 4);
#endif
}

// Fills the operand with the chunk of a layer's sources from `first` on. A thread asks for several before it waits.
DEVICE void load_operand(const ThreadContext* ctx, LinkBlock links, int chunk, int first) {
  const int vec4 = ctx->thread % COLUMNS / 32 * 8 + ctx->thread % 8;
  const int apart = 8 * THREADS_PER_COLUMN;
  const int batch = imin((chunk + apart - 1) / apart, OPERAND_BATCH);
  GLOBAL const float* const from = block_slots(ctx, links.source) + first_sample_of(vec4);
  _Pragma("unroll 1") for (int done = 0; done < chunk; done += batch * apart) {
    const int source = done + ctx->thread / COLUMNS * 8 + ctx->thread / 8 % 4 * 2;
    float values[8 * OPERAND_BATCH];
    FOR_UNROLLED(n, 2 * batch) {
      const int slot = imin(first + source + n / 2 * apart + n % 2, links.sources - 1);
      from_float4(*(GLOBAL const float4*)(from + slot * ctx->col.pitch), values + 4 * n);
    }
    SHARED float* const to = ctx->operand + operand_offset(source, vec4);
    FOR_UNROLLED(n, batch)
      set_operand(to + operand_offset(n * apart, 0), source + n * apart, imin(chunk, links.sources - first), true,
                  values + 8 * n, values + 8 * n + 4);
  }
  publish_operand();
  SYNC_THREADS();
}

// Copies slots to the paired slots. The units share that work for the inputs that they share.
DEVICE void pair_slots(const ThreadContext* ctx, int first_slot, int count) {
  const bool shared = first_slot < ctx->launch_info.shared_slots;
  const int units = shared ? GRID_DIM(0) / (ctx->launch_info.columns / COLUMNS) : 1;
  const int part = ctx->thread % (COLUMNS / 8);
  for (int i = ctx->thread / (COLUMNS / 8) * units + (shared ? ctx->unit : 0); i < count;
       i += 8 * THREADS_PER_COLUMN * units) {
    float values[8];
    FOR_UNROLLED(n, 2)
      from_float4(*(GLOBAL const float4*)(block_slots(ctx, first_slot + i) + first_sample_of(2 * part + n)),
                  values + 4 * n);
    paired_slots(ctx, first_slot + i)[part] = paired_samples(values);
  }
}

#endif
#endif
