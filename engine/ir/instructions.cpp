#include "engine/ir/instructions.hpp"

#include <array>
#include <cmath>
#include <set>

namespace fascicle::engine {
namespace {

#define FASCICLE_AS_NAME(name) #name,
constexpr std::array arithmetic_names{FASCICLE_UNARY_CODES(FASCICLE_AS_NAME) FASCICLE_BINARY_CODES(FASCICLE_AS_NAME)
                                          FASCICLE_TERNARY_CODES(FASCICLE_AS_NAME)};
#define FASCICLE_AS_KIND_NAME(name, parameters) #name,
constexpr std::array activation_names{FASCICLE_ACTIVATIONS(FASCICLE_AS_KIND_NAME)};

std::string float_text(float value) {
  if (std::isnan(value)) return "not_a_number()";
  if (std::isinf(value)) return value < 0 ? "-infinity()" : "infinity()";
  return fmt::format("{:.8e}F", value);
}

/// The slots that an element reads are loaded first, and then kept in variables. A compiler often cannot tell two slots
/// apart, and would make each load wait for the stores before it.
class ElementPrinter {
 public:
  ElementPrinter(const Reduce& step, const Tables& tables, const std::function<std::string(Index)>& print_index)
      : step_(step), tables_(tables), print_index_(print_index) {}

  std::string print() && {
    for (const Instruction& instruction : instructions_of(step_.terms, tables_)) print(instruction);
    if (step_.op != REDUCE_NONE) text_ += fmt::format("  return {};\n", operand(step_.term));
    return loads_ + text_;
  }

 private:
  /// With a single element, both kinds of slot operand can name the same slot.
  [[nodiscard]] bool is_per_element(int word) const { return word % SPACES == IN_SLOTS && step_.terms.count > 1; }

  [[nodiscard]] std::string slot_of(int word) const {
    return fmt::format("{}{}", word / SPACES, is_per_element(word) ? " + i" : "");
  }

  [[nodiscard]] std::string variable_of(int word) const {
    const char* const kind = word % SPACES == IN_REGISTER ? "r" : is_per_element(word) ? "own" : "slot";
    return fmt::format("{}{}", kind, word / SPACES);
  }

  std::string operand(int word) {
    if (word % SPACES == IN_TABLES) return float_text(tables_.read<float>(word / SPACES));
    std::string variable = variable_of(word);
    if (word % SPACES == IN_REGISTER) return variable;
    std::string load = fmt::format("slot_at(col, {})", slot_of(word));
    if (has_scattered_) return load;
    if (declared_.insert(variable).second) loads_ += fmt::format("  real {} = {};\n", variable, load);
    return variable;
  }

  [[nodiscard]] std::string index_of(const Instruction& instruction) const {
    const auto index = tables_.read<Index>(instruction.detail);
    return index.table == none ? fmt::format("{} + i", index.first) : print_index_(index);
  }

  std::string activation(const Instruction& instruction) {
    const auto function = tables_.read<ActivationFn>(instruction.detail);
    text_ += fmt::format("  const real p{}[] = {{{}, {}, {}, {}}};\n", ++activations_, float_text(function.p[0]),
                         float_text(function.p[1]), float_text(function.p[2]), float_text(function.p[3]));
    return fmt::format("{}_at({}, p{})", activation_names.at(function.kind), operand(instruction.a), activations_);
  }

  std::string value_of(const Instruction& instruction) {
    const std::array operands{operand(instruction.a), operand(instruction.b), operand(instruction.c)};
    switch (instruction.code) {
      case copy_code: return operands[0];
      case add_code: return operands[0] + " + " + operands[1];
      case subtract_code: return operands[0] + " - " + operands[1];
      case multiply_code: return operands[0] + " * " + operands[1];
      case divide_code: return operands[0] + " / " + operands[1];
      case multiply_add_code: return operands[0] + " * " + operands[1] + " + " + operands[2];
      case activation_code: return activation(instruction) + ".y";
      case activation_derivative_code: return activation(instruction) + ".derivative";
      case gather_code: return fmt::format("slot_at(col, {})", index_of(instruction));
      case weight_code: return fmt::format("weight_at(col, {})", index_of(instruction));
      case table_code: return fmt::format("table_float(col, {})", index_of(instruction));
      case target_code: return fmt::format("target_of(ctx, sample, {})", index_of(instruction));
      case scalar_code: return fmt::format("scalar_of(ctx, {})", tables_.read<Index>(instruction.detail).first);
      case if_valid_code: return fmt::format("sample.valid ? {} : 0.0F", operands[0]);
      case row_weight_code: return "sample.weight";
      case progress_code: return "progress_at(ctx->args, sample.sequence)";
      case draw_code: {
        const auto [first_counter, salt, clock, shared] = tables_.read<Draw>(instruction.detail);
        return fmt::format("draw_for(ctx, sample, {}, {}, {}, {}, i)", first_counter, salt, clock, shared);
      }
      default:
        return fmt::format("eval_{}({})", arithmetic_names.at(instruction.code),
                           fmt::join(std::span(operands).first(operand_count(instruction.code)), ", "));
    }
  }

  void print(const Instruction& instruction) {
    if (instruction.code == scatter_code) {
      text_ += fmt::format("  set_slot(col, {}, {});\n", index_of(instruction), operand(instruction.a));
      has_scattered_ = true;
      return;
    }
    const std::string value = value_of(instruction);
    const std::string variable = variable_of(instruction.result);
    text_ += fmt::format("  {}{} = {};\n", declared_.insert(variable).second ? "real " : "", variable, value);
    if (instruction.result % SPACES != IN_REGISTER)
      text_ += fmt::format("  set_slot(col, {}, {});\n", slot_of(instruction.result), variable);
  }

  const Reduce& step_;
  const Tables& tables_;
  const std::function<std::string(Index)>& print_index_;
  std::string loads_;
  std::string text_;
  std::set<std::string> declared_;
  bool has_scattered_ = false;  // to any slot, so the variables may be stale
  int activations_ = 0;
};

}  // namespace

int operand_count(int code) {
#define FASCICLE_AS_LABEL(name) case name##_code:
  switch (code) {
    FASCICLE_UNARY_CODES(FASCICLE_AS_LABEL)
    case activation_code:
    case activation_derivative_code:
    case scatter_code:
    case if_valid_code:
      return 1;
      FASCICLE_BINARY_CODES(FASCICLE_AS_LABEL) return 2;
      FASCICLE_TERNARY_CODES(FASCICLE_AS_LABEL) return 3;
    default: return 0;
  }
}

std::vector<Instruction> instructions_of(const Pointwise& step, const Tables& tables) {
  std::vector<Instruction> program(step.length);
  for (int i = 0; i < step.length; ++i) program[i] = tables.read<Instruction>(step.program + i * INSTRUCTION_WORDS);
  return program;
}

bool touches(const Reduce& step, int first, int end, const Tables& tables) {
  const auto overlaps = [&](int slot, int count) { return slot < end && slot + count > first; };
  const auto names = [&](int word) {
    return (word % SPACES == IN_SLOTS && overlaps(word / SPACES, step.terms.count)) ||
           (word % SPACES == IN_ONE_SLOT && overlaps(word / SPACES, 1));
  };
  for (const auto& [code, result, a, b, c, detail] : instructions_of(step.terms, tables)) {
    if (names(result) || names(a) || names(b) || names(c)) return true;
    for (int i = 0; (code == gather_code || code == scatter_code) && i < step.terms.count; ++i) {
      if (overlaps(tables.at(tables.read<Index>(detail), i), 1)) return true;
    }
  }
  return step.op != REDUCE_NONE && (names(step.term) || overlaps(step.target, step.channels));
}

std::string print_element(const Reduce& step, const Tables& tables,
                          const std::function<std::string(Index)>& print_index) {
  return ElementPrinter(step, tables, print_index).print();
}

}  // namespace fascicle::engine
