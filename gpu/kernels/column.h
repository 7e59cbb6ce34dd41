// A column is all the slots of one sample of one instance. This file says how a thread reaches its column's slots, its
// instance's weights and the tables. A fused kernel defines the memory space of each; elsewhere all three are global.

#ifndef FASCICLE_KERNELS_COLUMN_H
#define FASCICLE_KERNELS_COLUMN_H

#include "gpu/kernels/dialect.h"

#ifndef SLOT_SPACE
#define SLOT_SPACE GLOBAL
#define WEIGHT_SPACE GLOBAL
#define TABLE_SPACE GLOBAL const
#define SAMPLES_PER_LANE 1  // columns that a thread computes at once
#define SAMPLE_STRIDE 0     // floats between those columns
#define MAX_TARGETS 4
#define UNROLLED 0
#define STREAMS_WEIGHTS 0
#define STREAMS_BF16 0
#define TILED 0
#define FUSED_LAYERS 0
typedef size_t Offset;
#else
typedef int Offset;
#endif

#if UNROLLED  // a thread's arrays stay in registers only if every index is a constant
#define UNROLL UNROLL_ALWAYS
#define UNROLL_SOME UNROLL_ALWAYS
#else
#define UNROLL
#define UNROLL_SOME _Pragma("unroll 8")
#endif

// The weight gradient's tiles read other threads' slots. So a slot that is kept in a register is also written to shared
// memory as soon as it is computed, which lets the compiler reuse the register early.
#define MIRRORS (SLOTS_IN_REGISTERS && TILES > 0)

typedef struct {
  SLOT_SPACE float* slots;
  WEIGHT_SPACE float* weights;
  TABLE_SPACE int* tables;
  int pitch;        // floats between consecutive slots
  int weight_step;  // floats between consecutive weights
#if MIRRORS
  SHARED float* mirror;
#endif
} Column;

// A tiled fused kernel pads the rows of its copy of the weights in shared memory, and generates this function.
#if TILED && WEIGHTS_IN_SHARED
DEVICE int padded_position(int position);
#else
DEVICE int padded_position(int position) { return position; }
#endif

DEVICE float slot_at(Column col, int slot) { return col.slots[(Offset)slot * col.pitch]; }
DEVICE void set_slot(Column col, int slot, float value) {
  col.slots[(Offset)slot * col.pitch] = value;
#if MIRRORS
  if (slot < WEIGHT_GRAD_SLOTS) col.mirror[slot * PITCH] = value;
#endif
}
DEVICE float weight_at(Column col, int position) {
  return col.weights[(Offset)padded_position(position) * col.weight_step];
}
DEVICE int table_int(Column col, int i) { return col.tables[i]; }
DEVICE float table_float(Column col, int i) { return bits_as_float(col.tables[i]); }

// The r-th of the columns that this thread computes at once.
DEVICE Column sample_column(Column col, int r) {
  col.slots += r * SAMPLE_STRIDE;
  return col;
}

DEVICE void from_float4(float4 four, float* values) {
  values[0] = four.x;
  values[1] = four.y;
  values[2] = four.z;
  values[3] = four.w;
}

DEVICE float4 to_float4(const float* values) {
  const float4 four = {values[0], values[1], values[2], values[3]};
  return four;
}

#endif
