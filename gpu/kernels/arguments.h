// What the host tells a kernel beyond the steps themselves.

enum { ACROSS_INSTANCES, ACROSS_SAMPLES, ACROSS_NEURONS };  // as engine::Lanes

typedef struct {
  // Where the scratch holds each slice's part, and under the groups schedule each unit's [slots][columns].
  Wide losses;
  Wide gradients;
  Wide histories;
  Wide signals;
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
  int split;  // threads to a target
  int width;  // floats to a load: 1 or 4
  int held;   // where this block's weights begin among those that a thread holds, or -1
} Spread;

// `count` blocks in the tables, from `first` on.
typedef struct {
  int first;
  int count;
} Blocks;

// Element (row, column) of the i-th matrix is at first + i * matrix + row * down + column * across.
typedef struct {
  Wide first;
  Wide matrix;
  int down;
  int across;
} Matrices;

// c = scale * a b, plus c if it `adds`, for a of rows x depth and b of depth x columns.
typedef struct {
  Matrices a;
  Matrices b;
  Matrices c;
  int count;
  int rows;
  int columns;
  int depth;
  float scale;
  int adds;
} Product;

enum { PRODUCT_TILE = 64, PRODUCT_THREADS = 256, CHOOSE_THREADS = 64 };
// A tile of the gradient in the tables: 4 target slots, 4 source slots, and 16 positions or -1.
enum { TILE_WORDS = 24 };
