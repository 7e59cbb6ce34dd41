#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/expression/syntax.hpp"
#include "engine/reference/tape.hpp"

namespace fascicle::reference {

/// A group of neurons, as its formula sees it.
struct FormulaInputs {
  std::size_t size;
  std::size_t channels;
  /// The value of a name for neuron i, so many steps ago. It gives nothing if there is no such name.
  std::function<std::optional<Tape::Number>(const std::string& name, std::size_t delay, std::size_t i)> read;
  /// Neuron i's random number in [0, 1) at a site, which grows from `first_site` by engine::expr::extend_site.
  std::function<double(std::uint32_t site, std::size_t i)> draw;
  std::uint32_t first_site;
};

/// Runs a valid formula for each neuron in float64, by walking its syntax tree as Python would.
std::vector<Tape::Number> interpret(const engine::expr::Block& formula, const FormulaInputs& inputs, Tape& tape);

/// Runs the top level of a valid text, where the names in `changes` get the values from there, and then calls one of
/// its functions. `draw` is as in FormulaInputs.
std::vector<double> call_function(const engine::expr::Block& text, const std::map<std::string, double>& changes,
                                  const std::string& function, const std::vector<double>& arguments,
                                  const std::function<double(std::uint32_t site, std::size_t i)>& draw);

}  // namespace fascicle::reference
