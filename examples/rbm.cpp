// A restricted Boltzmann machine sees pictures of crossing bars, and its hidden units learn the bars.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <fascicle/fascicle.hpp>
#include <random>
#include <span>
#include <vector>

#include "examples/text_picture.hpp"

namespace {

constexpr std::size_t side = 6;
constexpr std::size_t pixels = side * side;
constexpr std::size_t hidden = 16;

std::vector<float> crossing_bars(std::size_t pictures, std::mt19937& random) {
  std::vector<float> values(pictures * pixels);
  for (std::size_t first = 0; first < values.size(); first += pixels) {
    for (std::size_t bar = 0; bar < 2 * side; ++bar) {
      if (random() % side != 0) continue;
      for (std::size_t i = 0; i < side; ++i) values[first + (bar < side ? bar * side + i : i * side + bar - side)] = 1;
    }
  }
  return values;
}

}  // namespace

int main() try {
  std::mt19937 random(1);
  const std::vector<float> training = crossing_bars(2000, random);
  const std::vector<float> unseen = crossing_bars(500, random);

  fascicle::Batch machine(fascicle::rbm(pixels, hidden), {.device = "cpu"});
  const float before = machine.loss(unseen, {})[0];
  fascicle::train(machine, training, {}, {.epochs = 60, .batch = 10});
  fmt::print("Reconstruction error on new pictures: {:.4f} before training, {:.4f} after\n", before,
             machine.loss(unseen, {})[0]);

  fmt::print("\nThe weights of each hidden unit\n");
  std::vector<float> weights = machine.parameters();
  std::vector<std::span<const float>> filters;
  for (std::size_t unit = 0; unit < hidden; ++unit) {
    const std::span<float> filter = std::span(weights).subspan(unit * pixels, pixels);
    const auto [low, high] = std::ranges::minmax(filter);
    for (float& weight : filter) weight = (weight - low) / (high - low);
    filters.emplace_back(filter);
  }
  print_pictures(filters, side);
} catch (const std::exception& error) {
  std::fprintf(stderr, "rbm: %s\n", error.what());
  return 1;
}
