// Max and mean pooling over many samples, forward and backward:
//
//   Y[pixel][c][n] = epilogue(max or mean over the window of X[pixel under it][c][n])
//
// Going backward the window is reversed, and max pooling passes a delta only to the source that it chose.
// A thread takes four neighbouring samples n of WINDOW_CHANNELS channels c at one pixel.

#ifndef FASCICLE_KERNELS_POOLING_H
#define FASCICLE_KERNELS_POOLING_H

#include "gpu/kernels/epilogue_vec4.h"

DEVICE void pool_vec4(Column col, Contraction contraction, ConvGeometry s, WindowRange down, WindowRange across,
                      int first_channel, float* results, float* argmax) {
  FOR_UNROLLED(i, 4 * WINDOW_CHANNELS) {
    results[i] = contraction.op == POOL_MAX ? contract_identity(CONTRACT_MAX) : 0.0F;
    argmax[i] = (float)(down.offset * s.width + across.offset);
  }
  for (int dy = down.offset, y = down.source; dy < down.end; dy += down.offset_step, y += down.source_step) {
    for (int dx = across.offset, x = across.source; dx < across.end;
         dx += across.offset_step, x += across.source_step) {
      const float offset = (float)(dy * s.width + dx);
      float values[4 * WINDOW_CHANNELS];
      FOR_UNROLLED(c, WINDOW_CHANNELS) {
        const int source = (y * s.source_columns + x) * s.channels + imin(first_channel + c, s.channels - 1);
        from_float4(*vec4_at(col, contraction.links.source + source), values + 4 * c);
        if (contraction.op == POOL_MAX_BACKWARD)
          from_float4(*vec4_at(col, contraction.argmax + source), argmax + 4 * c);
      }
      FOR_UNROLLED(i, 4 * WINDOW_CHANNELS) {
        if (contraction.op == POOL_MAX) {
          argmax[i] = results[i] < values[i] ? offset : argmax[i];
          results[i] = contract_combine(CONTRACT_MAX, results[i], values[i]);
        } else {
          results[i] += contraction.op == POOL_MEAN || argmax[i] == offset ? values[i] : 0.0F;
        }
      }
    }
  }
}

// The thread blocks of axis 0 are `blocks_each` for one unit after another.
KERNEL(256, 2)
pooling_kernel(PassArgs args, LaunchInfo launch_info, Contraction contraction, ConvGeometry s, int blocks_each,
               ARRAY_PARAMS) {
  grid_launch_dependents();
  const unsigned item = (unsigned)(BLOCK_IDX(0) % blocks_each) * BLOCK_DIM + THREAD_IDX;
  const int vec4s = launch_info.columns / 4;
  const int parts = (s.channels + WINDOW_CHANNELS - 1) / WINDOW_CHANNELS;
  const int part = item / vec4s;
  const int pixel = part / parts;
  const int first_channel = part % parts * WINDOW_CHANNELS;
  const Column col = vec4_column(args, launch_info, BLOCK_IDX(0) / blocks_each, item % vec4s, scratch, tables, v0);
  grid_dependency_wait();
  if (pixel >= s.rows * s.columns) return;
  const bool only_derives = contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE && !contraction.accumulate;
  float stored[4 * WINDOW_CHANNELS];
  FOR_UNROLLED(c, WINDOW_CHANNELS) {
    const int t = pixel * s.channels + imin(first_channel + c, s.channels - 1);
    if (only_derives) from_float4(*vec4_at(col, contraction.derivatives + t), stored + 4 * c);
  }
  float results[4 * WINDOW_CHANNELS];
  float argmax[4 * WINDOW_CHANNELS];
  pool_vec4(col, contraction, s, window_rows(s, pixel / s.columns), window_columns(s, pixel % s.columns), first_channel,
            results, argmax);
  FOR_UNROLLED(c, WINDOW_CHANNELS) {
    if (first_channel + c >= s.channels) continue;
    const int t = pixel * s.channels + first_channel + c;
    float* const vec4 = results + 4 * c;
    if (contraction.op == POOL_MAX && contraction.argmax >= 0)
      *vec4_at(col, contraction.argmax + t) = to_float4(argmax + 4 * c);
    FOR_UNROLLED(i, 4) {
      if (contraction.op == POOL_MEAN) vec4[i] /= (float)(s.height * s.width);
      if (contraction.bias >= 0) vec4[i] += bias_of(col, contraction, first_channel + c);
      if (only_derives) vec4[i] *= derivative_from(contraction.function, stored[4 * c + i]);
    }
    if (only_derives) *vec4_at(col, contraction.links.target + t) = to_float4(vec4);
    if (!only_derives) apply_epilogue_vec4(col, contraction, t, vec4, false);
  }
}

#endif
