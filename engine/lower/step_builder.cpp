// Cuts an expression into steps. Each step recomputes what it needs from slots, so only the results of reductions, and
// a few values around them, take slots of their own.
#include "engine/lower/step_builder.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "engine/ir/instructions.hpp"

namespace fascicle::engine {
namespace {

// With fewer elements, a step of its own costs more than computing a shared value in each of them.
constexpr int min_elements_to_share = 16;

bool is_reduction(int code) { return code == expr::sum_code || code == expr::amax_code; }

bool is_slow(int code) {
  return code == divide_code || code == sqrt_code || code == exp_code || code == log_code || code == sin_code ||
         code == cos_code || code == modulo_code || code == power_code || code == atan2_code || code == activation_code;
}

}  // namespace

expr::Value StepBuilder::read(Location location) {
  const expr::Value value = expression.add({.detail = {location.slots.first, location.slots.table, location.shared}});
  locate(value, location);
  return value;
}

expr::Value StepBuilder::constants(std::span<const float> values) {
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) return values.front();
  const auto first = static_cast<int>(pass_.tables.words().size());
  for (const float value : values) pass_.tables.add_struct(value);
  return indexed(table_code, from(first));
}

expr::Value StepBuilder::index() {
  std::vector<float> indices(count_);
  std::iota(indices.begin(), indices.end(), 0.0F);
  return constants(indices);
}

void StepBuilder::locate(expr::Operand value, Location location) {
  if (!value.is_constant()) locations_.emplace(value.node, location);
}

/// The nodes that the stores need and that no slots hold yet.
std::vector<bool> StepBuilder::needed_nodes() const {
  std::vector<bool> needed(expression.size());
  const auto need = [&](expr::Operand value) {
    if (!value.is_constant() && !locations_.contains(value.node)) needed[value.node] = true;
  };
  for (const auto* stores : {&stores_, &single_stores_}) {
    for (const Store& store : *stores) need(store.value);
  }
  for (int node = expression.size(); node-- > 0;) {
    if (needed[node]) std::ranges::for_each(expression[node].operands, need);
  }
  return needed;
}

/// The nodes that are the same in all elements, are slow to compute, and feed one that differs. An example is the
/// inverse deviation of a normalisation.
std::vector<bool> StepBuilder::worth_sharing(const std::vector<bool>& needed) const {
  std::vector<bool> uniform(needed.size());
  std::vector<bool> slow(needed.size());
  std::vector<bool> worth(needed.size());
  for (const auto& [node, location] : locations_) uniform[node] = location.shared;
  for (int node = 0; node < std::ssize(needed) && count_ >= min_elements_to_share; ++node) {
    if (!needed[node]) continue;
    const auto& [code, operands, detail] = expression[node];
    if (is_reduction(code)) {
      uniform[node] = detail[0] == 1;
      continue;
    }
    const auto is_uniform = [&](expr::Operand value) { return value.is_constant() || uniform[value.node]; };
    const auto is_slow_uniform = [&](expr::Operand value) { return !value.is_constant() && slow[value.node]; };
    uniform[node] = operand_count(code) > 0 && std::ranges::all_of(operands, is_uniform);
    slow[node] = uniform[node] && (is_slow(code) || std::ranges::any_of(operands, is_slow_uniform));
    for (const expr::Operand& value : operands) {
      if (!uniform[node] && is_slow_uniform(value)) worth[value.node] = true;
    }
  }
  return worth;
}

void StepBuilder::add_pointwise(int count, std::vector<Store>& stores, Steps& steps) {
  if (!stores.empty() && count > 0) steps.emplace_back(encode({expression, locations_, count, stores}, pass_).terms);
  stores.clear();
}

void StepBuilder::add_shared(std::vector<Store>& stores, Steps& steps) {
  const std::vector<Store> done = stores;
  add_pointwise(1, stores, steps);
  for (const auto& [slots, value] : done) locate(value, {slots, true});
}

void StepBuilder::add_reduce(int node, Steps& steps) {
  const auto& [code, operands, detail] = expression[node];
  const expr::Operand term = operands[0];
  const int channels = detail[0];
  // The terms of a maximum are stored, because one that is computed again might not equal the maximum to the last bit.
  std::vector<Store> kept;
  if (code == expr::amax_code && !term.is_constant() && !locations_.contains(term.node))
    kept.push_back({from(pass_.take(count_)), term});
  Reduce step = encode({expression, locations_, count_, kept, term}, pass_);
  step.op = code == expr::amax_code ? REDUCE_MAX : REDUCE_SUM;
  step.channels = channels;
  step.target = pass_.take(channels);
  steps.emplace_back(step);

  for (const auto& [slots, value] : kept) locate(value, {slots});
  std::vector<int> results(channels == 1 ? 1 : count_);
  for (int i = 0; i < std::ssize(results); ++i) results[i] = step.target + i % channels;
  locate({node}, {pass_.tables.index(results), channels == 1});
}

void StepBuilder::emit(Steps& steps) {
  const std::vector<bool> needed = needed_nodes();
  const std::vector<bool> shared = worth_sharing(needed);
  std::vector<Store> waiting;
  for (int node = 0; node < std::ssize(needed); ++node) {
    if (shared[node]) waiting.push_back({from(pass_.take(1)), {node}});
    if (!needed[node] || !is_reduction(expression[node].code)) continue;
    add_shared(waiting, steps);
    add_reduce(node, steps);
  }
  add_shared(waiting, steps);
  add_pointwise(1, single_stores_, steps);
  add_pointwise(count_, stores_, steps);
}

void add_fill(Index slots, int count, float value, Pass& pass, Steps& steps) {
  StepBuilder each(pass, count);
  each.store(slots, value);
  each.emit(steps);
}

void add_copy(Index to, Index source, int count, Pass& pass, Steps& steps) {
  StepBuilder each(pass, count);
  each.store(to, each.slots(source));
  each.emit(steps);
}

}  // namespace fascicle::engine
