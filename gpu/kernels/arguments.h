// The structs and constants that the host and the kernels share, other than the steps of engine/formulas/steps.h.

#ifndef FASCICLE_KERNELS_ARGUMENTS_H
#define FASCICLE_KERNELS_ARGUMENTS_H

#include "engine/formulas/steps.h"

#ifndef FASCICLE_HOST  // the host defines Uint64 itself
#include "gpu/kernels/dialect.h"
#endif

enum { ACROSS_INSTANCES, ACROSS_SAMPLES, ACROSS_NEURONS };  // as engine::Lanes

typedef struct {
  // Offsets into the scratch buffer, in floats. Each slice has its own losses, gradients, totals and histories. In the
  // unfused schedule, each unit has a [slot_count][columns] matrix from `slots` on.
  Uint64 losses;
  Uint64 gradients;
  Uint64 totals;  // of long sums, laid out like the gradients
  Uint64 histories;
  Uint64 slots;
  Uint64 parts;      // of a weight gradient under split-K
  int shared_slots;  // the slots below this hold inputs that all instances share, and only the first unit has them
  // If not 0, the weight gradients read the *paired slots*: a copy in bfloat16, with two samples in each float.
  // It follows so many slots of each unit.
  int paired_slots;
  int lanes;
  int columns;
  int slot_count;
  // In the unfused schedule the host runs the loops, and these are their counters.
  int first_unit;
  int sequence;  // the microbatch's first sequence, counted from the start of the slice
  int time;
  int accumulate;  // add to the gradient instead of overwriting it
} LaunchInfo;

// How the threads of a block share a matrix-vector product. See gemv.h.
typedef struct {
  int split_k;          // threads that share one target's sum
  int width;            // floats in one load: 1 or 4
  int register_offset;  // where these weights begin in a thread's `register_weights`, or -1
  int sgd_slot;         // if SGD is fused into the backward GEMV, the slot of the first target's activation; else -1
} GemvConfig;

// Up to so many terms of a reduction, one thread is faster than a team, which needs barriers.
enum { MAX_SERIAL_TERMS = 16 };

// `count` structs of one type that are stored in the tables, from index `first` on.
typedef struct {
  int first;
  int count;
} TableList;

// X(name, rows, columns, terms in a chunk, a thread's rows, its columns, thread blocks on each SM): the block tiles of
// the unfused schedule's matrix products.
#define FASCICLE_BLOCK_TILES(X)     \
  X(128x128, 128, 128, 16, 8, 8, 2) \
  X(64x64, 64, 64, 32, 4, 8, 3)     \
  X(32x128, 32, 128, 32, 4, 8, 3)   \
  X(16x256, 16, 256, 16, 2, 8, 3)   \
  X(16x32, 16, 32, 128, 2, 8, 2)
// With more blocks on an SM than this, a gradient in float32 would spill its registers, whatever its tile.
enum { FLOAT32_GRADIENT_BLOCKS = 2 };

// Shared memory holds `stages` chunks of the operands, and afterwards the tile's sums. A device with only one stage has
// little shared memory, so there the sums pass through it in four bands of rows.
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
  Divisor pixels;    // in a row of the targets, or of the pool that follows them in the same kernel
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
  // Instances that share their inputs can be stacked into one product, in which each has 2^stack_shift rows.
  int stack_shift;  // or NOT_STACKED
  int rows;         // of the product
  int pooled;       // the epilogue also runs `pool`, a 2 x 2 max pool of the targets
  int stores_unpooled;
  Contraction pool;  // if its op is POOL_MAX_BACKWARD, the epilogue takes the deltas back through it instead
  Divisor pool_channels;
  Divisor pool_columns;  // of the smaller grid
  int rounded;  // if not 0, the half slot where a dense layer's backward step also stores its deltas in bfloat16
} LayerProduct;

enum { NOT_STACKED = 30, LINE_FLOATS = 32 };
// A pooled product's columns come in groups of 32 samples at each of the pool's four pixels.
enum { POOLED_COLUMNS = 128 };

// How the kernel of convolution.h divides a convolution. A *quad* is 2 x 2 target pixels. A *word* is a float that
// holds one source channel, or in bfloat16 two.
typedef struct {
  int warps;
  int rows;        // of sums in each thread: 2 or 4. A warp's tile has eight times as many, for one quad
  int row_tiles;   // in a thread block
  int quads_down;  // in a thread block
  int quads_across;
  int unit_rows;  // from one instance's channels to the next one's; a block's rows are one instance's unless stacked
  int words;      // of each source pixel in a chunk: 1, 2, 3 or a multiple of 4
  int runs;       // of unrolled steps in a chunk: one for each column of the window, or one for all
  int run_steps;
  int source_rows;  // under a thread block's quads
  int source_columns;
  int row_pitch;   // of the sources in shared memory, in float4s
  int vec4_pitch;  // likewise, from four samples to the next four
  int bf16;
} ConvolutionTiling;

// A thread block's samples, and the words in one step of its product.
enum { CONVOLUTION_SAMPLES = 16, STEP_TERMS = 8 };

// The weight gradient of a dense layer or a convolution as a tiled product.
typedef struct {
  LinkBlock links;
  ProductShape shape;
  int transposed;   // the block's targets are the layer's sources, so that its weights are contiguous along its rows
  int aligned;      // four neighbouring columns have neighbouring weights, which can be read at once
  int bias;         // the position of the layer's first bias, or -1
  int overlap;      // columns that neighbouring tiles both compute, so that each can update whole cache lines
  int chunks;       // of terms
  int chunks_each;  // in each part
  Divisor parts;    // of split-K
  int sum_count;    // weights and biases
  int rule;         // of FASCICLE_EPILOGUE_RULES, or -1 to store the gradient
  int masked;       // as in RuleArgs
  int independent;  // of the kernel before it, which is another weight gradient
} GradientProduct;

// How a dense layer runs in the kernel of fused_layers.h.
typedef struct {
  int rows;                // of sums in each thread
  int groups;              // of 32 samples in a warp's tile
  int tiles_down;          // that cover the targets; whole warpgroups if it uses those
  int round_steps;         // of the product, whose weights a thread asks for at once
  int aligned;             // the weights can be read 16 bytes at a time
  int loads_sources;       // from the slots; otherwise the layer before has kept them in shared memory
  int chunk;               // sources that are in shared memory at a time
  int keeps_results;       // in shared memory
  int stores_floats;       // it writes its results to the slots
  int stores_pairs;        // and to the paired slots
  int paired_derivatives;  // it takes its derivatives from the paired slots
} FusedLayer;

// A convolution's table of links is padded to a multiple of MAX_CHUNK_TERMS with links from NO_SOURCE.
enum { MAX_CHUNK_TERMS = 256, NO_SOURCE = 1 << 30 };

// X(rule, how many vectors of state it keeps): the update rules that can run in the weight gradient's epilogue.
#define FASCICLE_EPILOGUE_RULES(X) X(descend_plainly, 0) X(descend, 0) X(backprop, 1) X(adam, 2)

// A block whose threads must agree on when all its sequences have ended looks this often.
enum { STEPS_BETWEEN_LOOKS = 8 };

// One instance of a mixed batch. The first three fields are offsets into the batch's arrays. Its steps are stored in
// its tables, STEP_WORDS ints each: a STEP_ constant and then the step's struct.
typedef struct {
  Uint64 weights;
  Uint64 history;
  Uint64 tables;
  int max_delay;
  int remembered;  // floats of history
  int loss_sums;
  int running;
  int prepare;  // this and the next three are where each phase's steps begin in the instance's tables
  int start;
  int forward;
  int finish;
  int end;
} MixedInstanceInfo;

enum { STEP_MOVE, STEP_ELEMENTWISE, STEP_SPARSE, STEP_WINDOW, STEP_CONTRACTION, STEP_SETTLE };
enum { STEP_WORDS = 1 + sizeof(Contraction) / sizeof(int) };

enum { GEMM_THREADS = 256, WIDE_TILE = 16, NARROW_TILE = 4 };
enum { SELECT_THREADS = 64, SELECT_CHUNK = 4 * SELECT_THREADS, SORT_TILE = 256, MERGE_WAYS = 4, MOMENTS_THREADS = 256 };
enum { WINDOW_CHANNELS = 4, MIXED_THREADS = 128 };

#endif
