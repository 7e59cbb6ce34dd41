// Mamdani and Sugeno systems, in the words of a `.fis` file. Names are labels only, and may repeat.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle {

/// A membership function: trimf, trapmf, gaussmf, gauss2mf, gbellmf, sigmf, dsigmf, psigmf, smf, zmf, pimf, linsmf or
/// linzmf. A Sugeno output has constant and linear instead.
struct FuzzySet {
  std::string name;
  std::string type;
  std::vector<double> parameters;

  /// How far x belongs to it, from 0 to 1.
  [[nodiscard]] double degree(double x) const;
  bool operator==(const FuzzySet&) const = default;
};

struct FuzzyVariable {
  std::string name;
  double low = 0;  ///< the range over which a Mamdani output is sampled; nothing is clamped to it
  double high = 1;
  std::vector<FuzzySet> sets{};

  bool operator==(const FuzzyVariable&) const = default;
};

/// Names a set of each variable, counting from 1. 0 leaves the variable out, and -k is NOT k.
struct FuzzyRule {
  std::vector<int> inputs;
  std::vector<int> outputs;
  double weight = 1;
  bool any = false;  ///< its inputs are joined by OR, not AND

  bool operator==(const FuzzyRule&) const = default;
};

/// A method that no rule needs may be empty.
struct FuzzySystem {
  std::vector<FuzzyVariable> inputs{};
  std::vector<FuzzyVariable> outputs{};
  std::vector<FuzzyRule> rules{};
  std::string and_method = "min";        ///< or prod
  std::string or_method = "max";         ///< or probor
  std::string implication = "min";       ///< or prod
  std::string aggregation = "max";       ///< or probor, sum
  std::string defuzzifier = "centroid";  ///< or bisector, som, mom, lom; wtaver or wtsum make it a Sugeno system

  [[nodiscard]] bool sugeno() const { return defuzzifier == "wtaver" || defuzzifier == "wtsum"; }
  bool operator==(const FuzzySystem&) const = default;
};

struct FuzzyOptions {
  std::size_t resolution = 0;  ///< a Mamdani output's sample points; 0 for 100, or with `matlab` 101
  /// The points include both ends of the range, and an output for which no rule fires is its middle and not NaN.
  bool matlab = false;
};

/// Checks a system, and gives the network of frozen weights that evaluates it.
[[nodiscard]] Network fuzzy(const FuzzySystem& system, const FuzzyOptions& options = {});

/// Reads a `.fis` file, plain or gzipped. `remarks` gains what the user should know of how it was read.
[[nodiscard]] FuzzySystem read_fis(const std::filesystem::path& file, std::vector<std::string>* remarks = nullptr);

}  // namespace fascicle
