// One thread's column. A fused kernel defines where its signals, weights and tables live; otherwise all are global.

#ifndef FASCICLE_KERNELS_COLUMN_H
#define FASCICLE_KERNELS_COLUMN_H

#include "gpu/kernels/dialect.h"

#ifndef SIGNALS
#define SIGNALS GLOBAL
#define WEIGHTS GLOBAL
#define TABLES GLOBAL const
#define DEPTH 1       // columns that a thread takes at once
#define DEPTH_STEP 0  // floats between them
#define MOST_TARGETS 4
#define UNROLLED 0
typedef size_t Offset;
#else
typedef int Offset;
#endif

#if UNROLLED  // private arrays stay in registers only if every index is a constant
#define UNROLL UNROLL_ALWAYS
#define UNROLL_SOME UNROLL_ALWAYS
#else
#define UNROLL
#define UNROLL_SOME _Pragma("unroll 8")
#endif

// Signals in registers that the gradient's tiles need go to local memory too, at once, which frees their registers.
#define MIRRORS (SIGNALS_IN_THREAD && TILES > 0)

typedef struct {
  SIGNALS float* slots;
  WEIGHTS float* weights;
  TABLES int* tables;
  int pitch;        // between slots
  int weight_step;  // between positions
#if MIRRORS
  LOCAL float* mirror;
#endif
} Column;

DEVICE float slot_at(Column at, int slot) { return at.slots[(Offset)slot * at.pitch]; }
DEVICE void set_slot(Column at, int slot, float value) {
  at.slots[(Offset)slot * at.pitch] = value;
#if MIRRORS
  if (slot < OUTER_SLOTS) at.mirror[slot * PITCH] = value;
#endif
}
DEVICE float weight_at(Column at, int position) { return at.weights[(Offset)position * at.weight_step]; }
DEVICE int entry_at(Column at, int i) { return at.tables[i]; }
DEVICE float float_at(Column at, int i) { return bits_as_float(at.tables[i]); }

DEVICE Column deeper(Column at, int r) {
  at.slots += r * DEPTH_STEP;
  return at;
}

DEVICE void unpack(float4 four, float* values) {
  values[0] = four.x;
  values[1] = four.y;
  values[2] = four.z;
  values[3] = four.w;
}

DEVICE float4 packed(const float* values) {
  const float4 four = {values[0], values[1], values[2], values[3]};
  return four;
}

#endif
