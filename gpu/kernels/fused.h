// The fused schedule: a work-group takes one unit through all its updates, sequences and time steps. The generator
// defines the sizes above, and functions that call the steps in order with constant arguments.
//
// Local memory is [slots][PITCH], then the weights and their gradient, then a spare float for each thread.

#ifndef FASCICLE_KERNELS_FUSED_H
#define FASCICLE_KERNELS_FUSED_H

#ifndef LANES
#include "gpu/kernels/generated.h"
#endif

#include "gpu/kernels/common.h"

// Unrolled only where registers need it: these loops would take longer to compile than the steps.
#if WEIGHTS_IN_THREAD
#define EACH_POSITION EACH
#else
#define EACH_POSITION(team, p, count) _Pragma("unroll 8") for (int p = (team).member; p < (count); p += (team).members)
#endif

DEVICE void copy_vector(const Worker* w, WEIGHTS float* home, GLOBAL float* stored, bool into_home) {
  const Team all = whole_group(w);
  EACH_POSITION(all, p, w->job.weights.length) {
    if (into_home) {
      home[p * w->at.weight_step] = stored[p * w->job.weights.interleave];
    } else {
      stored[p * w->job.weights.interleave] = home[p * w->at.weight_step];
    }
  }
}

// A tile of the gradient in the tables: 4 target slots, TILE_ACROSS source slots, and each pair's position or -1.
enum { TILE_SUMS = 4 * TILE_ACROSS, TILE_WORDS = 4 + TILE_ACROSS + TILE_SUMS };

// A thread adds up its tile over all the columns in local memory, in their order.
DEVICE void add_tile(GLOBAL const int* tile, LOCAL const float* slots, float* sums) {
  LOCAL const float4* rows[4 + TILE_ACROSS];
  TIMES(i, 4 + TILE_ACROSS) rows[i] = (LOCAL const float4*)(slots + tile[i] * PITCH);
  _Pragma("unroll 2") for (int c = 0; c < COLUMNS / 4; ++c) {
    float4 sources[TILE_ACROSS];
    TIMES(k, TILE_ACROSS) sources[k] = rows[4 + k][c];
    TIMES(t, 4) {
      const float4 error = rows[t][c];
      TIMES(k, TILE_ACROSS) sums[TILE_ACROSS * t + k] = dot_of(error, sources[k], sums[TILE_ACROSS * t + k]);
    }
  }
}

DEVICE void store_tile(GLOBAL const int* tile, const float* sums, float scale, WEIGHTS float* to, int step) {
  GLOBAL const int* const positions = tile + 4 + TILE_ACROSS;
  TIMES(i, TILE_SUMS) {
    if (positions[i] >= 0) to[positions[i] * step] = scale * sums[i];
  }
}

// A series would otherwise wait for the memory at every step.
DEVICE void fetch_coming_inputs(const Worker* w) {
  const int row = lesser((int)sample_of(w, 0).row + 2, w->job.rows - 1);
  EACH(w->team, sector, (w->job.inputs + 7) / 8) fetch_early(w->inputs + (size_t)row * w->job.inputs + 8 * sector);
}

DEVICE bool wanted_again(const Worker* w) {
  const int first = w->instance - w->instance % instance_step(w);
  bool again = false;
  for (int i = first; i < lesser(first + instance_step(w), w->job.weights.instances); ++i) {
    again |= w->scalars[(size_t)AGAIN * scalar_stride(w->job.weights.instances) + i - w->instance] != 0;
  }
  return again;
}

FIXED_KERNEL(COLUMNS* TEAM, LEAST_GROUPS) fused_kernel(Job given_job, Place given_place, ARRAYS) {
  SIZED_AT_LAUNCH(memory, LOCAL_FLOATS);
  // Work-groups that start early fall unevenly on the multiprocessors, which a long kernel then pays for throughout.
  if (!LEARNS) let_next_launch_start();
  const Job job = known_job(given_job);
  Place place = given_place;
  place.lanes = LANES;
  place.columns = COLUMNS;
  const int thread = (int)((unsigned)THREAD % (COLUMNS * TEAM));
  const int lane = thread % COLUMNS;
  Worker w;
  locate(&w, job, place, GROUP(0) / CREW, lane, PASS_ARRAYS);
  w.thread = thread;
  w.threads = COLUMNS * TEAM;
  w.team.member = TEAM == 1 ? 0 : thread / COLUMNS;
  w.team.members = TEAM;
  w.spare = memory + LOCAL_FLOATS - COLUMNS * TEAM;
  w.at.tables = KNOWN_TABLES;

#if SIGNALS_IN_THREAD
  float signals[SLOTS * DEPTH];
  w.at.slots = signals;
  w.at.pitch = DEPTH;
#else
  w.at.slots = memory + lane;
  w.at.pitch = PITCH;
#endif

#if MIRRORS
  w.at.mirror = memory + lane;
#endif

  const size_t first_element = element_at(job.weights, w.instance, 0);
#if WEIGHTS_IN_THREAD
  float weights[VECTOR_FLOATS];
  float gradient[VECTOR_FLOATS];
  w.at.weight_step = 1;
#elif WEIGHTS_IN_LOCAL
  LOCAL float* const weights = memory + SIGNAL_FLOATS + (LANES == ACROSS_INSTANCES ? lane : 0);
  LOCAL float* const gradient = weights + VECTOR_FLOATS * instance_step(&w);
  w.at.weight_step = instance_step(&w);
#else
  GLOBAL float* const weights = v0 + first_element;
  GLOBAL float* const gradient = w.gradient;
  w.at.weight_step = job.weights.interleave;
#endif
  w.at.weights = weights;
  const bool staged = WEIGHTS_IN_THREAD || WEIGHTS_IN_LOCAL;
  const Vectors vectors = {weights,
                           gradient,
                           v2 + first_element,
                           v3 + first_element,
                           v4 + first_element,
                           mask + first_element,
                           w.at.weight_step,
                           job.weights.interleave};
  const Team group = whole_group(&w);
  const Team all = {CREW_MEMBER * group.members + group.member, CREW * group.members};

  wait_for_last_launch();
  if (staged) copy_vector(&w, weights, v0 + first_element, true);
  float held[HELD + 1];
  hold_steps(&w, held);
  const float rate = job.descends ? scalar_of(&w, RATE) : 0.0F;
  GROUP_BARRIER();

  for (int first = job.first; first < job.end; first += job.batch) {
    const int end = job.batch == 1 ? first + 1 : lesser(job.end, first + job.batch);
    const int rows = rows_between(job, first, end);
    const float scale = job.descends ? -rate : 1.0F / (float)rows;
    for (int repeat = 0; repeat < job.repeats && (repeat == 0 || wanted_again(&w)); ++repeat) {
      if (LEARNS && !job.descends) {
        EACH_POSITION(all, p, job.weights.length) gradient[p * w.at.weight_step] = 0;
      }
#if LONG_SUM_BLOCK > 0
      GLOBAL float* const totals = totals_of(&w, scratch + place.totals);
      int steps_in_block = 0;
      EACH_POSITION(all, p, job.weights.length) totals[(size_t)p * job.weights.interleave] = 0;
#endif
      float sums[TILE_ROUNDS * TILE_SUMS + 1] = {0};
      prepare_steps(&w, held, 0);
      if (CREW == 1 || !job.descends) GROUP_BARRIER();

      w.last = lesser(end, first + (w.slice + 1) * job.slice);
      for (w.sequence = first + w.slice * job.slice; w.sequence < w.last; w.sequence += TURN) {
        w.time = 0;
        start_steps(&w, held, 0);
        for (int time = 0; HAS_FORWARD && time < job.length; ++time) {
          w.time = time;
          if (job.length > 1 && job.own_inputs) fetch_coming_inputs(&w);
          forward_steps(&w, held, 0);
        }
        finish_steps(&w, held, 0);
        for (int time = job.length - 1; LEARNS && time >= 0; --time) {
          w.time = time;
          backward_steps(&w, held, scale);
#if TILES > 0
          if (MIRRORS) BARRIER();
          TIMES(round, TILE_ROUNDS) {
            const int tile = round * w.threads + thread;
            if (tile < TILES) add_tile(tables + FIRST_TILE + tile * TILE_WORDS, memory, sums + TILE_SUMS * round);
          }
#else
          outer_steps(&w, all, job.descends ? weights : gradient, scale);
#endif
          GROUP_BARRIER();
#if LONG_SUM_BLOCK > 0
          if (++steps_in_block == LONG_SUM_BLOCK) {
            steps_in_block = 0;
            EACH_POSITION(all, p, job.weights.length) {
              WEIGHTS float* const sum = gradient + p * w.at.weight_step;
              *sum = carry_into(totals + (size_t)p * job.weights.interleave, *sum);
            }
            GROUP_BARRIER();
          }
#endif
        }
      }
#if LONG_SUM_BLOCK > 0
      EACH_POSITION(all, p, job.weights.length) {
        gradient[p * w.at.weight_step] += totals[(size_t)p * job.weights.interleave];
      }
#endif

      TIMES(round, TILE_ROUNDS) {
        const int tile = round * w.threads + thread;
        if (tile < TILES)
          store_tile(tables + FIRST_TILE + tile * TILE_WORDS, sums + TILE_SUMS * round, scale, gradient,
                     w.at.weight_step);
      }
      if (TALLIES >= 0) {
        float part = 0;
        EACH_DEPTH(r) {
          EACH(w.team, i, job.outputs) part += slot_at(deeper(w.at, r), TALLIES + i);
        }
        conclude_loss(&w, part, rows);
      }
      if (LEARNS && !job.descends) GROUP_BARRIER();
      if (staged && LEARNS && !CHANGES_WEIGHTS) copy_vector(&w, gradient, w.gradient, false);
      update_maps(&w, all, vectors);
    }
  }
  if (staged && CHANGES_WEIGHTS) copy_vector(&w, weights, v0 + first_element, false);
}

#endif
