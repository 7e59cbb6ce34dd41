// A direct convolution, which is compiled for one geometry:
//
//   Y[pixel][t][n] = epilogue(bias[t] + sum_offset sum_k W[t][offset][k] X[pixel + offset][k][n])
//
// for a target channel t, a source channel k and a sample n. An implicit GEMM reads each source from the L2 cache again
// for every window offset. Here a thread block copies the sources under its pixels to shared memory once, for 16
// samples and a chunk of channels at a time.
//
// A thread has the sums of four samples at all the pixels of a quad, so a 2 x 2 max pool needs only its registers.
// ConvolutionTiling in arguments.h explains quads and words. Everything in a Convolution is a compile-time constant.

#ifndef FASCICLE_KERNELS_CONVOLUTION_H
#define FASCICLE_KERNELS_CONVOLUTION_H

#include "gpu/kernels/common.h"

typedef struct {
  Contraction contraction;
  ConvGeometry s;  // never reversed: the host flips the weights of such a window instead
  ConvolutionTiling tiling;
  Contraction pool;  // runs in the epilogue if its op is POOL_MAX or POOL_MAX_BACKWARD
  int stores_unpooled;
} Convolution;

// Where a thread block's or a warp's tile begins.
typedef struct {
  int row;  // of the product, in which the instances follow each other
  int y;
  int x;
} TileCorner;

DEVICE int divided_up(int number, int divisor) { return (number + divisor - 1) / divisor; }
DEVICE int channels_in_word(const Convolution* conv) { return conv->tiling.bf16 ? 2 : 1; }

// A run's terms are words. Its channels change fastest and then the window's rows, so that the lower pixels of a quad
// read in one step what the upper ones read in the next, and the compiler loads that once.
DEVICE int run_terms(const Convolution* conv) {
  return conv->s.width / conv->tiling.runs * conv->s.height * conv->tiling.words;
}
DEVICE int fragments_in_chunk(const Convolution* conv) { return conv->tiling.runs * conv->tiling.run_steps; }

// Shared memory has the sources as float4s of samples, in the order [vec4][word / 4][y][x][word % 4]. That and the
// host's pitches keep the eight float4s which a quarter of a warp reads in different banks.
DEVICE int source_index(const Convolution* conv, int y, int x, unsigned word) {
  return ((int)(word / 4) * conv->tiling.source_rows + y) * conv->tiling.row_pitch + x * imin(conv->tiling.words, 4) +
         (int)(word % 4);
}

DEVICE int term_index(const Convolution* conv, unsigned term) {
  const unsigned offset = term / conv->tiling.words;
  return source_index(conv, offset % conv->s.height, offset / conv->s.height, term % conv->tiling.words);
}

// The threads share [0, count), in rounds whose loads are in flight together. So that no branch parts those, a thread
// that is left over in the last round loads the last element too, but does not store it.
#define EACH_COPY(i, stores, count)                                                                            \
  _Pragma("unroll 8") for (unsigned done = 0; done < (count);                                                  \
                           done += 32 * conv->tiling.warps) for (unsigned i = min(done + thread, (count) - 1), \
                                                                 stores = done + thread < (count), once = 1;   \
                                                                 once; once = 0)

DEVICE void copy_sources(const Convolution* conv, SHARED float4* to, GLOBAL const float* from, int pitch,
                         TileCorner corner, int chunk, unsigned thread) {
  const ConvGeometry s = conv->s;
  const unsigned words = conv->tiling.words;
  const unsigned columns = conv->tiling.source_columns;
  const unsigned count = 4 * words * columns * conv->tiling.source_rows;
  EACH_COPY(i, stores, count) {
    const unsigned word = i / 4 % words;
    const int down = i / 4 / words / columns;
    const int across = i / 4 / words % columns;
    const unsigned y = corner.y * s.stride_down - s.padding_down + down;
    const unsigned x = corner.x * s.stride_across - s.padding_across + across;
    const int channel = (chunk * words + word) * channels_in_word(conv);
    const bool exists = y < (unsigned)s.source_rows && x < (unsigned)s.source_columns && channel < s.source_channels;
    GLOBAL const float* const source =
        from + (size_t)((y * s.source_columns + x) * s.source_channels + channel) * (unsigned)pitch + i % 4 * 4;
    SHARED float4* const place = to + i % 4 * conv->tiling.vec4_pitch + source_index(conv, down, across, word);
    if (!conv->tiling.bf16) {
      if (stores) copy_vec4_async((SHARED float*)place, source, exists);
      continue;
    }
    float low[4] = {0, 0, 0, 0};
    float high[4] = {0, 0, 0, 0};
    if (exists) from_float4(*(GLOBAL const float4*)source, low);
    if (exists && (s.source_channels % 2 == 0 || channel + 1 < s.source_channels))
      from_float4(*(GLOBAL const float4*)(source + pitch), high);
    FOR_UNROLLED(c, 4) low[c] = pair_of(low[c], high[c]);
    if (stores) *place = to_float4(low);
  }
}

// Copies a chunk's weights in the order [16 rows][step][lane] of float4s. Each float4 is a fragment as the tensor cores
// take it: the rows lane / 4 and 8 more for the term lane % 4, and then both for the term 4 later.
DEVICE void copy_weights(const Convolution* conv, SHARED float4* to, GLOBAL const float* weights, Layout layout,
                         int first_unit, int units, int first_row, int chunk, unsigned thread) {
  const ConvGeometry s = conv->s;
  const ConvolutionTiling tiling = conv->tiling;
  const LinkBlock links = conv->contraction.links;
  const unsigned count = 32 * fragments_in_chunk(conv) * tiling.row_tiles * tiling.rows / 2;
  EACH_COPY(i, stores, count) {
    const unsigned step = i / 32 % fragments_in_chunk(conv);
    float fragment[4];
    FOR_UNROLLED(c, 4) {
      const unsigned row = first_row + i / 32 / fragments_in_chunk(conv) * 16 + c % 2 * 8 + i % 32 / 4;
      const int unit = row / tiling.unit_rows;
      const int t = row % tiling.unit_rows;
      const unsigned term = step % conv->tiling.run_steps * STEP_TERMS + c / 2 * 4 + i % 4;
      const int down = term / tiling.words % s.height;
      const int across = term / tiling.words / s.height + step / conv->tiling.run_steps;
      const int k = (chunk * tiling.words + term % tiling.words) * channels_in_word(conv);
      const bool exists = unit < units && t < s.channels && (int)term < run_terms(conv);
      const int position = links.weight + t * links.target_stride + (down * s.width + across) * s.offset_stride;
      GLOBAL const float* const from =
          weights + element_at(layout, first_unit + unit, position + k * links.source_stride);
      if (!tiling.bf16) {
        if (stores) copy_float_async((SHARED float*)(to + i) + c, from, exists && k < s.source_channels);
        continue;
      }
      fragment[c] = pair_of(exists && k < s.source_channels ? *from : 0.0F,
                            exists && k + 1 < s.source_channels ? from[links.source_stride * layout.interleave] : 0.0F);
    }
    if (stores && tiling.bf16) to[i] = to_float4(fragment);
  }
}

// A thread's sums are [row][pixel of the quad][sample].
enum { ROW_SUMS = 16 };

// `weights` points at the step's fragments, and `sources` at the quad's window.
DEVICE void multiply_step_by_fma(const Convolution* conv, SHARED const float4* weights, SHARED const float4* sources,
                                 int step, int lane, float* sums) {
  FOR_UNROLLED(n, STEP_TERMS) {
    const int term = step * STEP_TERMS + n % 2 * 4 + n / 2;
    if (term >= run_terms(conv)) continue;
    FOR_UNROLLED(pixel, 4) {
      float x[4];
      from_float4(sources[lane % 4 * conv->tiling.vec4_pitch + term_index(conv, term) +
                          source_index(conv, pixel / 2 * conv->s.stride_down, pixel % 2 * conv->s.stride_across, 0)],
                  x);
      FOR_UNROLLED(i, conv->tiling.rows) {
        float fragment[4];
        from_float4(weights[i / 2 * 32 * fragments_in_chunk(conv) + lane / 4 * 4 + n / 2], fragment);
        const float w = fragment[n % 2 * 2 + i % 2];
        float* const four = sums + i * ROW_SUMS + 4 * pixel;
        FOR_UNROLLED(c, 4) {
          if (!conv->tiling.bf16) four[c] += w * x[c];
          if (conv->tiling.bf16) four[c] += half_of(w, 0) * half_of(x[c], 0) + half_of(w, 1) * half_of(x[c], 1);
        }
      }
    }
  }
}

#if TENSOR_CORES
// The eight columns of an instruction are four samples, which lie four apart, at a quad's left and right pixel.
DEVICE void multiply_step_on_tensor_cores(const Convolution* conv, const float4* weights, const float4* sources,
                                          int step, int lane, float* sums) {
  sources += lane / 8 * conv->tiling.vec4_pitch + source_index(conv, 0, lane / 4 % 2 * conv->s.stride_across, 0);
  FOR_UNROLLED(y, 2) {
    float x[2][4] = {};
    FOR_UNROLLED(n, 2) {
      const int first = step * STEP_TERMS + 4 * n;
      const int index =
          conv->tiling.words % 4 == 0 ? term_index(conv, first) + lane % 4 : term_index(conv, first + lane % 4);
      if (first + 4 <= run_terms(conv) || first + lane % 4 < run_terms(conv))
        from_float4(sources[index + source_index(conv, y * conv->s.stride_down, 0, 0)], x[n]);
    }
    FOR_UNROLLED(pair, conv->tiling.rows / 2) {
      const float4 w = weights[pair * 32 * fragments_in_chunk(conv) + lane];
      FOR_UNROLLED(c, 4) {
        float* const upper = sums + 2 * pair * ROW_SUMS + 8 * y + c;
        const unsigned left[4] = {__float_as_uint(w.x), __float_as_uint(w.y), __float_as_uint(w.z),
                                  __float_as_uint(w.w)};
        const unsigned right[2] = {__float_as_uint(x[0][c]), __float_as_uint(x[1][c])};
        if (conv->tiling.bf16) add_packed_product(left, right, upper, upper + ROW_SUMS, 4);
#if SPLIT_TF32
        const float a[6] = {w.x, w.z, 0, 0, w.y, w.w};  // as [row][4 terms], of which this step has two
        const float b[2] = {x[0][c], x[1][c]};
        if (!conv->tiling.bf16) add_split_product(1, a, b, upper, upper + ROW_SUMS, 4);
#endif
      }
    }
  }
}
#endif

// Adds a chunk to the sums of the quad whose left pixels are in the column `x`. It leaves out the window's columns that
// lie in the padding for the whole quad, if each is a run.
DEVICE void multiply_quad(const Convolution* conv, SHARED const float4* weights, SHARED const float4* sources, int x,
                          int lane, float* sums) {
  const ConvGeometry s = conv->s;
  const bool skips = conv->tiling.runs > 1 && s.padding_across > 0;
  const int first = skips ? imax(s.padding_across - (x + 1) * s.stride_across, 0) : 0;
  const int end = skips ? imin(s.source_columns + s.padding_across - x * s.stride_across, s.width) : conv->tiling.runs;
  _Pragma("unroll 1") for (int run = first; run < end; ++run) {
    FOR_UNROLLED(step, conv->tiling.run_steps) {
      SHARED const float4* const fragments = weights + 32 * (run * conv->tiling.run_steps + step);
      SHARED const float4* const window = sources + source_index(conv, 0, run, 0);
#if TENSOR_CORES
      if (conv->tiling.bf16 || SPLIT_TF32) {
        multiply_step_on_tensor_cores(conv, fragments, window, step, lane, sums);
        continue;
      }
#endif
      multiply_step_by_fma(conv, fragments, window, step, lane, sums);
    }
  }
}

// A rising activation keeps the order of the sums, so it may follow the pool, and then runs a quarter as often.
DEVICE bool pools_first(const Convolution* conv) {
  const ActivationFn function = conv->contraction.function;
  return !conv->stores_unpooled && function.limit < 0 && function.p[0] > 0 &&
         (function.kind == relu_kind || function.kind == sigmoid_kind || function.kind == tanh_kind);
}

// The epilogue of one channel at a quad. Its loads all come before its stores, so that they overlap.
DEVICE void finish_quad(const Convolution* conv, Column col, int y, int x, int channel, float* sums) {
  const ConvGeometry s = conv->s;
  const Contraction pool = conv->pool;
  float argmax[ROW_SUMS];
  FOR_UNROLLED(stores, pools_first(conv) ? 0 : 2) {
    FOR_UNROLLED(pixel, 4) {
      const int down = y + pixel / 2;
      const int across = x + pixel % 2;
      if ((s.rows % 2 != 0 && down >= s.rows) || (s.columns % 2 != 0 && across >= s.columns)) continue;
      const int t = (down * s.columns + across) * s.channels + channel;
      if (!stores) {
        finish_sums_vec4(col, conv->contraction, t, sums + 4 * pixel, conv->contraction.functions < 0);
        if (pool.op == POOL_MAX_BACKWARD) from_float4(*vec4_at(col, pool.argmax + t), argmax + 4 * pixel);
      } else if (pool.op == POOL_MAX_BACKWARD) {
        unpool_vec4(col, pool.links.target + 2 * (2 * down * s.columns + across) * s.channels + channel, s.channels,
                    2 * s.columns * s.channels, sums + 4 * pixel, argmax + 4 * pixel);
      } else if (conv->stores_unpooled) {
        *vec4_at(col, conv->contraction.links.target + t) = to_float4(sums + 4 * pixel);
      }
    }
  }
  if (pool.op != POOL_MAX) return;
  RunningPool running = {{0}, {0}};
  FOR_UNROLLED(pixel, 4) add_to_pool(&running, pool, pixel, sums + 4 * pixel);
  if (pools_first(conv)) finish_sums_vec4(col, conv->contraction, channel, running.largest, true);
  finish_pool(col, &running, pool, (y / 2 * (s.columns / 2) + x / 2) * s.channels + channel, channel);
}

// What a thread block works on.
typedef struct {
  TileCorner corner;
  int first_sample;
  int units;
  SHARED float4* sources;
  SHARED float4* fragments;
} ConvolutionBlock;

DEVICE void copy_chunk(const Convolution* conv, ConvolutionBlock block, Layout layout, LaunchInfo launch_info,
                       int chunk, unsigned thread, GLOBAL float* scratch, GLOBAL const float* weights) {
  const int unit = (unsigned)block.corner.row / conv->tiling.unit_rows;
  copy_weights(conv, block.fragments, weights, layout, launch_info.first_unit, block.units, block.corner.row, chunk,
               thread);
  grid_dependency_wait();
  copy_sources(conv, block.sources,
               unit_slots(launch_info, scratch, unit, conv->contraction.links.source, false) + block.first_sample,
               launch_info.columns, block.corner, chunk, thread);
  wait_for_all_copies();
  SYNC_THREADS();
}

// The channel of a row of the product, or -1 if it has none.
DEVICE int channel_in_row(const Convolution* conv, int units, unsigned row) {
  const int channel = row % conv->tiling.unit_rows;
  return (int)(row / conv->tiling.unit_rows) < units && channel < conv->s.channels ? channel : -1;
}

// The thread blocks go through the samples first, so that those which share cache lines run at the same time.
DEVICE void run_convolution(const Convolution* conv, SHARED float4* shared, PassArgs args, LaunchInfo launch_info,
                            int units, ARRAY_PARAMS) {
  const ConvGeometry s = conv->s;
  const ConvolutionTiling tiling = conv->tiling;
  PER_THREAD const unsigned thread = (unsigned)THREAD_IDX % (32 * tiling.warps);
  grid_launch_dependents();
  const unsigned sample_blocks = (unsigned)launch_info.columns / CONVOLUTION_SAMPLES;
  const unsigned number = BLOCK_IDX(0) / sample_blocks;
  const unsigned across = divided_up(s.columns, 2 * tiling.quads_across);
  const unsigned down = divided_up(s.rows, 2 * tiling.quads_down);
  const TileCorner corner = {(int)(number / across / down) * tiling.row_tiles * 8 * tiling.rows,
                             (int)(number / across % down) * 2 * tiling.quads_down,
                             (int)(number % across) * 2 * tiling.quads_across};
  const ConvolutionBlock block = {corner, (int)(BLOCK_IDX(0) % sample_blocks) * CONVOLUTION_SAMPLES, units, shared,
                                  shared + 4 * tiling.vec4_pitch};

  // The warps take several rounds of tiles only if one chunk has all the source channels.
  const int chunks = divided_up(s.source_channels, tiling.words * channels_in_word(conv));
  const int quads = tiling.quads_down * tiling.quads_across;
  if (chunks == 1) copy_chunk(conv, block, args.weights, launch_info, 0, thread, scratch, v0);
  _Pragma("unroll 1") for (int done = 0; done < quads * tiling.row_tiles; done += tiling.warps) {
    const unsigned tile = done + thread / 32;
    const int row_tile = tile / quads;
    const int y = tile % quads / tiling.quads_across * 2;
    const int x = tile % tiling.quads_across * 2;
    const unsigned first_row = corner.row + row_tile * 8 * tiling.rows;
    const bool has_tile = row_tile < tiling.row_tiles && corner.y + y < s.rows && corner.x + x < s.columns &&
                          channel_in_row(conv, units, first_row) >= 0;
    float sums[4 * ROW_SUMS];
    FOR_UNROLLED(i, tiling.rows) {
      const unsigned row = first_row + 8 * i + thread % 32 / 4;
      const int channel = channel_in_row(conv, units, row);
      const Column col = vec4_column(args, launch_info, row / tiling.unit_rows, 0, scratch, tables, v0);
      const float bias = channel < 0 ? 0.0F : bias_of(col, conv->contraction, channel);
      FOR_UNROLLED(j, ROW_SUMS) sums[i * ROW_SUMS + j] = bias;
    }
    _Pragma("unroll 1") for (int chunk = 0; chunk < chunks; ++chunk) {
      if (chunks > 1) {
        SYNC_THREADS();
        copy_chunk(conv, block, args.weights, launch_info, chunk, unhoistable(thread) % (32 * tiling.warps), scratch,
                   v0);
      }
      if (has_tile) {
        multiply_quad(conv, block.fragments + row_tile * (tiling.rows / 2) * 32 * fragments_in_chunk(conv),
                      shared + source_index(conv, y * s.stride_down, x * s.stride_across, 0), corner.x + x, thread % 32,
                      sums);
      }
    }
    const unsigned lane = unhoistable(thread) % 32;
    FOR_UNROLLED(i, tiling.rows) {
      const unsigned row = first_row + 8 * i + lane / 4;
      const int channel = channel_in_row(conv, units, row);
      const Column col = vec4_column(args, launch_info, row / tiling.unit_rows, block.first_sample / 4 + lane % 4,
                                     scratch, tables, v0);
      if (has_tile && channel >= 0) finish_quad(conv, col, corner.y + y, corner.x + x, channel, sums + i * ROW_SUMS);
    }
  }
}

#endif
