// The product of a fused layer. Each warp has one tile, and reads its weights from global memory straight into
// registers. The steps come in rounds: while a thread multiplies one round, its weights of the next are on their way.

#ifndef FASCICLE_KERNELS_LAYER_PRODUCT_H
#define FASCICLE_KERNELS_LAYER_PRODUCT_H

#include "gpu/kernels/layer_operand.h"

#if FUSED_LAYERS

enum { MAX_LAYER_SUMS = 64, MAX_ROUND_STEPS = 4 };

// What a thread holds of one layer.
typedef struct {
  float loading[MAX_ROUND_STEPS][4 * 8];  // its weights of the next round
  float arrived[MAX_ROUND_STEPS][4 * 8];  // and of this one
  float sums[MAX_LAYER_SUMS];             // as [group][row][8 samples]
} LayerRegisters;

// A warp's part of a layer.
typedef struct {
  WarpTile shape;  // of one group
  TileOperands in;
  int lane;
  bool exists;
  bool ragged;  // some of the layer's tiles reach beyond its targets
} LayerTile;

DEVICE LayerTile layer_tile(const ThreadContext* ctx, LinkBlock links, FusedLayer layer) {
  const bool along_k = links.source_stride == 1;
  const int warp = warp_of(ctx->thread);
  const int first_target = warp % layer.tiles_down * 8 * layer.rows;
  const int first_column = warp / layer.tiles_down * 32 * layer.groups;
  const bool ragged = layer.tiles_down * 8 * layer.rows > links.targets;
  const LayerTile tile = {{layer.rows, 8, LAYERS_IN_BF16},
                          {PRODUCT_WEIGHTS(ctx) + links.weight,
                           {along_k ? links.target_stride : links.source_stride, along_k, layer.aligned, first_target,
                            ragged ? links.targets : 0},
                           ctx->operand,
                           {PITCH, false, true, first_column, 0, LAYERS_IN_BF16}},
                          ctx->thread % 32,
                          layer.tiles_down * COLUMNS / layer.groups == THREADS || first_column < COLUMNS,
                          ragged};
  return tile;
}

DEVICE int target_of_row(LayerTile tile, int i) {
  return tile.in.left_layout.first + tile_row(tile.shape, tile.in.left_layout.along_k, tile.lane, i);
}

#define EACH_ROW_OF_SUMS(group, i) \
  FOR_UNROLLED(i, layer.rows)      \
    FOR_UNROLLED(group, layer.groups)
DEVICE float* row_of_sums(FusedLayer layer, LayerRegisters* own, int group, int i) {
  return own->sums + (group * layer.rows + i) * 8;
}

#define EACH_STEP(step, count, terms)                 \
  FOR_UNROLLED(step, ((terms) + TILE_K - 1) / TILE_K) \
    for (int count = imin((terms) - step * TILE_K, TILE_K), once = 1; once; once = 0)

// Moving the pointers, and not the indices, leaves each load a constant offset.
DEVICE TileOperands moved_by(TileOperands in, int left_terms, int right_terms, int group) {
  in.left += left_terms * (in.left_layout.along_k ? 1 : in.left_layout.pitch);
#if WARPGROUPS
  in.right += right_terms / 8 * CORE_ROW_FLOATS + (in.right_layout.first / 8 + 4 * group) * CORE_FLOATS;
  in.right_layout.first = 0;
#else
  in.right += right_terms / SOURCES_IN_A_LINE * PITCH + 32 * group;
#endif
  return in;
}

DEVICE void ask_for_weights(WarpTile tile, TileOperands in, int lane, int first, int terms, LayerRegisters* own) {
#if TENSOR_CORES
  EACH_STEP(step, count, on_tensor_cores(tile) ? terms : 0) {
    float* const values = own->loading[step];
    load_left_fragment(tile, moved_by(in, first + step * TILE_K, 0, 0), lane, 0, count, values);
    // Rounded weights stay in their pairs, because taking those apart would wait for them.
    FOR_UNROLLED(i, STREAMS_BF16 ? 2 * tile.rows : 0)
      values[2 * i] = bits_as_float((int)bf16_register(true, values + 2 * i));
  }
#endif
}

// A warp can only wait for all of its loads at once. So it takes a whole round's before it asks for more.
DEVICE void take_weights(WarpTile tile, int terms, LayerRegisters* own) {
  EACH_STEP(step, count, on_tensor_cores(tile) ? terms : 0) {
    FOR_UNROLLED(i, 4 * tile.rows) {
      const float* const two = own->loading[step] + i / 2 * 2;
      own->arrived[step][i] = tile.bf16 ? half_of(STREAMS_BF16 ? two[0] : pair_of(two[0], two[1]), i % 2) : two[i % 2];
    }
  }
}

DEVICE void multiply_round(FusedLayer layer, WarpTile tile, TileOperands in, int lane, int terms, LayerRegisters* own) {
#if WARPGROUPS
  unsigned left[MAX_ROUND_STEPS][2 * 8];
  EACH_STEP(step, count, terms) {
    FOR_UNROLLED(i, 2 * tile.rows) {
      left[step][i] = bf16_register(true, own->arrived[step] + 2 * i);
      asm volatile("" : "+r"(left[step][i]));  // or the compiler might convert it between the products
    }
  }
  begin_warpgroup_products();
  EACH_STEP(step, count, terms) {
    FOR_UNROLLED(half, layer.groups / 2) {
      FOR_UNROLLED(pair, tile.rows / 2) {
        float* const first = row_of_sums(layer, own, 2 * half, 2 * pair);
        add_warpgroup_product(left[step] + 4 * pair, moved_by(in, 0, step * TILE_K, 2 * half).right, first,
                              first + 8 * tile.rows);
      }
    }
  }
  end_warpgroup_products(own->sums, 8 * tile.rows * layer.groups);
#else
  EACH_STEP(step, count, terms) {
    FOR_UNROLLED(group, layer.groups) {
      TileOperands here = moved_by(in, step * TILE_K, step * TILE_K, group);
#if TENSOR_CORES
      if (on_tensor_cores(tile)) {
        multiply_fragment(tile, here, lane, 0, count, own->arrived[step], row_of_sums(layer, own, group, 0));
        continue;
      }
#endif
      multiply_step(tile, here, lane, 0, count, row_of_sums(layer, own, group, 0));
    }
  }
#endif
}

// sums[t][n] = bias[t] + sum_k W[t][k] X[k][n] for a target t, a source k and a sample n. All threads must call it,
// also those of warps that have no tile.
DEVICE void multiply_layer(const ThreadContext* ctx, Contraction contraction, FusedLayer layer, LayerRegisters* own) {
  const LinkBlock links = contraction.links;
  const LayerTile tile = layer_tile(ctx, links, layer);
  const int round = TILE_K * layer.round_steps;
  const int whole = links.sources / round * round;
  const bool chunked = layer.chunk < links.sources;
  float biases[8];
  FOR_UNROLLED(i, layer.rows) {
    const int t = imin(target_of_row(tile, i), links.targets - 1);
    biases[i] = contraction.bias < 0 ? 0.0F : ctx->col.weights[contraction.bias + t];
  }
  if (tile.exists) ask_for_weights(tile.shape, tile.in, tile.lane, 0, imin(round, links.sources), own);
  if (layer.loads_sources && !chunked) load_operand(ctx, links, layer.chunk, 0);
  EACH_ROW_OF_SUMS(group, i) FOR_UNROLLED(c, 8) row_of_sums(layer, own, group, i)[c] = biases[i];
  _Pragma("unroll 1") for (int first = 0; first < whole; first += round) {
    const int in_chunk = chunked ? first % layer.chunk : first;
    if (chunked && in_chunk == 0) {
      SYNC_THREADS();
      load_operand(ctx, links, layer.chunk, first);
    }
    if (tile.exists) {
      take_weights(tile.shape, round, own);
      if (first + round < whole) {
        ask_for_weights(tile.shape, tile.in, tile.lane, first + round, round, own);
      } else {
        ask_for_weights(tile.shape, tile.in, tile.lane, whole, links.sources - whole, own);
      }
      multiply_round(layer, tile.shape, moved_by(tile.in, first, in_chunk, 0), tile.lane, round, own);
    }
    compiler_barrier();  // without a last statement here, NVRTC can lose the pragma and unroll the whole loop
  }
  if (whole == links.sources) return;
  if (chunked && whole % layer.chunk == 0) {
    SYNC_THREADS();
    load_operand(ctx, links, links.sources - whole, whole);
  }
  if (!tile.exists) return;
  take_weights(tile.shape, links.sources - whole, own);
  multiply_round(layer, tile.shape, moved_by(tile.in, whole, whole % layer.chunk, 0), tile.lane, links.sources - whole,
                 own);
}

#endif
#endif
