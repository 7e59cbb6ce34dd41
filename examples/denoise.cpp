// A small network learns to remove salt-and-pepper noise, and then filters a picture that it has never seen.
// Given a folder, it also writes the pictures there.
#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <fascicle/fascicle.hpp>
#include <filesystem>
#include <random>
#include <vector>

namespace {

constexpr std::size_t side = 128;

std::vector<float> discs(std::mt19937& random) {
  std::uniform_real_distribution<float> share;
  std::vector<float> picture(side * side, 0.5F);
  for (int disc = 0; disc < 30; ++disc) {
    const float x = share(random) * side;
    const float y = share(random) * side;
    const float radius = 5 + 20 * share(random);
    const float grey = 0.1F + 0.8F * share(random);
    for (std::size_t row = 0; row < side; ++row) {
      for (std::size_t column = 0; column < side; ++column) {
        if (std::hypot(float(column) - x, float(row) - y) < radius) picture[row * side + column] = grey;
      }
    }
  }
  return picture;
}

std::vector<float> with_noise(std::vector<float> picture, std::mt19937& random) {
  for (float& pixel : picture) {
    if (random() % 10 == 0) pixel = float(random() % 2);
  }
  return picture;
}

double decibels(const std::vector<float>& picture, const std::vector<float>& clean) {
  double squares = 0;
  for (std::size_t i = 0; i < clean.size(); ++i) squares += std::pow(picture[i] - clean[i], 2);
  return -10 * std::log10(squares / double(clean.size()));
}

}  // namespace

int main(int count, char** words) try {
  std::mt19937 random(1);
  // Each pixel's 3x3 neighbourhood is a sample. They are a view of the picture, and are never stored.
  const fascicle::Patches neighbourhoods{
      .grid = {side, side}, .window = {.size = {3, 3}, .padding = {1, 1}}, .repeats_edges = true};
  fascicle::Batch filter(fascicle::mlp({9, 32, 1}, {.activation = {"relu"}, .output_activation = "linear"}),
                         {.device = "cpu"});

  const std::vector<float> lesson = discs(random);
  const std::vector<float> noisy_lesson = with_noise(lesson, random);
  fascicle::train(filter, fascicle::patches_of(noisy_lesson, neighbourhoods), lesson,
                  {.trainer = "adam", .settings = {{"rate", 0.01}, {"falling", 1}}, .epochs = 40});

  const std::vector<float> clean = discs(random);
  const std::vector<float> noisy = with_noise(clean, random);
  const std::vector<float> filtered = filter.run(fascicle::patches_of(noisy, neighbourhoods));
  fmt::print("Peak signal to noise on a new picture: {:.1f} dB before the filter, {:.1f} dB after\n",
             decibels(noisy, clean), decibels(filtered, clean));
  if (count < 2) return 0;
  const std::filesystem::path folder = words[1];
  std::filesystem::create_directories(folder);
  fascicle::write_image(folder / "clean.png", {clean.data(), {side, side, 1}});
  fascicle::write_image(folder / "noisy.png", {noisy.data(), {side, side, 1}});
  fascicle::write_image(folder / "filtered.png", {filtered.data(), {side, side, 1}});
} catch (const std::exception& error) {
  std::fprintf(stderr, "denoise: %s\n", error.what());
  return 1;
}
