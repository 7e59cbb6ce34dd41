#pragma once

#include <map>
#include <span>
#include <vector>

#include "engine/lower/encoder.hpp"

namespace fascicle::engine {

/// Builds the Pointwise and Reduce steps that compute an expression for `count` elements:
///
///     StepBuilder each(pass, count);
///     const expr::Value raised = exp(each.slots(from(first)));
///     each.store(from(first), raised / each.expression.sum(raised));
///     each.emit(pass.forward);
///
/// Its values point into it, so it cannot be copied or moved.
class StepBuilder {
 public:
  StepBuilder(Pass& pass, int count, expr::Expression start = {})
      : expression(std::move(start)), pass_(pass), count_(count) {}
  StepBuilder(const StepBuilder&) = delete;
  StepBuilder& operator=(const StepBuilder&) = delete;

  // What each element reads. opcode_list.h describes those that are not slots.
  expr::Value slots(Index slots) { return read({slots}); }
  expr::Value one_slot(int slot) { return read({from(slot), true}); }
  expr::Value weights(int position) { return indexed(weight_code, from(position)); }
  expr::Value targets(Index columns) { return indexed(target_code, columns); }
  expr::Value scalar(int row) { return indexed(scalar_code, from(row)); }
  expr::Value progress() { return expression.add({progress_code}); }
  expr::Value if_valid(expr::Value value) { return expression.add({if_valid_code, {value}}); }
  expr::Value row_weight() { return expression.add({row_weight_code}); }
  /// A constant for each element.
  expr::Value constants(std::span<const float> values);
  /// The element's index.
  expr::Value index();

  /// Says that slots hold this value, so that later steps read it from there.
  void locate(expr::Operand value, Location location);

  void store(Index slots, expr::Value value) { stores_.push_back({slots, value}); }
  /// For a value that is the same in all elements.
  void store_one(int slot, expr::Value value) { single_stores_.push_back({from(slot), value}); }

  /// Appends the steps for the stores so far. Each reduction is a step, and its result stays in slots for later calls.
  void emit(Steps& steps);

  expr::Expression expression;

 private:
  expr::Value read(Location location);
  expr::Value indexed(int code, Index index) { return expression.add({code, {}, expr::words_of(index)}); }

  [[nodiscard]] std::vector<bool> needed_nodes() const;
  [[nodiscard]] std::vector<bool> worth_sharing(const std::vector<bool>& needed) const;
  void add_pointwise(int count, std::vector<Store>& stores, Steps& steps);
  void add_shared(std::vector<Store>& stores, Steps& steps);
  void add_reduce(int node, Steps& steps);

  Pass& pass_;
  int count_;
  std::map<int, Location> locations_;
  std::vector<Store> stores_;
  std::vector<Store> single_stores_;
};

/// These append one step.
void add_fill(Index slots, int count, float value, Pass& pass, Steps& steps);
void add_copy(Index to, Index source, int count, Pass& pass, Steps& steps);

}  // namespace fascicle::engine
