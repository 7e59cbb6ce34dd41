// What the host tells a kernel beyond the steps themselves.

#ifndef FASCICLE_KERNELS_ARGUMENTS_H
#define FASCICLE_KERNELS_ARGUMENTS_H

#include "engine/formulas/steps.h"

#ifndef FASCICLE_HOST  // the host defines Wide itself
#include "gpu/kernels/dialect.h"
#endif

enum { ACROSS_INSTANCES, ACROSS_SAMPLES, ACROSS_NEURONS };  // as engine::Lanes

typedef struct {
  // Where the scratch holds each slice's part, and under the groups schedule each unit's [slots][columns].
  Wide losses;
  Wide gradients;
  Wide totals;  // of long sums, laid out like the gradients
  Wide histories;
  Wide signals;
  Wide parts;  // of sheets
  int parts_each;
  int lanes;
  int columns;
  int slots;
  // The groups schedule's loops run on the host.
  int first_unit;
  int sequence;  // counted from the slice's first
  int time;
  int adds;  // the gradient has a first term already
} Place;

// How the threads of a work-group share a dense block when the lanes go across neurons.
typedef struct {
  int split;   // threads to a target
  int width;   // floats to a load: 1 or 4
  int held;    // where this block's weights begin among those that a thread holds, or -1
  int learns;  // on the way back, the slot of the first target's signal if the weights are to move at once, or -1
} Spread;

// `count` blocks in the tables, from `first` on.
typedef struct {
  int first;
  int count;
} Blocks;

// An outer block, cut into sheets, and its sum over places and columns into parts of so many steps.
typedef struct {
  Block block;
  Sliding sliding;
  int across;  // sheets along its links
  int parts;
  int steps;
  // Its first work-group in each of the two kernels, and its first part among a unit's.
  int first_group;
  int first_total;
  int first_part;
} Sheets;

// An instance that has a network of its own. Its steps lie in its tables, STEP_WORDS each: a kind, then a struct.
typedef struct {
  Wide weights;
  Wide history;
  Wide tables;
  int depth;
  int remembered;  // floats of history
  int tallies;
  int prepare;  // where that phase's steps begin
  int start;
  int forward;
  int finish;
  int end;
} Resident;

enum { STEP_MOVE, STEP_CHANGE, STEP_LISTED, STEP_WINDOW, STEP_FOLD, STEP_SOFTMAX, STEP_COMPARE, STEP_RELAX };
enum { STEP_WORDS = 1 + sizeof(Fold) / sizeof(int) };

enum { SHEET = 32, SHEET_STEP = 128, PANEL_THREADS = 256, WIDE_PANEL = 16, NARROW_PANEL = 4, CHOOSE_THREADS = 64 };
enum { WINDOW_CHANNELS = 4, MIXED_THREADS = 128 };

#endif
