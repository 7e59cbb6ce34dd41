// Runs thousands of networks at once, trains thousands more, and evolves a policy.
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

/// Draws the pendulum at a few moments of an episode, side by side. Upright is an angle of 0.
void draw_swing(const std::vector<float>& trajectory) {
  constexpr int frames = 8;
  constexpr int width = 11;
  constexpr std::size_t steps_apart = 9;
  constexpr std::size_t floats_a_step = 4;  // the angle, its rate, the torque and the reward
  std::vector<std::string> lines(5, std::string(std::size_t{frames} * width, ' '));
  for (int frame = 0; frame < frames; ++frame) {
    const float angle = trajectory[frame * steps_apart * floats_a_step];
    for (const float reach : {0.5F, 1.0F, 0.0F}) {
      lines[2 - std::lround(2 * reach * std::cos(angle))]
           [frame * width + 5 + std::lround(4 * reach * std::sin(angle))] = reach == 0   ? '+'
                                                                            : reach == 1 ? 'O'
                                                                                         : '.';
    }
  }
  for (const std::string& line : lines) fmt::print("  {}\n", line);
}

void evolve_a_policy(const fascicle::Device& device) {
  const fascicle::Environment world("pendulum");
  fascicle::Batch candidates(fascicle::mlp({3, 16, 1}, {.activation = {"tanh"}, .output_activation = "linear"}),
                             {.instances = 256, .device = device.name});
  fmt::print("\nEvolving {} nets 3-16-1 to swing a pendulum up with a weak motor\n", candidates.instances());
  fascicle::Evolution(candidates, world, {.generations = 200}).run([](const fascicle::EvolveResult& now) {
    if (now.generations % 40 == 0)
      fmt::print("  generation {:3} {:6.2f} s   mean return {:.0f}\n", now.generations, now.seconds, now.mean_return);
    std::fflush(stdout);
    return true;
  });
  fmt::print("\nThe best of them, every 0.45 s from hanging down\n\n");
  const std::vector<float> hanging{3, 0};
  fascicle::Batch best(candidates.network(), {.device = "cpu", .parameters = candidates.parameters(candidates.best())});
  draw_swing(best.rollout(world, {.starts = hanging, .trajectories = true}).trajectories);
}

}  // namespace

int main() try {
  const fascicle::Device device = fascicle::devices().front();
  fmt::print("The best device here is {}: {}\n", device.name, device.description);
  step_many_agents(device);
  train_many_networks(device);
  evolve_a_policy(device);
} catch (const std::exception& error) {
  std::fprintf(stderr, "fascicle-demo: %s\n", error.what());
  return 1;
}
