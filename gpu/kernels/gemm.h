// What the two tiled kernels of the groups schedule share. A thread block of 256 computes one block tile of a product.
// Chunks of both operands pass through shared memory, several in flight where the device copies asynchronously. The
// sums then go through shared memory too, so that the epilogue reads and writes global memory along its rows.

#ifndef FASCICLE_KERNELS_GEMM_H
#define FASCICLE_KERNELS_GEMM_H

#include "gpu/kernels/tile.h"

#define GEMM_STAGES (ASYNC_COPIES ? ASYNC_GEMM_STAGES : 1)

// All fields are compile-time constants.
typedef struct {
  WarpTile warp;
  int rows;
  int columns;
  int terms;  // in a chunk; each TILE_K of them have warps of their own, whose sums are added at the end
} BlockTile;

DEVICE int warps_across(BlockTile tile) { return tile.columns / (4 * tile.warp.columns); }
DEVICE int warps_down(BlockTile tile) { return tile.rows / (8 * tile.warp.rows); }

// Where a warp's tile begins within the block tile and the chunk.
typedef struct {
  int row;
  int column;
  int term;
} WarpOrigin;

DEVICE WarpOrigin warp_origin(BlockTile tile) {
  const int warp = (unsigned)THREAD_IDX / 32;
  const WarpOrigin origin = {warp / warps_across(tile) % warps_down(tile) * 8 * tile.warp.rows,
                             warp % warps_across(tile) * 4 * tile.warp.columns,
                             tile.terms == TILE_K ? 0 : warp / warps_across(tile) / warps_down(tile) * TILE_K};
  return origin;
}

DEVICE SHARED float* left_chunk(BlockTile tile, SHARED float* shared, int stage) {
  return shared + stage * GEMM_STAGE_FLOATS(tile.rows, tile.columns, tile.terms);
}
DEVICE SHARED float* right_chunk(BlockTile tile, SHARED float* shared, int stage) {
  return left_chunk(tile, shared, stage) + (tile.rows + 4) * (tile.terms + 4);
}

// The threads share a matrix of `lines` x `length` floats four at a time. A thread always has the same `x`.
#define VEC4_X(length) ((int)((unsigned)THREAD_IDX % ((length) / 4) * 4))
#define EACH_LINE(n, line, lines, length)                                                             \
  FOR_UNROLLED(n, ((lines) * (length) / 4 + GEMM_THREADS - 1) / GEMM_THREADS)                         \
    for (int line = (int)((unsigned)THREAD_IDX / ((length) / 4)) + n * (4 * GEMM_THREADS / (length)), \
             once = (lines) * (length) >= 4 * GEMM_THREADS || line < (lines);                         \
         once; once = 0)

// A thread's share of copying an operand that is a plain matrix, chunk after chunk.
typedef struct {
  GLOBAL const float* from;  // its first vec4 of the next chunk
  int line_step;             // to its next vec4 of the same chunk
  int chunk_step;
  int element_step;  // within a vec4
  int to;            // from the chunk's start in shared memory
  int rows_left;     // of the operand, from its first vec4 on
  int terms_left;
  bool along_k;
} MatrixCopy;

// Element [i][k] of the `rows` x `terms` that are left of the operand is at first[i * row_step + k * term_step].
DEVICE MatrixCopy matrix_copy(GLOBAL const float* first, int row_step, int term_step, int rows, int terms, bool along_k,
                              int tile_rows, int tile_terms) {
  const int x = along_k ? VEC4_X(tile_terms) : VEC4_X(tile_rows);
  const int line = along_k ? (unsigned)THREAD_IDX / (tile_terms / 4) : (unsigned)THREAD_IDX / (tile_rows / 4);
  const int row = along_k ? line : x;
  const int term = along_k ? x : line;
  const MatrixCopy copy = {
      first + (size_t)row * row_step + (size_t)term * term_step,
      along_k ? 4 * GEMM_THREADS / tile_terms * row_step : 4 * GEMM_THREADS / tile_rows * term_step,
      tile_terms * term_step,
      along_k ? term_step : row_step,
      line * ((along_k ? tile_terms : tile_rows) + 4) + x,
      rows - row,
      terms - term,
      along_k};
  return copy;
}

// Copies a chunk to shared memory, with zeros where the operand has ended, and moves on to the next.
DEVICE void copy_matrix_chunk(MatrixCopy* copy, SHARED float* chunk, int tile_rows, int tile_terms, bool aligned) {
  const int vec4s = tile_rows * tile_terms / 4;
  const bool along_k = copy->along_k;
  FOR_UNROLLED(n, (vec4s + GEMM_THREADS - 1) / GEMM_THREADS) {
    if (vec4s < GEMM_THREADS && THREAD_IDX >= vec4s) continue;
    const int rows = copy->rows_left - (along_k ? n * 4 * GEMM_THREADS / tile_terms : 0);
    const int terms = copy->terms_left - (along_k ? 0 : n * 4 * GEMM_THREADS / tile_rows);
    SHARED float* const to =
        chunk + copy->to +
        n * (4 * GEMM_THREADS + (along_k ? 16 * GEMM_THREADS / tile_terms : 16 * GEMM_THREADS / tile_rows));
    GLOBAL const float* from = copy->from + (size_t)n * (unsigned)copy->line_step;
    if (aligned) {
      copy_vec4_async(to, from, imin(rows, terms) > 0);
      continue;
    }
    const int valid = (along_k ? rows : terms) <= 0 ? 0 : along_k ? terms : rows;
    _Pragma("unroll 1") for (int c = 0; c < 4; ++c, from += copy->element_step)
        copy_float_async(to + c, from, c < valid);
  }
  copy->from += (unsigned)copy->chunk_step;
  copy->terms_left -= tile_terms;
}

// Runs `copy` for each chunk, and `multiply` once that has arrived. Both see `chunk` and its `stage` in shared memory.
#define PIPELINE(first_chunk, end_chunk, copy, multiply)                                            \
  for (int current = (first_chunk) + 1 - GEMM_STAGES, next = 0; current < (end_chunk); ++current) { \
    wait_for_copies();                                                                              \
    SYNC_THREADS();                                                                                 \
    if (current + GEMM_STAGES - 1 < (end_chunk)) {                                                  \
      const int chunk = current + GEMM_STAGES - 1;                                                  \
      const int stage = next;                                                                       \
      (void)chunk;                                                                                  \
      copy;                                                                                         \
    }                                                                                               \
    commit_copies();                                                                                \
    next = next + 1 == GEMM_STAGES ? 0 : next + 1;                                                  \
    if (GEMM_STAGES == 1) SYNC_THREADS();                                                           \
    if (current >= (first_chunk)) {                                                                 \
      const int stage = next;                                                                       \
      multiply;                                                                                     \
    }                                                                                               \
  }

DEVICE void multiply_chunk(BlockTile tile, SHARED float* shared, int stage, bool left_along_k, bool right_along_k,
                           float* sums) {
  const WarpOrigin origin = warp_origin(tile);
  const TileOperands in = {left_chunk(tile, shared, stage),
                           {(left_along_k ? tile.terms : tile.rows) + 4, left_along_k, true, origin.row, 0},
                           right_chunk(tile, shared, stage),
                           {(right_along_k ? tile.terms : tile.columns) + 4, right_along_k, true, origin.column, 0}};
  multiply_step(tile.warp, in, (unsigned)THREAD_IDX % 32, origin.term, TILE_K, sums);
}

// With little shared memory, the sums go through it a band of rows at a time.
DEVICE int band_rows(BlockTile tile) { return GEMM_BAND_ROWS(tile.rows, GEMM_STAGES); }

// Leaves the rows of the band from `first` on in shared memory, as [warps along k][row][tile.columns + 4].
// The padding after a row gets the `row_value` of the thread with that row's number.
DEVICE void spill_band(BlockTile tile, SHARED float* shared, int first, bool left_along_k, bool right_along_k,
                       const float* sums, float row_value) {
  const WarpOrigin origin = warp_origin(tile);
  const int lane = (unsigned)THREAD_IDX % 32;
  SYNC_THREADS();
  if ((unsigned)(THREAD_IDX - first) < (unsigned)band_rows(tile))
    shared[(THREAD_IDX - first) * (tile.columns + 4) + tile.columns] = row_value;
  FOR_UNROLLED(i, tile.warp.rows) {
    const int row = origin.row + tile_row(tile.warp, left_along_k, lane, i) - first;
    if (band_rows(tile) < tile.rows && (row < 0 || row >= band_rows(tile))) continue;
    SHARED float* const to =
        shared + (origin.term / TILE_K * band_rows(tile) + row) * (tile.columns + 4) + origin.column;
    FOR_UNROLLED(j, tile.warp.columns) {
      SHARED float* const at = to + tile_column(tile.warp, right_along_k, lane, j);
      if (right_along_k) *at = sums[i * tile.warp.columns + j];
      if (!right_along_k && j % 4 == 0) *(SHARED float4*)at = to_float4(sums + i * tile.warp.columns + j);
    }
  }
  SYNC_THREADS();
}

// values[c] = the spilled sum at [row][column + c] for c < width, with the warps' parts added in order.
DEVICE void spilled_sums(BlockTile tile, SHARED const float* shared, int row, int column, int width, float* values) {
  FOR_UNROLLED(part, tile.terms / TILE_K) {
    float more[4];
    load_right_vector(shared + (part * band_rows(tile) + row) * (tile.columns + 4) + column, width, more);
    FOR_UNROLLED(c, width) values[c] = part == 0 ? more[c] : values[c] + more[c];
  }
}

DEVICE int quotient(int number, Divisor divisor) {
  return (int)((umul_hi(number, divisor.multiplier) + number) >> divisor.shift);
}

// Returns the remainder, and leaves the quotient in `number`.
DEVICE int divide(int* number, Divisor divisor) {
  const int whole = *number;
  *number = quotient(whole, divisor);
  return whole - *number * divisor.value;
}

// A convolution is an implicit GEMM over the links of one pixel. The tables hold this for each of them.
typedef struct {
  int down;  // from the window's origin to the link's source
  int across;
  int slot;    // likewise
  int weight;  // from the target channel's first
} WindowLink;

DEVICE WindowLink window_link(GLOBAL const int* tables, ProductShape shape, int k) {
  const int4 words = ((GLOBAL const int4*)(tables + shape.window_links))[k];
  const WindowLink link = {words.x, words.y, words.z, words.w};
  return link;
}

// Four neighbouring samples at one pixel of the targets, and the origin of that pixel's window among the sources.
typedef struct {
  int pixel;  // of the pool, in a pooled product
  int sample;
  bool exists;
  int down;
  int across;
  int slot;
} PixelSamples;

DEVICE PixelSamples pixel_samples(ProductShape shape, int vec4, bool pooled) {
  const ConvGeometry s = shape.geometry;
  PixelSamples at;
  at.pixel = pooled ? vec4 >> 5 << 3 | (vec4 & 7) : vec4;
  at.sample = 4 * divide(&at.pixel, shape.vec4s);
  int row = at.pixel;
  int column = divide(&row, shape.pixels);
  if (pooled) {
    row = 2 * row + (vec4 >> 4 & 1);
    column = 2 * column + (vec4 >> 3 & 1);
  }
  at.exists = row < s.rows;
  at.down = s.reversed ? row + s.padding_down : row * s.stride_down - s.padding_down;
  at.across = s.reversed ? column + s.padding_across : column * s.stride_across - s.padding_across;
  int phase_down = 0;
  int phase_across = 0;
  if (s.reversed && (s.stride_down | s.stride_across) != 1) {
    phase_down = at.down % s.stride_down * shape.phase_down;
    phase_across = at.across % s.stride_across * shape.phase_across;
    at.down /= s.stride_down;
    at.across /= s.stride_across;
  }
  at.slot = (at.down * s.source_columns + at.across) * s.source_channels;
  at.down = at.exists ? at.down - phase_down : NO_SOURCE;
  at.across -= phase_across;
  return at;
}

// Copies what a link reads for those samples, or zeros where it lies in the padding.
DEVICE void copy_through_window(SHARED float* to, GLOBAL const float* sources, int samples, ConvGeometry s,
                                PixelSamples at, WindowLink link) {
  const bool inside = (unsigned)at.down + (unsigned)link.down < (unsigned)s.source_rows &&
                      (unsigned)(at.across + link.across) < (unsigned)s.source_columns;
  copy_reused_vec4_async(to, sources + at.sample + (size_t)(unsigned)(at.slot + link.slot) * (unsigned)samples, inside);
}

// The activations of one of the units in the scratch. Inputs that all instances share are loaded for the first alone.
DEVICE GLOBAL float* unit_slots(LaunchInfo launch_info, GLOBAL float* scratch, int unit, int slot) {
  return scratch + launch_info.slots +
         ((size_t)(slot < launch_info.shared_slots ? 0 : unit) * launch_info.slot_count + slot) * launch_info.columns;
}

#endif
