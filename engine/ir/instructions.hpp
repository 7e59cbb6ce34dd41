#pragma once

// The host's view of the instructions of Pointwise and Reduce steps.

#include <functional>
#include <string>
#include <vector>

#include "engine/ir/tables.hpp"

namespace fascicle::engine {

/// How many of an instruction's operands the opcode takes.
int operand_count(int code);

std::vector<Instruction> instructions_of(const Pointwise& step, const Tables& tables);

/// A Pointwise step as a Reduce that reduces nothing, for code that treats both alike.
inline Reduce without_reduction(const Pointwise& step) {
  return {.terms = step, .term = IN_REGISTER, .op = REDUCE_NONE, .channels = step.count, .target = none};
}

/// Whether the step reads or writes any of the slots [first, end).
bool touches(const Reduce& step, int first, int end, const Tables& tables);

/// Prints a step's work for the element `i` of the column `col` as C statements that call engine/formulas/. If the step
/// reduces, the last one returns the term. The text has only numbers and our own names. `print_index` gives the i-th
/// of an Index that has a table. The opcodes that depend on the sample call gpu/kernels/pointwise.h.
std::string print_element(const Reduce& step, const Tables& tables,
                          const std::function<std::string(Index)>& print_index);

}  // namespace fascicle::engine
