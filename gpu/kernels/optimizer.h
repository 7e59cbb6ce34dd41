// Rules, for one instance. Its first two vectors are wherever the kernel keeps weights.

#ifndef FASCICLE_KERNELS_OPTIMIZER_H
#define FASCICLE_KERNELS_OPTIMIZER_H

#include "gpu/kernels/thread_context.h"

typedef struct {
  WEIGHTS float* first;
  WEIGHTS float* second;
  GLOBAL float* third;
  GLOBAL float* fourth;
  GLOBAL float* last;
  GLOBAL const float* mask;
  int step;  // between positions, in the first two
  int last_step;
} Vectors;

DEVICE void load_scalars(const Worker* w, Map map, float* k) {
  TIMES(row, SCALARS) k[row] = row < map.scalars ? scalar_of(w, row) : 0.0F;
}

DEVICE void set_scalar(const Worker* w, int row, float value) {
  w->scalars[(size_t)row * scalar_stride(w->job.weights.instances)] = value;
}

// The scalars that a rule does not use are never loaded, since it is inlined here.
#define FASCICLE_AS_ELEMENT_MAP(name, reads, writes, wants)                            \
  DEVICE void map_##name(const Worker* w, Team team, Map map, Vectors v, Element* e) { \
    float k[SCALARS];                                                                  \
    load_scalars(w, map, k);                                                           \
    EACH(team, p, map.layout.length) {                                                 \
      load_element(e, w, map, v, p, reads, wants, (int)k[CLOCK]);                      \
      name(e, k);                                                                      \
      store_element(e, map, v, p, writes);                                             \
    }                                                                                  \
  }

DEVICE bool is_fixed(Map map, Vectors v, int p) { return map.masked && v.mask[(size_t)p * map.layout.interleave] != 0; }

// From the element of the group's first member on, in the members' order.
DEVICE float total_of_group(Map map, int group, GLOBAL const float* member) {
  int lane = lesser(group, map.layout.instances - 1) * map.group % map.interleave;
  float total = 0;
  _Pragma("unroll 8") for (int i = 0; i < map.group; ++i) {
    total += *member;
    member += member_step(map, lane);
    lane = lane + 1 == map.interleave ? 0 : lane + 1;
  }
  return total;
}

DEVICE void load_element(Element* e, const Worker* w, Map map, Vectors v, int p, int reads, int wants, int time) {
  if (reads & BIT_OF(0)) e->v[0] = v.first[(Offset)p * v.step];
  if (reads & BIT_OF(1)) e->v[1] = is_fixed(map, v, p) ? 0.0F : v.second[(Offset)p * v.step];
  if (reads & BIT_OF(2)) e->v[2] = v.third[(size_t)p * map.layout.interleave];
  if (reads & BIT_OF(3)) e->v[3] = v.fourth[(size_t)p * map.layout.interleave];
  if (reads & BIT_OF(LAST_VECTOR)) e->v[LAST_VECTOR] = v.last[(size_t)p * v.last_step];
  if (wants == WANTS_TOTAL) e->v[LAST_VECTOR] = total_of_group(map, w->instance, v.last + (size_t)p * v.last_step);
  if (!WANTS_ANY_NOISE(wants)) return;
  const Philox words = philox(rule_counter(map, wants, w->instance, time, p), map.seed_low, map.seed_high);
  e->noise[0] = unit_interval(words.word[0]);
  e->noise[1] = unit_interval(words.word[1]);
  if (mirrors(map, wants, w->instance)) e->noise[1] = half_turned(e->noise[1]);
}

DEVICE void store_element(const Element* e, Map map, Vectors v, int p, int writes) {
  if ((writes & BIT_OF(0)) && !is_fixed(map, v, p)) v.first[(Offset)p * v.step] = e->v[0];
  if (writes & BIT_OF(1)) v.second[(Offset)p * v.step] = e->v[1];
  if (writes & BIT_OF(2)) v.third[(size_t)p * map.layout.interleave] = e->v[2];
  if (writes & BIT_OF(3)) v.fourth[(size_t)p * map.layout.interleave] = e->v[3];
  if (writes & BIT_OF(LAST_VECTOR)) v.last[(size_t)p * v.last_step] = e->v[LAST_VECTOR];
}

DEVICE void store_sums(const Element* e, const Worker* w, Team team, Map map) {
  if (map.sums < 0) return;
  TIMES(i, SUMS) {
    const float total = total_over(w, e->sum[i], team.members, instance_step(w));
    if (team.member == 0) set_scalar(w, map.sums + i, total);
  }
}

FASCICLE_ELEMENT_RULES(FASCICLE_AS_ELEMENT_MAP)

#define FASCICLE_AS_INSTANCE_MAP(name)                                                 \
  DEVICE void map_##name(const Worker* w, Team team, Map map, Vectors v, Element* e) { \
    if (team.member != 0) return;                                                      \
    float k[SCALARS];                                                                  \
    load_scalars(w, map, k);                                                           \
    name(k);                                                                           \
    TIMES(row, SCALARS) {                                                              \
      if (row < map.scalars) set_scalar(w, row, k[row]);                               \
    }                                                                                  \
  }

FASCICLE_INSTANCE_RULES(FASCICLE_AS_INSTANCE_MAP)

#endif
