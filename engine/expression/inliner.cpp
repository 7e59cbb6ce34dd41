#include "engine/expression/inliner.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <span>
#include <utility>

#include "engine/expression/builtins.hpp"

namespace fascicle::engine::expr {
namespace {

/// A number, or a tuple of them.
struct Values {
  std::vector<Value> items;
  bool is_tuple = false;
};

std::string describe(const Values& values) {
  return values.is_tuple ? fmt::format("a tuple of {}", values.items.size()) : "a number";
}

/// The state of one call of a function, or of the top level.
struct CallFrame {
  /// A variable has no value if only some of the branches so far have assigned it.
  std::map<std::string_view, std::optional<Values>> variables;
  Value returned = 0;  // whether a `return` has been reached
  std::optional<Values> result;
};

class Inliner {
 public:
  Inliner(const Surroundings& surroundings, Expression& expression)
      : surroundings_(surroundings), expression_(expression), site_(surroundings.site) {}

  Value run(std::span<const Statement> text) {
    if (text.empty() || text.back().kind != Statement::Kind::term)
      fail_at(text.empty() ? Position{} : text.back().at,
              "the last line must be an expression, which gives the result");
    execute(text.first(text.size() - 1), top_);
    const Value result = number(text.back().value, top_);
    spend(text.back().at);
    return result;
  }

 private:
  void spend(Position at, std::size_t evaluations = 1) {
    evaluations_ += evaluations;
    if (expression_.size() > max_operations)
      fail_at(at, "with loops unrolled and functions inlined, this passes the limit of {} operations", max_operations);
    if (std::cmp_greater(evaluations_, max_evaluations))
      fail_at(at, "unrolling loops and inlining functions passes the limit of {} steps", max_evaluations);
    if (depth_ > 2 * max_nesting)
      fail_at(at, "with functions inlined, the nesting passes the limit of {} levels", 2 * max_nesting);
  }

  void execute(std::span<const Statement> block, CallFrame& frame) {
    ++depth_;
    for (const Statement& statement : block) {
      if (frame.returned.is(1)) break;
      spend(statement.at);
      execute(statement, frame);
    }
    --depth_;
  }

  void execute(const Statement& statement, CallFrame& frame) {
    switch (statement.kind) {
      case Statement::Kind::term:
        fail_at(statement.at, "this value is never used; to go on in the next line, put the whole in parentheses");
      case Statement::Kind::assignment: {
        const Values values = evaluate(statement.value, frame);
        for (const Term& target : statement.targets) assign(target, values, frame);
        return;
      }
      case Statement::Kind::branch: return branch(statement, frame);
      case Statement::Kind::loop: return unroll(statement, frame);
      case Statement::Kind::definition: functions_[statement.name] = &statement; return;
      case Statement::Kind::result: {
        const Values values = evaluate(statement.value, frame);
        frame.result = frame.result ? choose(frame.returned, *frame.result, values, statement.at) : values;
        frame.returned = 1;
      }
    }
  }

  void assign(const Term& target, const Values& values, CallFrame& frame) {
    spend(target.at, values.items.size());
    if (target.kind == Term::Kind::name) {
      frame.variables[target.name] = values;
      return;
    }
    if (!values.is_tuple || values.items.size() != target.operands.size())
      fail_at(target.at, "{} names cannot take {}", target.operands.size(), describe(values));
    for (std::size_t i = 0; i < values.items.size(); ++i)
      frame.variables[target.operands[i].name] = Values{{values.items[i]}};
  }

  Values choose(Value condition, Values yes, const Values& no, Position at) {
    if (yes.is_tuple != no.is_tuple || yes.items.size() != no.items.size())
      fail_at(at, "one branch gives {}, and the other {}", describe(yes), describe(no));
    for (std::size_t i = 0; i < yes.items.size(); ++i) yes.items[i] = select(condition, yes.items[i], no.items[i]);
    spend(at, yes.items.size());
    return yes;
  }

  void branch(const Statement& statement, CallFrame& frame) {
    const Value condition = number(statement.value, frame);
    for (const auto& [name, values] : frame.variables) spend(statement.at, values ? values->items.size() : 1);
    // Functions read the top level's variables, so each side must run in the frame itself.
    CallFrame before = frame;
    ++open_branches_;
    execute(statement.body, frame);
    CallFrame yes = std::exchange(frame, std::move(before));
    execute(statement.otherwise, frame);
    --open_branches_;
    if (condition.is_constant()) {
      if (!condition.is(0)) frame = std::move(yes);
      return;
    }

    if (frame.returned.is(1)) {
      frame.variables = yes.variables;
    } else if (!yes.returned.is(1)) {
      for (const auto& [name, values] : yes.variables) frame.variables.try_emplace(name);
      for (auto& [name, no] : frame.variables) {
        const std::optional<Values>& other = yes.variables[name];
        no = other && no ? std::optional(choose(condition, *other, *no, statement.at)) : std::nullopt;
      }
    }
    if (yes.result)
      frame.result = frame.result ? choose(condition, *yes.result, *frame.result, statement.at) : yes.result;
    frame.returned = select(condition, yes.returned, frame.returned);
  }

  int whole_constant(const Term& term, CallFrame& frame, std::string_view what) {
    const Value value = number(term, frame);
    if (!value.is_constant() || value.constant() != std::floor(value.constant()))
      fail_at(term.at, "{} must be a constant whole number", what);
    return static_cast<int>(std::clamp(value.constant(), -1e9, 1e9));
  }

  void unroll(const Statement& loop, CallFrame& frame) {
    require_arguments(loop.value, 1, 3);
    std::vector<int> range;
    for (const Term& bound : loop.value.operands) range.push_back(whole_constant(bound, frame, "a loop's range"));
    if (range.size() == 1) range.insert(range.begin(), 0);
    const int step = range.size() == 3 ? range[2] : 1;
    if (step == 0) fail_at(loop.value.at, "a range's step must not be 0");
    const std::uint32_t outer = site_;
    for (int i = range[0]; step > 0 ? i < range[1] : i > range[1]; i += step) {
      spend(loop.at);
      frame.variables[loop.name] = Values{{static_cast<double>(i)}};
      site_ = extend_site(outer, 0, i);
      execute(loop.body, frame);
    }
    site_ = outer;
  }

  Value number(const Term& term, CallFrame& frame) {
    const Values values = evaluate(term, frame);
    if (values.is_tuple) fail_at(term.at, "expected a number, but this is {}", describe(values));
    return values.items.front();
  }

  std::vector<Value> numbers(std::span<const Term> terms, CallFrame& frame) {
    std::vector<Value> values;
    for (const Term& term : terms) values.push_back(number(term, frame));
    return values;
  }

  Values evaluate(const Term& term, CallFrame& frame) {
    ++depth_;
    spend(term.at);
    Values values = evaluate_by_kind(term, frame);
    spend(term.at, values.items.size() - 1);
    --depth_;
    return values;
  }

  Values evaluate_by_kind(const Term& term, CallFrame& frame) {
    switch (term.kind) {
      case Term::Kind::number: return {{term.number}};
      case Term::Kind::name: return look_up(term, frame);
      case Term::Kind::subscript: return {{earlier(term, frame)}};
      case Term::Kind::call: return call(term, frame);
      case Term::Kind::tuple: return {numbers(term.operands, frame), true};
      case Term::Kind::conditional: {
        const Values yes = evaluate(term.operands[0], frame);
        const Value condition = number(term.operands[1], frame);
        return choose(condition, yes, evaluate(term.operands[2], frame), term.at);
      }
      default: return {{operate(term, numbers(term.operands, frame))}};
    }
  }

  static Value operate(const Term& term, const std::vector<Value>& operands) {
    if (term.kind == Term::Kind::unary)
      return term.operators[0] == "not" ? equal(operands[0], 0) : term.operators[0] == "-" ? -operands[0] : operands[0];
    const bool compares = term.kind == Term::Kind::comparison;
    Value result = compares ? 1 : operands[0];
    for (std::size_t i = 0; i < term.operators.size(); ++i) {
      result = compares ? result * apply_operator(term.operators[i], operands[i], operands[i + 1])
                        : apply_operator(term.operators[i], result, operands[i + 1]);
    }
    return result;
  }

  Values look_up(const Term& name, const CallFrame& frame) const {
    for (const CallFrame* scope : {&frame, &top_}) {
      const auto found = scope->variables.find(name.name);
      if (found == scope->variables.end()) continue;
      if (const std::optional<Values>& values = found->second) return *values;
      fail_at(name.at, "\"{}\" is assigned in only some of the branches before this", name.name);
    }
    if (name.name == "pi" && !surroundings_.has(name.name)) return {{std::numbers::pi}};
    return {{surroundings_.read(name.name, 0, name.at)}};
  }

  Value earlier(const Term& term, CallFrame& frame) {
    if (frame.variables.contains(term.name) || top_.variables.contains(term.name))
      fail_at(term.at, "\"{}\" is a variable here, and only a group's name takes an index", term.name);
    const int index = whole_constant(term.operands[0], frame, "an index");
    if (index >= 0)
      fail_at(term.operands[0].at, "an index counts steps back, so it is negative, as in {}[-1]", term.name);
    return surroundings_.read(term.name, -index, term.at);
  }

  Values call(const Term& term, CallFrame& frame) {
    const std::uint32_t site = extend_site(site_, term.at.line, term.at.column);
    if (const auto found = functions_.find(term.name); found != functions_.end())
      return call(*found->second, term, frame, site);
    const std::vector<Value> arguments = numbers(term.operands, frame);
    if (const std::optional<Value> value = apply_builtin(expression_, term, arguments, site)) return {{*value}};
    const bool adds = term.name == "sum" || term.name == "mean";
    if (!adds && term.name != "amax" && term.name != "map_max") fail_at(term.at, "unknown function \"{}\"", term.name);
    require_arguments(term, 1, 1);
    if (open_branches_ > 0 || !frame.returned.is(0))
      fail_at(term.at, "{} needs every neuron, so it cannot depend on an \"if\"; compute it before that", term.name);
    if (adds) return {{expression_.sum(arguments[0]) * (term.name == "mean" ? 1.0 / surroundings_.elements : 1.0)}};
    return {{expression_.amax(arguments[0], term.name == "amax" ? 1 : surroundings_.channels)}};
  }

  Values call(const Statement& function, const Term& term, CallFrame& caller, std::uint32_t site) {
    require_arguments(term, function.targets.size(), function.targets.size());
    CallFrame frame;
    for (std::size_t i = 0; i < term.operands.size(); ++i)
      frame.variables[function.targets[i].name] = evaluate(term.operands[i], caller);
    if (std::ranges::count(running_, &function) > 0)
      fail_at(term.at, "\"{}\" calls itself, and recursion is not supported", term.name);
    running_.push_back(&function);
    const std::uint32_t outer = std::exchange(site_, site);
    const int branches = std::exchange(open_branches_, open_branches_ + (caller.returned.is(0) ? 0 : 1));
    execute(function.body, frame);
    open_branches_ = branches;
    site_ = outer;
    running_.pop_back();
    if (!frame.result || !frame.returned.is(1))
      fail_at(function.at, "\"{}\" can end without returning a value", function.name);
    return *frame.result;
  }

  const Surroundings& surroundings_;
  Expression& expression_;
  CallFrame top_;
  std::map<std::string_view, const Statement*> functions_;
  std::vector<const Statement*> running_;
  std::uint32_t site_;
  int open_branches_ = 0;
  int depth_ = 0;
  std::size_t evaluations_ = 0;
};

}  // namespace

Value inline_text(const Block& text, const Surroundings& surroundings, Expression& expression) {
  return Inliner(surroundings, expression).run(text);
}

}  // namespace fascicle::engine::expr
