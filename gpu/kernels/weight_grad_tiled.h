// The gradient of dense and windowed blocks over many samples. A work-group owns a sheet of 32 channels by 32 links,
// over a part of the places and columns. It takes those 128 at a time through local memory, where each quarter of its
// threads has a quarter of them, and each thread 4 x 4 of the sheet. A second kernel adds up the parts, in a fixed
// order.

#ifndef FASCICLE_KERNELS_WEIGHT_GRAD_TILED_H
#define FASCICLE_KERNELS_WEIGHT_GRAD_TILED_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/thread_context.h"

// Eight neighbouring rows must fall in different banks. Under CUDA they are padded. OpenCL promises only the 32,768
// bytes that the rows take without padding, so there a row's float4s are swizzled by XOR with its number instead.
enum { GRAD_TILE_PADDED = WARP_SIZE > 1, GRAD_TILE_PITCH = GRAD_TILE_K + 4 * GRAD_TILE_PADDED };

DEVICE int swizzled(int row, int index) { return GRAD_TILE_PADDED ? index : index ^ (row & 7); }

// The block whose work-groups, counted with or without their parts, include this one.
DEVICE WeightGradTiling tiling_at(GLOBAL const int* tables, LinkBlockList link_blocks, int block, bool with_parts) {
  GLOBAL const WeightGradTiling* all = (GLOBAL const WeightGradTiling*)(tables + link_blocks.first);
  int i = 0;
  while (i + 1 < link_blocks.count && (with_parts ? all[i + 1].first_block : all[i + 1].first_reduce_block) <= block)
    ++i;
  return all[i];
}

DEVICE void store_gradient(PassArgs args, LaunchInfo launch_info, WeightGradTiling tiling, int unit, int tile,
                           int element, float sum, GLOBAL float* gradients) {
  const ConvGeometry s = tiling.geometry;
  const int channel = tile / tiling.across * GRAD_TILE + element / GRAD_TILE;
  const int k = tile % tiling.across * GRAD_TILE + element % GRAD_TILE;
  if (channel >= s.channels || k >= tiling.links.sources) return;
  const int position = tiling.links.weight + channel * tiling.links.target_stride +
                       k / s.source_channels * s.offset_stride + k % s.source_channels * tiling.links.source_stride;
  GLOBAL float* const to = gradients + element_at(args.weights, launch_info.first_unit + unit, position);
  *to = (launch_info.accumulate ? *to : 0.0F) + sum * (1.0F / (float)rows_between(args, args.first, args.end));
}

DEVICE GLOBAL float* parts_of(LaunchInfo launch_info, WeightGradTiling tiling, int unit, int tile,
                              GLOBAL float* scratch) {
  return scratch + launch_info.parts +
         ((size_t)unit * launch_info.parts_each + tiling.first_part + tile * tiling.parts) * GRAD_TILE * GRAD_TILE;
}

// Each unit has `link_blocks`: the sheets of all blocks, part by part.
KERNEL(256, 2)
weight_grad_tiled_kernel(PassArgs args, LaunchInfo launch_info, LinkBlockList link_blocks, int blocks, ARRAY_PARAMS) {
  SHARED_ARRAY(rows, 2 * GRAD_TILE * GRAD_TILE_PITCH);
  grid_launch_dependents();
  const int unit = BLOCK_IDX(0) / blocks;
  const WeightGradTiling tiling = tiling_at(tables, link_blocks, BLOCK_IDX(0) % blocks, true);
  const ConvGeometry s = tiling.geometry;
  const int tile = (BLOCK_IDX(0) % blocks - tiling.first_block) / tiling.parts;
  const int part = (BLOCK_IDX(0) % blocks - tiling.first_block) % tiling.parts;
  GLOBAL const float* const slots =
      scratch + launch_info.slots + (size_t)unit * launch_info.slot_count * launch_info.columns;
  const int vec4s = launch_info.columns / 4;
  const int all_vec4s = s.rows * s.columns * vec4s;
  const int first = part * tiling.steps * (GRAD_TILE_K / 4);
  const int end = imin(all_vec4s, first + tiling.steps * (GRAD_TILE_K / 4));
  const int first_channel = tile / tiling.across * GRAD_TILE + THREAD_IDX / 32;
  const int first_link = tile % tiling.across * GRAD_TILE + THREAD_IDX / 32;
  int down[4];
  int across[4];
  int channels[4];
  FOR_UNROLLED(i, 4) {
    down[i] = (first_link + 8 * i) / s.source_channels / s.width;
    across[i] = (first_link + 8 * i) / s.source_channels % s.width;
    channels[i] = (first_link + 8 * i) % s.source_channels;
  }
  grid_dependency_wait();

  float sums[16] = {0};
  for (int done = first; done < end; done += GRAD_TILE_K / 4) {
    const int vec4 = done + THREAD_IDX % 32;
    const int pixel = vec4 / vec4s;
    GLOBAL const float* const columns = slots + vec4 % vec4s * 4;
    float4 deltas[4];
    float4 activations[4];
    FOR_UNROLLED(i, 4) {
      const int under = vec4 < end && down[i] < s.height
                            ? source_pixel(s, pixel / s.columns, pixel % s.columns, down[i], across[i])
                            : -1;
      deltas[i] = vec4 < end && first_channel + 8 * i < s.channels
                      ? *(GLOBAL const float4*)(columns + (size_t)(tiling.links.target + pixel * s.channels +
                                                                   first_channel + 8 * i) *
                                                              launch_info.columns)
                      : ZERO(float4);
      activations[i] =
          under >= 0 ? *(GLOBAL const float4*)(columns +
                                               (size_t)(tiling.links.source + under * s.source_channels + channels[i]) *
                                                   launch_info.columns)
                     : ZERO(float4);
    }
    FOR_UNROLLED(i, 4) {
      ((SHARED float4*)(rows + (THREAD_IDX / 32 + 8 * i) *
                                   GRAD_TILE_PITCH))[swizzled(THREAD_IDX / 32, THREAD_IDX % 32)] = deltas[i];
      ((SHARED float4*)(rows + (GRAD_TILE + THREAD_IDX / 32 + 8 * i) *
                                   GRAD_TILE_PITCH))[swizzled(THREAD_IDX / 32, THREAD_IDX % 32)] = activations[i];
    }
    SYNC_THREADS();
    SHARED const float* const quarter = rows + THREAD_IDX / 64 * (GRAD_TILE_K / 4);
    _Pragma("unroll 2") for (int c = 0; c < GRAD_TILE_K / 16; ++c) {
      FOR_UNROLLED(k, 4)
        activations[k] = ((SHARED const float4*)(quarter + (GRAD_TILE + THREAD_IDX % 8 + 8 * k) *
                                                               GRAD_TILE_PITCH))[swizzled(THREAD_IDX % 8, c)];
      FOR_UNROLLED(t, 4) {
        const float4 delta = ((SHARED const float4*)(quarter + (THREAD_IDX % 64 / 8 + 8 * t) *
                                                                   GRAD_TILE_PITCH))[swizzled(THREAD_IDX % 64 / 8, c)];
        FOR_UNROLLED(k, 4) sums[4 * t + k] = dot4(delta, activations[k], sums[4 * t + k]);
      }
    }
    SYNC_THREADS();
  }

  FOR_UNROLLED(i, 16)
    rows[THREAD_IDX / 64 * GRAD_TILE * GRAD_TILE + (THREAD_IDX % 64 / 8 + i / 4 * 8) * GRAD_TILE + THREAD_IDX % 8 +
         i % 4 * 8] = sums[i];
  SYNC_THREADS();
  for (int element = THREAD_IDX; element < GRAD_TILE * GRAD_TILE; element += 256) {
    float sum = 0;
    FOR_UNROLLED(i, 4) sum += rows[i * GRAD_TILE * GRAD_TILE + element];
    if (tiling.parts == 1) {
      store_gradient(args, launch_info, tiling, unit, tile, element, sum, v1);
    } else {
      parts_of(launch_info, tiling, unit, tile, scratch)[part * GRAD_TILE * GRAD_TILE + element] = sum;
    }
  }
}

// A work-group adds up one row of a sheet that has parts.
KERNEL(256, 1)
weight_grad_reduce_kernel(PassArgs args, LaunchInfo launch_info, LinkBlockList link_blocks, int blocks, ARRAY_PARAMS) {
  SHARED_ARRAY(reduce_buffer, 256);
  grid_launch_dependents();
  const int unit = BLOCK_IDX(0) / blocks;
  const WeightGradTiling tiling = tiling_at(tables, link_blocks, BLOCK_IDX(0) % blocks, false);
  const int row = BLOCK_IDX(0) % blocks - tiling.first_reduce_block;
  const int element = row % GRAD_TILE * GRAD_TILE + THREAD_IDX % GRAD_TILE;
  GLOBAL const float* const parts = parts_of(launch_info, tiling, unit, row / GRAD_TILE, scratch) + element;
  ThreadContext ctx;
  ctx.thread = THREAD_IDX;
  ctx.reduce_buffer = reduce_buffer;
  grid_dependency_wait();
  float sum = 0;
  _Pragma("unroll 4") for (int part = THREAD_IDX / GRAD_TILE; part < tiling.parts; part += BLOCK_DIM / GRAD_TILE) sum +=
      parts[part * GRAD_TILE * GRAD_TILE];
  sum = block_reduce_sum(&ctx, sum, BLOCK_DIM / GRAD_TILE, GRAD_TILE);
  if (THREAD_IDX < GRAD_TILE) store_gradient(args, launch_info, tiling, unit, row / GRAD_TILE, element, sum, v1);
}

#endif
