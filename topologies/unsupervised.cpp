// The networks that learn by a rule of their own.

#include <fmt/core.h>

#include <limits>

#include "fascicle/error.hpp"
#include "fascicle/topologies.hpp"

namespace fascicle {

Network rbm(std::size_t visible, std::size_t hidden) {
  return {.neurons = {{"visible", visible}, {"hidden", hidden, {"sigmoid"}}, {"reconstruction", visible, {"sigmoid"}}},
          .links = {{"visible", "hidden"}, {.from = "hidden", .to = "reconstruction", .shares = 0, .transposed = true}},
          .inputs = {"visible"},
          .outputs = {"reconstruction"},
          .trainer = "cd",
          .unsupervised = true};
}

Network hopfield(std::size_t size) {
  constexpr std::size_t most_rounds = 100;
  const Activation sign("step", {{"low", -1}});
  return {.neurons = {{.name = "state", .size = size, .activation = {sign}, .bias = false, .settles = most_rounds}},
          .links = {{"state", "state"}},
          .inputs = {"state"},
          .outputs = {"state"},
          .trainer = "hebb",
          .unsupervised = true};
}

Network kohonen(std::size_t inputs, Extent grid) {
  if (grid[0] == 0 || grid[1] == 0 || grid[0] > std::numeric_limits<std::size_t>::max() / grid[1]) {
    throw UsageError(fmt::format("kohonen: there can be no map of {}x{} neurons", grid[0], grid[1]));
  }
  return {
      .neurons = {{"input", inputs},
                  {.name = "map", .size = grid[0] * grid[1], .gather = Gather::distance, .bias = false, .grid = grid},
                  {.name = "winner", .size = 2, .bias = false}},
      .links = {{"input", "map"}, {.from = "map", .to = "winner", .pool = Pool::winner}},
      .inputs = {"input"},
      .outputs = {"winner"},
      .trainer = "kohonen",
      .unsupervised = true};
}

}  // namespace fascicle
