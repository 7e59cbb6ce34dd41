// The steps that a sample passes through, and the arguments of operations, as plain C that the host and kernels share.
//
// A sample's activations, derivatives and deltas are the numbered *slots* of one *column*. A weight has a *position* in
// its instance's vector. All irregular data lies in one array of ints, the *tables*, and a field that names a table
// holds its offset there. A slot, position or table of -1 means none.

#ifndef FASCICLE_FORMULAS_STEPS_H
#define FASCICLE_FORMULAS_STEPS_H

#include "engine/formulas/activation_list.h"
#include "engine/formulas/opcode_list.h"

// A list of indices. The i-th is first + tables[table + i], or first + i if there is no table.
typedef struct {
  int first;
  int table;
} Index;

// Links into the slots [target, target + targets): a function from (target t, link k) to (source slot, weight).
typedef struct {
  int target;
  int targets;
  int sources;  // links into each target; -1 in a sparse block whose targets differ in that
  int weight;
  // Dense: link k comes from slot source + k, and its weight is at weight + t * target_stride + k * source_stride.
  int source;
  int target_stride;
  int source_stride;
  // Sparse (CSR): t has the links [tables[row_offsets + t], tables[row_offsets + t + 1]). Link j comes from slot
  // tables[source_index + j], and its weight is at weight + j, or at tables[weight_index + j] if there is that table.
  int row_offsets;
  int source_index;
  int weight_index;
  int target_index;  // for the weight gradient of a sparse block: link j leads into target tables[target_index + j]
  // Windowed: the table of a ConvGeometry. At each pixel and window offset, the channels are linked as in a dense
  // block.
  int window;
} LinkBlock;

// How a window slides over a grid of sources. Both grids are row-major, with their channels last.
typedef struct {
  int rows;  // of the target grid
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
  int reversed;       // the window slides over the target grid instead, as in a transposed convolution
  int offset_stride;  // the distance between the weights of consecutive window offsets
} ConvGeometry;

// Describes data whose rows are patches of images, one for each pixel of the window's target grid.
typedef struct {
  ConvGeometry window;
  int repeats_edges;
  int own_rows;  // the rows of each instance, or 0 if all instances share the data
  // Unless it is -1, each row is instead a whole image, to be distorted at random. It is then the row of scalars that
  // counts the epochs.
  int distortion_clock;
} PatchGeometry;

#define FASCICLE_AS_KIND(name, parameters) name##_kind,
enum { FASCICLE_ACTIVATIONS(FASCICLE_AS_KIND) };

// An activation function with its parameters. A table of them has ACTIVATION_FN_WORDS ints for each neuron.
typedef struct {
  int kind;
  int run;  // how many neurons, from this one on, have the same function
  float limit;
  float p[4];
} ActivationFn;
enum { ACTIVATION_FN_WORDS = 7 };

// A contraction's op. The first six are the reductions of fascicle::Gather, and adding COMBINE_MIN to one selects
// Combine::min. CONTRACT_UNWEIGHTED is a plain sum of the sources. It and the POOL_ ops have no weights.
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
// The ops of fascicle::Pool.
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
// It takes deltas back through a POOL_MAX.
enum { POOL_MAX_BACKWARD = POOL_LOM + 1 };
enum { EPILOGUE_NONE, EPILOGUE_ACTIVATE, EPILOGUE_TIMES_DERIVATIVE };

// Reduces a block's links into its targets, adds the bias and applies the epilogue. Only a neuron that sums can be
// spread over several contractions.
typedef struct {
  LinkBlock links;
  int op;
  int accumulate;         // add the result to what the targets hold
  int bias;               // the position of the first target's bias, or with a window the first channel's
  int epilogue;           // an EPILOGUE_ value
  int derivatives;        // the first target's slot that EPILOGUE_ACTIVATE writes and EPILOGUE_TIMES_DERIVATIVE reads
  int argmax;             // the first slot where POOL_MAX records its chosen offsets, for POOL_MAX_BACKWARD
  int functions;          // a table of ActivationFn, if the targets' functions differ
  ActivationFn function;  // used if they do not
} Contraction;

// An operand or a result of an instruction is one int: index * SPACES + space. For the element i it is the virtual
// register `index`, the float at tables[index], the slot index + i, or the slot `index` for all elements.
enum { IN_REGISTER, IN_TABLES, IN_SLOTS, IN_ONE_SLOT, SPACES };
enum { VIRTUAL_REGISTERS = 32 };

typedef struct {
  int code;  // of opcode_list.h
  int result;
  int a;  // an operand that the opcode does not take is register 0
  int b;
  int c;
  int detail;  // the table of the struct that the opcode names
} Instruction;
enum { INSTRUCTION_WORDS = 6 };

// What tells the random numbers of one draw_code from those of others.
typedef struct {
  int first_counter;
  int salt;    // changes the key
  int clock;   // the row of scalars that counts the epochs, or -1 to take PassArgs::epoch
  int shared;  // all instances get the same numbers
} Draw;

// Runs the `length` instructions in the table `program` for each of `count` elements. No element touches a slot that
// another one writes.
typedef struct {
  int count;
  int program;
  int length;
} Pointwise;

enum { REDUCE_NONE, REDUCE_SUM, REDUCE_MAX };

// Runs `terms`, and reduces the operand `term` over the elements. Element i goes to the slot target + i % channels.
typedef struct {
  Pointwise terms;
  int term;
  int op;
  int channels;
  int target;
} Reduce;

// The backward step of a contraction that is not a sum. It writes the loss's derivatives by each link's source and by
// its weight, each to a slot of its own.
typedef struct {
  LinkBlock links;
  int op;
  int deltas;
  int by_source;
  int by_weight;
} NonSumBackward;

// Updates a group's neurons one at a time until a round changes nothing, as in a Hopfield net.
typedef struct {
  int first;
  int count;
  int weight;  // the position of the matrix, which has a row for each neuron
  int bias;
  int stuck;   // the position of a flag for the first neuron, which is not 0 if it is stuck
  int orders;  // a table with the order of updates in each round
  int rounds;
  float low;
  float high;
} Settle;

// The words that a table of scalings has for each column, and the flags of the last one.
enum { SCALE_CENTRE, SCALE_FACTOR, SCALE_SHIFT, SCALE_FLAGS, SCALE_WORDS };
enum { SCALE_LOG = 1, SCALE_CLAMPS = 2 };

enum {
  MOVE_LOAD,
  MOVE_LOAD_TARGETS,
  MOVE_STORE,
  MOVE_LOAD_HISTORY,
  MOVE_STORE_HISTORY,
  MOVE_LOAD_PERSISTENT,  // loads what the same place in the last mini-batch has stored
  MOVE_STORE_PERSISTENT,
  // The next three have one row for a whole sequence. All instances load the same rows. The other two store or add to
  // an array of [instance][sequence][count] in the outputs, which follows arrays of `others.first` columns in all.
  // Their pass has no stored_columns.
  MOVE_LOAD_BY_SEQUENCE,
  MOVE_STORE_BY_SEQUENCE,
  MOVE_ADD_BY_SEQUENCE
};

// Copies between slots and memory outside the column.
typedef struct {
  int kind;
  int count;
  Index slots;
  Index others;  // columns of the history
  int scaling;
  int patches;  // the table of a PatchGeometry, if a load reads patches or distorts images
  // A ring buffer of `ring_length` time steps by `width` values begins at `ring` in the history. A negative delay reads
  // a later time step.
  int ring;
  int ring_length;
  int width;
  int delay;
} Move;

// The layout of one vector for each instance. `interleave` consecutive instances form a *packet*, in which their values
// for the same position are adjacent (AoSoA).
typedef struct {
  int instances;
  int length;
  int interleave;
  int broadcast;  // only one packet is stored, and all instances read it
} Layout;

// An entry of a row list: the row of the data that a sample reads, and the factor of its loss. Padding has the weight
// 0.
typedef struct {
  int row;
  float weight;
} ListedRow;

// The sizes of a PassOp. The rows of data are cut into sequences of `sequence_length`, which is 1 without delays.
typedef struct {
  Layout weights;
  int rows;
  int sequence_length;
  int inputs;          // values in a row of inputs
  int outputs;         // values in a row of targets
  int stored_columns;  // values in a row that MOVE_STORE writes
  int own_inputs;      // each instance has its own rows of inputs
  int own_targets;     // each instance has its own rows of targets
  int shuffled;        // if not 0, runs of this many sequences are taken in the order that Operands::order gives
  int first;           // this launch takes the sequences [first, end)
  int end;
  int minibatch;       // sequences in one update of the weights
  int slices;          // parts of a mini-batch that run in parallel
  int slice_size;      // sequences in each slice
  int history;         // floats of history for each instance
  int zero_history;    // sequences start from a zero state, and the history is only scratch memory
  int clock;           // time steps taken so far, modulo the ring's length
  int sgd_in_place;    // the gradient is not stored: -rate times it is added straight to the weights
  int epoch;           // or for a batch its calls so far, if the pass draws random numbers by it
  int distance_grads;  // as in Pass
  int repeats;         // the most times that an update is repeated while the instance's AGAIN is set
  int scalars;         // rows of per-instance scalars
  int loss_terms;      // terms that each row adds to the loss sums, to divide by for the mean
  int first_instance;  // the first instance's number in the whole job, for random numbers
  unsigned seed_low;
  unsigned seed_high;
  // If there are `lists`, Operands::order holds so many of `rows` ListedRows each, and the pass takes these in place of
  // the data's own `table_rows`. Instance i reads the list i / list_span % lists.
  int lists;
  int list_span;
  int table_rows;
} PassArgs;

// The sizes of a RuleOp, which applies a rule to every element of up to VECTORS vectors, or to every instance's
// scalars.
enum { VECTORS = 5, SCALARS = 16, SUMS = 3 };
typedef struct {
  int rule;
  Layout layout;
  int scalars;  // rows of per-instance scalars
  int stride;   // floats between those rows
  int sums;     // the first of the SUMS rows that receive the rule's sums, or -1
  int masked;   // where the mask is not 0, the weight does not change and its gradient reads as 0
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

// The sizes of a SelectOp. It lowers each instance's RECORD to its LOSS and advances its CLOCK. Each swarm's LEADER
// becomes its first member with the lowest RECORD.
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
  int picks_rows;  // the table lists each instance's row instead
} PackArgs;

// The rows of per-instance scalars that steps know. Checkpoints store the rows by number, so no number may change.
// A trainer's own rows begin at OWN_SCALARS.
enum { LOSS = 0, RATE = 1, CLOCK = 4, OWN_SCALARS = 5 };
// Rows 2 and 3 belong to whichever of the next two features a program has. No program has two that need the same row.
// A PassOp that repeats its updates:
enum { AGAIN = 2 };
// A SelectOp, or keeping each instance's best weights:
enum { RECORD = 2, LEADER = 3 };

#endif
