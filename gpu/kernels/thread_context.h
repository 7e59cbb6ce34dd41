// Who a thread is. It shares its column's neurons with the other members of its team, as EACH says.

#ifndef FASCICLE_KERNELS_THREAD_CONTEXT_H
#define FASCICLE_KERNELS_THREAD_CONTEXT_H

#include "gpu/kernels/arguments.h"
#include "gpu/kernels/formulas.h"

#define ARRAYS                                                                                           \
  GLOBAL const float *inputs, GLOBAL const float *targets, GLOBAL float *outputs, GLOBAL float *scratch, \
      GLOBAL float *history, GLOBAL float *scalars, GLOBAL const int *order, GLOBAL const int *tables,   \
      GLOBAL const float *mask, GLOBAL float *v0, GLOBAL float *v1, GLOBAL float *v2, GLOBAL float *v3,  \
      GLOBAL float *v4
#define PASS_ARRAYS inputs, targets, outputs, scratch, history, scalars, order, tables, mask, v0, v1, v2, v3, v4

// The trip count does not depend on the member, so that it is a constant in a fused kernel.
#define EACH(team, i, count)                                                                                         \
  UNROLL for (int i##_0 = 0; i##_0 < (count); i##_0 += (team).members) for (int i = i##_0 + (team).member, once = 1; \
                                                                            once && i < (count); once = 0)
#define TIMES(i, count) UNROLL_ALWAYS for (int i = 0; i < (count); ++i)
#define EACH_DEPTH(r) TIMES(r, DEPTH)

typedef struct {
  PER_THREAD int member;
  int members;
} Team;

// Never copied: NVIDIA's OpenCL copies a struct of this size byte by byte, and then leaves it in memory.
typedef struct {
  Column at;
  Job job;
  int lanes;
  int columns;
  int instance;  // past the last in a tile's padding
  int slice;
  int lane;  // across samples, the column
  PER_THREAD int thread;
  int threads;
  Team team;
  int sequence;  // the turn's first
  int last;      // the end of the slice
  int time;
  GLOBAL const float* inputs;  // the instance's, as are those below
  GLOBAL const float* targets;
  GLOBAL float* outputs;
  GLOBAL float* history;
  GLOBAL float* scalars;
  GLOBAL float* loss;
  GLOBAL float* gradient;
  GLOBAL const int* order;
  LOCAL float* spare;  // a float for each thread
} Worker;

// Fills in all but the column and the team.
DEVICE void locate(Worker* w, Job job, Place place, int unit, int lane, ARRAYS) {
  w->job = job;
  w->lanes = place.lanes;
  w->columns = place.columns;
  w->instance = place.lanes == ACROSS_INSTANCES ? unit / job.slices * place.columns + lane : unit / job.slices;
  w->slice = unit % job.slices;
  w->lane = place.lanes == ACROSS_SAMPLES ? lane : 0;
  w->sequence = job.first + w->slice * job.slice;
  w->last = lesser(job.end, w->sequence + job.slice);
  w->time = 0;
  const size_t rows_before = (size_t)lesser(w->instance, job.weights.instances - 1) * job.rows;
  w->inputs = inputs + (job.own_inputs ? rows_before * job.inputs : 0);
  w->targets = targets + (job.own_targets ? rows_before * job.outputs : 0);
  w->outputs = outputs + rows_before * job.stored;
  w->scalars = scalars + w->instance;
  w->order = order;

  const Layout rings = {job.weights.instances, job.history, job.weights.interleave, 0};
  const Layout gradients = {job.weights.instances, job.weights.length, job.weights.interleave, 0};
  w->history = (job.fresh ? scratch + place.histories + w->slice * element_count(rings) : history) +
               element_at(rings, w->instance, 0);
  w->gradient = (job.slices > 1 ? scratch + place.gradients + w->slice * element_count(gradients) : v1) +
                element_at(gradients, w->instance, 0);
  w->loss = (job.slices > 1 ? scratch + place.losses + (size_t)w->slice * job.weights.instances
             : job.scalars  ? scalars
                            : outputs) +
            w->instance;
}

// The instance's totals for long sums, which engine/ir/long_sums.hpp describes.
DEVICE GLOBAL float* totals_of(const Worker* w, GLOBAL float* all_totals) {
  const Layout totals = {w->job.weights.instances, w->job.weights.length, w->job.weights.interleave, 0};
  return all_totals + w->slice * element_count(totals) + element_at(totals, w->instance, 0);
}

// Adds a sum to its total, and returns what the addition rounded off.
DEVICE float carry_into(GLOBAL float* total, float sum) {
  const float before = *total;
  const float after = before + sum;
  *total = after;
  return sum - (after - before);
}

DEVICE float scalar_of(const Worker* w, int row) {
  return w->scalars[(size_t)row * scalar_stride(w->job.weights.instances)];
}

// Threads that work on the same instance: those this far apart.
DEVICE int instance_step(const Worker* w) { return w->lanes == ACROSS_INSTANCES ? w->columns : 1; }

// The same thread as one of all those that its work-group has for its instance.
DEVICE Team whole_group(const Worker* w) {
  const Team all = {w->thread / instance_step(w), w->threads / instance_step(w)};
  return all;
}

// The same team, counted from this member on.
DEVICE Team turned(Team team, int first) {
  const Team renumbered = {first == 0 ? team.member : (team.member + team.members - first) % team.members,
                           team.members};
  return renumbered;
}

// The sum over `parts` threads `step` apart, both powers of two, in the first of them. The whole work-group must call.
DEVICE float total_over(const Worker* w, float value, int parts, int step) {
  const int span = parts * step;
  int reach = step;
  UNROLL_ALWAYS for (int bit = 1; bit < WARP; bit *= 2) {
    if (bit == reach && bit < span) {
      value += from_warp(value, bit);
      reach *= 2;
    }
  }
  while (reach < span) {
    const int count = lesser(span / reach, 32);
    w->spare[w->thread] = value;
    BARRIER();
    if ((w->thread & (count - 1) * reach) == 0) {
      for (int i = 1; i < count; ++i) value += w->spare[w->thread + i * reach];
    }
    BARRIER();
    reach *= count;
  }
  return value;
}

// Writes the mean of the work-group's tallies, of which this thread has added up `part`.
DEVICE void conclude_loss(const Worker* w, float part, int rows) {
  const Team all = whole_group(w);
  const float total = total_over(w, part, all.members, instance_step(w));
  if (all.member == 0 && w->instance < w->job.weights.instances) *w->loss = total / ((float)rows * (float)w->job.terms);
}

#endif
