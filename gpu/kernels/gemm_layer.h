// A dense layer or a convolution over many samples, forward or backward:
//
//   Y[pixel][t][n] = epilogue(bias[t] + sum_k W[t][k] X[source of link k at that pixel][n])
//
// for a target channel t, a link k and a sample n; a dense layer has one pixel. The product's rows are the channels and
// its columns are the samples of one pixel after another. A thread block computes one block tile for one instance, or
// for several that are stacked because they have the same X.

#ifndef FASCICLE_KERNELS_GEMM_LAYER_H
#define FASCICLE_KERNELS_GEMM_LAYER_H

#include "gpu/kernels/gemm.h"
#include "gpu/kernels/layer_epilogue.h"

// The weights of a convolution whose links are not evenly spaced in memory, as in a reversed window.
DEVICE void copy_window_weights(BlockTile tile, SHARED float* chunk, LayerProduct step, GLOBAL const float* weights,
                                int interleave, GLOBAL const int* tables, int first_channel, int first_link) {
  const LinkBlock links = step.contraction.links;
  const int t = first_channel + VEC4_X(tile.rows);
  EACH_LINE(n, line, tile.terms, tile.rows) {
    const int position = window_link(tables, step.shape, first_link + line).weight + t * links.target_stride;
    SHARED float* const to = chunk + line * (tile.rows + 4) + VEC4_X(tile.rows);
    GLOBAL const float* const from = weights + (size_t)position * interleave;
    const int valid = first_link + line < links.sources ? step.shape.geometry.channels - t : 0;
    if (step.aligned) copy_vec4_async(to, from, valid > 0);
    _Pragma("unroll 1") for (int c = 0; !step.aligned && c < 4; ++c)
        copy_float_async(to + c, from + (size_t)c * links.target_stride * interleave, c < valid);
  }
}

// Points a copy of the weights at the rows of several instances. The lines that the threads copy at once are whole
// instances, so a thread stays with one channel.
DEVICE void stack_weights(BlockTile tile, MatrixCopy* copy, LayerProduct step, int weights_each) {
  const int line = (unsigned)THREAD_IDX / (tile.terms / 4);
  const int instance = line >> step.stack_shift;
  const int channel = line - (instance << step.stack_shift);
  copy->from += instance * weights_each + (channel - line) * step.contraction.links.target_stride;
  copy->line_step = (4 * GEMM_THREADS / tile.terms >> step.stack_shift) * weights_each;
  if (channel >= step.shape.geometry.channels) copy->rows_left = 0;
}

// The main loop of a dense layer with aligned weights, free of the branches that other operands need.
DEVICE void multiply_matrices(BlockTile tile, SHARED float* shared, MatrixCopy left, MatrixCopy right,
                              bool weights_along_k, int chunks, bool has_work, float* sums) {
  left.along_k = weights_along_k;
  PIPELINE(
      0, chunks,
      {
        copy_matrix_chunk(&left, left_chunk(tile, shared, stage), tile.rows, tile.terms, true);
        copy_matrix_chunk(&right, right_chunk(tile, shared, stage), tile.columns, tile.terms, true);
      },
      if (has_work) multiply_chunk(tile, shared, stage, weights_along_k, false, sums))
}

// The links that a tile must visit: `chunks` chunks from `first` on, with a `gap` after every `length` links.
typedef struct {
  int first;
  int chunks;
  int length;
  int gap;
} LinkRuns;

// The offsets [first, end) along one axis of a window that reach a source from any of the targets `low` to `high`.
typedef struct {
  int first;
  int end;
} OffsetRange;

DEVICE OffsetRange offsets_inside(bool reversed, int low, int high, int size, int stride, int padding, int sources) {
  const OffsetRange range = {imax(reversed ? low + padding + 1 - sources : padding - high * stride, 0),
                             imin(reversed ? high + padding + 1 : sources + padding - low * stride, size)};
  const OffsetRange all = {0, size};
  return reversed && stride > 1 ? all : range;
}

// Leaves out the window's rows that lie in the padding for all of the tile's pixels. It leaves out such columns too, if
// they are whole chunks and the weights are found through the table.
DEVICE LinkRuns links_outside_padding(BlockTile tile, LayerProduct step, int first_vec4, bool pooled) {
  const ConvGeometry s = step.shape.geometry;
  const int links = step.contraction.links.sources;
  LinkRuns runs = {0, (links + tile.terms - 1) / tile.terms, links, 0};
  if (pooled || (s.reversed | s.padding_down | s.padding_across) == 0) return runs;
  int top = quotient(first_vec4, step.shape.vec4s);
  int bottom = imin(quotient(first_vec4 + tile.columns / 4 - 1, step.shape.vec4s), s.rows * s.columns - 1);
  const int left = divide(&top, step.shape.pixels);
  const int right = divide(&bottom, step.shape.pixels);
  const OffsetRange down =
      offsets_inside(s.reversed, top, bottom, s.height, s.stride_down, s.padding_down, s.source_rows);
  const int row = s.width * s.source_channels;
  runs.first = down.first * row / tile.terms * tile.terms;
  runs.chunks = (down.end * row - runs.first + tile.terms - 1) / tile.terms;
  if (top != bottom || step.weights_along_k || s.source_channels % tile.terms != 0) return runs;
  const OffsetRange across =
      offsets_inside(s.reversed, left, right, s.width, s.stride_across, s.padding_across, s.source_columns);
  runs.first += across.first * s.source_channels;
  runs.length = imax(across.end - across.first, 0) * s.source_channels;
  runs.gap = row - runs.length;
  runs.chunks = (down.end - down.first) * runs.length / tile.terms;
  return runs;
}

DEVICE void run_layer_product(BlockTile tile, SHARED float* shared, PassArgs args, LaunchInfo launch_info,
                              LayerProduct step, ARRAY_PARAMS) {
  const LinkBlock links = step.contraction.links;
  const ConvGeometry s = step.shape.geometry;
  const bool windowed = step.shape.window_links >= 0;
  const int samples = launch_info.columns;
  const int interleave = args.weights.interleave;
  const bool pooled = is_pooled(tile, step);
  grid_launch_dependents();
  int unit = BLOCK_IDX(0);
  const int first_row = divide(&unit, step.shape.tiles_down) * tile.rows;
  const int first_vec4 = divide(&unit, step.shape.tiles_across) * (tile.columns / 4);
  unit += first_row >> step.stack_shift;
  const int first_channel = first_row & ((1 << step.stack_shift) - 1);
  const int rows_left = step.rows - first_row;
  const PixelSamples at = pixel_samples(step.shape, first_vec4 + VEC4_X(tile.columns) / 4, pooled);
  GLOBAL const float* const weights = v0 + element_at(args.weights, launch_info.first_unit + unit, links.weight);
  GLOBAL const float* const sources = unit_slots(launch_info, scratch, unit, links.source, false);

  const LinkRuns runs = links_outside_padding(tile, step, first_vec4, pooled);
  const int first_link = runs.first;
  MatrixCopy left = matrix_copy(
      weights + (size_t)(first_channel * links.target_stride + first_link * links.source_stride) * interleave,
      links.target_stride * interleave, links.source_stride * interleave, rows_left, links.sources - first_link,
      step.weights_along_k, tile.rows, tile.terms);
  if (step.stack_shift != NOT_STACKED) stack_weights(tile, &left, step, args.weights.length);
  MatrixCopy right = matrix_copy(sources + 4 * first_vec4, 1, samples, samples - 4 * first_vec4, links.sources, false,
                                 tile.columns, tile.terms);
  const WarpOrigin origin = warp_origin(tile);
  const bool has_work = origin.row < rows_left && first_vec4 + origin.column / 4 < s.rows * s.columns * (samples / 4);

  float sums[8 * 8];
  FOR_UNROLLED(i, tile.warp.rows * tile.warp.columns) sums[i] = 0;
  // Only the tiles that large dense layers take get main loops of their own, because each adds to the compile time.
  const bool plain = tile.rows == tile.columns && !windowed && step.aligned;
  grid_dependency_wait();
  const float bias = row_bias(tile, args, launch_info, step, unit, first_row, v0);
  if (plain && step.weights_along_k) {
    multiply_matrices(tile, shared, left, right, true, runs.chunks, has_work, sums);
  } else if (plain) {
    multiply_matrices(tile, shared, left, right, false, runs.chunks, has_work, sums);
  } else {
    int link = runs.first;
    int run_end = runs.first + runs.length;
    PIPELINE(
        0, runs.chunks,
        {
          if (windowed && !step.weights_along_k) {
            copy_window_weights(tile, left_chunk(tile, shared, stage), step, weights, interleave, tables, first_channel,
                                link);
          } else {
            copy_matrix_chunk(&left, left_chunk(tile, shared, stage), tile.rows, tile.terms, step.aligned);
          }
          if (windowed) {
            EACH_LINE(n, line, tile.terms, tile.columns) {
              copy_through_window(right_chunk(tile, shared, stage) + line * (tile.columns + 4) + VEC4_X(tile.columns),
                                  sources, samples, s, at, window_link(tables, step.shape, link + line));
            }
          } else {
            copy_matrix_chunk(&right, right_chunk(tile, shared, stage), tile.columns, tile.terms, true);
          }
          link += tile.terms;
          if (link == run_end) {
            link += runs.gap;
            run_end = link + runs.length;
          }
        },
        {
          if (has_work && step.weights_along_k) multiply_chunk(tile, shared, stage, true, false, sums);
          if (has_work && !step.weights_along_k) multiply_chunk(tile, shared, stage, false, false, sums);
        })
  }

  finish_layer_tile(tile, shared, args, launch_info, step, unit, first_row,
                    first_vec4 + epilogue_column(tile, pooled) / 4, sums, bias, ARRAY_ARGS);
}

#endif
