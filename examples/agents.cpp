// 10,000 foragers, each steered by a recurrent network of its own, look for food on a square.
// One that eats, or walks off the edge, starts again somewhere else with its memory wiped.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <fascicle/fascicle.hpp>
#include <numeric>
#include <random>
#include <vector>

namespace {

constexpr std::size_t count = 10000;
constexpr int steps = 200;
constexpr float speed = 0.1F;
constexpr float reach = 0.15F;

struct Forager {
  float x, y;
  float food_x, food_y;
};

Forager somewhere(std::mt19937& random) {
  std::uniform_real_distribution<float> place(-1, 1);
  return {place(random), place(random), place(random), place(random)};
}

}  // namespace

int main() try {
  fascicle::Batch brains(fascicle::elman({4, 8, 2}, {.output_activation = "tanh"}), {.instances = count, .seed = 1});

  std::mt19937 random(1);
  std::vector<Forager> foragers(count);
  std::ranges::generate(foragers, [&] { return somewhere(random); });
  std::vector<float> senses(count * 4);
  std::vector<float> moves(count * 2);
  std::vector<std::uint8_t> finished(count);
  std::vector<int> meals(count);

  for (int step = 0; step < steps; ++step) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto [x, y, food_x, food_y] = foragers[i];
      std::ranges::copy(std::array{x, y, food_x - x, food_y - y}, &senses[i * 4]);
    }
    brains.step(senses, moves);
    for (std::size_t i = 0; i < count; ++i) {
      auto& [x, y, food_x, food_y] = foragers[i];
      x += speed * moves[i * 2];
      y += speed * moves[i * 2 + 1];
      const bool eats = std::hypot(food_x - x, food_y - y) < reach;
      meals[i] += eats ? 1 : 0;
      finished[i] = eats || std::abs(x) > 1 || std::abs(y) > 1;
      if (finished[i]) foragers[i] = somewhere(random);
    }
    brains.reset(finished);
  }

  const auto best = std::ranges::max_element(meals);
  std::printf("%zu foragers took %d steps on %s. They ate %.2f times on average, and number %td ate %d times.\n", count,
              steps, brains.path().device.c_str(), std::reduce(meals.begin(), meals.end(), 0.0) / count,
              best - meals.begin(), *best);
} catch (const std::exception& error) {
  std::fprintf(stderr, "agents: %s\n", error.what());
  return 1;
}
