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
  Uint64 parts;      // of a weight gradient under split-K
  int shared_slots;  // the slots below this hold inputs that all instances share, and only the first unit has them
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

// X(name, rows, columns, terms in a chunk, a thread's rows, its columns, thread blocks on each SM): the block tiles of
// the groups schedule's products.
#define FASCICLE_BLOCK_TILES(X)     \
  X(128x128, 128, 128, 16, 8, 8, 2) \
  X(64x64, 64, 64, 32, 4, 8, 3)     \
  X(32x128, 32, 128, 32, 4, 8, 3)   \
  X(16x256, 16, 256, 16, 2, 8, 3)   \
  X(16x32, 16, 32, 128, 2, 8, 2)

// Their shared memory holds so many chunks, and afterwards the sums: all at once, or on a device that has only one
// chunk in flight, and little shared memory, in four bands.
enum { ASYNC_GEMM_STAGES = 3 };
#define GEMM_STAGE_FLOATS(rows, columns, terms) (((rows) + (columns) + 8) * ((terms) + 4))
#define GEMM_BAND_ROWS(rows, stages) ((stages) > 1 ? (rows) : (rows) / 4)
#define GEMM_BAND_FLOATS(rows, columns, terms, stages) ((terms) / 16 * GEMM_BAND_ROWS(rows, stages) * ((columns) + 4))
#define GEMM_SHARED_FLOATS(rows, columns, terms, stages)                                               \
  ((stages) * GEMM_STAGE_FLOATS(rows, columns, terms) > GEMM_BAND_FLOATS(rows, columns, terms, stages) \
       ? (stages) * GEMM_STAGE_FLOATS(rows, columns, terms)                                            \
       : GEMM_BAND_FLOATS(rows, columns, terms, stages))

// Division by a number that the host knows, as a multiplication (Granlund and Montgomery, 1994).
typedef struct {
  int value;
  unsigned multiplier;
  int shift;
} Divisor;

// What the tiled products of a dense layer or a convolution need to find their operands.
typedef struct {
  ConvGeometry geometry;
  int window_links;  // a table with a WindowLink for each link of one pixel; -1 for a dense layer
  Divisor vec4s;     // of samples, at each pixel
  Divisor pixels;    // in a row of the targets
  // Under a reversed window, a target has only those links whose offset has the same remainder by the stride as its own
  // row or column. Both add that remainder times this, so that another remainder lands outside the sources.
  int phase_down;
  int phase_across;
  Divisor tiles_down;
  Divisor tiles_across;
} ProductShape;

// A dense layer or a convolution as a tiled product.
typedef struct {
  Contraction contraction;
  ProductShape shape;
  int weights_along_k;  // a target channel's weights are neighbours, in the order of its links
  int aligned;          // the weights can be copied 16 bytes at a time
} LayerProduct;

// The weight gradient of one as a tiled product.
typedef struct {
  LinkBlock links;
  ProductShape shape;
  int transposed;   // the block's targets are the layer's sources, so that its weights are contiguous along its rows
  int aligned;      // four neighbouring columns have neighbouring weights, which can be read at once
  int bias;         // the position of the layer's first bias, or -1
  int chunks;       // of terms
  int chunks_each;  // in each part
  Divisor parts;    // of split-K
  int sum_count;    // weights and biases
  int rule;         // of FASCICLE_EPILOGUE_RULES, or -1 to store the gradient
  int masked;       // as in RuleArgs
} GradientProduct;

// A convolution's table of links goes on to a multiple of this with links that have no source.
enum { MAX_CHUNK_TERMS = 256, NO_SOURCE = 1 << 30 };

// X(rule, how many vectors of state it keeps): the update rules that can run in the weight gradient's epilogue.
#define FASCICLE_EPILOGUE_RULES(X) X(descend_plainly, 0) X(descend, 0) X(backprop, 1) X(adam, 2)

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

enum { GEMM_THREADS = 256, WIDE_TILE = 16, NARROW_TILE = 4, SELECT_THREADS = 64 };
enum { WINDOW_CHANNELS = 4, MIXED_THREADS = 128 };

#endif
