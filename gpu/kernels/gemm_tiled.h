// Dense and windowed folds over many samples. A thread keeps `tile` channels of one place by four columns in registers.
// Its *band* of the work-group has the same channels, so their weights pass through local memory as a panel of
// [link][channel]. The bands read the same signals, which the cache then holds. `split` threads share each sum, and
// their parts are added in a fixed order.

#ifndef FASCICLE_KERNELS_GEMM_TILED_H
#define FASCICLE_KERNELS_GEMM_TILED_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/contract_vec4.h"
#include "gpu/kernels/thread_context.h"

enum { FOLD_ORDERED = -1 };  // max over min, in ordered bits

// Floats as ints in the same order, and back. Hopper finds the largest of three ints as fast as that of two floats.
DEVICE float ordered(float value) {
  const int bits = float_as_bits(value);
  return bits_as_float(bits ^ (bits >> 31 & 0x7FFFFFFF));
}

// This thread's link, the k-th, for the channels from `first_channel` on.
DEVICE void stage_panel(LOCAL float* panel, LOCAL int* taps, Column at, Block block, Sliding s, int kind, int tile,
                        int first_channel, int k) {
  const int tap = k / s.source_channels;
  const int channel = k % s.source_channels;
  taps[THREAD] = tap / s.width;
  taps[PANEL_THREADS + THREAD] = tap % s.width;
  taps[2 * PANEL_THREADS + THREAD] = channel;
  const int first = block.weight + tap * s.tap_stride + channel * block.source_stride;
  TIMES(j, WIDE_PANEL / 4) {
    if (4 * j >= tile) continue;
    float four[4];
    TIMES(i, 4) {
      four[i] = weight_at(at, first + lesser(first_channel + 4 * j + i, s.channels - 1) * block.target_stride);
      if (kind == FOLD_ORDERED) four[i] = ordered(four[i]);
    }
    ((LOCAL float4*)panel)[THREAD * (tile / 4) + j] = packed(four);
  }
}

DEVICE void take_quad(LOCAL const float* panel, int k, float4 signals, int fold, int tile, float* sums) {
  float x[4];
  unpack(signals, x);
  TIMES(j, WIDE_PANEL / 4) {
    if (4 * j >= tile) continue;
    float weights[4];
    unpack(((LOCAL const float4*)panel)[k * (tile / 4) + j], weights);
    TIMES(n, 16) sums[16 * j + n] = fold_step(fold, sums[16 * j + n], fold_term(fold, weights[n / 4], x[n % 4]));
  }
}

// The links k and l, which may be the same.
DEVICE void take_ordered_pair(LOCAL const float* panel, int k, int l, float4 first, float4 second, float* sums) {
  float x[8];
  unpack(first, x);
  unpack(second, x + 4);
  TIMES(c, 8) x[c] = ordered(x[c]);
  TIMES(j, WIDE_PANEL / 4) {
    float weights[8];
    unpack(((LOCAL const float4*)panel)[k * (WIDE_PANEL / 4) + j], weights);
    unpack(((LOCAL const float4*)panel)[l * (WIDE_PANEL / 4) + j], weights + 4);
    TIMES(n, 16) {
      sums[16 * j + n] = bits_as_float(largest(float_as_bits(sums[16 * j + n]),
                                               min(float_as_bits(weights[n / 4]), float_as_bits(x[n % 4])),
                                               min(float_as_bits(weights[4 + n / 4]), float_as_bits(x[4 + n % 4]))));
    }
  }
}

// A dense panel's links, in fours from the k-th on and `jump` apart. Each signal is asked for a turn ahead.
DEVICE void take_dense_links(LOCAL const float* panel, GLOBAL const float* sources, int pitch, int k, int jump, int end,
                             int fold, int tile, float* sums) {
#define SIGNALS_OF(link) (*(GLOBAL const float4*)(sources + (size_t)(link) * pitch))
  float4 signals[4];
  if (k + 4 <= end)
    TIMES(i, 4) signals[i] = SIGNALS_OF(k + i);
  for (; k + 4 <= end; k += jump) {
    const int next = k + jump + 4 <= end ? k + jump : k;
    TIMES(pair, 2) {
      const int i = 2 * pair;
      if (fold == FOLD_ORDERED) take_ordered_pair(panel, k + i, k + i + 1, signals[i], signals[i + 1], sums);
      TIMES(n, 2) {
        if (fold != FOLD_ORDERED) take_quad(panel, k + i + n, signals[i + n], fold, tile, sums);
        signals[i + n] = SIGNALS_OF(next + i + n);
      }
    }
  }
  _Pragma("unroll 1") for (; k < end; ++k) {
    if (fold == FOLD_ORDERED) {
      take_ordered_pair(panel, k, k, SIGNALS_OF(k), SIGNALS_OF(k), sums);
    } else {
      take_quad(panel, k, SIGNALS_OF(k), fold, tile, sums);
    }
  }
}

// Takes in four links of a window's panel, from the k-th on. Their signals are asked for together.
DEVICE void take_links(LOCAL const float* panel, LOCAL const int* taps, GLOBAL const float* sources, int pitch,
                       Sliding s, int row, int column, int k, int end, int fold, int tile, float* sums) {
  float4 signals[4];
  bool linked[4];
  TIMES(i, 4) {
    const int place = k + i < end ? source_place(s, row, column, taps[k + i], taps[PANEL_THREADS + k + i]) : -1;
    linked[i] = place >= 0;
    signals[i] =
        linked[i]
            ? *(GLOBAL const float4*)(sources +
                                      (size_t)(place * s.source_channels + taps[2 * PANEL_THREADS + k + i]) * pitch)
            : ZERO(float4);
  }
  TIMES(i, 4) {
    if (linked[i]) take_quad(panel, k + i, signals[i], fold, tile, sums);
  }
}

// Axis 0 goes over the units and their quads of columns, place after place; axis 1 over the tiles of channels.
DEVICE void run_panels(LOCAL float* panel, LOCAL int* taps, Job job, Place place, Fold fold, Sliding s, int split,
                       int bands, int kind, int tile, bool dense, GLOBAL float* scratch, GLOBAL const int* tables,
                       GLOBAL float* weights) {
  let_next_launch_start();
  const int size = PANEL_THREADS / bands;
  const int own = THREAD % size;
  const int band = THREAD - own;
  const int first_channel = (GROUP(1) * bands + THREAD / size) * tile;
  const int quads = size / split;
  const int all_quads = s.rows * s.columns * (place.columns / 4);
  const int groups = (all_quads + quads - 1) / quads;
  const int wanted = GROUP(0) % groups * quads + own % quads;
  const int quad = lesser(wanted, all_quads - 1);
  const int spot = quad / (place.columns / 4);
  const Column at = quad_column(job, place, GROUP(0) / groups, quad % (place.columns / 4), scratch, tables, weights);
  GLOBAL const float* const sources = at.slots + (size_t)fold.block.source * place.columns;
  const int gather = kind == FOLD_ORDERED ? FOLD_MAX + FOLD_CLIPS : kind;

  float sums[4 * WIDE_PANEL];
  TIMES(i, 4 * WIDE_PANEL) sums[i] = kind == FOLD_ORDERED ? ordered(fold_start(gather)) : fold_start(gather);
  for (int done = 0; done < fold.block.sources; done += size) {
    const int count = first_channel < s.channels ? lesser(fold.block.sources - done, size) : 0;
    if (own < count) stage_panel(panel, taps, at, fold.block, s, kind, tile, first_channel, done + own);
    wait_for_last_launch();
    BARRIER();
    if (dense) {
      take_dense_links(panel + band * tile, sources + (size_t)done * place.columns, place.columns, own / quads * 4,
                       split * 4, count, kind, tile, sums);
    }
    for (int k = own / quads * 4; !dense && k < count; k += split * 4) {
      take_links(panel + band * tile, taps + band, sources, place.columns, s, spot / s.columns, spot % s.columns, k,
                 count, kind, tile, sums);
    }
    BARRIER();
  }

  // Four channels at a time go through local memory, and the threads of a quad share their endings.
  for (int j = 0; j < tile / 4; ++j) {
    TIMES(i, WIDE_PANEL) {
      if (i < tile && i / 4 == j) ((LOCAL float4*)panel)[i % 4 * PANEL_THREADS + THREAD] = packed(sums + 4 * i);
    }
    BARRIER();
    for (int i = own / quads; i < 4; i += split) {
      const int channel = first_channel + 4 * j + i;
      if (channel >= s.channels || wanted >= all_quads) continue;
      float ends[4];
      TIMES(c, 4) ends[c] = fold_start(gather);
      for (int part = 0; part < split; ++part) {
        float more[4];
        unpack(((LOCAL const float4*)panel)[i * PANEL_THREADS + band + part * quads + own % quads], more);
        TIMES(c, 4) ends[c] = fold_step(gather, ends[c], kind == FOLD_ORDERED ? ordered(more[c]) : more[c]);
      }
      const float bias = bias_of(at, fold, channel);
      TIMES(c, 4) ends[c] = fold_end(gather, ends[c]) + bias;
      end_quad(at, fold, spot * s.channels + channel, ends, false);
    }
    BARRIER();
  }
}

#define PANEL_KERNEL(name, kind, tile, dense)                                                                        \
  KERNEL(PANEL_THREADS, 2) name(Job job, Place place, Fold fold, Sliding sliding, int split, int bands, ARRAYS) {    \
    LOCAL_ARRAY(panel, WIDE_PANEL* PANEL_THREADS);                                                                   \
    LOCAL_ARRAY(taps, 3 * PANEL_THREADS);                                                                            \
    run_panels(panel, (LOCAL int*)taps, job, place, fold, sliding, split, bands, kind, tile, dense, scratch, tables, \
               v0);                                                                                                  \
  }

PANEL_KERNEL(wide_window_kernel, FOLD_SUM, WIDE_PANEL, false)
PANEL_KERNEL(narrow_window_kernel, FOLD_SUM, NARROW_PANEL, false)
PANEL_KERNEL(wide_sum_kernel, FOLD_SUM, WIDE_PANEL, true)
PANEL_KERNEL(narrow_sum_kernel, FOLD_SUM, NARROW_PANEL, true)
PANEL_KERNEL(wide_max_min_kernel, FOLD_ORDERED, WIDE_PANEL, true)
PANEL_KERNEL(narrow_fold_kernel, fold.fold, NARROW_PANEL, true)

#endif
