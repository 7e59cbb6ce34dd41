// What engine/formulas asks of a back end, in plain C99.

typedef float real;

// The signals, and the tables that a step reads.
typedef struct {
  real* slots;
  const float* weights;
  const float* tables;
} Column;

FORMULA real slot_at(Column col, int slot) { return col.slots[slot]; }
FORMULA void set_slot(Column col, int slot, real value) { col.slots[slot] = value; }
FORMULA real weight_at(Column col, int position) { return col.weights[position]; }
FORMULA int table_int(Column col, int i) { return (int)col.tables[i]; }
FORMULA float table_float(Column col, int i) { return col.tables[i]; }

FORMULA real lit(float value) { return value; }
FORMULA bool any_lane(bool condition) { return condition; }
FORMULA bool is_less(real a, real b) { return a < b; }
FORMULA bool is_equal(real a, real b) { return a == b; }
FORMULA real where(bool condition, real yes, real no) { return condition ? yes : no; }
FORMULA real minimum(real a, real b) { return fminf(a, b); }
FORMULA real maximum(real a, real b) { return fmaxf(a, b); }
FORMULA real negated(real x) { return -x; }
FORMULA real absolute(real x) { return fabsf(x); }
FORMULA real round_nearest(real x) { return rintf(x); }
FORMULA real reciprocal(real x) { return 1.0F / x; }
FORMULA real square_root(real x) { return sqrtf(x); }
FORMULA real exponential(real x) { return expf(x); }
FORMULA real logarithm(real x) { return logf(x); }
