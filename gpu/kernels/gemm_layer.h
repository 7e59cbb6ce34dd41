// A dense layer or a convolution over many samples, forward or backward:
//
//   Y[pixel][t][n] = epilogue(bias[t] + sum_k W[t][k] X[source of link k at that pixel][n])
//
// for a target channel t, a link k and a sample n; a dense layer has one pixel. The product's rows are the channels and
// its columns are the samples of one pixel after another. A thread block computes one block tile for one instance, or
// for several that are stacked because they have the same X. A 2 x 2 max pool can run in the epilogue, in either
// direction.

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

// The spilled rows of a block tile whose epilogue is due.
typedef struct {
  SHARED const float* sums;
  int first_row;  // of the product, counted from the tile's first instance
  int lines;
  int stack_shift;
  int channels;
  size_t slots_each;  // floats from one stacked instance to the next
  int weights_each;
} Band;

DEVICE int channel_of(Band band, int line) { return (band.first_row + line) & ((1 << band.stack_shift) - 1); }

DEVICE float spilled_bias(BlockTile tile, Band band, int line) {
  return band.sums[line * (tile.columns + 4) + tile.columns];
}

DEVICE Column instance_of(Band band, int line, Column col) {
  const int instance = (band.first_row + line) >> band.stack_shift;
  col.slots += instance * band.slots_each;
  col.weights += instance * band.weights_each;
  return col;
}

// With all else constant, a loop over this contraction keeps only one activation's code.
DEVICE Contraction plainly_activated(Contraction contraction, int kind) {
  contraction.function.kind = kind;
  contraction.epilogue = EPILOGUE_ACTIVATE;
  contraction.function.limit = contraction.functions = contraction.derivatives = -1;
  contraction.accumulate = 0;
  return contraction;
}

// A thread takes the same four samples of every few lines.
#define EACH_BAND_LINE(line, vec4s) \
  for (int line = (unsigned)THREAD_IDX / (vec4s); line < band.lines; line += GEMM_THREADS / (vec4s))

DEVICE void finish_line(BlockTile tile, Band band, Column col, Contraction contraction, int line, int pixel) {
  const int channel = channel_of(band, line);
  if (channel >= band.channels) return;
  col = instance_of(band, line, col);
  float sums[4];
  spilled_sums(tile, band.sums, line, VEC4_X(tile.columns), 4, sums);
  const float bias = spilled_bias(tile, band, line);
  FOR_UNROLLED(c, 4) sums[c] += bias;
  apply_epilogue_vec4(col, contraction, pixel * band.channels + channel, sums, false);
}

DEVICE void activate_band(BlockTile tile, Band band, Column col, Contraction contraction, int kind, int pixel) {
  _Pragma("unroll 2") EACH_BAND_LINE(line, tile.columns / 4)
      finish_line(tile, band, col, plainly_activated(contraction, kind), line, pixel);
}

// The convolution's epilogue at four pixels, and then the pool's. `column` is that of the first of the pixels.
DEVICE void pool_band(BlockTile tile, Band band, Column first, LayerProduct step, Contraction contraction, int column,
                      int pooled_pixel) {
  const int columns = step.shape.geometry.columns;
  const int corner = 2 * pooled_pixel + quotient(pooled_pixel, step.shape.pixels) * columns;
  _Pragma("unroll 1") EACH_BAND_LINE(line, tile.columns / 16) {
    const int channel = channel_of(band, line);
    if (channel >= band.channels) continue;
    const Column col = instance_of(band, line, first);
    const float bias = spilled_bias(tile, band, line);
    float largest[4];
    float argmax[4] = {0, 0, 0, 0};
    FOR_UNROLLED(c, 4) largest[c] = contract_identity(CONTRACT_MAX);
    _Pragma("unroll 1") for (int offset = 0; offset < 4; ++offset) {
      float sums[4];
      float unused[4] = {0, 0, 0, 0};
      spilled_sums(tile, band.sums, line, column + 32 * offset, 4, sums);
      FOR_UNROLLED(c, 4) sums[c] += bias;
      activate_vec4(contraction.function, sums, unused, false);
      if (step.stores_unpooled) {
        const int pixel = corner + offset / 2 * columns + offset % 2;
        *vec4_at(col, contraction.links.target + pixel * band.channels + channel) = to_float4(sums);
      }
      if (step.pool.argmax >= 0)
        FOR_UNROLLED(c, 4) argmax[c] = largest[c] < sums[c] ? (float)offset : argmax[c];
      FOR_UNROLLED(c, 4) largest[c] = contract_combine(CONTRACT_MAX, largest[c], sums[c]);
    }
    const int t = pooled_pixel * band.channels + channel;
    if (step.pool.argmax >= 0) *vec4_at(col, step.pool.argmax + t) = to_float4(argmax);
    if (step.pool.bias >= 0)
      FOR_UNROLLED(c, 4) largest[c] += bias_of(col, step.pool, channel);
    apply_epilogue_vec4(col, step.pool, t, largest, false);
  }
}

// The derivatives of several lines are asked for together.
DEVICE void scale_band_by_derivatives(BlockTile tile, SHARED const float* shared, Column col, Contraction contraction,
                                      int lines, int first_target) {
  const int apart = 4 * GEMM_THREADS / tile.columns;
  const int batch = imin(8, (band_rows(tile) + apart - 1) / apart);
  _Pragma("unroll 1") for (int first = (unsigned)THREAD_IDX / (tile.columns / 4); first < lines;
                           first += batch * apart) {
    float stored[4 * 8];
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

// Multiplies a pool's deltas by their derivatives. Each then goes to the pixel that the pool chose, and 0 to the other
// three.
DEVICE void unpool_band(BlockTile tile, Band band, Column col, LayerProduct step, int first_target) {
  const int channels = step.pool_channels.value;
  const int larger_row = 2 * step.pool_columns.value * channels;
  _Pragma("unroll 2") EACH_BAND_LINE(line, tile.columns / 4) {
    const int t = first_target + line;
    float stored[4], argmax[4], deltas[4];
    from_float4(*vec4_at(col, step.contraction.derivatives + t), stored);
    from_float4(*vec4_at(col, step.pool.argmax + t), argmax);
    spilled_sums(tile, band.sums, line, VEC4_X(tile.columns), 4, deltas);
    FOR_UNROLLED(c, 4) deltas[c] *= derivative_from(step.contraction.function, stored[c]);
    const int pixel = quotient(t, step.pool_channels);
    const int corner = step.pool.links.target + t + pixel * channels + quotient(pixel, step.pool_columns) * larger_row;
    FOR_UNROLLED(offset, 4) {
      float chosen[4];
      FOR_UNROLLED(c, 4) chosen[c] = argmax[c] == (float)offset ? deltas[c] : 0.0F;
      *vec4_at(col, corner + offset / 2 * larger_row + offset % 2 * channels) = to_float4(chosen);
    }
  }
}

DEVICE void finish_layer_band(BlockTile tile, Band band, Column col, Contraction contraction, int pixel) {
  const bool plain = contraction.epilogue == EPILOGUE_ACTIVATE && !contraction.accumulate &&
                     (contraction.functions & contraction.derivatives) < 0 && contraction.function.limit < 0;
  const int kind = contraction.function.kind;
  if (plain && kind == relu_kind) {
    activate_band(tile, band, col, contraction, relu_kind, pixel);
  } else if (plain && kind == sigmoid_kind) {
    activate_band(tile, band, col, contraction, sigmoid_kind, pixel);
  } else if (plain && kind == tanh_kind) {
    activate_band(tile, band, col, contraction, tanh_kind, pixel);
  } else if (contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE && !contraction.accumulate) {
    scale_band_by_derivatives(tile, band.sums, col, contraction, band.lines, pixel * band.channels + band.first_row);
  } else {
    _Pragma("unroll 1") EACH_BAND_LINE(line, tile.columns / 4) finish_line(tile, band, col, contraction, line, pixel);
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
  const bool pooled = tile.columns % POOLED_COLUMNS == 0 && step.pooled;
  grid_launch_dependents();
  int unit = BLOCK_IDX(0);
  const int first_row = divide(&unit, step.shape.tiles_down) * tile.rows;
  const int first_vec4 = divide(&unit, step.shape.tiles_across) * (tile.columns / 4);
  unit += first_row >> step.stack_shift;
  const int first_channel = first_row & ((1 << step.stack_shift) - 1);
  const int rows_left = step.rows - first_row;
  const PixelSamples at = pixel_samples(step.shape, first_vec4 + VEC4_X(tile.columns) / 4, pooled);
  GLOBAL const float* const weights = v0 + element_at(args.weights, launch_info.first_unit + unit, links.weight);
  GLOBAL const float* const sources = unit_slots(launch_info, scratch, unit, links.source);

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
  // Each row's bias is read now, so that the epilogue has no loads to wait for.
  const int bias_channel = (first_channel + THREAD_IDX) & ((1 << step.stack_shift) - 1);
  const bool has_bias =
      step.contraction.bias >= 0 && THREAD_IDX < imin(tile.rows, rows_left) && bias_channel < s.channels;
  const float bias = has_bias
                         ? v0[element_at(args.weights, launch_info.first_unit + unit + (THREAD_IDX >> step.stack_shift),
                                         step.contraction.bias + bias_channel)]
                         : 0.0F;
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

  // In a pooled product a thread takes the four pixels of one window.
  const int x = (unsigned)THREAD_IDX % (tile.columns / 16);
  const int column = pooled ? x / 8 * POOLED_COLUMNS + x % 8 * 4 : VEC4_X(tile.columns);
  const PixelSamples own = pixel_samples(step.shape, first_vec4 + column / 4, pooled);
  const Column own_col = vec4_column(args, launch_info, unit, own.sample / 4, scratch, tables, v0);
  _Pragma("unroll 1") for (int first = 0; first < tile.rows; first += band_rows(tile)) {
    spill_band(tile, shared, first, step.weights_along_k, false, sums, bias);
    const Band band = {shared,
                       first_channel + first,
                       own.exists ? imin(band_rows(tile), rows_left - first) : 0,
                       step.stack_shift,
                       s.channels,
                       (size_t)launch_info.slot_count * samples,
                       args.weights.length};
    const ActivationFn function = step.contraction.function;
    if (step.pool.op == POOL_MAX_BACKWARD) {
      unpool_band(tile, band, own_col, step, own.pixel * band.channels + band.first_row);
    } else if (!pooled) {
      finish_layer_band(tile, band, own_col, step.contraction, own.pixel);
    } else if (function.kind == relu_kind && function.limit < 0) {
      pool_band(tile, band, own_col, step, plainly_activated(step.contraction, relu_kind), column, own.pixel);
    } else {
      pool_band(tile, band, own_col, step, step.contraction, column, own.pixel);
    }
  }
}

#endif
