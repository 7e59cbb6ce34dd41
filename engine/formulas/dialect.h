// What a back end must define before it includes the formulas: cpu/simd.inl, gpu/kernels/dialect.h and column.h, and
// formats/c/dialect.h each do. These declarations stand in for them when an editor reads a formula file on its own.

#if !defined(INDEXING) && !defined(FORMULA)

#include <stdbool.h>
#include <stddef.h>

#define INDEXING static inline        // a function over ints, which the host calls too
#define FORMULA static inline         // a function over `real`
#define COLUMN_FORMULA static inline  // a function that takes a Column
#define UNROLL
#define UNROLL_SOME
#define UNROLL_ALWAYS

// A float, or a SIMD vector of them. A comparison gives a bool, or a mask.
typedef float real;

real lit(float value);
real infinity(void);
bool any_lane(bool condition);
bool is_less(real a, real b);
bool is_equal(real a, real b);
real where(bool condition, real yes, real no);
real minimum(real a, real b);
real maximum(real a, real b);
real negated(real x);
real absolute(real x);
real round_nearest(real x);
real reciprocal(real x);
real square_root(real x);
real exponential(real x);
real logarithm(real x);
unsigned umul_hi(unsigned a, unsigned b);

// One sample's slots, with its instance's weights and the pass's tables.
typedef struct ColumnData* Column;

real slot_at(Column col, int slot);
void set_slot(Column col, int slot, real value);
real weight_at(Column col, int position);
int table_int(Column col, int i);
float table_float(Column col, int i);

#endif
