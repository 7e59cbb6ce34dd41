// The main loop of a GEMM. Chunks of both operands pass through shared memory, with several in flight where the device
// copies asynchronously.

#ifndef FASCICLE_KERNELS_GEMM_H
#define FASCICLE_KERNELS_GEMM_H

#include "gpu/kernels/block_tile.h"

DEVICE SHARED float* left_chunk(BlockTile tile, SHARED float* shared, int stage) {
  return shared + stage * GEMM_STAGE_FLOATS(tile.rows, tile.columns, tile.terms);
}
DEVICE SHARED float* right_chunk(BlockTile tile, SHARED float* shared, int stage) {
  return left_chunk(tile, shared, stage) + (tile.rows + 4) * (tile.terms + 4);
}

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

// The same for a chunk whose floats each hold two terms, which are contiguous in both operands.
DEVICE void multiply_paired_chunk(BlockTile tile, SHARED float* shared, int stage, float* sums) {
  const WarpOrigin origin = warp_origin(tile);
  const TileOperands in = {left_chunk(tile, shared, stage),
                           {tile.terms + 4, true, true, origin.row, 0, true},
                           right_chunk(tile, shared, stage),
                           {tile.terms + 4, true, true, origin.column, 0, true}};
  UNROLL_ON_GPU for (int k = 0; k < 2 * TILE_K; k += TILE_K)
      multiply_step(tile.warp, in, (unsigned)THREAD_IDX % 32, 2 * origin.term + k, TILE_K, sums);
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

// Copies what a link reads for those samples, or zeros where it lies in the padding.
DEVICE void copy_through_window(SHARED float* to, GLOBAL const float* sources, int samples, ConvGeometry s,
                                PixelSamples at, WindowLink link) {
  const bool inside = (unsigned)at.down + (unsigned)link.down < (unsigned)s.source_rows &&
                      (unsigned)(at.across + link.across) < (unsigned)s.source_columns;
  copy_vec4_async(to, sources + at.sample + (size_t)(unsigned)(at.slot + link.slot) * (unsigned)samples, inside);
}

#endif
