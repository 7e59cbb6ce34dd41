// A Kohonen map sorts random colours, so that neighbouring neurons come to stand for similar ones.
// Given a file name, it also writes the map there as a PNG.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <fascicle/fascicle.hpp>
#include <random>
#include <vector>

#include "examples/text_picture.hpp"

namespace {

constexpr std::size_t rows = 12;
constexpr std::size_t columns = 24;

/// The mean distance from a colour to its winner.
double quantisation_error(fascicle::Batch& map, const std::vector<float>& colours) {
  const std::vector<float> winners = map.run(colours);  // each one's index, and its distance
  double sum = 0;
  for (std::size_t i = 1; i < winners.size(); i += 2) sum += winners[i];
  return 2 * sum / double(winners.size());
}

}  // namespace

int main(int count, char** words) try {
  std::mt19937 random(1);
  std::vector<float> colours(std::size_t{3} * 4000);
  std::ranges::generate(colours, [&] { return std::uniform_real_distribution<float>()(random); });

  fascicle::Batch map(fascicle::kohonen(3, {rows, columns}), {.device = "cpu"});
  const double before = quantisation_error(map, colours);
  fascicle::train(map, colours, {}, {.epochs = 20});
  fmt::print("Quantisation error: {:.3f} before training, {:.3f} after\n", before, quantisation_error(map, colours));

  const std::vector<float> weights = map.parameters();
  std::vector<std::vector<float>> channels(3);
  for (std::size_t i = 0; i < weights.size(); ++i) channels[i % 3].push_back(weights[i]);
  fmt::print("\n {:{}} {:{}} blue\n", "red", columns, "green", columns);
  print_pictures({channels[0], channels[1], channels[2]}, columns);
  if (count > 1) fascicle::write_image(words[1], {weights.data(), {rows, columns, 3}});
} catch (const std::exception& error) {
  std::fprintf(stderr, "kohonen: %s\n", error.what());
  return 1;
}
