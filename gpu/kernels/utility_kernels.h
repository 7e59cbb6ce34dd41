// The kernels that run between sweeps, under either schedule.

#ifndef FASCICLE_KERNELS_UTILITY_KERNELS_H
#define FASCICLE_KERNELS_UTILITY_KERNELS_H

#include "gpu/kernels/optimizer.h"
#include "gpu/kernels/thread_context.h"

// to[i] = the sum over the slices of from[first + slice * count + i]. A work-group takes 32 sums.
KERNEL(256, 1) add_slices_kernel(GLOBAL const float* from, Wide first, Wide count, int slices, GLOBAL float* to) {
  LOCAL_ARRAY(spare, 256);
  let_next_launch_start();
  Worker w;
  w.thread = THREAD;
  w.spare = spare;
  const size_t i = (size_t)GROUP(0) * 32 + THREAD % 32;
  wait_for_last_launch();
  float sum = 0;
  if (i < count) {
    _Pragma("unroll 8") for (int slice = THREAD / 32; slice < slices; slice += THREADS / 32) sum +=
        from[first + slice * count + i];
  }
  sum = total_over(&w, sum, THREADS / 32, 32);
  if (THREAD < 32 && i < count) to[i] = sum;
}

#define FASCICLE_AS_ELEMENT_CASE(name, reads, writes, wants) \
  case name##_rule: map_##name(&w, w.team, map, vectors, &e); break;
#define FASCICLE_AS_INSTANCE_CASE(name) FASCICLE_AS_ELEMENT_CASE(name, 0, 0, 0)

// Tiles lie along axis 0, and the work-groups along axis 1 share their positions.
KERNEL(256, 1) map_kernel(Map map, ARRAYS) {
  LOCAL_ARRAY(spare, 256);
  let_next_launch_start();
  const int width = map.layout.interleave;
  Worker w;
  w.job.weights = map.layout;
  w.lanes = ACROSS_INSTANCES;
  w.columns = width;
  w.instance = GROUP(0) * width + THREAD % width;
  w.thread = THREAD;
  w.team.member = (GROUP(1) * THREADS + THREAD) / width;
  w.team.members = GROUPS(1) * THREADS / width;
  w.scalars = scalars + w.instance;
  w.spare = spare;
  const size_t first = element_at(map.layout, w.instance, 0);
  Vectors vectors = {v0 + first, v1 + first, v2 + first, v3 + first, v4 + first, mask + first, width, width};
  wait_for_last_launch();
  if (map.group > 0) {
    const int group = lesser(w.instance, map.layout.instances - 1) / map.span;
    const Layout other = {0, map.layout.length, map.interleave, 0};
    const int leader = map.leads ? (int)scalars[(size_t)LEADER * map.stride + group] : 0;
    vectors.last = v4 + element_at(other, group * map.group + leader, 0);
    vectors.last_step = map.interleave;
  }
  Element e = {{0}, {0}, {0}};
  switch (map.rule) {
    FASCICLE_ELEMENT_RULES(FASCICLE_AS_ELEMENT_CASE)
    FASCICLE_INSTANCE_RULES(FASCICLE_AS_INSTANCE_CASE)
    default: break;
  }
  store_sums(&e, &w, w.team, map);
}

// One work-group for each group of instances.
KERNEL(CHOOSE_THREADS, 1) choose_kernel(Rank rank, GLOBAL float* scalars) {
  LOCAL_ARRAY(lowest, CHOOSE_THREADS);
  LOCAL_ARRAY(leaders, CHOOSE_THREADS);
  let_next_launch_start();
  GLOBAL float* const members = scalars + (size_t)GROUP(0) * rank.group;
  const size_t stride = rank.stride;
  wait_for_last_launch();
  float low = infinity();
  float leader = 0;
  _Pragma("unroll 4") for (int i = THREAD; i < rank.group; i += CHOOSE_THREADS) {
    const float record = fmin(members[RECORD * stride + i], members[LOSS * stride + i]);
    members[CLOCK * stride + i] += 1;
    members[RECORD * stride + i] = record;
    leader = record < low ? (float)i : leader;
    low = fmin(low, record);
  }
  for (int reach = CHOOSE_THREADS / 8; reach > 0; reach /= 8) {
    lowest[THREAD] = low;
    leaders[THREAD] = leader;
    BARRIER();
    UNROLL_ALWAYS for (int i = 1; i < 8; ++i) {
      const int other = (THREAD + i * reach) % CHOOSE_THREADS;
      if (lowest[other] < low || (lowest[other] == low && leaders[other] < leader)) {
        low = lowest[other];
        leader = leaders[other];
      }
    }
    BARRIER();
  }
  if (THREAD == 0) scalars[LEADER * stride + GROUP(0)] = leader;
}

// A thread for each instance.
KERNEL(256, 1) places_kernel(Rank rank, GLOBAL float* scalars) {
  const int instance = GROUP(0) * THREADS + THREAD;
  wait_for_last_launch();
  if (instance >= rank.groups * rank.group) return;
  GLOBAL const float* const losses = scalars + (size_t)LOSS * rank.stride + instance / rank.group * rank.group;
  const float own = losses[instance % rank.group];
  int halves = -1;
  _Pragma("unroll 8") for (int i = 0; i < rank.group; ++i) halves += halves_behind(own, losses[i]);
  scalars[(size_t)rank.places * rank.stride + instance] = 0.5F * (float)halves;
}

// A thread for each float of the rows.
KERNEL(256, 1) arrange_kernel(Arrange how, GLOBAL float* vectors, GLOBAL float* rows, GLOBAL const int* positions) {
  const size_t i = (size_t)GROUP(0) * THREADS + THREAD;
  const size_t instance = i / how.width;
  const int flat = (int)(i - instance * how.width);
  wait_for_last_launch();
  if (instance >= (size_t)how.layout.instances) return;
  GLOBAL float* const element = vectors + element_at(how.layout, (int)instance, how.has_table ? positions[flat] : flat);
  if (how.into_vectors) {
    *element = rows[instance * how.pitch + flat];
  } else {
    rows[i] = *element;
  }
}

#endif
