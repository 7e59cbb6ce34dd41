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
bool anywhere(bool condition);
bool below(real a, real b);
bool same(real a, real b);
real choose(bool condition, real yes, real no);
real minimum(real a, real b);
real maximum(real a, real b);
real negated(real x);
real absolute(real x);
real nearest(real x);
real reciprocal(real x);
real square_root(real x);
real exponential(real x);
real logarithm(real x);
unsigned high_product(unsigned a, unsigned b);

// One sample's slots, with its instance's weights and the pass's tables.
typedef struct ColumnData* Column;

real slot_at(Column at, int slot);
void set_slot(Column at, int slot, real value);
real weight_at(Column at, int position);
int entry_at(Column at, int i);
float float_at(Column at, int i);

#endif
