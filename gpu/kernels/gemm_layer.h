// A dense layer or a convolution over many samples, forward or backward:
//
//   Y[pixel][t][n] = epilogue(bias[t] + sum_k W[t][k] X[source of link k at that pixel][n])
//
// for a target channel t, a link k and a sample n; a dense layer has one pixel. The product's rows are the channels and
// its columns are the samples of one pixel after another. A thread block computes one block tile for one instance.

#ifndef FASCICLE_KERNELS_GEMM_LAYER_H
#define FASCICLE_KERNELS_GEMM_LAYER_H

#include "gpu/kernels/contract_vec4.h"
#include "gpu/kernels/gemm.h"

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

// The epilogue of a band of `lines` channels, the first of which is `first_channel` and has the target `first_target`.
// A thread takes the same four samples of every few lines.
#define EACH_BAND_LINE(line) \
  for (int line = (unsigned)THREAD_IDX / (tile.columns / 4); line < lines; line += 4 * GEMM_THREADS / tile.columns)

DEVICE void finish_line(BlockTile tile, SHARED const float* shared, Column col, Contraction contraction, int line,
                        int first_channel, int first_target) {
  float sums[4];
  spilled_sums(tile, shared, line, VEC4_X(tile.columns), 4, sums);
  const float bias = bias_of(col, contraction, first_channel + line);
  FOR_UNROLLED(c, 4) sums[c] += bias;
  apply_epilogue_vec4(col, contraction, first_target + line, sums, false);
}

// With all else constant, the loop keeps only one activation's code.
DEVICE void activate_band(BlockTile tile, SHARED const float* shared, Column col, Contraction contraction, int kind,
                          int lines, int first_channel, int first_target) {
  contraction.function.kind = kind;
  contraction.epilogue = EPILOGUE_ACTIVATE;
  contraction.function.limit = contraction.functions = contraction.derivatives = -1;
  contraction.accumulate = 0;
  _Pragma("unroll 2") EACH_BAND_LINE(line)
      finish_line(tile, shared, col, contraction, line, first_channel, first_target);
}

// The derivatives of several lines are asked for together.
DEVICE void scale_band_by_derivatives(BlockTile tile, SHARED const float* shared, Column col, Contraction contraction,
                                      int lines, int first_target) {
  const int apart = 4 * GEMM_THREADS / tile.columns;
  const int batch = imin(4, (band_rows(tile) + apart - 1) / apart);
  _Pragma("unroll 1") for (int first = (unsigned)THREAD_IDX / (tile.columns / 4); first < lines;
                           first += batch * apart) {
    float stored[4 * 4];
    FOR_UNROLLED(n, batch)
      from_float4(*vec4_at(col, contraction.derivatives + first_target + imin(first + n * apart, lines - 1)),
                  stored + 4 * n);
    FOR_UNROLLED(n, batch) {
      if (first + n * apart >= lines) continue;
      float sums[4];
      spilled_sums(tile, shared, first + n * apart, VEC4_X(tile.columns), 4, sums);
      FOR_UNROLLED(c, 4) sums[c] *= derivative_from(contraction.function, stored[4 * n + c]);
      *vec4_at(col, contraction.links.target + first_target + first + n * apart) = to_float4(sums);
    }
  }
}

DEVICE void finish_layer_band(BlockTile tile, SHARED const float* shared, Column col, Contraction contraction,
                              int lines, int first_channel, int first_target) {
  const bool plain = contraction.epilogue == EPILOGUE_ACTIVATE && !contraction.accumulate &&
                     (contraction.functions & contraction.derivatives) < 0 && contraction.function.limit < 0;
  const int kind = contraction.function.kind;
  if (plain && kind == relu_kind) {
    activate_band(tile, shared, col, contraction, relu_kind, lines, first_channel, first_target);
  } else if (plain && kind == sigmoid_kind) {
    activate_band(tile, shared, col, contraction, sigmoid_kind, lines, first_channel, first_target);
  } else if (plain && kind == tanh_kind) {
    activate_band(tile, shared, col, contraction, tanh_kind, lines, first_channel, first_target);
  } else if (contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE && !contraction.accumulate) {
    scale_band_by_derivatives(tile, shared, col, contraction, lines, first_target);
  } else {
    _Pragma("unroll 1") EACH_BAND_LINE(line)
        finish_line(tile, shared, col, contraction, line, first_channel, first_target);
  }
}

DEVICE void run_layer_product(BlockTile tile, SHARED float* shared, PassArgs args, LaunchInfo launch_info,
                              LayerProduct step, ARRAY_PARAMS) {
  const LinkBlock links = step.contraction.links;
  const ConvGeometry s = step.shape.geometry;
  const bool windowed = step.shape.window_links >= 0;
  const int samples = launch_info.columns;
  const int interleave = args.weights.interleave;
  int unit = BLOCK_IDX(0);
  const int first_channel = divide(&unit, step.shape.tiles_down) * tile.rows;
  const int first_vec4 = divide(&unit, step.shape.tiles_across) * (tile.columns / 4);
  const PixelSamples at = pixel_samples(step.shape, first_vec4 + VEC4_X(tile.columns) / 4);
  const Column col = vec4_column(args, launch_info, unit, at.sample / 4, scratch, tables, v0);
  GLOBAL const float* const weights = col.weights + (size_t)links.weight * interleave;
  GLOBAL const float* const sources = unit_slots(launch_info, scratch, unit, links.source);

  // Rows of the window that lie in the padding for all of the tile's pixels are skipped.
  int first_chunk = 0;
  int end_link = links.sources;
  if (s.reversed ? s.stride_down == 1 : s.padding_down > 0) {
    const int last_vec4 = first_vec4 + tile.columns / 4 - 1;
    const int top = quotient(quotient(first_vec4, step.shape.vec4s), step.shape.pixels);
    const int bottom = imin(quotient(quotient(last_vec4, step.shape.vec4s), step.shape.pixels), s.rows - 1);
    const int first_row =
        s.reversed ? top + s.padding_down + 1 - s.source_rows : s.padding_down - bottom * s.stride_down;
    const int end_row = s.reversed ? bottom + s.padding_down + 1 : s.source_rows + s.padding_down - top * s.stride_down;
    first_chunk = imax(first_row, 0) * s.width * s.source_channels / tile.terms;
    end_link = imin(end_row, s.height) * s.width * s.source_channels;
  }
  const int first_link = first_chunk * tile.terms;
  MatrixCopy left = matrix_copy(
      weights + (size_t)(first_channel * links.target_stride + first_link * links.source_stride) * interleave,
      links.target_stride * interleave, links.source_stride * interleave, s.channels - first_channel,
      links.sources - first_link, step.weights_along_k, tile.rows, tile.terms);
  MatrixCopy right = matrix_copy(sources + 4 * first_vec4, 1, samples, samples - 4 * first_vec4, links.sources, false,
                                 tile.columns, tile.terms);
  const WarpOrigin origin = warp_origin(tile);
  const bool has_work =
      first_channel + origin.row < s.channels && first_vec4 + origin.column / 4 < s.rows * s.columns * (samples / 4);

  float sums[8 * 8];
  FOR_UNROLLED(i, tile.warp.rows * tile.warp.columns) sums[i] = 0;
  grid_dependency_wait();
  PIPELINE(
      first_chunk, (end_link + tile.terms - 1) / tile.terms,
      {
        if (windowed && !step.weights_along_k) {
          copy_window_weights(tile, left_chunk(tile, shared, stage), step, weights, interleave, tables, first_channel,
                              chunk * tile.terms);
        } else {
          copy_matrix_chunk(&left, left_chunk(tile, shared, stage), tile.rows, tile.terms, step.aligned);
        }
        if (windowed) {
          EACH_LINE(n, line, tile.terms, tile.columns) {
            copy_through_window(right_chunk(tile, shared, stage) + line * (tile.columns + 4) + VEC4_X(tile.columns),
                                sources, samples, s, at, window_link(tables, step.shape, chunk * tile.terms + line));
          }
        } else {
          copy_matrix_chunk(&right, right_chunk(tile, shared, stage), tile.columns, tile.terms, true);
        }
      },
      {
        if (has_work && step.weights_along_k) multiply_chunk(tile, shared, stage, true, false, sums);
        if (has_work && !step.weights_along_k) multiply_chunk(tile, shared, stage, false, false, sums);
      })

  _Pragma("unroll 1") for (int band = 0; band < tile.rows; band += band_rows(tile)) {
    spill_band(tile, shared, band, step.weights_along_k, false, sums);
    const int first = first_channel + band;
    finish_layer_band(tile, shared, col, step.contraction, at.exists ? imin(band_rows(tile), s.channels - first) : 0,
                      first, at.pixel * s.channels + first);
  }
}

#define LAYER_KERNELS(name, rows, columns, terms, warp_rows, warp_columns, blocks)                                   \
  GEMM_KERNEL(layer_##name##_kernel, LayerProduct, run_layer_product, rows, columns, terms, warp_rows, warp_columns, \
              blocks, false)                                                                                         \
  GEMM_KERNEL(layer_##name##_bf16_kernel, LayerProduct, run_layer_product, rows, columns, terms, warp_rows,          \
              warp_columns, blocks, true)

FASCICLE_BLOCK_TILES(LAYER_KERNELS)

#endif
