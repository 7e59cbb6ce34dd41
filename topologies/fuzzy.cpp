// A fuzzy system as a network: degrees, rules, and for each output either sample points and a pool, or weighted sums.
//
// The degree of a NaN is infinite. An AND by min passes over it, an OR by max reads 0 in its place, and under the other
// methods the rule's cutoff gives 0, so every strength is finite. An output for which no rule fires becomes NaN as 0
// divided by 0, or as 0 times the inverse of its rules' total strength.
#include "fascicle/fuzzy.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "engine/runtime/fail.hpp"
#include "topologies/fuzzy_checks.hpp"
#include "topologies/fuzzy_sets.hpp"

namespace fascicle {
namespace {

using topologies::Wiring;

Gather gather_of_method(const std::string& method) {
  if (method == "prod") return Gather::product;
  if (method == "probor") return Gather::probor;
  if (method == "sum") return Gather::sum;
  return method == "max" ? Gather::max : Gather::min;
}

Pool pool_of_defuzzifier(const std::string& name) {
  if (name == "centroid") return Pool::centroid;
  if (name == "bisector") return Pool::bisector;
  if (name == "som") return Pool::som;
  return name == "mom" ? Pool::mom : Pool::lom;
}

// Columns are matched by name, so each needs one of its own.
Columns columns_of_system(const FuzzySystem& system) {
  std::set<std::string> taken;
  const auto names_of = [&](const std::vector<FuzzyVariable>& variables, const char* unnamed) {
    std::vector<std::string> names;
    for (const FuzzyVariable& variable : variables) {
      const std::size_t number = names.size() + 1;
      std::string name = variable.name.empty() ? fmt::format("{}{}", unnamed, number) : variable.name;
      while (!taken.insert(name).second) name += fmt::format("_{}", number);
      names.push_back(name);
    }
    return names;
  };
  return {names_of(system.inputs, "input"), names_of(system.outputs, "output")};
}

class FuzzyLowering {
 public:
  FuzzyLowering(const FuzzySystem& system, const FuzzyOptions& options)
      : system_(system),
        matlab_(options.matlab),
        points_(options.resolution > 0 ? options.resolution : 100 + std::size_t{matlab_}),
        inputs_(wiring_.group({"inputs", system.inputs.size()})),
        conclusions_(system.outputs.size()) {}

  Network lower() && {
    for (const FuzzyRule& rule : system_.rules) add_rule(rule);
    for (std::size_t output = 0; output < system_.outputs.size(); ++output) {
      if (conclusions_[output].empty()) {
        add_output(output, {{add_inverse_total({}), 0}});
      } else if (system_.sugeno()) {
        add_sugeno(output);
      } else {
        add_mamdani(output);
      }
    }
    Network network = std::move(wiring_).finish();
    network.inputs = {"inputs"};
    network.outputs = {"outputs"};
    network.columns = columns_of_system(system_);
    return network;
  }

 private:
  using Neuron = Wiring::Neuron;
  using Fan = std::vector<Wiring::Link>;

  /// A strength, and the index of the output's set that it goes to.
  struct Conclusion {
    Neuron strength;
    int set;
  };

  Neuron term(std::uint32_t input, int index, bool finite) {
    const std::tuple key(input, index, finite);
    if (const auto found = terms_.find(key); found != terms_.end()) return found->second;
    if (index > 0 && !finite) {
      return terms_[key] = add_membership(wiring_, {inputs_, input}, system_.inputs[input].sets[index - 1]);
    }
    const Wiring::Link degree{term(input, std::abs(index), false), index > 0 ? 1.0F : -1.0F};
    return terms_[key] =
               wiring_.add({"terms"}, {degree}, finite ? "cutoff" : topologies::magnitude(), index > 0 ? 0 : 1);
  }

  void add_rule(const FuzzyRule& rule) {
    const auto named = [](int index) { return index != 0; };
    const auto tested = std::ranges::count_if(rule.inputs, named);
    if (tested == 0 || rule.weight <= 0 || std::ranges::none_of(rule.outputs, named)) return;
    const bool any = rule.any && tested > 1;
    const Gather gather = gather_of_method(any ? system_.or_method : system_.and_method);
    Fan terms;
    for (std::uint32_t input = 0; input < rule.inputs.size(); ++input) {
      if (named(rule.inputs[input])) terms.push_back({term(input, rule.inputs[input], gather == Gather::max)});
    }
    const Neuron strength =
        wiring_.add({.name = any ? "or_rules" : "and_rules", .gather = gather}, terms,
                    {"cutoff", {{"slope", float(rule.weight)}, {"least", float(topologies::fuzzy_tolerance)}}});
    for (std::size_t output = 0; output < rule.outputs.size(); ++output) {
      if (named(rule.outputs[output])) conclusions_[output].push_back({strength, rule.outputs[output]});
    }
  }

  Neuron add_inverse_total(const Fan& strengths) {
    return wiring_.add({"inverse_totals"}, strengths, {"inverse", {{"least", 0}}});
  }

  void add_output(std::size_t output, const Fan& parts, double bias = 0) {
    const FuzzyVariable& variable = system_.outputs[output];
    const Activation middle_for_nan(
        "cutoff", {{"least", -3e38F}, {"otherwise", float(std::midpoint(variable.low, variable.high))}});
    wiring_.add({"outputs"}, parts, matlab_ ? middle_for_nan : Activation(), float(bias));
  }

  // The rules' coefficients are summed before they meet the inputs, which takes a neuron per input and none per rule.
  void add_sugeno(std::size_t output) {
    const std::size_t inputs = system_.inputs.size();
    std::vector<Fan> coefficients(inputs + 1);  // the last is the constant
    Fan strengths;
    for (const auto& [strength, set] : conclusions_[output]) {
      const std::vector<double>& p = system_.outputs[output].sets[set - 1].parameters;
      for (std::size_t k = 0; k < p.size(); ++k) {
        coefficients[inputs + 1 - p.size() + k].push_back({strength, float(p[k])});
      }
      strengths.push_back({strength});
    }
    const Neuron inverse = add_inverse_total(strengths);
    const bool averages = system_.defuzzifier == "wtaver";
    Fan parts = averages ? Fan{} : Fan{{inverse, 0}};
    for (std::uint32_t k = 0; k <= inputs; ++k) {
      if (coefficients[k].empty()) continue;
      Fan factors{{wiring_.add({"coefficients"}, coefficients[k])}};
      if (averages) factors.push_back({inverse});
      if (k < inputs) factors.push_back({{inputs_, k}});
      parts.push_back({wiring_.add({.name = "parts", .gather = Gather::product}, factors)});
    }
    add_output(output, parts);
  }

  /// An output's strengths as one whole group, with the rules of a set merged where that changes nothing. They all have
  /// one depth, so that the plan keeps them side by side and the links that leave them stay dense.
  std::vector<Conclusion> grouped_strengths(std::size_t output) {
    const std::vector<Conclusion>& rules = conclusions_[output];
    const bool adds = system_.aggregation == "sum" && system_.implication == "prod";
    const bool merges = adds || system_.aggregation == "max";
    std::map<std::pair<int, std::size_t>, Fan> by_set;
    for (std::size_t i = 0; i < rules.size(); ++i)
      by_set[{rules[i].set, merges ? 0 : i}].push_back({rules[i].strength});

    const Neuron deepest =
        std::ranges::max(rules, {}, [](const Conclusion& rule) { return rule.strength.depth; }).strength;
    const auto beside_deepest = [&](const Conclusion& rule) {
      return rule.strength.group == deepest.group && rule.strength.depth == deepest.depth;
    };
    const bool whole = rules.size() == wiring_.group_of(deepest).size && std::ranges::all_of(rules, beside_deepest);
    if (whole && by_set.size() == rules.size()) return rules;

    const Neurons group{.name = fmt::format("strengths{}", output + 1), .gather = adds ? Gather::sum : Gather::max};
    std::vector<Conclusion> grouped;
    for (auto& [key, strengths] : by_set) {
      const auto is_deepest = [&](const Wiring::Link& link) { return link.source.depth == deepest.depth; };
      if (std::ranges::none_of(strengths, is_deepest)) strengths.push_back({deepest, 0});
      grouped.push_back({wiring_.add(group, strengths), key.first});
    }
    return grouped;
  }

  void check_points(std::size_t sets) const {
    constexpr std::size_t most_points = 100'000;  // far beyond, sums in float32 lose what more points would gain
    constexpr std::size_t most_weights = std::size_t{1} << 26;
    const std::size_t least = matlab_ ? 2 : 1;
    const std::size_t most = std::min(most_points, most_weights / sets);
    if (points_ < least || points_ > most) {
      engine::fail("the resolution is {}, but this system takes from {} to {} points", points_, least, most);
    }
  }

  void add_mamdani(std::size_t output) {
    const FuzzyVariable& variable = system_.outputs[output];
    const std::vector<Conclusion> strengths = grouped_strengths(output);
    check_points(strengths.size());
    const double step = (variable.high - variable.low) / double(matlab_ ? points_ - 1 : points_);
    const double first = matlab_ ? variable.low : variable.low + step / 2;

    std::vector<float> degrees(points_ * strengths.size());
    Fan counted;  // the strengths that give the output a value: for MATLAB, only those that give it an area
    for (const auto& [strength, set] : strengths) {
      bool has_area = false;
      for (std::size_t point = 0; point < points_; ++point) {
        const double degree = variable.sets[std::abs(set) - 1].degree(first + double(point) * step);
        has_area |= (degrees[point * strengths.size() + strength.index] = float(set > 0 ? degree : 1 - degree)) > 0;
      }
      if (has_area || !matlab_) counted.push_back({strength});
    }

    const std::string samples = fmt::format("samples{}", output + 1);
    const std::string place = fmt::format("place{}", output + 1);
    const Pool pool = pool_of_defuzzifier(system_.defuzzifier);
    wiring_.group({.name = samples,
                   .size = points_,
                   .gather = gather_of_method(system_.aggregation),
                   .combine = system_.implication == "min" ? Combine::min : Combine::product});
    wiring_.connect(
        {.from = wiring_.group_of(strengths[0].strength).name, .to = samples, .weights = std::move(degrees)});
    wiring_.connect({.from = samples, .to = place, .pool = pool});
    Fan parts{{{wiring_.group({place, 1}), 0}, float(step)}};
    if (pool != Pool::centroid && pool != Pool::bisector) parts.push_back({add_inverse_total(counted), 0});
    add_output(output, parts, first);
  }

  const FuzzySystem& system_;
  bool matlab_;
  std::size_t points_;
  Wiring wiring_;
  std::uint32_t inputs_;
  std::map<std::tuple<std::uint32_t, int, bool>, Neuron> terms_;
  std::vector<std::vector<Conclusion>> conclusions_;  // of each output
};

}  // namespace

Network fuzzy(const FuzzySystem& system, const FuzzyOptions& options) {
  topologies::check_system(system);
  return FuzzyLowering(system, options).lower();
}

}  // namespace fascicle
