// The steps that a sample passes through, as plain C that the host and the kernels share.
//
// A sample's signals, slopes and errors are numbered *slots* of one column. A weight is a *position* in its instance's
// vector. Whatever is irregular lies in one array of ints, the *tables*. A slot, position or table of -1 is none.

#ifndef FASCICLE_FORMULAS_STEPS_H
#define FASCICLE_FORMULAS_STEPS_H

#include "engine/formulas/activation_list.h"

// The i-th is tables[table + i], or with no table first + i.
typedef struct {
  int first;
  int table;
} Index;

// Links into the slots [target, target + targets): a function from (target t, link k) to (source slot, weight).
typedef struct {
  int target;
  int targets;
  int sources;  // links into each target; in a listed block -1 if that varies
  int weight;
  // Dense: link k comes from slot source + k, and its weight is at weight + t * target_stride + k * source_stride.
  int source;
  int target_stride;
  int source_stride;
  // Listed: t has the links [tables[row_offsets + t], tables[row_offsets + t + 1]). Link j comes from slot
  // tables[source_index + j], and its weight is at weight + j, or at tables[weight_index + j].
  int row_offsets;
  int source_index;
  int weight_index;
  int target_index;  // for the gradient of a listed block: link j goes into target tables[target_index + j]
  // Windowed: as dense, for the channels at each place of a grid and each tap of the ConvGeometry in the tables here.
  int window;
} LinkBlock;

// A window's way over a grid of sources. Both grids are row-major, with their channels last.
typedef struct {
  int rows;  // of the targets
  int columns;
  int channels;
  int source_rows;
  int source_columns;
  int source_channels;
  int height;
  int width;
  int stride_down;
  int stride_across;
  int padding_down;
  int padding_across;
  int reversed;       // it slides over the targets instead
  int offset_stride;  // between the weights of neighbouring taps
} ConvGeometry;

// Rows of data that are a window's places over images.
typedef struct {
  ConvGeometry window;
  int repeats_edges;
  int own_rows;  // of each instance, or 0 if all share them
} PatchGeometry;

#define FASCICLE_AS_KIND(name, parameters) name##_kind,
enum { FASCICLE_ACTIVATIONS(FASCICLE_AS_KIND) };

// An activation with its parameters. A table of them has ACTIVATION_FN_WORDS ints for each neuron.
typedef struct {
  int kind;
  int run;  // how many neurons, from this one on, have the same function
  float limit;
  float p[4];
} ActivationFn;
enum { ACTIVATION_FN_WORDS = 7 };

// Those of fascicle::Gather, to which COMBINE_MIN adds Combine::min. From CONTRACT_UNWEIGHTED, a plain sum, on there
// are no weights.
enum {
  CONTRACT_SUM,
  CONTRACT_PRODUCT,
  CONTRACT_MIN,
  CONTRACT_MAX,
  CONTRACT_DISTANCE,
  CONTRACT_PROBOR,
  CONTRACT_UNWEIGHTED,
  COMBINE_MIN = 32
};
// Those of fascicle::Pool.
enum {
  POOL_MAX = CONTRACT_UNWEIGHTED + 1,
  POOL_MEAN,
  POOL_WINNER,
  POOL_CENTROID,
  POOL_BISECTOR,
  POOL_SOM,
  POOL_MOM,
  POOL_LOM
};
// POOL_MAX_BACKWARD takes errors back through a POOL_MAX. The others give each place of a grid its pull towards a
// sample, from three sources: the winning place, a rate and a radius.
enum { POOL_MAX_BACKWARD = POOL_LOM + 1, POOL_NEIGHBOURHOOD, POOL_NEIGHBOURHOOD_GAUSSIAN };
enum { EPILOGUE_NONE, EPILOGUE_ACTIVATE, EPILOGUE_TIMES_DERIVATIVE };

// Folds a block's links into its targets. Only sums and pools take several steps to complete a neuron.
typedef struct {
  LinkBlock links;
  int op;
  int accumulate;         // to what the targets hold
  int bias;               // the first target's position; under a window, the first channel's
  int epilogue;           // what is done with the result
  int derivatives;        // the first target's: written by EPILOGUE_ACTIVATE, read by EPILOGUE_TIMES_DERIVATIVE
  int argmax;             // where POOL_MAX leaves the tap that each target took, and POOL_MAX_BACKWARD finds it
  int functions;          // a table, where the targets' activations differ
  ActivationFn function;  // where they do not
} Contraction;

// Forward it normalises the slots, and copies them to the slopes. With `deltas` it takes these, already times their
// slopes, back to the potentials.
typedef struct {
  int first;
  int count;
  int derivatives;
  int deltas;
} Softmax;

// For a fold that is no sum: writes the loss's derivative by each link's signal and by its weight, a slot each.
typedef struct {
  LinkBlock links;
  int op;
  int deltas;
  int by_source;
  int by_weight;
} NonSumBackward;

// Updates a Hopfield net's neurons one at a time, until a round changes nothing.
typedef struct {
  int first;
  int count;
  int weight;  // a row for each neuron
  int bias;
  int stuck;   // the first neuron's, as in MOVE_STUCK_OUTPUT
  int orders;  // a table with a row for each round
  int rounds;
  float low;
  float high;
} HopfieldStep;

// With LOSS_GIVEN the targets are the derivatives of a caller's own loss.
enum { LOSS_SQUARED, LOSS_BINARY, LOSS_CATEGORICAL, LOSS_GIVEN };
enum { METRIC_NONE, METRIC_MSE, METRIC_LOSS };

// Holds output slots against their columns of the targets.
typedef struct {
  int count;
  Index slots;
  Index columns;
  int given;    // the first column's slot, if the targets are in slots
  int scaling;  // a table of SCALE_WORDS ints for each column
  int loss;
  float gain;  // a binary output's slope parameter, or a factor on what is given
  int metric;
  int loss_sums;      // the first column's slot for the running sum
  int compensations;  // and for what rounding has left out of it, where it runs through a long series
  int to_deltas;      // from a slot to its error's; 0 if errors are not wanted
  int to_derivatives;
  int accumulate;
} LossStep;
enum { SCALE_WORDS = 4, SCALE_LOG = 1, SCALE_CLAMPS = 2 };

enum {
  MOVE_LOAD,
  MOVE_LOAD_TARGETS,
  MOVE_STORE,
  MOVE_FILL,
  MOVE_COPY,
  MOVE_SCALE,           // times `value`, and 0 in a column that holds no sample
  MOVE_STUCK_OUTPUT,    // where the weight at `others` is not 0, the weight `count` further on: a stuck neuron's output
  MOVE_STUCK_DELTA,     // 0 there instead: its error
  MOVE_DECAYED_SCALAR,  // the scalars in the rows `others`, times the share of the training that is left to the
                        // `exponent`
  MOVE_BERNOULLI,       // 1 with the chance that the slot holds, or else 0
  MOVE_LOAD_CHAIN,      // from what the sample at this place in the last update kept in the history
  MOVE_STORE_CHAIN,
  MOVE_LOAD_HISTORY,
  MOVE_STORE_HISTORY
};

// Takes each of `slots` alone: fills it, changes it, or writes it out.
typedef struct {
  int kind;
  int count;
  Index slots;
  Index others;  // columns, or for MOVE_COPY slots
  int scaling;
  int patches;  // a PatchGeometry in the tables, for a load
  float value;
  // The history holds rings of `ring_length` steps by `width` columns. A negative delay looks ahead.
  int ring;
  int ring_length;
  int width;
  int delay;
  int exponent;       // of MOVE_DECAYED_SCALAR
  int first_counter;  // MOVE_BERNOULLI's first Philox counter, which tells a pass's draws apart
} Move;

// Vectors of one length, an instance each: the values of `interleave` neighbouring instances lie side by side.
typedef struct {
  int instances;
  int length;
  int interleave;
  int broadcast;  // the first tile stands for all
} Layout;

// Where a pass goes. The rows are cut into sequences of `sequence_length`, which is 1 with no delays.
typedef struct {
  Layout weights;
  int rows;
  int sequence_length;
  int inputs;          // columns of a row
  int outputs;         // likewise
  int stored_columns;  // columns of a row that is written out
  int own_inputs;      // each instance has its own rows
  int own_targets;     // likewise
  int shuffled;        // runs of so many sequences go in the order that an array gives
  int first;           // this launch has the sequences [first, end)
  int end;
  int minibatch;       // sequences in an update
  int slices;          // parts of an update that run side by side
  int slice_size;      // sequences in each
  int history;         // floats for each instance
  int zero_history;    // sequences start from zero, and the history is scratch
  int clock;           // steps taken so far, modulo the ring's depth
  int sgd_in_place;    // the gradient is not stored: the weights move by -rate times it
  int kohonen_pull;    // a link's gradient has its weight less its signal in place of its signal
  int repeats;         // of an update at most, while the instance's AGAIN is set
  int scalars;         // rows of them
  int loss_terms;      // of the tally in each row, for its mean
  int first_instance;  // its number in the whole job, for random numbers
  unsigned seed_low;
  unsigned seed_high;
} PassArgs;

// A rule applied to every element of up to VECTORS vectors, or to every instance's scalars.
enum { VECTORS = 5, SCALARS = 16, SUMS = 3 };
typedef struct {
  int rule;
  Layout layout;
  int scalars;  // rows of them
  int stride;   // between rows
  int sums;     // the first of SUMS rows that take what the rule adds up
  int masked;   // where the mask is not 0, the first vector stays as it is, and the second reads as 0
  unsigned seed_low;
  unsigned seed_high;
  int first_instance;
  // With a `swarm_size`, the last two vectors belong to another population, which has this `interleave` and consists
  // of swarms of that size. An instance reads the swarm numbered instance / span: its first member, or with
  // `reads_leader` its LEADER.
  int swarm_size;
  int reads_leader;
  int span;
  int interleave;
} RuleArgs;

// Lowers each instance's RECORD to its LOSS and advances its CLOCK. Each swarm's LEADER is its first lowest record.
typedef struct {
  int swarms;
  int swarm_size;
  int stride;
  // If not 0, the row that takes each instance's rank in its swarm by LOSS, from 0 for the lowest. Equal losses share
  // the mean of their ranks, and NaN is the highest loss.
  int fitness_ranks;
} SelectArgs;

// Two weighted sums over the particles i of each swarm, at each position p of their vectors z:
//   first[p] = sum_i a[i] z[i][p]    second[p] = sum_i b[i] (z[i][p]^2 - 1)
// These are the weighted first and second moments of z, less those of a standard normal distribution.
typedef struct {
  Layout particles;  // of z
  Layout swarms;     // of the sums
  int swarm_size;
  int stride;   // between rows of scalars
  int weights;  // the row of a; that of b follows it
} MomentsArgs;

// Takes a fitness for each candidate as its LOSS, and keeps a copy of the best candidate of all generations.
typedef struct {
  Layout candidates;
  int maximizes;  // the loss is the negated fitness
} BestArgs;

// The floats that describe that copy.
enum {
  STATUS_LEADER,    // the candidate with the last generation's first lowest loss, where NaN is the highest
  STATUS_IMPROVED,  // 1 if it replaced the copy, or else 0
  STATUS_INSTANCE,  // the candidate that was copied
  STATUS_LOSS,      // its loss, or NaN if there is no copy yet
  STATUS_FLOATS
};

// Copies between vectors and rows of `width` flat parameters, whose positions are in a table. With no table the rows
// are the vectors' own order.
typedef struct {
  Layout layout;
  int width;
  int pitch;  // between rows: 0 if one stands for all
  int into_vectors;
  int has_table;
} PackArgs;

// The rows of per-instance scalars that steps know. Checkpoints store the rows by number, so no number may change.
// A trainer's own rows begin at OWN_SCALARS. For MOVE_DECAYED_SCALAR and MOVE_BERNOULLI the CLOCK counts epochs.
enum { LOSS = 0, RATE = 1, CLOCK = 4, OWN_SCALARS = 5 };
// Rows 2 and 3 belong to whichever of the next three features a program has. No program has two that need the same row.
// A PassArgs that repeats its updates:
enum { AGAIN = 2 };
// A SelectArgs, or the keeping of each instance's best weights:
enum { RECORD = 2, LEADER = 3 };
// MOVE_DECAYED_SCALAR, for which FALL is the share of the training that one epoch is:
enum { FALL = 3 };

#endif
