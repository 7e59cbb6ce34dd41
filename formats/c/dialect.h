// What engine/formulas asks of a back end, in plain C99.

typedef float real;

// The signals, and the tables that a step reads.
typedef struct {
  real* slots;
  const float* weights;
  const float* tables;
} Column;

FORMULA real slot_at(Column at, int slot) { return at.slots[slot]; }
FORMULA void set_slot(Column at, int slot, real value) { at.slots[slot] = value; }
FORMULA real weight_at(Column at, int position) { return at.weights[position]; }
FORMULA int entry_at(Column at, int i) { return (int)at.tables[i]; }
FORMULA float float_at(Column at, int i) { return at.tables[i]; }

FORMULA real lit(float value) { return value; }
FORMULA bool anywhere(bool condition) { return condition; }
FORMULA bool below(real a, real b) { return a < b; }
FORMULA bool same(real a, real b) { return a == b; }
FORMULA real choose(bool condition, real yes, real no) { return condition ? yes : no; }
FORMULA real minimum(real a, real b) { return fminf(a, b); }
FORMULA real maximum(real a, real b) { return fmaxf(a, b); }
FORMULA real negated(real x) { return -x; }
FORMULA real absolute(real x) { return fabsf(x); }
FORMULA real nearest(real x) { return rintf(x); }
FORMULA real reciprocal(real x) { return 1.0F / x; }
FORMULA real square_root(real x) { return sqrtf(x); }
FORMULA real exponential(real x) { return expf(x); }
FORMULA real logarithm(real x) { return logf(x); }
