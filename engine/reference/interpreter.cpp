// The reference's own meaning of the expression language. Unlike the engine, it takes one neuron at a time and only
// the branch of an `if` that applies. A reduction needs all neurons, so the formula runs once more for each of those:
// a run collects the terms of the first reduction that is still unknown.
#include "engine/reference/interpreter.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <span>
#include <utility>

#include "engine/network/activation.hpp"
#include "engine/reference/formulas.hpp"

namespace fascicle::reference {
namespace {

using engine::expr::Block;
using engine::expr::extend_site;
using engine::expr::Statement;
using engine::expr::Term;
using Number = Tape::Number;
using Numbers = std::vector<Number>;
using Variables = std::map<std::string, Numbers>;

/// A product in which a constant factor stays one, even if the other factor is infinite.
double times(double derivative, double factor) { return derivative == 0 ? 0 : derivative * factor; }

Dual binary(const std::string& symbol, Dual a, Dual b) {
  const double x = a.value;
  const double y = b.value;
  const auto with = [&](double value, double by_a, double by_b) {
    return Dual(value, times(a.derivative, by_a) + times(b.derivative, by_b));
  };
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return with(x * y, y, x);
  if (symbol == "/") return with(x / y, 1 / y, -x / (y * y));
  if (symbol == "%") return with(x - y * std::floor(x / y), 1, -std::floor(x / y));
  if (symbol == "**") return with(std::pow(x, y), times(y, std::pow(x, y - 1)), times(std::pow(x, y), std::log(x)));
  if (symbol == "atan2") return with(std::atan2(x, y), y / (x * x + y * y), -x / (x * x + y * y));
  if (symbol == "min") return y < x ? b : a;
  if (symbol == "max") return y > x ? b : a;
  if (symbol == "and") return x != 0 ? b : a;
  if (symbol == "or") return x != 0 ? a : b;
  const std::map<std::string_view, bool> comparisons{{"<", x < y},   {"<=", x <= y}, {">", x > y},
                                                     {">=", x >= y}, {"==", x == y}, {"!=", x != y}};
  return comparisons.at(symbol) ? 1 : 0;
}

Curve function_named(const std::string& name, std::span<const Number> parameters) {
  static const std::map<std::string, Curve> mathematical{{"floor", [](Dual x) { return Dual(std::floor(x.value)); }},
                                                         {"sqrt", [](Dual x) { return pow(x, 0.5); }},
                                                         {"exp", [](Dual x) { return exp(x); }},
                                                         {"log", [](Dual x) { return log(x); }},
                                                         {"sin", [](Dual x) { return sin(x); }},
                                                         {"cos", [](Dual x) { return cos(x); }},
                                                         {"tan", [](Dual x) { return sin(x) / cos(x); }}};
  if (const auto found = mathematical.find(name); found != mathematical.end()) return found->second;
  Activation activation(name);
  const std::vector<std::string> names = engine::positional_parameters(name).value();
  for (std::size_t i = 0; i < parameters.size(); ++i)
    activation.parameters[names[i]] = static_cast<float>(parameters[i].value);
  return curve_of(activation);
}

class Interpreter {
 public:
  Interpreter(const FormulaInputs& inputs, Tape& tape) : inputs_(inputs), tape_(tape) {}

  Numbers run(const Block& formula) {
    while (true) {
      Numbers results;
      terms_.clear();
      for (neuron_ = 0; neuron_ < inputs_.size; ++neuron_) {
        reductions_met_ = 0;
        site_ = inputs_.first_site;
        globals_.clear();
        functions_.clear();
        results.push_back(execute(formula, globals_).value().front());
      }
      if (terms_.empty()) return results;
      reduced_.push_back(reduce());
    }
  }

  Numbers run(const Block& text, std::map<std::string, double> changes, const std::string& name,
              const std::vector<double>& arguments) {
    changes_ = std::move(changes);
    execute(text, globals_);
    const Statement& function = *functions_.at(name);
    Variables locals;
    for (std::size_t i = 0; i < arguments.size(); ++i) locals[function.targets[i].name] = {{arguments[i]}};
    return execute(function.body, locals).value();
  }

 private:
  Number apply(const std::string& symbol, Number a, Number b) {
    return tape_.apply([&](Dual x, Dual y) { return binary(symbol, x, y); }, a, b);
  }

  /// Returns each channel's result.
  Numbers reduce() {
    const bool adds = reduction_ == "sum" || reduction_ == "mean";
    Numbers totals(terms_.begin(), terms_.begin() + (reduction_ == "map_max" ? std::ptrdiff_t(inputs_.channels) : 1));
    for (std::size_t i = totals.size(); i < terms_.size(); ++i) {
      Number& total = totals[i % totals.size()];
      total = !adds && std::isnan(terms_[i].value) ? terms_[i] : apply(adds ? "+" : "max", total, terms_[i]);
    }
    if (reduction_ == "mean") totals[0] = apply("/", totals[0], {static_cast<double>(terms_.size())});
    return totals;
  }

  /// Returns the block's result, if it reaches one.
  std::optional<Numbers> execute(const Block& block, Variables& variables) {
    for (const Statement& statement : block) {
      if (std::optional<Numbers> result = execute(statement, variables)) return result;
    }
    return std::nullopt;
  }

  std::optional<Numbers> execute(const Statement& statement, Variables& variables) {
    if (statement.kind == Statement::Kind::loop) return loop(statement, variables);
    if (statement.kind == Statement::Kind::definition) {
      functions_[statement.name] = &statement;
      return std::nullopt;
    }
    const Numbers values = evaluate(statement.value, variables);
    if (statement.kind == Statement::Kind::branch)
      return execute(values[0].value != 0 ? statement.body : statement.otherwise, variables);
    if (statement.kind != Statement::Kind::assignment) return values;
    for (const Term& target : statement.targets) {
      if (target.kind == Term::Kind::name) variables[target.name] = values;
      for (std::size_t i = 0; i < target.operands.size(); ++i) variables[target.operands[i].name] = {values[i]};
    }
    for (const auto& [name, value] : changes_) {
      if (globals_.contains(name)) globals_[name] = {{value}};
    }
    return std::nullopt;
  }

  std::optional<Numbers> loop(const Statement& statement, Variables& variables) {
    const Numbers range = each_of(statement.value.operands, variables);
    const double end = range[range.size() == 1 ? 0 : 1].value;
    const double step = range.size() == 3 ? range[2].value : 1;
    const std::uint32_t outer = site_;
    std::optional<Numbers> result;
    for (double i = range.size() == 1 ? 0 : range[0].value; !result && (end - i) * step > 0; i += step) {
      variables[statement.name] = {{i}};
      site_ = extend_site(outer, 0, static_cast<int>(i));
      result = execute(statement.body, variables);
    }
    site_ = outer;
    return result;
  }

  Numbers each_of(const std::vector<Term>& terms, Variables& variables) {
    Numbers values;
    for (const Term& term : terms) values.push_back(evaluate(term, variables)[0]);
    return values;
  }

  Numbers evaluate(const Term& term, Variables& variables) {
    if (term.kind == Term::Kind::number) return {{term.number}};
    if (term.kind == Term::Kind::name) {
      if (variables.contains(term.name)) return variables[term.name];
      if (globals_.contains(term.name)) return globals_[term.name];
      return {inputs_.read(term.name, 0, neuron_).value_or(Number{std::numbers::pi})};
    }
    if (term.kind == Term::Kind::call) return call(term, variables);
    if (term.kind == Term::Kind::conditional) {  // both sides run, since either may have a reduction
      const Numbers yes = evaluate(term.operands[0], variables);
      const bool holds = evaluate(term.operands[1], variables)[0].value != 0;
      const Numbers no = evaluate(term.operands[2], variables);
      return holds ? yes : no;
    }
    const Numbers operands = each_of(term.operands, variables);
    if (term.kind == Term::Kind::tuple) return operands;
    if (term.kind == Term::Kind::subscript)
      return {inputs_.read(term.name, static_cast<std::size_t>(-operands[0].value), neuron_).value()};
    if (term.kind == Term::Kind::unary)
      return {apply(term.operators[0] == "not" ? "==" : term.operators[0], {}, operands[0])};
    const bool compares = term.kind == Term::Kind::comparison;
    Number result = compares ? Number{1} : operands[0];
    for (std::size_t i = 0; i < term.operators.size(); ++i) {
      const Number next = apply(term.operators[i], compares ? operands[i] : result, operands[i + 1]);
      result = compares ? apply("and", result, next) : next;
    }
    return {result};
  }

  Numbers call(const Term& term, Variables& variables) {
    const std::uint32_t site = extend_site(site_, term.at.line, term.at.column);
    if (!functions_.contains(term.name)) return {builtin(term.name, each_of(term.operands, variables), site)};
    const Statement& function = *functions_[term.name];
    Variables locals;
    for (std::size_t i = 0; i < term.operands.size(); ++i)
      locals[function.targets[i].name] = evaluate(term.operands[i], variables);
    const std::uint32_t outer = std::exchange(site_, site);
    const Numbers result = execute(function.body, locals).value();
    site_ = outer;
    return result;
  }

  Number builtin(const std::string& name, const Numbers& x, std::uint32_t site) {
    if (name == "sum" || name == "mean" || name == "amax" || name == "map_max") return reduction(name, x[0]);
    if (name == "clip") return apply("min", apply("max", x[0], x[1]), x[2]);
    if (name == "uniform" || name == "gauss") {
      const double u = inputs_.draw(extend_site(site, 0, 0), neuron_);
      if (name == "uniform") return apply("+", x[0], apply("*", apply("-", x[1], x[0]), {u}));
      const double angle = 2 * std::numbers::pi * inputs_.draw(extend_site(site, 0, 1), neuron_);
      return apply("+", x[0], apply("*", x[1], {std::sqrt(-2 * std::log1p(-u)) * std::cos(angle)}));
    }
    if (name != "min" && name != "max" && name != "atan2")
      return tape_.apply(function_named(name, std::span(x).subspan(1)), x[0]);
    Number result = x[0];
    for (std::size_t i = 1; i < x.size(); ++i) result = apply(name, result, x[i]);
    return result;
  }

  Number reduction(const std::string& name, Number term) {
    const std::size_t number = reductions_met_++;
    if (number < reduced_.size()) return reduced_[number][neuron_ % reduced_[number].size()];
    if (number == reduced_.size()) {
      reduction_ = name;
      terms_.push_back(term);
    }
    return {};
  }

  const FormulaInputs& inputs_;
  Tape& tape_;
  std::vector<Numbers> reduced_;  // the reductions that are known, in the order in which a run meets them
  std::string reduction_;         // the first unknown one
  Numbers terms_;
  std::size_t reductions_met_ = 0;
  std::size_t neuron_ = 0;
  std::uint32_t site_ = 0;
  Variables globals_;
  std::map<std::string, double> changes_;
  std::map<std::string, const Statement*> functions_;
};

}  // namespace

std::vector<Tape::Number> interpret(const Block& formula, const FormulaInputs& inputs, Tape& tape) {
  return Interpreter(inputs, tape).run(formula);
}

std::vector<double> call_function(const Block& text, const std::map<std::string, double>& changes,
                                  const std::string& function, const std::vector<double>& arguments,
                                  const std::function<double(std::uint32_t, std::size_t)>& draw) {
  const FormulaInputs inputs{1, 1, [](const std::string&, std::size_t, std::size_t) { return std::nullopt; }, draw, 0};
  Tape tape;
  std::vector<double> results;
  for (const Number& result : Interpreter(inputs, tape).run(text, changes, function, arguments))
    results.push_back(result.value);
  return results;
}

}  // namespace fascicle::reference
