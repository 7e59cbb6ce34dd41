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
  Inliner(const Surroundings& surroundings, Expression& expression, Constants changes = {})
      : surroundings_(surroundings), expression_(expression), changes_(std::move(changes)), site_(surroundings.site) {}

  /// Runs a text that only defines things, and returns its constants.
  Constants define(const Block& text) {
    for (const Statement& statement : text) {
      execute(std::span(&statement, 1), top_);
      if (expression_.draws())
        fail_at(statement.at, "a random number at the top would be drawn only once; draw it in a function");
    }
    Constants constants;
    for (const auto& [name, values] : top_.variables) {
      if (values && !values->is_tuple && values->items[0].is_constant())
        constants.emplace(name, values->items[0].constant());
    }
    return constants;
  }

  [[nodiscard]] const Statement* definition(std::string_view name) const {
    return functions_.contains(name) ? functions_.at(name) : nullptr;
  }

  std::vector<Value> call(const Statement& function, std::span<const Value> arguments) {
    CallFrame frame;
    for (std::size_t i = 0; i < arguments.size(); ++i) frame.variables[function.targets[i].name] = {{arguments[i]}};
    return run_body(function, frame).items;
  }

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
      set(target.name, values, frame);
      return;
    }
    if (!values.is_tuple || values.items.size() != target.operands.size())
      fail_at(target.at, "{} names cannot take {}", target.operands.size(), describe(values));
    for (std::size_t i = 0; i < values.items.size(); ++i) set(target.operands[i].name, {{values.items[i]}}, frame);
  }

  void set(const std::string& name, const Values& values, CallFrame& frame) {
    const bool changed = &frame == &top_ && !values.is_tuple && changes_.contains(name);
    frame.variables[name] = changed ? Values{{changes_.at(name)}} : values;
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
    if ((!adds && term.name != "amax" && term.name != "map_max") || surroundings_.elements == 0)
      fail_at(term.at, "unknown function \"{}\"", term.name);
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
    const std::uint32_t outer = std::exchange(site_, site);
    const int branches = std::exchange(open_branches_, open_branches_ + (caller.returned.is(0) ? 0 : 1));
    const Values result = run_body(function, frame);
    open_branches_ = branches;
    site_ = outer;
    return result;
  }

  Values run_body(const Statement& function, CallFrame& frame) {
    running_.push_back(&function);
    execute(function.body, frame);
    running_.pop_back();
    if (!frame.result || !frame.returned.is(1))
      fail_at(function.at, "\"{}\" can end without returning a value", function.name);
    return *frame.result;
  }

  const Surroundings& surroundings_;
  Expression& expression_;
  Constants changes_;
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

Module inline_module(const Block& text, std::span<const std::string> wanted, const Constants& changes) {
  const auto unknown = [](const std::string& name, int /*delay*/, Position at) -> Value {
    fail_at(at, "unknown name \"{}\"", name);
  };
  const Surroundings nothing{.read = unknown, .has = [](const std::string&) { return false; }, .elements = 0};
  Expression unused;
  Inliner top(nothing, unused, changes);
  Module module{top.define(text)};
  for (const std::string& name : wanted) {
    const Statement* const definition = top.definition(name);
    if (definition == nullptr) continue;
    Function& function = module.functions[name];
    function.at = definition->at;
    std::vector<Value> arguments;
    for (const Term& parameter : definition->targets) {
      function.parameters.push_back(parameter.name);
      arguments.push_back(function.body.input());
    }
    Inliner own(nothing, function.body, changes);
    own.define(text);
    for (const Value& result : own.call(*definition, arguments)) function.results.push_back(result);
    for (int node = 0; node < function.body.size(); ++node) {
      if (function.body[node].code == draw_code)
        function.draws.emplace(function.body[node].draw().salt, function.draws.size());
    }
  }
  return module;
}

int Function::salt_in_call(int salt, int site) const { return static_cast<int>(extend_site(0, draws.at(salt), site)); }

std::vector<Value> Function::operator()(Expression& into, std::span<const Value> arguments, int site) const {
  std::vector<Value> values(arguments.begin(), arguments.end());
  const auto value_of = [&](Operand operand) {
    return operand.is_constant() ? operand.constant() : values[operand.node];
  };
  for (auto number = static_cast<int>(arguments.size()); number < body.size(); ++number) {
    Node node = body[number];
    for (Operand& operand : node.operands) operand = value_of(operand);
    if (node.code == draw_code) {
      const auto salt = salt_in_call(node.draw().salt, site);
      node.detail = words_of(Draw{.first_counter = 0, .salt = salt, .clock = none, .shared = 1});
    }
    values.push_back(into.add(std::move(node)));
  }
  std::vector<Value> given;
  for (const Operand& result : results) given.push_back(value_of(result));
  return given;
}

}  // namespace fascicle::engine::expr
