// Runs thousands of networks at once, then trains thousands more.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fascicle/fascicle.hpp>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

namespace {

double seconds_of(const std::function<void()>& work) {
  work();  // the first call compiles kernels and warms caches
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void step_many_agents(const fascicle::Device& device) {
  constexpr std::size_t agents = 4096;
  constexpr int steps = 50;
  const fascicle::Network network = fascicle::elman({4, 8, 2});
  fmt::print("\nStepping {} agents {} times, each an Elman net 4-8-2 with its own weights and memory\n", agents, steps);
  std::vector<float> senses(agents * 4);
  std::ranges::generate(senses, [angle = 0.0F]() mutable { return std::sin(++angle); });
  std::vector<float> actions(agents * 2);

  fascicle::Batch all(network, {.instances = agents, .device = device.name});
  std::vector<fascicle::Batch> singles;
  singles.reserve(agents);
  for (std::size_t i = 0; i < agents; ++i) {
    const std::vector<float> weights = all.parameters(i);
    singles.emplace_back(network, fascicle::BatchOptions{.device = "cpu", .threads = 1, .parameters = weights});
  }

  const double one_at_a_time = seconds_of([&] {
    for (int step = 0; step < steps; ++step)
      for (std::size_t i = 0; i < agents; ++i) singles[i].step({&senses[i * 4], {1, 4}}, {&actions[i * 2], {1, 2}});
  });
  const double together = seconds_of([&] {
    for (int step = 0; step < steps; ++step) all.step(senses, actions);
  });
  fmt::print("  one at a time, on one CPU thread {:9.2f} ms\n", one_at_a_time * 1e3);
  fmt::print("  {:32} {:9.2f} ms: {:.0f} times as fast\n", "as one batch, on " + all.path().device, together * 1e3,
             one_at_a_time / together);
}

/// Lang and Witbrock's problem: two spirals that wind round each other three times.
struct Spirals {
  Spirals() {
    for (int i = 0; i < 97; ++i) {
      const float angle = i * std::numbers::pi_v<float> / 16;
      for (const float arm : {1.0F, -1.0F}) {
        const float radius = arm * reach * (104 - i) / 104;
        points.insert(points.end(), {radius * std::sin(angle), radius * std::cos(angle)});
        arms.push_back(arm > 0 ? 1 : 0);
      }
    }
  }

  static constexpr float reach = 6.5F;
  std::vector<float> points;
  std::vector<float> arms;
};

void print_accuracies(fascicle::Batch& population, const Spirals& spirals) {
  const std::vector<float> outputs = population.run(spirals.points);
  const std::size_t points = spirals.arms.size();
  std::vector<std::size_t> right(population.instances());
  for (std::size_t k = 0; k < outputs.size(); ++k)
    right[k / points] += std::abs(outputs[k] - spirals.arms[k % points]) < 0.5F;

  fmt::print("\n  points right    networks\n");
  std::size_t above = points + 1;
  for (const std::size_t least : {194, 190, 180, 170, 160, 140, 120, 0}) {
    const std::size_t count = std::ranges::count_if(right, [&](std::size_t r) { return r >= least && r < above; });
    fmt::print("  {:>12} {:11} {}\n", least == points ? "all 194" : fmt::format("{} to {}", least, above - 1), count,
               std::string((count * 60 + right.size() - 1) / right.size(), '#'));
    above = least;
  }
}

void draw_answers(const fascicle::Network& network) {
  constexpr int columns = 68;
  constexpr int rows = 32;
  std::vector<float> grid;
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < columns; ++column)
      grid.insert(grid.end(), {Spirals::reach * (2.0F * column / (columns - 1) - 1),
                               Spirals::reach * (1 - 2.0F * row / (rows - 1))});
  const std::vector<float> answers = fascicle::Batch(network, {.device = "cpu"}).run(grid);
  for (std::size_t k = 0; k < answers.size(); ++k) {
    const bool outside = std::hypot(grid[2 * k], grid[2 * k + 1]) > Spirals::reach;
    fmt::print("{}{}", k % columns == 0 ? "\n  " : "", outside ? ' ' : answers[k] > 0.5F ? '#' : '.');
  }
  fmt::print("\n");
}

void train_many_networks(const fascicle::Device& device) {
  const Spirals spirals;
  fascicle::Batch population(fascicle::shortcut({2, 8, 8, 1}, {.activation = {"sine"}, .output_activation = "sigmoid"}),
                             {.instances = 2048, .device = device.name});
  fmt::print("\nTraining {} shortcut nets 2-8-8-1 by rprop to tell two spirals apart\n", population.instances());
  fascicle::Trainer trainer(population, spirals.points, spirals.arms, {.epochs = 200, .check_every = 40});
  const fascicle::TrainResult result = trainer.run([](const fascicle::TrainResult& now) {
    fmt::print("  epoch {:4} {:6.2f} s   mean squared error: median {:.5f}, best {:.5f}\n", now.epochs, now.seconds,
               now.mse[now.ranking[now.ranking.size() / 2]], now.mse[now.best]);
    std::fflush(stdout);
    return true;
  });
  print_accuracies(population, spirals);
  fmt::print("\nWhat the best of them, number {}, makes of the plane\n", result.best);
  draw_answers(population.network().with_parameters(population.parameters(result.best)));
}

}  // namespace

int main() try {
  const fascicle::Device device = fascicle::devices().front();
  fmt::print("The best device here is {}: {}\n", device.name, device.description);
  step_many_agents(device);
  train_many_networks(device);
} catch (const std::exception& error) {
  std::fprintf(stderr, "fascicle-demo: %s\n", error.what());
  return 1;
}
