// What the tiled kernels of the groups schedule share. A thread block of 256 computes one block tile of a product. Its
// sums then go through shared memory, so that the epilogue reads and writes global memory along its rows.

#ifndef FASCICLE_KERNELS_BLOCK_TILE_H
#define FASCICLE_KERNELS_BLOCK_TILE_H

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

// The threads share a matrix of `lines` x `length` floats four at a time. A thread always has the same `x`.
#define VEC4_X(length) ((int)((unsigned)THREAD_IDX % ((length) / 4) * 4))
#define EACH_LINE(n, line, lines, length)                                                             \
  FOR_UNROLLED(n, ((lines) * (length) / 4 + GEMM_THREADS - 1) / GEMM_THREADS)                         \
    for (int line = (int)((unsigned)THREAD_IDX / ((length) / 4)) + n * (4 * GEMM_THREADS / (length)), \
             once = (lines) * (length) >= 4 * GEMM_THREADS || line < (lines);                         \
         once; once = 0)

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

#endif
