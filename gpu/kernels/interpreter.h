// The interpreter of Pointwise and Reduce steps, for the kernels that are not generated. All threads run the same
// instruction, so its branches never diverge. The virtual registers are an array in each thread's local memory.

#ifndef FASCICLE_KERNELS_INTERPRETER_H
#define FASCICLE_KERNELS_INTERPRETER_H

#include "gpu/kernels/pointwise.h"

DEVICE float operand_at(Column col, const float* registers, unsigned word, int i) {
  const int index = (int)(word / SPACES);
  if (word % SPACES == IN_REGISTER) return registers[index];
  return word % SPACES == IN_TABLES ? table_float(col, index)
                                    : slot_at(col, index + (word % SPACES == IN_SLOTS ? i : 0));
}

#define FASCICLE_EVAL_ONE(name) \
  case name##_code: return eval_##name(a);
#define FASCICLE_EVAL_TWO(name) \
  case name##_code: return eval_##name(a, b);
#define FASCICLE_EVAL_THREE(name) \
  case name##_code: return eval_##name(a, b, c);

DEVICE float execute(const ThreadContext* ctx, Column col, Sample sample, int code, int detail, float a, float b,
                     float c, int i) {
  switch (code) {
    FASCICLE_UNARY_CODES(FASCICLE_EVAL_ONE)
    FASCICLE_BINARY_CODES(FASCICLE_EVAL_TWO)
    FASCICLE_TERNARY_CODES(FASCICLE_EVAL_THREE)
    case activation_code:
    case activation_derivative_code: {
      const Dual result = apply_activation(function_in(col, detail), a);
      return code == activation_code ? result.y : result.derivative;
    }
    case if_valid_code: return sample.valid ? a : 0.0F;
    case row_weight_code: return sample.weight;
    case progress_code: return progress_at(ctx->args, sample.sequence);
    case scalar_code: return scalar_of(ctx, table_int(col, detail));
    case draw_code:
      return draw_for(ctx, sample, table_int(col, detail), table_int(col, detail + 1), table_int(col, detail + 2),
                      table_int(col, detail + 3), i);
    default: break;
  }
  const Index index = {table_int(col, detail), table_int(col, detail + 1)};
  const int entry = index_at(col, index, i);
  switch (code) {
    case gather_code: return slot_at(col, entry);
    case weight_code: return weight_at(col, entry);
    case table_code: return table_float(col, entry);
    case target_code: return target_of(ctx, sample, entry);
    default: set_slot(col, entry, a); return a;
  }
}

DEVICE float interpret_element(const ThreadContext* ctx, Column col, Sample sample, Reduce step, int i) {
  float registers[VIRTUAL_REGISTERS];
  registers[0] = 0;
  for (int k = 0; k < step.terms.length; ++k) {
    const Instruction now = ((GLOBAL const Instruction*)(col.tables + step.terms.program))[k];
    const float value = execute(ctx, col, sample, now.code, now.detail, operand_at(col, registers, now.a, i),
                                operand_at(col, registers, now.b, i), operand_at(col, registers, now.c, i), i);
    if (now.result % SPACES == IN_SLOTS) {
      set_slot(col, now.result / SPACES + i, value);
    } else if (now.code != scatter_code) {
      registers[now.result / SPACES] = value;
    }
  }
  return operand_at(col, registers, step.term, i);
}

// A Pointwise step comes as a Reduce with REDUCE_NONE and a channel for each element, so the interpreter is inlined
// once. The team reduces the one `channel`, or all of them if that is negative.
DEVICE void interpret_elementwise(const ThreadContext* ctx, Reduce step, int channel) {
  RUN_REDUCE(ctx, step, interpret_element, imax(channel, 0), channel >= 0 || step.channels == 1)
}

#endif
