// A neural network, written by fascicle.
// Compile this file as C99 or C++, without -ffast-math, and link with -lm. To use it from another file:
//
//   #define ENCODINGS_2_DECLARATIONS_ONLY
//   #include "encodings-2.c"
//
//   encodings_2_state state;
//   encodings_2_reset(&state);
//   encodings_2_run(&state, inputs, outputs);

#ifndef ENCODINGS_2_FORMAT
#define ENCODINGS_2_FORMAT 2
#define ENCODINGS_2_INPUTS 7
#define ENCODINGS_2_OUTPUTS 1
#define ENCODINGS_2_COLUMNS 3  // the cells in a raw row, in the order of the input names

// All that a run writes to. Each thread or agent needs one of its own.
typedef struct {
  float signals[9];
} encodings_2_state;

#ifdef __cplusplus
extern "C" {
#endif

// Forgets all earlier samples. A state of zeros is the same.
void encodings_2_reset(encodings_2_state* state);
// Takes one sample of ENCODINGS_2_INPUTS values to ENCODINGS_2_OUTPUTS values, both in the units of the data.
void encodings_2_run(encodings_2_state* state, const float* inputs, float* outputs);
extern const char* const encodings_2_input_names[3];
extern const char* const encodings_2_target_names[1];
// Turns raw cells, ENCODINGS_2_COLUMNS of them, into the inputs of encodings_2_run. A cell is the text of a number or
// a word, or NULL if it is missing. Returns how many words were of no known category, or -1 if a cell that should be
// a number is none.
int encodings_2_encode(const char* const* cells, float* inputs);
// Encodes the cells and runs them. Returns the same, and with -1 leaves the state and the outputs as they were.
int encodings_2_run_row(encodings_2_state* state, const char* const* cells, float* outputs);

#ifdef __cplusplus
}
#endif
#endif

#ifndef ENCODINGS_2_DECLARATIONS_ONLY
#include <math.h>

typedef float real;

// "x" to "y"
static const float weights_1[1][7] = {
  {1.0F, 10.0F, 100.0F, 200.0F, 300.0F, 400.0F, 1000.0F},
};

static void link_group_1(real* slots) {
  for (int t = 0; t < 1; ++t) {
    real u = 0;
    for (int k = 0; k < 7; ++k) u += weights_1[t][k] * slots[1 + k];
    slots[8 + t] = u;
  }
}

void encodings_2_reset(encodings_2_state* state) {
  for (unsigned long i = 0; i < sizeof *state; ++i) ((unsigned char*)state)[i] = 0;
}

void encodings_2_run(encodings_2_state* state, const float* inputs, float* outputs) {
  real* const slots = state->signals;
  for (int i = 0; i < 7; ++i) slots[1 + i] = inputs[i];
  link_group_1(slots);
  for (int i = 0; i < 1; ++i) outputs[i] = slots[8 + i];
}

const char* const encodings_2_input_names[3] = {"plot size", "soil", "fenced"};

const char* const encodings_2_target_names[1] = {"price"};

typedef struct {
  int first_category, categories;
  float median;
  int marks_missing;
} column_encoding;

static const char* cell_skip_blanks(const char* text) {
  while (*text == ' ' || (*text >= '\t' && *text <= '\r')) ++text;
  return text;
}

static int cell_lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

// Whether the cell is this word, but for blanks around it and the case of ASCII letters.
static int cell_is(const char* cell, const char* word) {
  for (cell = cell_skip_blanks(cell); *word; ++cell, ++word) {
    if (cell_lower(*cell) != cell_lower(*word)) return 0;
  }
  return !*cell_skip_blanks(cell);
}

static int cell_is_missing(const char* cell) {
  static const char* const marks[] = {"", "NA", "N/A", "NaN", "null", "?", "#N/A", "<NA>"};
  for (unsigned i = 0; cell && i < sizeof marks / sizeof *marks; ++i) {
    if (cell_is(cell, marks[i])) return 1;
  }
  return !cell;
}

// Whether the cell is a number with a decimal point that a float can hold.
static int cell_number(const char* cell, double* number) {
  double digits = 0, power = 0, exponent = 0;
  int count = 0, after_point = 0;
  cell = cell_skip_blanks(cell);
  const double sign = *cell == '-' ? -1 : 1;
  if (*cell == '-' || *cell == '+') ++cell;
  for (; (*cell >= '0' && *cell <= '9') || (*cell == '.' && !after_point); ++cell) {
    if (*cell == '.') {
      after_point = 1;
    } else {
      digits = 10 * digits + (*cell - '0');
      power -= after_point;
      ++count;
    }
  }
  if (*cell == 'e' || *cell == 'E') {
    const int negative = *++cell == '-';
    if (*cell == '-' || *cell == '+') ++cell;
    if (*cell < '0' || *cell > '9') return 0;
    for (; *cell >= '0' && *cell <= '9'; ++cell) exponent = 10 * exponent + (*cell - '0');
    power += negative ? -exponent : exponent;
  }
  *number = sign * (power < 0 ? digits / pow(10, -power) : digits * pow(10, power));
  return count > 0 && !*cell_skip_blanks(cell) && fabs(*number) < 3.4028235e38;
}

// The index of the cell's category, or -1. A number matches however it is written.
static int cell_category(const char* cell, const char* const* names, int count) {
  double number = 0, named = 0;
  const int is_number = cell_number(cell, &number);
  for (int i = 0; i < count; ++i) {
    if (cell_is(cell, names[i]) || (is_number && cell_number(names[i], &named) && named == number)) return i;
  }
  return -1;
}

static const char* const column_categories[] = {"7", "clay", "sandy loam"};
static const column_encoding column_encodings[ENCODINGS_2_COLUMNS] = {
  {0, 0, 2.5F, 1},
  {0, 3, 0.0F, 1},
  {3, 0, 1.0F, 0},
};

int encodings_2_encode(const char* const* cells, float* inputs) {
  int unknown = 0;
  for (int i = 0; i < ENCODINGS_2_COLUMNS; ++i) {
    const column_encoding column = column_encodings[i % ENCODINGS_2_COLUMNS];
    const int missing = cell_is_missing(cells[i]);
    double number = 0;
    if (column.categories > 0) {
      const char* const* names = column_categories + column.first_category;
      const int found = missing ? -1 : cell_category(cells[i], names, column.categories);
      unknown += !missing && found < 0;
      for (int k = 0; k < column.categories; ++k) *inputs++ = k == found ? 1.0F : 0.0F;
    } else if (missing) {
      *inputs++ = column.median;
    } else if (cell_number(cells[i], &number)) {
      *inputs++ = (float)number;
    } else if (cell_is(cells[i], "true") || cell_is(cells[i], "false")) {
      *inputs++ = cell_is(cells[i], "true") ? 1.0F : 0.0F;
    } else {
      return -1;
    }
    if (column.marks_missing) *inputs++ = missing ? 1.0F : 0.0F;
  }
  return unknown;
}

int encodings_2_run_row(encodings_2_state* state, const char* const* cells, float* outputs) {
  float inputs[ENCODINGS_2_INPUTS];
  const int unknown = encodings_2_encode(cells, inputs);
  if (unknown >= 0) encodings_2_run(state, inputs, outputs);
  return unknown;
}

#endif
