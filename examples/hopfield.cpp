// A Hopfield net stores four pictures, and recalls each from a copy with a sixth of its pixels flipped.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <fascicle/fascicle.hpp>
#include <random>
#include <span>
#include <vector>

#include "examples/text_picture.hpp"

namespace {

constexpr std::size_t rows = 10;
constexpr std::size_t columns = 20;
constexpr std::size_t pixels = rows * columns;

/// Stripes, bars, a chequerboard and a frame, with pixels of 0 and 1.
std::vector<float> four_patterns() {
  std::vector<float> values(4 * pixels);
  for (std::size_t i = 0; i < pixels; ++i) {
    const std::size_t row = i / columns;
    const std::size_t column = i % columns;
    values[i] = row % 4 < 2 ? 1 : 0;
    values[pixels + i] = column % 8 < 4 ? 1 : 0;
    values[2 * pixels + i] = (row < rows / 2) == (column < columns / 2) ? 1 : 0;
    values[3 * pixels + i] = row < 1 || row >= rows - 1 || column < 4 || column >= columns - 4 ? 1 : 0;
  }
  return values;
}

}  // namespace

int main() try {
  const std::vector<float> patterns = four_patterns();
  fascicle::Batch memory(fascicle::hopfield(pixels), {.device = "cpu"});
  fascicle::train(memory, patterns, {}, {.epochs = 1});

  std::mt19937 random(1);
  std::vector<float> probes = patterns;
  for (float& pixel : probes) {
    if (random() % 6 == 0) pixel = 1 - pixel;
  }
  const std::vector<float> recalled = memory.run(probes);

  for (std::size_t first = 0; first < patterns.size(); first += pixels) {
    const auto picture = [&](const std::vector<float>& all) { return std::span(all).subspan(first, pixels); };
    fmt::print("\n {:{}} {:{}} settles {}\n", "stored", columns, "probe", columns,
               std::ranges::equal(picture(recalled), picture(patterns)) ? "on it" : "elsewhere");
    print_pictures({picture(patterns), picture(probes), picture(recalled)}, columns);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "hopfield: %s\n", error.what());
  return 1;
}
