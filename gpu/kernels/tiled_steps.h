// The steps of a fused kernel that stand on the tile product. A thread block holds the activations of MICROBATCH
// samples of one instance in shared memory, as [slot][sample], and its warps take the tiles of each product in turn.

#ifndef FASCICLE_KERNELS_TILED_STEPS_H
#define FASCICLE_KERNELS_TILED_STEPS_H

#include "gpu/kernels/epilogue_vec4.h"
#include "gpu/kernels/moves.h"
#include "gpu/kernels/tile.h"

#if TILED

enum { WARPS = COLUMNS * THREADS_PER_COLUMN / 32, MAX_PREFETCHED_WEIGHTS = 16384 };

#if defined(ON_GPU) || defined(__CUDACC__)
#define UNROLL_THIN _Pragma("unroll 32")
#else
#define UNROLL_THIN _Pragma("unroll 1")
#endif

// The floats of padding that one matrix, from `first` on, puts ahead of a position in the kernel's copy of the weights.
DEVICE int padding_before(int position, int first, int rows, int length, int pitch, int lead) {
  return position < first ? 0 : lead + imin((int)((unsigned)(position - first) / length), rows) * (pitch - length);
}

DEVICE OperandLayout operand_layout(int pitch, bool along_k, bool aligned, int first, int size, int tile_size) {
  const OperandLayout layout = {pitch, along_k, aligned, first, size % tile_size == 0 ? 0 : size};
  return layout;
}

// Rounded weights are best read eight at a time, which are a thread's terms of two steps. Returns the terms that it has
// added.
DEVICE int multiply_double_steps(WarpTile tile, TileOperands in, int lane, int terms, float* sums) {
#if STREAMS_BF16 && TENSOR_CORES
  _Pragma("unroll 2") for (int k = 0; k + 2 * TILE_K <= terms; k += 2 * TILE_K) {
    float left[2][4 * 8];
    FOR_UNROLLED(i, tile.rows) {
      int row = in.left_layout.first + tile_row(tile, true, lane, i);
      if (in.left_layout.end > 0) row = imin(row, in.left_layout.end - 1);
      float pairs[4];
      from_float4(((const float4*)(in.left + row * in.left_layout.pitch + k))[lane % 4], pairs);
      FOR_UNROLLED(c, 8) left[c / 4][4 * i + c % 4] = half_of(pairs[c / 2], c % 2);
    }
    FOR_UNROLLED(step, 2) {
      TileOperands here = in;  // moved so that the thread's four terms begin at 8 * (lane % 4) + 4 * step
      here.right += (k + 4 * step + 4 * (lane % 4)) * PITCH;
      multiply_fragment(tile, here, lane, 0, TILE_K, left[step], sums);
    }
  }
  return terms / (2 * TILE_K) * 2 * TILE_K;
#else
  return 0;
#endif
}

DEVICE void multiply_tile(WarpTile tile, TileOperands in, int lane, int first, int terms, float* sums) {
  // Unrolling keeps loads in flight: far ahead for weights in global memory, and a little for shared memory.
#if STREAMS_WEIGHTS
  _Pragma("unroll 4")
#elif defined(ON_GPU) || defined(__CUDACC__)
  _Pragma("unroll 2")
#else
  _Pragma("unroll 1")
#endif
      for (int k = first; k + TILE_K <= terms; k += TILE_K) multiply_step(tile, in, lane, k, TILE_K, sums);
  if (terms % TILE_K != 0) multiply_step(tile, in, lane, terms / TILE_K * TILE_K, terms % TILE_K, sums);
}

#if STREAMS_WEIGHTS
// Asks for a small network's weights all at once, so that only its first layer waits for the device's memory.
DEVICE void prefetch_weights(const ThreadContext* ctx) {
  const int bytes = ctx->args.weights.length * (int)sizeof *PRODUCT_WEIGHTS(ctx);
  if (ctx->args.weights.length > MAX_PREFETCHED_WEIGHTS) return;
  for (int i = ctx->thread * 128; i < bytes; i += 32 * WARPS * 128)
    prefetch_l2((GLOBAL const char*)PRODUCT_WEIGHTS(ctx) + i);
}
#endif

// slot[i][n] = input i of sample n. A warp reads 8 neighbouring inputs of 4 samples, which are whole sectors in global
// memory and, if the slots are padded, 32 different banks in shared memory.
DEVICE void load_input_tile(const ThreadContext* ctx, Move move) {
  FOR_UNROLLED(round, (8 * MICROBATCH + 32 * WARPS - 1) / (32 * WARPS)) {
    const int column = round * 4 * WARPS + ctx->thread / 8;
    if (column >= MICROBATCH) continue;
    GLOBAL const float* const row = ctx->inputs + sample_in_column(ctx, column).row * ctx->args.inputs;
    _Pragma("unroll 8") for (int first = 0; first < move.count; first += 8) {
      const int i = first + ctx->thread % 8;
      if (i < move.count)
        ctx->tile_slots[(move.slots.first + i) * PITCH + column] = scaled(ctx->col, move.scaling, i, row[i]);
    }
  }
}

// Y[t][n] = epilogue(bias[t] + sum_k W[t][k] X[k][n]) for a target t, a source k and a sample n. The block's weights
// and bias are given by their positions in the kernel's own copy, if it has one.
DEVICE void run_tiled_dense(const ThreadContext* ctx, Contraction contraction, WarpTile tile, int alignment) {
  const LinkBlock links = contraction.links;
  const int lane = ctx->thread % 32;
  const bool along_k = links.source_stride == 1;
  const int across = MICROBATCH / (4 * tile.columns);
  const int tiles = (links.targets + 8 * tile.rows - 1) / (8 * tile.rows) * across;
  _Pragma("unroll 1") for (int done = 0; done < tiles; done += WARPS) {
    const int number = done + ctx->thread / 32;
    if (tiles % WARPS != 0 && number >= tiles) break;
    const int first_target = number / across * 8 * tile.rows;
    const int first_column = number % across * 4 * tile.columns;
    const TileOperands in = {PRODUCT_WEIGHTS(ctx) + links.weight,
                             operand_layout(along_k ? links.target_stride : links.source_stride, along_k,
                                            alignment >= 4, first_target, links.targets, 8 * tile.rows),
                             ctx->tile_slots + links.source * PITCH,
                             operand_layout(PITCH, false, true, first_column, MICROBATCH, 4 * tile.columns)};
    float sums[8 * 8];
    FOR_UNROLLED(i, tile.rows) {
      const int t = imin(first_target + tile_row(tile, along_k, lane, i), links.targets - 1);
      const float bias = contraction.bias < 0 ? 0.0F : ctx->col.weights[contraction.bias + t];
      FOR_UNROLLED(j, tile.columns) sums[i * tile.columns + j] = bias;
    }
    const bool doubles = READS_WEIGHTS_ONCE && along_k && alignment == 8;
    multiply_tile(tile, in, lane, doubles ? multiply_double_steps(tile, in, lane, links.sources, sums) : 0,
                  links.sources, sums);
    Column col = ctx->col;
    // The epilogue's loads all come before the results' stores, so that they overlap.
    FOR_UNROLLED(stores, 2) {
      FOR_UNROLLED(i, tile.rows) {
        const int t = first_target + tile_row(tile, along_k, lane, i);
        if (in.left_layout.end > 0 && t >= links.targets) continue;
        FOR_UNROLLED(vec4, tile.columns / 4) {
          float* const four = sums + i * tile.columns + 4 * vec4;
          col.slots = ctx->tile_slots + first_column + tile_column(tile, false, lane, 4 * vec4);
          if (!stores) finish_sums_vec4(col, contraction, t, four, contraction.functions < 0);
          if (stores) *vec4_at(col, links.target + t) = to_float4(four);
        }
      }
    }
  }
}

// The same in float32 for a layer whose few targets would leave most of a tile empty. A thread takes `each` targets of
// one sample.
DEVICE void run_thin_dense(const ThreadContext* ctx, Contraction contraction, int each) {
  const LinkBlock links = contraction.links;
  TEAM_FOR(ctx->team, part, (links.targets + each - 1) / each) {
    WEIGHT_SPACE const float* rows[MAX_TARGETS];
    float sums[MAX_TARGETS];
    FOR_UNROLLED(j, each) {
      const int t = imin(part * each + j, links.targets - 1);
      rows[j] = ctx->col.weights + links.weight + t * links.target_stride;
      sums[j] = contraction.bias < 0 ? 0.0F : ctx->col.weights[contraction.bias + t];
    }
    UNROLL_THIN for (int k = 0; k < links.sources; ++k) {
      FOR_UNROLLED(j, each) sums[j] += rows[j][k * links.source_stride] * slot_at(ctx->col, links.source + k);
    }
    FOR_UNROLLED(j, each) {
      if (part * each + j < links.targets) apply_epilogue(ctx->col, contraction, part * each + j, sums[j]);
    }
  }
}

#if LEARNS

// Which tiles of a block's weight gradient a warp keeps in registers, through all the samples of an update.
typedef struct {
  WarpTile tile;
  int first_warp;  // has the first tile, so that small blocks go to different warps
  int rounds;      // tiles for each warp
} GradientTiles;

// In a thin tile, each thread has a row of its own and all the columns. It suits biases and small output layers.
DEVICE bool is_thin(WarpTile tile) { return tile.rows == 1; }
DEVICE int tile_height(WarpTile tile) { return is_thin(tile) ? 32 : 8 * tile.rows; }
DEVICE int tile_width(WarpTile tile) { return is_thin(tile) ? tile.columns : 4 * tile.columns; }

#define EACH_GRADIENT_TILE(round, first_target, first_source)                                                       \
  FOR_UNROLLED(round, tiles.rounds)                                                                                 \
    for (int number = round * WARPS + (ctx->thread / 32 + WARPS - tiles.first_warp) % WARPS,                        \
             across = (links.sources + tile_width(tile) - 1) / tile_width(tile),                                    \
             first_target = number / across * tile_height(tile), first_source = number % across * tile_width(tile), \
             once = first_target < links.targets;                                                                   \
         once; once = 0)

// sums[j] += the dot product, over the samples, of the slot `own` with the j-th slot from `others` on.
DEVICE void add_thin_gradient(SHARED const float* own, SHARED const float* others, int columns, float* sums) {
  UNROLL_THIN for (int n = 0; n < MICROBATCH / 4; ++n) {
    FOR_UNROLLED(j, columns)
      sums[j] = dot4(((SHARED const float4*)own)[n], ((SHARED const float4*)(others + j * PITCH))[n], sums[j]);
  }
}

// sums[t][k] += sum_n D[t][n] X[k][n], where D is the deltas of the block's targets and X the activations of its
// sources.
DEVICE void add_tiled_gradient(const ThreadContext* ctx, LinkBlock links, GradientTiles tiles, float* sums) {
  const WarpTile tile = tiles.tile;
  EACH_GRADIENT_TILE(round, first_target, first_source) {
    if (is_thin(tile)) {
      add_thin_gradient(
          ctx->tile_slots + (links.target + imin(first_target + ctx->thread % 32, links.targets - 1)) * PITCH,
          ctx->tile_slots + links.source * PITCH, tile.columns, sums + round * tile.columns);
      continue;
    }
    const TileOperands in = {ctx->tile_slots + links.target * PITCH,
                             operand_layout(PITCH, true, true, first_target, links.targets, 8 * tile.rows),
                             ctx->tile_slots + links.source * PITCH,
                             operand_layout(PITCH, true, true, first_source, links.sources, 4 * tile.columns)};
    multiply_tile(tile, in, ctx->thread % 32, 0, MICROBATCH, sums + round * tile.rows * tile.columns);
  }
}

DEVICE void store_tiled_gradient(const ThreadContext* ctx, LinkBlock links, GradientTiles tiles, const float* sums,
                                 float scale, SHARED float* gradient) {
  const WarpTile tile = tiles.tile;
  EACH_GRADIENT_TILE(round, first_target, first_source) {
    FOR_UNROLLED(i, tile.rows) {
      FOR_UNROLLED(j, tile.columns) {
        const int t = first_target + (is_thin(tile) ? ctx->thread % 32 : tile_row(tile, true, ctx->thread % 32, i));
        const int k = first_source + (is_thin(tile) ? j : tile_column(tile, true, ctx->thread % 32, j));
        if ((links.targets % tile_height(tile) == 0 || t < links.targets) &&
            (links.sources % tile_width(tile) == 0 || k < links.sources)) {
          gradient[links.weight + t * links.target_stride + k * links.source_stride] =
              scale * sums[(round * tile.rows + i) * tile.columns + j];
        }
      }
    }
  }
}

#endif
#endif

#endif
