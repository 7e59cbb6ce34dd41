// The parts of a fuzzy system are checked one by one, so that a reader can say on which line a wrong one stands.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "fascicle/fuzzy.hpp"

namespace fascicle::topologies {

/// One of a system's five methods, under its key in a `.fis` file.
struct Method {
  std::string_view key;
  std::string FuzzySystem::* value;
};
inline constexpr std::array<Method, 5> fuzzy_methods{{{"DefuzzMethod", &FuzzySystem::defuzzifier},
                                                      {"AndMethod", &FuzzySystem::and_method},
                                                      {"OrMethod", &FuzzySystem::or_method},
                                                      {"ImpMethod", &FuzzySystem::implication},
                                                      {"AggMethod", &FuzzySystem::aggregation}}};

/// How many parameters a type of set has, in a system with this many inputs; nothing if there is no such type.
[[nodiscard]] std::optional<std::size_t> parameters_of_set(std::string_view type, std::size_t inputs);

void check_method(const FuzzySystem& system, const Method& method);
void check_membership(const FuzzySet& set);
void check_output_set(const FuzzySystem& system, const FuzzySet& set);
void check_output_range(const FuzzySystem& system, const FuzzyVariable& output);
void check_rule(const FuzzySystem& system, const FuzzyRule& rule);
void check_system(const FuzzySystem& system);

}  // namespace fascicle::topologies
