// A neural network, written by fascicle.
// Compile this file as C99 or C++, without -ffast-math, and link with -lm. To use it from another file:
//
//   #define MODEL_1_DECLARATIONS_ONLY
//   #include "model-1.c"
//
//   model_1_state state;
//   model_1_reset(&state);
//   model_1_run(&state, inputs, outputs);

#ifndef MODEL_1_FORMAT
#define MODEL_1_FORMAT 1
#define MODEL_1_INPUTS 2
#define MODEL_1_OUTPUTS 1
#define MODEL_1_CLASSES 2  // that the outputs stand for

// All that a run writes to. Each thread or agent needs one of its own.
typedef struct {
  float signals[7];
} model_1_state;

#ifdef __cplusplus
extern "C" {
#endif

// Forgets all earlier samples. A state of zeros is the same.
void model_1_reset(model_1_state* state);
// Takes one sample of MODEL_1_INPUTS values to MODEL_1_OUTPUTS values, both in the units of the data.
void model_1_run(model_1_state* state, const float* inputs, float* outputs);
extern const char* const model_1_input_names[2];
extern const char* const model_1_target_names[1];
extern const char* const model_1_class_names[2];
// The index of the class that a run's outputs stand for.
int model_1_class(const float* outputs);

#ifdef __cplusplus
}
#endif
#endif

#ifndef MODEL_1_DECLARATIONS_ONLY
#include <math.h>

typedef float real;

// The signals, and the tables that a step reads.
typedef struct {
  real* slots;
  const float* weights;
  const float* tables;
} Column;

static inline int entry_at(Column at, int i) { return (int)at.tables[i]; }
static inline float float_at(Column at, int i) { return at.tables[i]; }
static inline real lit(float value) { return value; }
static inline int below(real a, real b) { return a < b; }
static inline real choose(int condition, real yes, real no) { return condition ? yes : no; }
static inline real negated(real x) { return -x; }
static inline real absolute(real x) { return fabsf(x); }
static inline real reciprocal(real x) { return 1.0F / x; }
static inline real exponential(real x) { return expf(x); }
static inline real logarithm(real x) { return logf(x); }
enum { SCALE_WORDS = 4, SCALE_LOG = 1, SCALE_CLAMPS = 2 };

// An output and its derivative by the potential.
typedef struct {
  real y;
  real slope;
} Response;

static inline Response response(real y, real slope) {
  const Response made = {y, slope};
  return made;
}

// A NaN stays one.
static inline real clamped(real x, real low, real high) {
  return choose(below(x, low), low, choose(below(high, x), high, x));
}

static inline real logistic(real x) { return reciprocal(lit(1) + exponential(negated(x))); }

static inline Response sigmoid_at(real u, const real* p) {
  const real y = logistic(p[0] * u);
  return response(y, p[0] * (y - y * y));
}

static inline Response tanh_at(real u, const real* p) {
  const real y = lit(2) * logistic(lit(2) * p[0] * u) - lit(1);
  return response(y, p[0] * (lit(1) - y * y));
}

// From the user's units to the network's.
static inline real scaled(Column at, int scaling, int column, real value) {
  if (scaling < 0) return value;
  const int i = scaling + column * SCALE_WORDS;
  if (entry_at(at, i + 3) & SCALE_LOG) {
    const real size = logarithm(lit(1) + absolute(value));
    value = choose(below(value, lit(0)), negated(size), size);
  }
  value = (value - lit(float_at(at, i))) * lit(float_at(at, i + 1)) + lit(float_at(at, i + 2));
  return entry_at(at, i + 3) & SCALE_CLAMPS ? clamped(value, lit(-1), lit(1)) : value;
}

// For each column: centre, factor, shift and flags.
static const float scaling_1[8] = {10.0F, 0.5F, 0.0F, 0, 0.0F, 1.0F, -1.0F, 0};

// "x" to "h"
static const float weights_1[2][2] = {{1.0F, 2.0F}, {-1.0F, 0.5F}};
static const float biases_1[2] = {0.1F, -0.2F};
static const struct { Response (*at)(real u, const real* p); real limit; real p[4]; } activations_1[2] = {
  {tanh_at, INFINITY, {1.0F}},
  {sigmoid_at, INFINITY, {2.0F}},
};

static void link_group_1(real* slots) {
  for (int t = 0; t < 2; ++t) {
    real u = 0;
    for (int k = 0; k < 2; ++k) u += weights_1[t][k] * slots[2 + k];
    u += biases_1[t];
    slots[4 + t] = activations_1[t].at(clamped(u, -activations_1[t].limit, activations_1[t].limit), activations_1[t].p).y;
  }
}

// "h" to "y"
static const float weights_2[1][2] = {{-1.0F, 0.5F}};
static const float biases_2[1] = {0.3F};
static const real sigmoid_1[] = {1.0F};

static void link_group_2(real* slots) {
  for (int t = 0; t < 1; ++t) {
    real u = 0;
    for (int k = 0; k < 2; ++k) u += weights_2[t][k] * slots[4 + k];
    u += biases_2[t];
    slots[6 + t] = sigmoid_at(u, sigmoid_1).y;
  }
}

void model_1_reset(model_1_state* state) {
  for (unsigned long i = 0; i < sizeof *state; ++i) ((unsigned char*)state)[i] = 0;
}

void model_1_run(model_1_state* state, const float* inputs, float* outputs) {
  real* const slots = state->signals;
  const Column by_scaling_1 = {slots, 0, scaling_1};
  for (int i = 0; i < 2; ++i) slots[2 + i] = scaled(by_scaling_1, 0, i, inputs[i]);
  link_group_1(slots);
  link_group_2(slots);
  for (int i = 0; i < 1; ++i) outputs[i] = slots[6 + i];
}

const char* const model_1_input_names[2] = {"width", "height"};

const char* const model_1_target_names[1] = {"kind"};

const char* const model_1_class_names[2] = {"fig", "pear"};

int model_1_class(const float* outputs) { return outputs[0] > 0.5F; }

#endif
