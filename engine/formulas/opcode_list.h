// The opcodes of the instructions that Pointwise and Reduce steps run.

#ifndef FASCICLE_FORMULAS_OPCODE_LIST_H
#define FASCICLE_FORMULAS_OPCODE_LIST_H

// X(name) for the arithmetic on one, two and three operands. The opcode is name_code, and its formula is eval_name in
// arithmetic.h.
#define FASCICLE_UNARY_CODES(X) X(copy) X(negate) X(abs) X(floor) X(sqrt) X(exp) X(log) X(sin) X(cos)
#define FASCICLE_BINARY_CODES(X) \
  X(add)                         \
  X(subtract) X(multiply) X(divide) X(modulo) X(power) X(atan2) X(min) X(max) X(less) X(at_most) X(equal) X(chain)
#define FASCICLE_TERNARY_CODES(X) X(multiply_add) X(select)

#define FASCICLE_AS_CODE(name) name##_code,
enum {
  FASCICLE_UNARY_CODES(FASCICLE_AS_CODE) FASCICLE_BINARY_CODES(FASCICLE_AS_CODE)
      FASCICLE_TERNARY_CODES(FASCICLE_AS_CODE)
  // The next two apply the ActivationFn at the instruction's `detail` to the operand `a`.
  activation_code,
  activation_derivative_code,
  // The next six take the element's entry of the Index at `detail`.
  gather_code,      // reads that slot
  scatter_code,     // writes `a` to that slot, and has no result
  weight_code,      // reads that position
  table_code,       // reads that float of the tables
  target_code,      // reads that column of the sample's targets
  scalar_code,      // reads the row `first` of the instance's scalars, for every element
  if_valid_code,    // `a`, or 0 in a column that only pads a microbatch
  row_weight_code,  // the sample's ListedRow::weight, or 0 in such a column
  progress_code,    // the fraction of the rows that come before this mini-batch
  draw_code,        // uniform in [0, 1), by the Draw at `detail`
  OPCODES
};

#endif
