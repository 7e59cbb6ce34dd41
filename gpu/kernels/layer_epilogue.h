// The epilogue of a block tile of a dense layer or a convolution. It adds the bias and applies the activation, or going
// backward multiplies by the derivative. It can also run a 2 x 2 max pool that follows, in either direction.

#ifndef FASCICLE_KERNELS_LAYER_EPILOGUE_H
#define FASCICLE_KERNELS_LAYER_EPILOGUE_H

#include "gpu/kernels/block_tile.h"
#include "gpu/kernels/epilogue_vec4.h"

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
    RunningPool running = {{0}, {0}};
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
      add_to_pool(&running, step.pool, offset, sums);
    }
    finish_pool(col, &running, step.pool, pooled_pixel * band.channels + channel, channel);
  }
}

// The derivatives of several lines are asked for together.
DEVICE void scale_band_by_derivatives(BlockTile tile, SHARED const float* shared, Column col, Contraction contraction,
                                      int lines, int first_target, int rounded, int sample) {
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
      if (tile.warp.bf16 && rounded > 0)
        store_rounded_vec4(col, sample, rounded + first_target + first + n * apart, sums);
    }
  }
}

// Multiplies a pool's deltas by their derivatives, and takes them back through the pool.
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
    unpool_vec4(col, corner, channels, larger_row, deltas, argmax);
  }
}

DEVICE void finish_layer_band(BlockTile tile, Band band, Column col, LayerProduct step, PixelSamples own) {
  const Contraction contraction = step.contraction;
  const int pixel = own.pixel;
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
    scale_band_by_derivatives(tile, band.sums, col, contraction, band.lines, pixel * band.channels + band.first_row,
                              step.rounded, own.sample);
  } else {
    _Pragma("unroll 1") EACH_BAND_LINE(line, tile.columns / 4) finish_line(tile, band, col, contraction, line, pixel);
  }
}

DEVICE bool is_pooled(BlockTile tile, LayerProduct step) { return tile.columns % POOLED_COLUMNS == 0 && step.pooled; }

// The first of the tile's four columns whose epilogue this thread runs. In a pooled product it also takes the same
// samples at the window's other three pixels.
DEVICE int epilogue_column(BlockTile tile, bool pooled) {
  const int x = (unsigned)THREAD_IDX % (tile.columns / 16);
  return pooled ? x / 8 * POOLED_COLUMNS + x % 8 * 4 : VEC4_X(tile.columns);
}

// The bias of the tile's row with this thread's number. It is read before the main loop, so that the epilogue has no
// load to wait for.
DEVICE float row_bias(BlockTile tile, PassArgs args, LaunchInfo launch_info, LayerProduct step, int unit, int first_row,
                      GLOBAL const float* weights) {
  const int channel = (first_row + THREAD_IDX) & ((1 << step.stack_shift) - 1);
  if (step.contraction.bias < 0 || THREAD_IDX >= imin(tile.rows, step.rows - first_row) ||
      channel >= step.shape.geometry.channels)
    return 0;
  const int instance = launch_info.first_unit + unit + (THREAD_IDX >> step.stack_shift);
  return weights[element_at(args.weights, instance, step.contraction.bias + channel)];
}

// `vec4` says where this thread's `epilogue_column` lies among the product's columns.
DEVICE void finish_layer_tile(BlockTile tile, SHARED float* shared, PassArgs args, LaunchInfo launch_info,
                              LayerProduct step, int unit, int first_row, int vec4, const float* sums, float bias,
                              ARRAY_PARAMS) {
  const bool pooled = is_pooled(tile, step);
  const PixelSamples own = pixel_samples(step.shape, vec4, pooled);
  const Column own_col = vec4_column(args, launch_info, unit, own.sample / 4, scratch, tables, v0);
  _Pragma("unroll 1") for (int first = 0; first < tile.rows; first += band_rows(tile)) {
    spill_band(tile, shared, first, step.weights_along_k, false, sums, bias);
    const Band band = {shared,
                       (first_row & ((1 << step.stack_shift) - 1)) + first,
                       own.exists ? imin(band_rows(tile), step.rows - first_row - first) : 0,
                       step.stack_shift,
                       step.shape.geometry.channels,
                       (size_t)launch_info.slot_count * launch_info.columns,
                       args.weights.length};
    const ActivationFn function = step.contraction.function;
    if (step.pool.op == POOL_MAX_BACKWARD) {
      unpool_band(tile, band, own_col, step, own.pixel * band.channels + band.first_row);
    } else if (!pooled) {
      finish_layer_band(tile, band, own_col, step, own);
    } else if (function.kind == relu_kind && function.limit < 0) {
      pool_band(tile, band, own_col, step, plainly_activated(step.contraction, relu_kind), epilogue_column(tile, true),
                own.pixel);
    } else {
      pool_band(tile, band, own_col, step, step.contraction, epilogue_column(tile, true), own.pixel);
    }
  }
}

#endif
