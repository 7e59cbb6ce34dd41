// The weight gradient of a dense layer or a convolution over many samples, with the optimizer in its epilogue:
//
//   G[t][k] = mean over n of sum_pixel D[pixel][t][n] X[source of link k at that pixel][n]
//
// for a target channel t, a link k and a sample n. The product's terms are the samples of one pixel after another. A
// thread block computes one block tile of G for one instance, and the tiles at its edge add up the bias gradient too.
// If there are too few tiles to fill the device the terms are split (split-K), and a second kernel adds the parts in
// order.

#ifndef FASCICLE_KERNELS_GEMM_GRADIENT_H
#define FASCICLE_KERNELS_GEMM_GRADIENT_H

#include "gpu/kernels/gemm.h"

// The position of the weight at a row and column of the product.
DEVICE int gradient_position(GradientProduct step, GLOBAL const int* tables, int row, int column) {
  const LinkBlock links = step.links;
  return links.weight + row * links.target_stride +
         (step.shape.window_links < 0 ? column * links.source_stride : window_link(tables, step.shape, column).weight);
}

// One instance's arrays, as the epilogue needs them.
typedef struct {
  GLOBAL float* weights;
  GLOBAL float* gradient;
  GLOBAL float* third;
  GLOBAL float* fourth;
  GLOBAL const float* mask;
  GLOBAL const float* scalars;
  int line_offset;  // of the first weight within its cache line
  int interleave;
  int scalar_stride;
  float scale;
  bool accumulate;
} GradientSink;

DEVICE GradientSink gradient_sink(PassArgs args, LaunchInfo launch_info, int unit, ARRAY_PARAMS) {
  const size_t first = element_at(args.weights, launch_info.first_unit + unit, 0);
  const GradientSink sink = {v0 + first,
                             v1 + first,
                             v2 + first,
                             v3 + first,
                             mask + first,
                             scalars + launch_info.first_unit + unit,
                             (int)(first % LINE_FLOATS),
                             args.weights.interleave,
                             scalar_stride(args.weights.instances),
                             1.0F / (float)rows_between(args, args.first, args.end),
                             launch_info.accumulate != 0};
  return sink;
}

enum { SINK_BATCH = 4 };

DEVICE void load_floats(GLOBAL const float* from, int width, float* values) {
  if (width == 4) from_float4(*(GLOBAL const float4*)from, values);
  if (width == 1) *values = *from;
}

DEVICE void store_floats(const float* values, int width, GLOBAL float* to) {
  if (width == 4) *(GLOBAL float4*)to = to_float4(values);
  if (width == 1) *to = *values;
}

// Applies a rule that keeps `states` vectors of its own. All loads come before the first store, so that they overlap.
#define UPDATE_WEIGHTS(rule, states)                                                                     \
  {                                                                                                      \
    float k[SCALARS];                                                                                    \
    FOR_UNROLLED(row, SCALARS) k[row] = sink.scalars[(size_t)row * sink.scalar_stride];                  \
    float weights[4 * SINK_BATCH], third[4 * SINK_BATCH], fourth[4 * SINK_BATCH];                        \
    FOR_UNROLLED(n, count) {                                                                             \
      const size_t at = (size_t)imax(positions[n], 0) * sink.interleave;                                 \
      load_floats(sink.weights + at, width, weights + 4 * n);                                            \
      if ((states) > 0) load_floats(sink.third + at, width, third + 4 * n);                              \
      if ((states) > 1) load_floats(sink.fourth + at, width, fourth + 4 * n);                            \
    }                                                                                                    \
    FOR_UNROLLED(n, count) {                                                                             \
      if (positions[n] < 0) continue;                                                                    \
      const size_t at = (size_t)positions[n] * sink.interleave;                                          \
      float fixed[4] = {0, 0, 0, 0};                                                                     \
      if (step.masked) load_floats(sink.mask + at, width, fixed);                                        \
      FOR_UNROLLED(c, width) {                                                                           \
        Element e = {{weights[4 * n + c], fixed[c] != 0 ? 0.0F : sink.scale * sums[4 * n + c],           \
                      (states) > 0 ? third[4 * n + c] : 0.0F, (states) > 1 ? fourth[4 * n + c] : 0.0F}}; \
        rule(&e, k);                                                                                     \
        if (fixed[c] == 0) weights[4 * n + c] = e.v[WEIGHT];                                             \
        third[4 * n + c] = e.v[2];                                                                       \
        fourth[4 * n + c] = e.v[3];                                                                      \
      }                                                                                                  \
      store_floats(weights + 4 * n, width, sink.weights + at);                                           \
      if ((states) > 0) store_floats(third + 4 * n, width, sink.third + at);                             \
      if ((states) > 1) store_floats(fourth + 4 * n, width, sink.fourth + at);                           \
    }                                                                                                    \
  }

#define FASCICLE_AS_EPILOGUE_CASE(rule, states) \
  case rule##_rule: UPDATE_WEIGHTS(rule, states) break;

// The epilogue of `count` runs of `width` neighbouring weights, whose sums are at sums[4 * n]. It updates the weights,
// or with no rule stores their gradient. A position of -1 is none.
DEVICE void finish_gradients(GradientProduct step, GradientSink sink, int count, int width, const int* positions,
                             const float* sums) {
  if (width > 1) sink.interleave = 1;
  switch (step.rule) {
    FASCICLE_EPILOGUE_RULES(FASCICLE_AS_EPILOGUE_CASE)
    default:
      FOR_UNROLLED(n, count) {
        if (positions[n] < 0) continue;
        GLOBAL float* const to = sink.gradient + (size_t)positions[n] * sink.interleave;
        float gradient[4] = {0, 0, 0, 0};
        if (sink.accumulate) load_floats(to, width, gradient);
        FOR_UNROLLED(c, width) gradient[c] += sink.scale * sums[4 * n + c];
        store_floats(gradient, width, to);
      }
  }
}

// One part of a split product: its rows, then its biases.
DEVICE GLOBAL float* split_sums(GradientProduct step, LaunchInfo launch_info, GLOBAL float* scratch, int unit,
                                int part) {
  return scratch + launch_info.parts + ((size_t)unit * step.parts.value + part) * step.sum_count;
}

DEVICE void copy_window_chunk(BlockTile tile, SHARED float* shared, int stage, ProductShape shape, int samples,
                              GLOBAL const float* deltas, GLOBAL const float* sources, GLOBAL const int* tables,
                              int first_row, int first_column, int chunk) {
  const ConvGeometry s = shape.geometry;
  const int x = VEC4_X(tile.terms);
  const PixelSamples at = pixel_samples(shape, chunk * (tile.terms / 4) + x / 4, false);
  EACH_LINE(n, line, tile.rows, tile.terms) {
    copy_vec4_async(
        left_chunk(tile, shared, stage) + line * (tile.terms + 4) + x,
        deltas + at.sample + (size_t)(unsigned)(at.pixel * s.channels + first_row + line) * (unsigned)samples,
        at.exists && first_row + line < s.channels);
  }
  EACH_LINE(n, line, tile.columns, tile.terms) {
    copy_through_window(right_chunk(tile, shared, stage) + line * (tile.terms + 4) + x, sources, samples, s, at,
                        window_link(tables, shape, first_column + line));
  }
}

// Each thread adds up the deltas that it has copied.
DEVICE void add_bias_terms(BlockTile tile, SHARED const float* chunk, int lines, bool paired, float* sums) {
  EACH_LINE(n, line, lines, tile.terms) {
    float four[4];
    from_float4(*(SHARED const float4*)(chunk + line * (tile.terms + 4) + VEC4_X(tile.terms)), four);
    FOR_UNROLLED(c, 4) sums[n] += paired ? half_of(four[c], 0) + half_of(four[c], 1) : as_operand(tile.warp, four[c]);
  }
}

// The total of the line with this thread's number.
DEVICE float bias_total(BlockTile tile, SHARED float* shared, const float* sums) {
  const int parts = tile.terms / 4;
  SYNC_THREADS();
  EACH_LINE(n, line, imax(tile.rows, tile.columns), tile.terms)
  shared[line * (parts + 1) + VEC4_X(tile.terms) / 4] = sums[n];
  SYNC_THREADS();
  float total = 0;
  for (int part = 0; THREAD_IDX < imax(tile.rows, tile.columns) && part < parts; ++part)
    total += shared[THREAD_IDX * (parts + 1) + part];
  return total;
}

// The epilogue of `lines` spilled rows, from the product's `first_row` on. Neighbouring threads take neighbouring runs
// of `width` columns, which the host has made the contiguous side of the weights.
DEVICE void finish_gradient_band(BlockTile tile, SHARED const float* shared, GradientProduct step, GradientSink sink,
                                 GLOBAL float* split, GLOBAL const int* tables, int width, int first_row, int lines,
                                 int first_column) {
  int x = (unsigned)THREAD_IDX % (tile.columns / width) * width;
  if (width == 4 && step.overlap > 0) {
    // Overlapping tiles part each row where a cache line begins. A thread's rows all have the same alignment.
    const int row = first_row + (unsigned)THREAD_IDX / (tile.columns / width);
    const int start = sink.line_offset + step.links.weight + row * step.links.target_stride + first_column;
    const int next = tile.columns - step.overlap;
    if (first_column > 0) x += -start & (LINE_FLOATS - 1);
    const bool is_last = first_column + tile.columns >= step.links.sources;
    if (!is_last && x >= next + (-(start + next) & (LINE_FLOATS - 1))) return;
  }
  const int apart = GEMM_THREADS * width / tile.columns;
  const int batch = imin(SINK_BATCH, (band_rows(tile) + apart - 1) / apart);
  if (first_column + x >= step.links.sources) return;
  const int first_position = gradient_position(step, tables, first_row, first_column + x);
  _Pragma("unroll 1") for (int first = (unsigned)THREAD_IDX / (tile.columns / width); first < lines;
                           first += batch * apart) {
    int positions[SINK_BATCH];
    float sums[4 * SINK_BATCH];
    FOR_UNROLLED(n, batch) {
      const int line = first + n * apart;
      spilled_sums(tile, shared, imin(line, lines - 1), x, width, sums + 4 * n);
      positions[n] = line < lines ? first_position + line * step.links.target_stride : -1;
      if (step.parts.value > 1 && line < lines) {
        FOR_UNROLLED(c, width)
          split[(size_t)(first_row + line) * step.links.sources + first_column + x + c] = sums[4 * n + c];
      }
    }
    if (step.parts.value == 1) finish_gradients(step, sink, batch, width, positions, sums);
  }
}

DEVICE void run_gradient_product(BlockTile tile, SHARED float* shared, PassArgs args, LaunchInfo launch_info,
                                 GradientProduct step, ARRAY_PARAMS) {
  const int rows = step.shape.geometry.channels;
  const int columns = step.links.sources;
  const bool paired = tile.warp.bf16 && launch_info.paired_slots > 0;
  const int samples = paired ? launch_info.columns / 2 : launch_info.columns;  // or pairs of them
  int unit = BLOCK_IDX(0);
  const int first_column = divide(&unit, step.shape.tiles_across) * (tile.columns - step.overlap);
  const int first_row = divide(&unit, step.shape.tiles_down) * tile.rows;
  const int part = divide(&unit, step.parts);
  const int first_term = part * step.chunks_each * tile.terms;
  GLOBAL const float* const deltas = unit_slots(launch_info, scratch, unit, step.links.target, paired);
  GLOBAL const float* const sources = unit_slots(launch_info, scratch, unit, step.links.source, paired);
  MatrixCopy left = matrix_copy(deltas + (size_t)first_row * samples + first_term, samples, 1, rows - first_row,
                                samples - first_term, true, tile.rows, tile.terms);
  MatrixCopy right = matrix_copy(sources + (size_t)first_column * samples + first_term, samples, 1,
                                 columns - first_column, samples - first_term, true, tile.columns, tile.terms);
  const bool sums_bias = step.bias >= 0 && (step.transposed ? first_row : first_column) == 0;
  const WarpOrigin origin = warp_origin(tile);
  const bool has_work = first_row + origin.row < rows && first_column + origin.column < columns;

  float sums[8 * 8];
  FOR_UNROLLED(i, tile.warp.rows * tile.warp.columns) sums[i] = 0;
  float bias_sums[4] = {0, 0, 0, 0};
  // Consecutive gradient kernels run concurrently. Only the first waits for the deltas, and then lets the others start.
  if (!step.independent) grid_dependency_wait();
  grid_launch_dependents();
  PIPELINE(
      part * step.chunks_each, imin((part + 1) * step.chunks_each, step.chunks),
      if (step.shape.window_links >= 0) {
        copy_window_chunk(tile, shared, stage, step.shape, samples, deltas, sources, tables, first_row, first_column,
                          chunk);
      } else {
        copy_matrix_chunk(&left, left_chunk(tile, shared, stage), tile.rows, tile.terms, true);
        copy_matrix_chunk(&right, right_chunk(tile, shared, stage), tile.columns, tile.terms, true);
      },
      {
        if (sums_bias && step.transposed)
          add_bias_terms(tile, right_chunk(tile, shared, stage), tile.columns, paired, bias_sums);
        if (sums_bias && !step.transposed)
          add_bias_terms(tile, left_chunk(tile, shared, stage), tile.rows, paired, bias_sums);
        if (has_work && paired) multiply_paired_chunk(tile, shared, stage, sums);
        if (has_work && !paired) multiply_chunk(tile, shared, stage, true, true, sums);
      })

  const float bias_sum = bias_total(tile, shared, bias_sums);
  const GradientSink sink = gradient_sink(args, launch_info, unit, ARRAY_ARGS);
  GLOBAL float* const split = split_sums(step, launch_info, scratch, unit, part);
  _Pragma("unroll 1") for (int band = 0; band < tile.rows; band += band_rows(tile)) {
    spill_band(tile, shared, band, true, true, sums, 0);
    const int lines = imin(band_rows(tile), rows - first_row - band);
    if (step.aligned)
      finish_gradient_band(tile, shared, step, sink, split, tables, 4, first_row + band, lines, first_column);
    if (!step.aligned)
      finish_gradient_band(tile, shared, step, sink, split, tables, 1, first_row + band, lines, first_column);
  }

  // A kernel must not end before those that came before it, because the next waits for it alone.
  if (step.independent && BLOCK_IDX(0) == 0) grid_dependency_wait();

  const int bias = (step.transposed ? first_column : first_row) + THREAD_IDX;
  if (!sums_bias || THREAD_IDX >= (step.transposed ? tile.columns : tile.rows) ||
      bias >= (step.transposed ? columns : rows))
    return;
  const int position = step.bias + bias;
  if (step.parts.value > 1) split[(size_t)rows * columns + bias] = bias_sum;
  if (step.parts.value == 1) finish_gradients(step, sink, 1, 1, &position, &bias_sum);
}

// Adds the parts of a split product, and runs its epilogue. A thread block takes `width` sums of one instance, so that
// 256 / width threads share the parts of each.
KERNEL(GEMM_THREADS, 1)
gradient_total_kernel(PassArgs args, LaunchInfo launch_info, GradientProduct step, int width, ARRAY_PARAMS) {
  SHARED_ARRAY(reduce_buffer, GEMM_THREADS);
  grid_launch_dependents();
  const int blocks_each = (step.sum_count + width - 1) / width;
  const int unit = BLOCK_IDX(0) / blocks_each;
  const int i = BLOCK_IDX(0) % blocks_each * width + THREAD_IDX % width;
  GLOBAL const float* const parts = split_sums(step, launch_info, scratch, unit, 0) + imin(i, step.sum_count - 1);
  ThreadContext ctx;
  ctx.thread = THREAD_IDX;
  ctx.reduce_buffer = reduce_buffer;
  grid_dependency_wait();
  float sum = 0;
  _Pragma("unroll 8") for (int part = THREAD_IDX / width; part < step.parts.value; part += GEMM_THREADS / width) {
    sum += parts[(size_t)part * step.sum_count];
  }
  sum = block_reduce(&ctx, REDUCE_SUM, sum, GEMM_THREADS / width, width);
  if (THREAD_IDX >= width || i >= step.sum_count) return;
  const int columns = step.links.sources;
  const int weights = step.shape.geometry.channels * columns;
  const int position =
      i < weights ? gradient_position(step, tables, i / columns, i % columns) : step.bias + i - weights;
  finish_gradients(step, gradient_sink(args, launch_info, unit, ARRAY_ARGS), 1, 1, &position, &sum);
}

#endif
