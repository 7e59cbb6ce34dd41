#include "topologies/fuzzy_checks.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <ranges>
#include <span>
#include <vector>

#include "engine/runtime/fail.hpp"

namespace fascicle::topologies {
namespace {

using engine::fail;

const std::map<std::string_view, std::size_t>& membership_types() {
  static const std::map<std::string_view, std::size_t> parameters{
      {"trimf", 3},  {"trapmf", 4}, {"gaussmf", 2}, {"gauss2mf", 4}, {"gbellmf", 3}, {"sigmf", 2}, {"dsigmf", 4},
      {"psigmf", 4}, {"smf", 2},    {"zmf", 2},     {"pimf", 4},     {"linsmf", 2},  {"linzmf", 2}};
  return parameters;
}

bool is_consequent(std::string_view type) { return type == "constant" || type == "linear"; }

bool fits_a_float(double value) { return std::isfinite(static_cast<float>(value)); }

std::vector<std::string_view> choices_of(const FuzzySystem& system, std::string_view key) {
  if (key == "DefuzzMethod") return {"centroid", "bisector", "som", "mom", "lom", "wtaver", "wtsum"};
  if (key == "AndMethod") return {"min", "prod"};
  if (key == "OrMethod") return {"max", "probor"};
  if (system.sugeno()) return {"min", "prod", "max", "probor", "sum"};  // which uses neither of the other two
  if (key == "ImpMethod") return {"min", "prod"};
  return {"max", "probor", "sum"};
}

void check_parameters(const FuzzySet& set, std::size_t inputs) {
  const std::size_t count = parameters_of_set(set.type, inputs).value();
  if (set.parameters.size() != count) {
    fail("{} takes {} parameter{}{}, but {:?} has {}", set.type, count, count == 1 ? "" : "s",
         set.type == "linear" ? ", one for each input and a constant" : "", set.name, set.parameters.size());
  }
  if (!std::ranges::all_of(set.parameters, fits_a_float)) {
    fail("{} takes finite 32-bit numbers, but {:?} has [{}]", set.type, set.name, fmt::join(set.parameters, " "));
  }
}

void check_indices(std::span<const int> indices, std::span<const FuzzyVariable> variables, std::string_view side) {
  if (indices.size() != variables.size()) {
    fail("the rule needs an index for each {}, {} in all, but has {}", side, variables.size(), indices.size());
  }
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (std::abs(std::int64_t{indices[i]}) <= std::ssize(variables[i].sets)) continue;
    fail("the index {} is past the last membership function of {} {}, {:?}, which has {}", indices[i], side, i + 1,
         variables[i].name, variables[i].sets.size());
  }
}

void require_method(const std::string& method, std::string_view key, std::string_view example) {
  if (method.empty()) fail("the rule needs an {}, such as '{}', but the system has none", key, example);
}

template <typename Check>
void check_part(std::string_view part, std::size_t index, const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    fail("{} {}: {}", part, index + 1, error.what());
  }
}

}  // namespace

std::optional<std::size_t> parameters_of_set(std::string_view type, std::size_t inputs) {
  if (is_consequent(type)) return type == "linear" ? inputs + 1 : 1;
  const auto found = membership_types().find(type);
  return found == membership_types().end() ? std::nullopt : std::optional(found->second);
}

void check_method(const FuzzySystem& system, const Method& method) {
  const std::string& value = system.*method.value;
  const std::vector<std::string_view> choices = choices_of(system, method.key);
  if (std::ranges::count(choices, value) > 0 || (value.empty() && method.value != &FuzzySystem::defuzzifier)) return;
  fail("unknown {} {:?}; it is one of {}", method.key, value, fmt::join(choices, ", "));
}

void check_membership(const FuzzySet& set) {
  if (!membership_types().contains(set.type)) {
    fail("{:?} is {}; the types of membership function are {}", set.type,
         is_consequent(set.type) ? "only for a Sugeno output" : "unknown",
         fmt::join(membership_types() | std::views::keys, ", "));
  }
  check_parameters(set, 0);
  if ((set.type == "trimf" || set.type == "trapmf") && !std::ranges::is_sorted(set.parameters)) {
    fail("the corners of the {} {:?} are [{}], but must go from left to right", set.type, set.name,
         fmt::join(set.parameters, " "));
  }
}

void check_output_set(const FuzzySystem& system, const FuzzySet& set) {
  if (!system.sugeno()) return check_membership(set);
  if (!is_consequent(set.type)) fail("a Sugeno output takes constant and linear, but not {:?}", set.type);
  check_parameters(set, system.inputs.size());
}

void check_output_range(const FuzzySystem& system, const FuzzyVariable& output) {
  if (fits_a_float(output.low) && fits_a_float(output.high) && (system.sugeno() || output.low < output.high)) return;
  fail("the Range of {:?} is [{} {}], but must be finite and rise from low to high", output.name, output.low,
       output.high);
}

void check_rule(const FuzzySystem& system, const FuzzyRule& rule) {
  check_indices(rule.inputs, system.inputs, "input");
  check_indices(rule.outputs, system.outputs, "output");
  if (!fits_a_float(rule.weight)) fail("the weight {} is not a finite 32-bit number", rule.weight);
  if (std::ranges::count_if(rule.inputs, [](int index) { return index != 0; }) > 1) {
    rule.any ? require_method(system.or_method, "OrMethod", "max")
             : require_method(system.and_method, "AndMethod", "min");
  }
  if (!system.sugeno()) {
    require_method(system.implication, "ImpMethod", "min");
    require_method(system.aggregation, "AggMethod", "max");
  } else if (const int least = std::ranges::min(rule.outputs); least < 0) {
    fail("the index {} negates a Sugeno output, which is a number and no set", least);
  }
}

void check_system(const FuzzySystem& system) {
  if (system.inputs.empty() || system.outputs.empty()) fail("a fuzzy system needs an input and an output");
  for (const Method& method : fuzzy_methods) check_method(system, method);
  for (std::size_t i = 0; i < system.inputs.size(); ++i) {
    check_part("input", i, [&] { std::ranges::for_each(system.inputs[i].sets, check_membership); });
  }
  for (std::size_t i = 0; i < system.outputs.size(); ++i) {
    check_part("output", i, [&] {
      check_output_range(system, system.outputs[i]);
      for (const FuzzySet& set : system.outputs[i].sets) check_output_set(system, set);
    });
  }
  for (std::size_t i = 0; i < system.rules.size(); ++i) {
    check_part("rule", i, [&] { check_rule(system, system.rules[i]); });
  }
}

}  // namespace fascicle::topologies
