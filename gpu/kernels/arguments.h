// What the host tells a kernel beyond the steps themselves.

#ifndef FASCICLE_KERNELS_ARGUMENTS_H
#define FASCICLE_KERNELS_ARGUMENTS_H

#include "engine/formulas/steps.h"

#ifndef FASCICLE_HOST  // the host defines Uint64 itself
#include "gpu/kernels/dialect.h"
#endif

enum { ACROSS_INSTANCES, ACROSS_SAMPLES, ACROSS_NEURONS };  // as engine::Lanes

typedef struct {
  // Where the scratch holds each slice's part, and under the groups schedule each unit's [slots][columns].
  Uint64 losses;
  Uint64 gradients;
  Uint64 totals;  // of long sums, laid out like the gradients
  Uint64 histories;
  Uint64 slots;
  Uint64 parts;  // of sheets
  int parts_each;
  int lanes;
  int columns;
  int slot_count;
  // The groups schedule's loops run on the host.
  int first_unit;
  int sequence;  // counted from the slice's first
  int time;
  int accumulate;  // the gradient has a first term already
} LaunchInfo;

// How the threads of a work-group share a dense block when the lanes go across neurons.
typedef struct {
  int split_k;          // threads to a target
  int width;            // floats to a load: 1 or 4
  int register_offset;  // where this block's weights begin among those that a thread holds, or -1
  int sgd_slot;  // on the way back, the slot of the first target's signal if the weights are to move at once, or -1
} GemvConfig;

// `count` blocks in the tables, from `first` on.
typedef struct {
  int first;
  int count;
} LinkBlockList;

// An outer block, cut into sheets, and its sum over places and columns into parts of so many steps.
typedef struct {
  LinkBlock links;
  ConvGeometry geometry;
  int across;  // sheets along its links
  int parts;
  int steps;
  // Its first work-group in each of the two kernels, and its first part among a unit's.
  int first_block;
  int first_reduce_block;
  int first_part;
} WeightGradTiling;

// An instance that has a network of its own. Its steps lie in its tables, STEP_WORDS each: a kind, then a struct.
typedef struct {
  Uint64 weights;
  Uint64 history;
  Uint64 tables;
  int max_delay;
  int remembered;  // floats of history
  int loss_sums;
  int prepare;  // where that phase's steps begin
  int start;
  int forward;
  int finish;
  int end;
} MixedInstanceInfo;

enum { STEP_MOVE, STEP_IN_PLACE, STEP_SPARSE, STEP_WINDOW, STEP_CONTRACTION, STEP_SOFTMAX, STEP_LOSS, STEP_HOPFIELD };
enum { STEP_WORDS = 1 + sizeof(Contraction) / sizeof(int) };

enum { GRAD_TILE = 32, GRAD_TILE_K = 128, GEMM_THREADS = 256, WIDE_TILE = 16, NARROW_TILE = 4, SELECT_THREADS = 64 };
enum { WINDOW_CHANNELS = 4, MIXED_THREADS = 128 };

#endif
