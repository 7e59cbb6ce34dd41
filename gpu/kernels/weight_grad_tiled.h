// The gradient of dense and windowed blocks over many samples. A work-group owns a sheet of 32 channels by 32 links,
// over a part of the places and columns. It takes those 128 at a time through local memory, where each quarter of its
// threads has a quarter of them, and each thread 4 x 4 of the sheet. A second kernel adds up the parts, in a fixed
// order.

#ifndef FASCICLE_KERNELS_WEIGHT_GRAD_TILED_H
#define FASCICLE_KERNELS_WEIGHT_GRAD_TILED_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/thread_context.h"

enum { SHEET_PITCH = SHEET_STEP + 4 };

// The block whose work-groups, counted with or without their parts, include this one.
DEVICE Sheets sheets_at(GLOBAL const int* tables, Blocks blocks, int group, bool with_parts) {
  GLOBAL const Sheets* all = (GLOBAL const Sheets*)(tables + blocks.first);
  int i = 0;
  while (i + 1 < blocks.count && (with_parts ? all[i + 1].first_group : all[i + 1].first_total) <= group) ++i;
  return all[i];
}

DEVICE void store_gradient(Job job, Place place, Sheets sheets, int unit, int sheet, int element, float sum,
                           GLOBAL float* gradients) {
  const Sliding s = sheets.sliding;
  const int channel = sheet / sheets.across * SHEET + element / SHEET;
  const int k = sheet % sheets.across * SHEET + element % SHEET;
  if (channel >= s.channels || k >= sheets.block.sources) return;
  const int position = sheets.block.weight + channel * sheets.block.target_stride +
                       k / s.source_channels * s.tap_stride + k % s.source_channels * sheets.block.source_stride;
  GLOBAL float* const to = gradients + element_at(job.weights, place.first_unit + unit, position);
  *to = (place.adds ? *to : 0.0F) + sum * (1.0F / (float)rows_between(job, job.first, job.end));
}

DEVICE GLOBAL float* parts_of(Place place, Sheets sheets, int unit, int sheet, GLOBAL float* scratch) {
  return scratch + place.parts +
         ((size_t)unit * place.parts_each + sheets.first_part + sheet * sheets.parts) * SHEET * SHEET;
}

// Each unit has `groups`: the sheets of all blocks, part by part.
KERNEL(256, 2) sheet_kernel(Job job, Place place, Blocks blocks, int groups, ARRAYS) {
  LOCAL_ARRAY(rows, 2 * SHEET * SHEET_PITCH);
  let_next_launch_start();
  const int unit = GROUP(0) / groups;
  const Sheets sheets = sheets_at(tables, blocks, GROUP(0) % groups, true);
  const Sliding s = sheets.sliding;
  const int sheet = (GROUP(0) % groups - sheets.first_group) / sheets.parts;
  const int part = (GROUP(0) % groups - sheets.first_group) % sheets.parts;
  GLOBAL const float* const slots = scratch + place.signals + (size_t)unit * place.slots * place.columns;
  const int quads = place.columns / 4;
  const int all_quads = s.rows * s.columns * quads;
  const int first = part * sheets.steps * (SHEET_STEP / 4);
  const int end = lesser(all_quads, first + sheets.steps * (SHEET_STEP / 4));
  const int first_channel = sheet / sheets.across * SHEET + THREAD / 32;
  const int first_link = sheet % sheets.across * SHEET + THREAD / 32;
  int down[4];
  int across[4];
  int channels[4];
  TIMES(i, 4) {
    down[i] = (first_link + 8 * i) / s.source_channels / s.width;
    across[i] = (first_link + 8 * i) / s.source_channels % s.width;
    channels[i] = (first_link + 8 * i) % s.source_channels;
  }
  wait_for_last_launch();

  float sums[16] = {0};
  for (int done = first; done < end; done += SHEET_STEP / 4) {
    const int quad = done + THREAD % 32;
    const int spot = quad / quads;
    GLOBAL const float* const columns = slots + quad % quads * 4;
    float4 errors[4];
    float4 signals[4];
    TIMES(i, 4) {
      const int under = quad < end && down[i] < s.height
                            ? source_place(s, spot / s.columns, spot % s.columns, down[i], across[i])
                            : -1;
      errors[i] = quad < end && first_channel + 8 * i < s.channels
                      ? *(GLOBAL const float4*)(columns + (size_t)(sheets.block.target + spot * s.channels +
                                                                   first_channel + 8 * i) *
                                                              place.columns)
                      : ZERO(float4);
      signals[i] = under >= 0 ? *(GLOBAL const float4*)(columns + (size_t)(sheets.block.source +
                                                                           under * s.source_channels + channels[i]) *
                                                                      place.columns)
                              : ZERO(float4);
    }
    TIMES(i, 4) {
      ((LOCAL float4*)(rows + (THREAD / 32 + 8 * i) * SHEET_PITCH))[THREAD % 32] = errors[i];
      ((LOCAL float4*)(rows + (SHEET + THREAD / 32 + 8 * i) * SHEET_PITCH))[THREAD % 32] = signals[i];
    }
    BARRIER();
    LOCAL const float* const quarter = rows + THREAD / 64 * (SHEET_STEP / 4);
    _Pragma("unroll 2") for (int c = 0; c < SHEET_STEP / 16; ++c) {
      TIMES(k, 4) signals[k] = ((LOCAL const float4*)(quarter + (SHEET + THREAD % 8 + 8 * k) * SHEET_PITCH))[c];
      TIMES(t, 4) {
        const float4 error = ((LOCAL const float4*)(quarter + (THREAD % 64 / 8 + 8 * t) * SHEET_PITCH))[c];
        TIMES(k, 4) sums[4 * t + k] = dot_of(error, signals[k], sums[4 * t + k]);
      }
    }
    BARRIER();
  }

  TIMES(i, 16)
    rows[THREAD / 64 * SHEET * SHEET + (THREAD % 64 / 8 + i / 4 * 8) * SHEET + THREAD % 8 + i % 4 * 8] = sums[i];
  BARRIER();
  for (int element = THREAD; element < SHEET * SHEET; element += 256) {
    float sum = 0;
    TIMES(i, 4) sum += rows[i * SHEET * SHEET + element];
    if (sheets.parts == 1) {
      store_gradient(job, place, sheets, unit, sheet, element, sum, v1);
    } else {
      parts_of(place, sheets, unit, sheet, scratch)[part * SHEET * SHEET + element] = sum;
    }
  }
}

// A work-group adds up one row of a sheet that has parts.
KERNEL(256, 1) sheet_total_kernel(Job job, Place place, Blocks blocks, int groups, ARRAYS) {
  LOCAL_ARRAY(spare, 256);
  let_next_launch_start();
  const int unit = GROUP(0) / groups;
  const Sheets sheets = sheets_at(tables, blocks, GROUP(0) % groups, false);
  const int row = GROUP(0) % groups - sheets.first_total;
  const int element = row % SHEET * SHEET + THREAD % SHEET;
  GLOBAL const float* const parts = parts_of(place, sheets, unit, row / SHEET, scratch) + element;
  Worker w;
  w.thread = THREAD;
  w.spare = spare;
  wait_for_last_launch();
  float sum = 0;
  _Pragma("unroll 4") for (int part = THREAD / SHEET; part < sheets.parts; part += THREADS / SHEET) sum +=
      parts[part * SHEET * SHEET];
  sum = total_over(&w, sum, THREADS / SHEET, SHEET);
  if (THREAD < SHEET) store_gradient(job, place, sheets, unit, row / SHEET, element, sum, v1);
}

#endif
