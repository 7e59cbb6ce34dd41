// The steps that a sample passes through, as plain C that the host and the kernels share.
//
// A sample's signals, slopes and errors are numbered *slots* of one column. A weight is a *position* in its instance's
// vector. Whatever is irregular lies in one array of ints, the *tables*. A slot, position or table of -1 is none.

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
  // Listed: t has the links [tables[rows + t], tables[rows + t + 1]). Link j comes from slot tables[links + j], and its
  // weight is at weight + j, or at tables[picks + j].
  int rows;
  int links;
  int picks;
  int owners;  // for the gradient of a listed block: link j goes into target tables[owners + j]
} Block;

#define FASCICLE_AS_KIND(name, parameters) name##_kind,
enum { FASCICLE_ACTIVATIONS(FASCICLE_AS_KIND) };

// An activation with its parameters. A table of them has FUNCTION_WORDS ints for each neuron.
typedef struct {
  int kind;
  int run;  // how many neurons, from this one on, have the same function
  float limit;
  float p[4];
} Function;
enum { FUNCTION_WORDS = 7 };

// The first five are those of fascicle::Gather. FOLD_SIGNALS adds signals with no weights.
enum { FOLD_SUM, FOLD_PRODUCT, FOLD_MIN, FOLD_MAX, FOLD_DISTANCE, FOLD_SIGNALS };
enum { END_OPEN, END_ACTIVATE, END_TIMES_SLOPE };

// Folds a block's links into its targets. Only sums are dense, or take several steps to complete a neuron.
typedef struct {
  Block block;
  int fold;
  int adds;           // to what the targets hold
  int bias;           // the first target's position
  int ending;         // what is done with the result
  int slopes;         // the first target's: written by END_ACTIVATE, read by END_TIMES_SLOPE
  int functions;      // a table, where the targets' activations differ
  Function function;  // where they do not
} Fold;

// Forward it normalises the slots, and copies them to the slopes. With `errors` it takes these, already times their
// slopes, back to the potentials.
typedef struct {
  int first;
  int count;
  int slopes;
  int errors;
} Softmax;

// For a fold that is no sum: writes the loss's derivative by each link's signal and by its weight, a slot each.
typedef struct {
  Block block;
  int fold;
  int errors;
  int by_signal;
  int by_weight;
} Share;

enum { LOSS_SQUARED, LOSS_BINARY, LOSS_CATEGORICAL };
enum { TALLY_NOTHING, TALLY_MSE, TALLY_LOSS };

// Holds output slots against their columns of the targets.
typedef struct {
  int count;
  Index slots;
  Index columns;
  int scaling;  // a table of SCALE_WORDS ints for each column
  int loss;
  float gain;  // a binary output's slope parameter
  int tally;
  int tallies;    // the first column's slot for the running sum
  int carries;    // and for what rounding has left out of it, where it runs through a long series
  int to_errors;  // from a slot to its error's; 0 if errors are not wanted
  int to_slopes;
  int adds;
} Compare;
enum { SCALE_WORDS = 4 };

enum { MOVE_LOAD, MOVE_STORE, MOVE_FILL, MOVE_COPY, MOVE_RECALL, MOVE_REMEMBER };

// Moves values into `slots` from the inputs, a constant, other slots or the history, or out to the outputs or history.
typedef struct {
  int kind;
  int count;
  Index slots;
  Index others;  // columns, or for MOVE_COPY slots
  int scaling;
  float value;
  // The history holds rings of `depth` steps by `width` columns. A negative delay looks ahead.
  int ring;
  int depth;
  int width;
  int delay;
} Move;

// Vectors of one length, an instance each: the values of `interleave` neighbouring instances lie side by side.
typedef struct {
  int instances;
  int length;
  int interleave;
  int shared;  // the first tile stands for all
} Layout;

// Where a pass goes. The rows are cut into sequences of `length`, which is 1 with no delays.
typedef struct {
  Layout weights;
  int rows;
  int length;
  int inputs;       // columns of a row
  int outputs;      // likewise
  int own_inputs;   // each instance has its own rows
  int own_targets;  // likewise
  int shuffled;     // sequences go in the order that an array gives
  int first;        // this launch has the sequences [first, end)
  int end;
  int batch;     // sequences in an update
  int slices;    // parts of an update that run side by side
  int slice;     // sequences in each
  int history;   // floats for each instance
  int fresh;     // sequences start from zero, and the history is scratch
  int clock;     // steps taken so far, modulo the ring's depth
  int descends;  // the gradient is not stored: the weights move by -rate times it
  int repeats;   // of an update at most, while the instance's AGAIN is set
  int scalars;   // rows of them
  int terms;     // of the tally in each row, for its mean
} Job;

// A rule applied to every element of up to VECTORS vectors, or to every instance's scalars.
enum { VECTORS = 5, SCALARS = 16, SUMS = 3 };
typedef struct {
  int rule;
  Layout layout;
  int scalars;  // rows of them
  int stride;   // between rows
  int sums;     // the first of SUMS rows that take what the rule adds up
  unsigned seed_low;
  unsigned seed_high;
  // With a `group`, the last vector is another population's, with this interleave, and is read at the LEADER of the
  // group numbered instance / span.
  int group;
  int span;
  int interleave;
} Map;

// Lowers each instance's RECORD to its LOSS and advances its CLOCK. Each group's LEADER is its first lowest record.
typedef struct {
  int groups;
  int group;
  int stride;
} Rank;

// Rows of the scalars that steps know. A trainer's own begin at OWN_SCALARS.
enum { LOSS, RATE, AGAIN, RECORD = AGAIN, LEADER, CLOCK, OWN_SCALARS };
