// The groups schedule: a kernel for each kind of step, with sizes as arguments and the signals in the scratch.
// Along axis 0 lie the units, each as one work-group for every 32 of its columns. Those along axis 1 share the neurons.

#ifndef FASCICLE_KERNELS_STEP_KERNELS_H
#define FASCICLE_KERNELS_STEP_KERNELS_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/elementwise.h"
#include "gpu/kernels/gemv.h"
#include "gpu/kernels/thread_context.h"
#include "gpu/kernels/weight_grad.h"

#define MOST_THREADS 1024

DEVICE void enlist(Worker* w, Job job, Place place, LOCAL float* spare, ARRAYS) {
  const int width = place.lanes == ACROSS_NEURONS ? 1 : 32;
  const int groups = place.lanes == ACROSS_SAMPLES ? place.columns / 32 : 1;
  const int unit = GROUP(0) / groups;
  const int column = GROUP(0) % groups * 32 + (THREAD & (width - 1));
  locate(w, job, place, place.first_unit + unit, column, PASS_ARRAYS);
  w->sequence += place.sequence;
  w->time = place.time;
  w->thread = THREAD;
  w->threads = THREADS;
  w->team.member = width == 1 ? GROUP(1) * THREADS + THREAD : (GROUP(1) * THREADS + THREAD) / 32;
  w->team.members = width == 1 ? GROUPS(1) * THREADS : GROUPS(1) * THREADS / 32;
  w->spare = spare;
  w->at.slots = scratch + place.signals + (size_t)unit * place.slots * place.columns + column;
  w->at.weights = v0 + element_at(job.weights, w->instance, 0);
  w->at.tables = tables;
  w->at.pitch = place.columns;
  w->at.weight_step = job.weights.interleave;
}

// A kernel must not write to its struct arguments: PoCL gives all work-items the same copy. These change their own.
DEVICE Place one_group_each(Place place) {
  place.columns = lesser(place.columns, 32);
  return place;
}

DEVICE void enlist_across_neurons(Worker* w, Job job, Place place, LOCAL float* spare, ARRAYS) {
  place.lanes = ACROSS_NEURONS;
  place.columns = job.weights.interleave = 1;
  enlist(w, job, place, spare, PASS_ARRAYS);
}

#define STEP_KERNEL(name, Step, call)                            \
  KERNEL(256, 1) name(Job job, Place place, Step step, ARRAYS) { \
    let_next_launch_start();                                     \
    Worker w;                                                    \
    enlist(&w, job, place, 0, PASS_ARRAYS);                      \
    wait_for_last_launch();                                      \
    call;                                                        \
  }

// Every fold comes after a load, and nothing after a load starts until all before it has ended. So a fold may read its
// weights without waiting.
#define MOVE_KERNEL(name, run)                                   \
  KERNEL(256, 1) name(Job job, Place place, Move move, ARRAYS) { \
    if (move.kind != MOVE_LOAD) let_next_launch_start();         \
    Worker w;                                                    \
    enlist(&w, job, place, 0, PASS_ARRAYS);                      \
    wait_for_last_launch();                                      \
    let_next_launch_start();                                     \
    run(&w, move);                                               \
  }

MOVE_KERNEL(move_kernel, run_move)
MOVE_KERNEL(patches_kernel, load_patches)
STEP_KERNEL(change_kernel, Move, run_change(&w, step))

// A thread takes a few channels of one place, which spares it most of the divisions.
DEVICE void run_window(const Worker* w, Fold fold) {
  const Sliding s = sliding_at(w->at, fold.block.window);
  const int parts = (s.channels + WINDOW_CHANNELS - 1) / WINDOW_CHANNELS;
  EACH(w->team, part, s.rows * s.columns * parts) {
    const Reach down = reach_down(s, part / parts / s.columns);
    const Reach across = reach_across(s, part / parts % s.columns);
    const int first = part % parts * WINDOW_CHANNELS;
    for (int channel = first; channel < lesser(first + WINDOW_CHANNELS, s.channels); ++channel) {
      const int t = part / parts * s.channels + channel;
      end_target(w->at, fold, t, fold_window(w->at, fold, s, down, across, t, channel));
    }
  }
}

// For one column, as run_outer. A thread adds up a weight's links at all places.
DEVICE void run_window_outer(const Worker* w, Block block, GLOBAL float* to, float scale, bool adds) {
  const Sliding s = sliding_at(w->at, block.window);
  EACH(w->team, j, s.channels * block.sources) {
    const int channel = j / block.sources;
    const int tap = j % block.sources / s.source_channels;
    const int k = j % s.source_channels;
    float sum = 0;
    for (int place = 0; place < s.rows * s.columns; ++place) {
      const int under = source_place(s, place / s.columns, place % s.columns, tap / s.width, tap % s.width);
      if (under < 0) continue;
      sum += slot_at(w->at, block.target + place * s.channels + channel) *
             slot_at(w->at, block.source + under * s.source_channels + k);
    }
    const int position = block.weight + channel * block.target_stride + tap * s.tap_stride + k * block.source_stride;
    GLOBAL float* const weight = to + (size_t)position * w->at.weight_step;
    *weight = (adds ? *weight : 0.0F) + scale * sum;
  }
}

DEVICE void run_plain_outer(const Worker* w, Block block, GLOBAL float* to, float scale, bool adds) {
  run_outer(w, w->team, block, to, scale, adds);
}

DEVICE void run_any_outer(const Worker* w, Block block, GLOBAL float* to, float scale, bool adds) {
  if (block.window >= 0) {
    run_window_outer(w, block, to, scale, adds);
  } else {
    run_plain_outer(w, block, to, scale, adds);
  }
}

STEP_KERNEL(window_kernel, Fold, run_window(&w, step))
STEP_KERNEL(any_fold_kernel, Fold, run_any_fold(&w, step))
STEP_KERNEL(relax_kernel, Relax, run_relax(&w, step))
STEP_KERNEL(compare_kernel, Compare, run_compare(&w, step))
STEP_KERNEL(softmax_kernel, Softmax, run_softmax(&w, step))
STEP_KERNEL(share_kernel, Share, run_share(&w, step))
STEP_KERNEL(listed_kernel, Fold, run_listed(&w, step))
STEP_KERNEL(dense_columns_kernel, Fold, run_dense_columns(&w, step, MOST_TARGETS))

DEVICE void stream_fold(const Worker* w, Fold fold, int kind, Spread spread, int count, bool learns) {
  fold.fold = kind;
  spread.held = -1;
  spread.learns = learns ? max(spread.learns, 0) : -1;  // so that the compiler knows its sign
  run_dense_neurons(w, fold, spread, 0, GROUP(1) * count, count, true, learns ? -scalar_of(w, RATE) : 0.0F);
}

// A work-group has `count` targets.
#define NEURONS_KERNEL(name, kind, learns)                                                          \
  KERNEL(MOST_THREADS, 1) name(Job job, Place place, Fold fold, Spread spread, int count, ARRAYS) { \
    LOCAL_ARRAY(spare, MOST_THREADS);                                                               \
    let_next_launch_start();                                                                        \
    Worker w;                                                                                       \
    enlist_across_neurons(&w, job, place, spare, PASS_ARRAYS);                                      \
    stream_fold(&w, fold, kind, spread, count, learns);                                             \
  }

NEURONS_KERNEL(dense_neurons_kernel, FOLD_SUM, false)
NEURONS_KERNEL(learning_neurons_kernel, FOLD_SUM, true)
NEURONS_KERNEL(distance_neurons_kernel, FOLD_DISTANCE, false)

DEVICE Block block_at(GLOBAL const int* tables, Blocks blocks, int i) {
  return ((GLOBAL const Block*)(tables + blocks.first))[i];
}

DEVICE float gradient_scale(const Worker* w) {
  return w->job.descends ? -scalar_of(w, RATE) : 1.0F / (float)rows_between(w->job, w->job.first, w->job.end);
}

// Axis 2 goes over the blocks.
#define OUTER_KERNEL(name, run)                                                                               \
  KERNEL(256, 1) name(Job job, Place place, Blocks blocks, ARRAYS) {                                          \
    let_next_launch_start();                                                                                  \
    Worker w;                                                                                                 \
    enlist(&w, job, place, 0, PASS_ARRAYS);                                                                   \
    const Block block = block_at(tables, blocks, GROUP(2));                                                   \
    wait_for_last_launch();                                                                                   \
    run(&w, block, job.descends ? w.at.weights : w.gradient, gradient_scale(&w), job.descends || place.adds); \
  }

OUTER_KERNEL(outer_kernel, run_plain_outer)
OUTER_KERNEL(any_outer_kernel, run_any_outer)

// Ends a block of a long sum, or with `last` the whole sum.
DEVICE void run_carry(const Worker* w, GLOBAL float* totals, int last) {
  EACH(w->team, p, w->job.weights.length) {
    const size_t i = (size_t)p * w->job.weights.interleave;
    w->gradient[i] = last ? totals[i] + w->gradient[i] : carry_into(totals + i, w->gradient[i]);
  }
}

STEP_KERNEL(carry_kernel, int, run_carry(&w, totals_of(&w, scratch + place.totals), step))

// Lanes across samples. A unit is one work-group on axis 0, and `parts` threads share each link's columns.
KERNEL(256, 1) outer_samples_kernel(Job job, Place place, Blocks blocks, int parts, ARRAYS) {
  LOCAL_ARRAY(spare, 256);
  let_next_launch_start();
  const int columns = place.columns;
  Worker w;
  enlist(&w, job, one_group_each(place), spare, PASS_ARRAYS);
  GLOBAL const float* slots = scratch + place.signals + (size_t)GROUP(0) * place.slots * columns;
  const Block block = block_at(tables, blocks, GROUP(2));
  const int links = link_count(w.at, block);
  wait_for_last_launch();
  for (int first = GROUP(1) * (THREADS / parts); first < links; first += GROUPS(1) * (THREADS / parts)) {
    const int j = first + THREAD / parts;
    const Ends ends = ends_of(w.at, block, lesser(j, links - 1));
    GLOBAL const float4* errors = (GLOBAL const float4*)(slots + (size_t)ends.target * columns);
    GLOBAL const float4* signals = (GLOBAL const float4*)(slots + (size_t)ends.source * columns);
    float sum = 0;
    _Pragma("unroll 4") for (int c = THREAD % parts; c < columns / 4; c += parts) sum =
        dot_of(errors[c], signals[c], sum);
    sum = total_over(&w, sum, parts, 1);
    GLOBAL float* const to = w.gradient + (size_t)ends.weight * job.weights.interleave;
    if (THREAD % parts == 0 && j < links) *to = (place.adds ? *to : 0.0F) + gradient_scale(&w) * sum;
  }
}

KERNEL(256, 1) clear_kernel(GLOBAL float* values, Wide first, Wide count) {
  const size_t i = (size_t)GROUP(0) * THREADS + THREAD;
  wait_for_last_launch();
  if (i < count) values[first + i] = 0;
}

// One work-group for each unit.
KERNEL(256, 1) tally_kernel(Job job, Place place, int tallies, ARRAYS) {
  LOCAL_ARRAY(spare, 256);
  let_next_launch_start();
  const int columns = place.columns;
  Worker w;
  enlist(&w, job, one_group_each(place), spare, PASS_ARRAYS);
  GLOBAL const float* values = scratch + place.signals + ((size_t)GROUP(0) * place.slots + tallies) * columns;
  wait_for_last_launch();
  float part = 0;
  _Pragma("unroll 8") for (size_t i = THREAD; i < (size_t)job.outputs * columns; i += THREADS) part += values[i];
  conclude_loss(&w, part, rows_between(job, job.first, job.end));
}

#endif
