// The arithmetic of opcode_list.h, as branch-free C over `real`. It follows Python, except that what raises an
// exception there gives an infinity or a NaN here.

#ifndef FASCICLE_FORMULAS_ARITHMETIC_H
#define FASCICLE_FORMULAS_ARITHMETIC_H

#include "engine/formulas/activations.h"
#include "engine/formulas/dialect.h"
#include "engine/formulas/steps.h"

FORMULA real eval_copy(real a) { return a; }
FORMULA real eval_negate(real a) { return negated(a); }
FORMULA real eval_abs(real a) { return absolute(a); }
FORMULA real eval_sqrt(real a) { return square_root(a); }
FORMULA real eval_exp(real a) { return exponential(a); }
FORMULA real eval_sin(real a) { return sine_of_turns(turns_in(a)); }
FORMULA real eval_cos(real a) { return sine_of_turns(turns_in(a) + lit(0.25F)); }
FORMULA real eval_add(real a, real b) { return a + b; }
FORMULA real eval_subtract(real a, real b) { return a - b; }
FORMULA real eval_multiply(real a, real b) { return a * b; }
FORMULA real eval_divide(real a, real b) { return a / b; }
FORMULA real eval_min(real a, real b) { return where(is_less(b, a), b, a); }
FORMULA real eval_max(real a, real b) { return where(is_less(a, b), b, a); }
FORMULA real eval_less(real a, real b) { return where(is_less(a, b), lit(1), lit(0)); }
FORMULA real eval_equal(real a, real b) { return where(is_equal(a, b), lit(1), lit(0)); }
FORMULA real eval_at_most(real a, real b) { return where(is_less(a, b), lit(1), eval_equal(a, b)); }
FORMULA real eval_multiply_add(real a, real b, real c) { return a * b + c; }
FORMULA real eval_select(real a, real b, real c) { return where(is_equal(a, lit(0)), c, b); }

FORMULA real not_a_number(void) { return infinity() - infinity(); }

FORMULA real eval_floor(real a) {
  const real nearest = round_nearest(a);
  return where(is_less(a, nearest), nearest - lit(1), nearest);
}

FORMULA real eval_log(real a) {
  return where(is_less(lit(0), a), logarithm(a), where(is_equal(a, lit(0)), negated(infinity()), not_a_number()));
}

// The result has the sign of b. The quotient may round across a whole number, which the last line undoes.
FORMULA real eval_modulo(real a, real b) {
  const real rest = a - eval_floor(a / b) * b;
  const real size = where(is_less(b, lit(0)), negated(rest), rest);
  return where(is_less(size, lit(0)), rest + b, where(is_less(size, absolute(b)), rest, rest - b));
}

// A negative base needs a whole exponent.
FORMULA real eval_power(real a, real b) {
  const real size = exponential(b * eval_log(absolute(a)));
  const real halved = lit(0.5F) * b;
  const real if_whole = where(is_equal(round_nearest(halved), halved), size, negated(size));
  const real if_negative = where(is_equal(round_nearest(b), b), if_whole, not_a_number());
  return where(is_equal(b, lit(0)), lit(1), where(is_less(a, lit(0)), if_negative, size));
}

// The arctangent of a ratio in [0, 1]. Past tan(pi / 8) it starts from pi / 4, so that Taylor's series converges fast.
FORMULA real arctangent(real ratio) {
  const real start = where(is_less(lit(0.414213562F), ratio), lit(1), lit(0));
  const real x = (ratio - start) / (lit(1) + ratio * start);
  const real xx = x * x;
  const real tail = lit(1.0F / 9) - xx * (lit(1.0F / 11) - xx * (lit(1.0F / 13) - xx * lit(1.0F / 15)));
  return start * lit(0.785398163F) + x - x * xx * (lit(1.0F / 3) - xx * (lit(0.2F) - xx * (lit(1.0F / 7) - xx * tail)));
}

// v + 1 / v has the sign of v, even if v is a zero.
FORMULA real eval_atan2(real y, real x) {
  const real shorter = where(is_less(absolute(x), absolute(y)), absolute(x), absolute(y));
  const real longer = where(is_less(absolute(x), absolute(y)), absolute(y), absolute(x));
  const real octant = arctangent(where(is_equal(longer, lit(0)), shorter, shorter / longer));
  const real quadrant = where(is_less(absolute(x), absolute(y)), lit(1.57079633F) - octant, octant);
  const real angle = where(is_less(x + lit(1) / x, lit(0)), lit(3.14159265F) - quadrant, quadrant);
  return where(is_less(y + lit(1) / y, lit(0)), negated(angle), angle);
}

// A product of the chain rule, in which 0 wins over a NaN or an infinity. So a branch that is not taken cannot spoil
// the gradient.
FORMULA real eval_chain(real a, real b) {
  return where(is_equal(a, lit(0)), lit(0), where(is_equal(b, lit(0)), lit(0), a * b));
}

FORMULA real reduce_identity(int op) { return op == REDUCE_MAX ? negated(infinity()) : lit(0); }

// The maximum of terms that include a NaN is a NaN, in any order.
FORMULA real reduce_pair(int op, real total, real term) {
  return op == REDUCE_MAX ? where(is_equal(term, term), eval_max(total, term), term) : total + term;
}

#endif
