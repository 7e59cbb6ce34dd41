// Turns the nodes of an expression into three-address instructions. Consecutive slots are operands and results in their
// own right, so most reads and stores cost no instruction. Registers are allocated by a linear scan, and spill to
// slots.
#include "engine/lower/encoder.hpp"

#include <algorithm>
#include <limits>

#include "engine/ir/instructions.hpp"

namespace fascicle::engine {
namespace {

class Encoder {
 public:
  Encoder(const StepRequest& request, Pass& pass)
      : request_(request), pass_(pass), size_(request.expression.size()), states_(size_) {
    for (int number = VIRTUAL_REGISTERS; number-- > 0;) free_registers_.push_back(word(IN_REGISTER, number));
  }

  Reduce encode() && {
    count_uses();
    std::vector<Store> copied;  // the stores that cannot be the result of the instruction that computes their value
    for (const Store& store : request_.stores) {
      const int node = store.value.node;
      const bool direct = node != none && store.slots.table == none && is_computed(node) && !states_[node].word;
      if (direct) states_[node].word = word(IN_SLOTS, store.slots.first);
      if (!direct) copied.push_back(store);
      save_overwritten(store.slots, direct ? node : size_);
    }
    for (int node = 0; node < size_; ++node) {
      if (states_[node].uses > 0 && is_computed(node) && !states_[node].absorbed) compute(node);
    }
    for (const auto& [slots, value] : copied) {
      const bool scatters = slots.table != none;
      program_.push_back({.code = scatters ? scatter_code : copy_code,
                          .result = scatters ? IN_REGISTER : word(IN_SLOTS, slots.first),
                          .a = operand(value),
                          .detail = scatters ? pass_.tables.add_struct(slots) : none});
    }
    const int term = operand(request_.term);
    const auto first = static_cast<int>(pass_.tables.words().size());
    for (const Instruction& instruction : program_) pass_.tables.add_struct(instruction);
    return {.terms = {request_.count, first, static_cast<int>(program_.size())}, .term = term};
  }

 private:
  struct State {
    int uses = 0;
    int last_use = none;    // a node, or `size_` for a store or the term
    bool absorbed = false;  // a product that is part of a multiply-add
    bool temporary = false;
    std::optional<int> word;
  };

  static int word(int space, int index) {
    if (index > std::numeric_limits<int>::max() / SPACES - 1) fail("the network is too large");
    return index * SPACES + space;
  }

  [[nodiscard]] const Location* location_of(int node) const {
    const auto found = request_.locations.find(node);
    return found == request_.locations.end() ? nullptr : &found->second;
  }

  /// Whether it takes an instruction. Slots that are listed in a table must be gathered.
  [[nodiscard]] bool is_computed(int node) const {
    return location_of(node) == nullptr || location_of(node)->slots.table != none;
  }

  /// The node as its instruction has it.
  [[nodiscard]] expr::Node selected(int node) const {
    if (const Location* location = location_of(node)) return {gather_code, {}, expr::words_of(location->slots)};
    const expr::Node& given = request_.expression[node];
    for (int k = 0; k < 2 && given.code == add_code; ++k) {
      if (given.operands[k].is_constant() || !states_[given.operands[k].node].absorbed) continue;
      const expr::Node& product = request_.expression[given.operands[k].node];
      return {multiply_add_code, {product.operands[0], product.operands[1], given.operands[1 - k]}};
    }
    return given;
  }

  void count_uses() {
    const auto use = [&](expr::Operand value, int user) {
      if (value.is_constant()) return;
      ++states_[value.node].uses;
      states_[value.node].last_use = std::max(states_[value.node].last_use, user);
    };
    for (const Store& store : request_.stores) use(store.value, size_);
    use(request_.term, size_);
    for (int node = size_; node-- > 0;) {
      if (states_[node].uses == 0 || location_of(node) != nullptr) continue;
      const expr::Node& own = request_.expression[node];
      const int user = absorb(node) ? states_[node].last_use : node;
      for (const expr::Operand& value : own.operands) use(value, user);
    }
  }

  /// Makes a product part of the sum that is its only user, unless that has absorbed its other operand.
  bool absorb(int node) {
    State& state = states_[node];
    return state.absorbed = request_.expression[node].code == multiply_code && state.uses == 1 &&
                            state.last_use < size_ && selected(state.last_use).code == add_code;
  }

  /// Copies a value out of slots that are overwritten at the node `when`, if it is needed after that.
  void save_overwritten(Index slots, int when) {
    for (const auto& [node, location] : request_.locations) {
      State& state = states_[node];
      const bool needed = state.last_use > when || state.last_use == size_;
      if (location.slots != slots || !needed || is_computed(node) || state.word) continue;
      const int stored = operand({node});
      program_.push_back({.code = copy_code, .result = allocate(state), .a = stored, .detail = none});
    }
  }

  int allocate(State& state) {
    if (free_registers_.empty() && free_slots_.empty())
      free_slots_.push_back(word(IN_SLOTS, pass_.take(request_.count)));
    std::vector<int>& free = free_registers_.empty() ? free_slots_ : free_registers_;
    const int taken = free.back();
    free.pop_back();
    if (taken % SPACES == IN_REGISTER) pass_.registers = std::max(pass_.registers, taken / SPACES + 1);
    state.temporary = true;
    return state.word.emplace(taken);
  }

  int operand(expr::Operand value) {
    if (value.is_constant()) return word(IN_TABLES, pass_.tables.add_struct(static_cast<float>(value.constant())));
    if (const std::optional<int> known = states_[value.node].word) return *known;
    const Location& location = request_.locations.at(value.node);
    return word(location.shared ? IN_ONE_SLOT : IN_SLOTS, location.slots.first);
  }

  void compute(int node) {
    const auto [code, values, detail] = selected(node);
    std::array<int, 3> words{};
    for (int k = 0; k < operand_count(code); ++k) words[k] = operand(values[k]);
    for (int k = 0; k < operand_count(code); ++k) {
      if (values[k].is_constant() || states_[values[k].node].last_use != node) continue;
      if (std::exchange(states_[values[k].node].temporary, false))
        (words[k] % SPACES == IN_REGISTER ? free_registers_ : free_slots_).push_back(words[k]);
    }
    State& state = states_[node];
    program_.push_back({code, state.word ? *state.word : allocate(state), words[0], words[1], words[2],
                        detail.empty() ? none : pass_.tables.add(detail)});
    pass_.draws = pass_.draws || code == draw_code;
  }

  const StepRequest& request_;
  Pass& pass_;
  int size_;
  std::vector<State> states_;  // by node
  std::vector<int> free_registers_;
  std::vector<int> free_slots_;
  std::vector<Instruction> program_;
};

}  // namespace

Reduce encode(const StepRequest& request, Pass& pass) { return Encoder(request, pass).encode(); }

}  // namespace fascicle::engine
