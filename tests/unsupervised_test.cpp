// cd, hebb and kohonen against their rules, written out in float64.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "engine/runtime/rng.hpp"
#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

using Numbers = std::vector<double>;

std::vector<float> random_bits(std::size_t count, unsigned seed, float low) {
  std::vector<float> bits = uniform(count, seed);
  for (float& bit : bits) bit = bit < 0 ? low : 1;
  return bits;
}

/// Takes the random numbers that the engine is documented to take, and nothing else of it.
struct Boltzmann {
  Numbers up(const Numbers& v) const {
    Numbers h(hidden);
    for (std::size_t j = 0; j < hidden; ++j) {
      h[j] = 1 / (1 + std::exp(-std::inner_product(v.begin(), v.end(), &p[j * visible], p[visible * hidden + j])));
    }
    return h;
  }

  Numbers down(const Numbers& h) const {
    Numbers v(p.end() - std::ptrdiff_t(visible), p.end());
    for (std::size_t i = 0; i < visible * hidden; ++i) v[i % visible] += p[i] * h[i / visible];
    for (double& u : v) u = 1 / (1 + std::exp(-u));
    return v;
  }

  Numbers sampled(Numbers chances, int epoch, int row, int& blocks) const {
    engine::Rng rng(1, engine::STREAM_STEPS + (epoch << 8), instance, row);
    for (int i = 0; i < std::ssize(chances); ++i) {
      chances[i] = rng.between(4 * (blocks + i / 64 * 16 + i % 16) + i / 16 % 4, 0, 1) < chances[i] ? 1 : 0;
    }
    blocks += int(chances.size() + 63) / 64 * 16;
    return chances;
  }

  void learn(const std::vector<float>& data, int epoch, std::size_t batch, int steps, bool persistent) {
    chains.resize(batch, Numbers(hidden));
    const std::size_t rows = data.size() / visible;
    for (std::size_t first = 0; first < rows; first += batch) {
      const std::size_t count = std::min(batch, rows - first);
      Numbers next = p;
      const auto add = [&](const Numbers& v, const Numbers& h, double rate) {
        for (std::size_t i = 0; i < visible * hidden; ++i) next[i] += rate * v[i % visible] * h[i / visible];
        for (std::size_t j = 0; j < hidden; ++j) next[visible * hidden + j] += rate * h[j];
        for (std::size_t i = 0; i < visible; ++i) next[(visible + 1) * hidden + i] += rate * v[i];
      };
      for (std::size_t s = 0; s < count; ++s) {
        Numbers v = widened(row(data, first + s, rows));
        Numbers h = up(v);
        add(v, h, 0.1 / double(count));
        if (persistent) h = chains[s];
        for (int step = 0, blocks = 0; step < steps; ++step) {
          h = sampled(h, epoch, int(first + s), blocks);
          v = sampled(down(h), epoch, int(first + s), blocks);
          h = up(v);
        }
        chains[s] = h;
        add(v, h, -0.1 / double(count));
      }
      p = next;
    }
  }

  std::size_t visible;
  std::size_t hidden;
  int instance;
  Numbers p;
  std::vector<Numbers> chains{};
};

struct PlainMap {
  double pull(std::size_t neuron, std::size_t winner, double radius) const {
    const std::size_t rows_apart = std::max(neuron, winner) / grid[1] - std::min(neuron, winner) / grid[1];
    const auto down = double(rows_apart);
    const double across = std::abs(double(neuron % grid[1]) - double(winner % grid[1]));
    if (gaussian) return std::exp(-(down * down + across * across) / std::max(2 * radius * radius, 1e-6));
    return std::max(down, across) <= radius ? 1 : 0;
  }

  std::size_t winner(std::span<const float> x) const {
    Numbers distances(grid[0] * grid[1]);
    for (std::size_t i = 0; i < w.size(); ++i) distances[i / x.size()] += std::pow(w[i] - x[i % x.size()], 2);
    return std::ranges::min_element(distances) - distances.begin();
  }

  void learn(const std::vector<float>& data, std::size_t rows, int epochs, double radius, bool online) {
    for (int epoch = 0; epoch < epochs; ++epoch) {
      Numbers sums(w.size());
      Numbers pulls(w.size());
      for (std::size_t s = 0; s < rows; ++s) {
        const std::span<const float> x = row(data, s, rows);
        const double left = 1 - (epoch + (online ? double(s) / double(rows) : 0)) / epochs;
        const std::size_t won = winner(x);
        for (std::size_t i = 0; i < w.size(); ++i) {
          const double h = pull(i / x.size(), won, radius * std::pow(left, 4));
          if (online) w[i] += 0.5 * left * h * (x[i % x.size()] - w[i]);
          sums[i] += h * x[i % x.size()];
          pulls[i] += h;
        }
      }
      for (std::size_t i = 0; i < w.size() && !online; ++i)
        w[i] = pulls[i] > 1e-30 * double(rows) ? sums[i] / pulls[i] : w[i];
    }
  }

  Extent grid;
  bool gaussian;
  Numbers w;
};

class Unsupervised : public OnPath {
 protected:
  static void expect_cd(std::size_t visible, std::size_t hidden, std::size_t instances, std::size_t rows,
                        std::size_t batch, int steps, bool persistent) {
    const Network network = rbm(visible, hidden);
    const std::vector<float> data = random_bits(rows * visible, 5, 0);
    const std::vector<float> start = uniform(instances * network.parameter_count(), 6, -0.3F, 0.3F);
    Batch machines = path().batch(network, {.instances = instances, .parameters = start});
    train(machines, data, {},
          {.settings = {{"steps", steps}, {"persistent", persistent}}, .epochs = 2, .batch = batch});
    for (const std::size_t i : {std::size_t{0}, instances - 1}) {
      Boltzmann plain{visible, hidden, int(i), widened(row(start, i, instances))};
      for (const int epoch : {0, 1}) plain.learn(data, epoch, batch, steps, persistent);
      EXPECT_TRUE(near(machines.parameters(i), plain.p)) << visible << "-" << hidden << ", batch " << batch;
    }
  }

  static void expect_map(std::size_t inputs, Extent grid, std::size_t instances, bool gaussian, bool online) {
    constexpr std::size_t rows = 23;
    // A batch epoch with a sharp neighbourhood leaves equal neurons, among which rounding would pick the next winners.
    const std::size_t epochs = online || gaussian ? 2 : 1;
    const Network network = kohonen(inputs, grid);
    const std::vector<float> data = uniform(rows * inputs, 7);
    const std::vector<float> start = uniform(instances * network.parameter_count(), 8);
    Batch maps = path().batch(network, {.instances = instances, .parameters = start});
    const TrainResult result = train(maps, data, {},
                                     {.settings = {{"gaussian", gaussian}, {"radius", 2.7}},
                                      .epochs = epochs,
                                      .batch = online ? 1 : all_samples,
                                      .shuffle = false});
    for (const std::size_t i : {std::size_t{0}, instances - 1}) {
      PlainMap plain{grid, gaussian, widened(row(start, i, instances))};
      plain.learn(data, rows, int(epochs), 2.7, online);
      EXPECT_TRUE(near(maps.parameters(i), plain.w)) << inputs << " inputs, online " << online;
      double error = 0;
      for (std::size_t k = 0; k < data.size(); ++k) {
        error += std::pow(data[k] - plain.w[plain.winner(row(data, k / inputs, rows)) * inputs + k % inputs], 2) / rows;
      }
      EXPECT_NEAR(result.mse[i], error, 1e-4 * (1 + error));
    }
  }

  /// Where each new kernel takes seconds to compile, only the first case runs.
  static bool thorough() { return !path().fused() || device()->gpu; }
};

TEST_P(Unsupervised, ContrastiveDivergenceFollowsItsRule) {
  expect_cd(7, 5, 2, 11, 4, 2, true);
  if (!thorough()) return;
  expect_cd(7, 5, 70, 5, 1, 1, false);
  expect_cd(9, 70, 1, 45, 20, 1, true);
  expect_cd(150, 67, 1, 23, 13, 1, true);
  if (path().cpu() || device()->gpu) expect_cd(131, 140, 2, 80, 70, 1, false);
}

TEST_P(Unsupervised, AMapFollowsItsRule) {
  expect_map(3, {4, 5}, 2, false, true);
  if (!thorough()) return;
  expect_map(2, {1, 6}, 70, true, true);
  expect_map(37, {3, 3}, 1, false, true);
  expect_map(3, {4, 5}, 2, true, false);
  expect_map(40, {6, 7}, 1, false, false);
  expect_map(40, {6, 7}, 1, true, false);
  expect_map(2, {3, 2}, 70, false, false);
}

TEST_P(Unsupervised, HebbAddsUpThePatterns) {
  for (const float low : {-1.0F, 0.0F}) {
    const std::vector<float> patterns = random_bits(std::size_t{7} * 21, 9, low);
    Batch nets = path().batch(hopfield(21), {.instances = 3});
    const TrainResult result = train(nets, patterns, {});
    EXPECT_EQ(result.epochs, 1);
    EXPECT_EQ(result.stopped, "converged");
    EXPECT_EQ(nets.network().neurons[0].activation[0]["low"], low);
    Numbers expected(std::size_t{21} * 21);
    for (std::size_t i = 0; i < 7 * expected.size(); ++i) {
      const float* const pattern = &patterns[i / expected.size() * 21];
      if (i / 21 % 21 != i % 21) expected[i % expected.size()] += pattern[i / 21 % 21] == pattern[i % 21] ? 1 : -1;
    }
    EXPECT_TRUE(near(nets.parameters(2), expected, 0));
    if (!thorough()) return;
  }
}

FASCICLE_TEST_ON(Unsupervised, every_path());

class Hopfield : public OnPath {};

TEST_P(Hopfield, RecallsEightPatternsInAHundredNeuronsAndItsEnergyNeverRises) {
  constexpr std::size_t sets = 100;
  constexpr std::size_t count = 8;
  constexpr std::size_t size = 100;
  const std::vector<float> patterns = random_bits(sets * count * size, 1, -1);
  std::vector<float> probes = patterns;
  std::mt19937 random(2);
  std::vector<std::size_t> places(size);
  std::iota(places.begin(), places.end(), 0);
  for (std::size_t first = 0; first < probes.size(); first += size) {
    std::ranges::shuffle(places, random);
    for (const std::size_t place : std::span(places).first(10)) probes[first + place] *= -1;
  }
  const BatchOptions options{
      .instances = sets, .device = device()->name, .schedule = device()->gpu ? "auto" : "groups"};
  Batch nets(hopfield(size), options);
  train(nets, {patterns.data(), {sets, count, size}}, {});
  const std::vector<float> settled = nets.run({probes.data(), {sets, count, size}});
  std::size_t recalled = 0;
  for (std::size_t i = 0; i < sets * count; ++i) {
    recalled += std::ranges::equal(row(settled, i, sets * count), row(patterns, i, sets * count)) ? 1 : 0;
  }
  EXPECT_GE(recalled, sets * count * 97 / 100);

  // From noise, which has a long way down.
  const std::vector<float> noise = random_bits(count * size, 3, -1);
  const std::vector<float> weights = nets.parameters(0);
  const auto energy = [&](std::span<const float> s) {
    double sum = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) sum -= weights[i] * s[i / size] * s[i % size];
    return sum;
  };
  std::vector<float> before = noise;
  for (Network net = hopfield(size); const std::size_t rounds : {1, 2, 3, 4, 5}) {
    net.neurons[0].settles = rounds;
    const std::vector<float> after =
        Batch(net, {.device = options.device, .schedule = "groups", .parameters = weights}).run(noise);
    for (std::size_t i = 0; i < count; ++i) {
      const bool moved = !std::ranges::equal(row(after, i, count), row(before, i, count));
      EXPECT_LE(energy(row(after, i, count)) + (moved ? 1 : 0), energy(row(before, i, count)));
    }
    before = after;
  }
}

FASCICLE_TEST_ON(Hopfield, every_device());

TEST(UnsupervisedTrainers, PersistentChainsResumeExactly) {
  const std::vector<float> data = random_bits(std::size_t{30} * 12, 4, 0);
  const TrainOptions options{.settings = {{"persistent", 1}}, .epochs = 4, .check_every = 2, .batch = 7};
  Batch whole(rbm(12, 6), {.instances = 3, .device = "cpu"});
  TrainerState halfway;
  Trainer first(whole, data, {}, options);
  first.run([&](const TrainResult& check) { return check.epochs != 2 || (halfway = first.state(), true); });
  Batch resumed(rbm(12, 6), {.instances = 3, .device = "cpu"});
  Trainer second(resumed, data, {}, options);
  second.restore(halfway);
  second.run();
  EXPECT_TRUE(same_bits(resumed.parameters(), whole.parameters()));
}

TEST(UnsupervisedTrainers, AFrozenNetworkIsRefused) {
  Network network = kohonen(3, {2, 2});
  network.links[0].frozen = true;
  Batch map(network, {.device = "cpu"});
  EXPECT_THAT([&] { train(map, uniform(12, 1), {}); }, testing::ThrowsMessage<Error>(testing::HasSubstr("frozen")));
}

TEST(UnsupervisedTrainers, AnRbmStartsSmall) {
  Batch machine(rbm(100, 50), {.device = "cpu"});
  train(machine, random_bits(100, 1, 0), {}, {.epochs = 0});
  const std::vector<float> p = machine.parameters();
  EXPECT_NEAR(std::sqrt(std::inner_product(p.begin(), p.end(), p.begin(), 0.0) / 5000), 0.01, 0.0005);
}

TEST(UnsupervisedTrainers, AMapStopsOnceNoWeightMovesByEpsilon) {
  Batch map(kohonen(2, {1, 4}), {.device = "cpu"});
  const TrainResult result =
      train(map, uniform(80, 1), {}, {.settings = {{"epsilon", 0.05}}, .epochs = 200, .check_every = 1});
  EXPECT_EQ(result.stopped, "converged");
  EXPECT_THAT(result.epochs, testing::AllOf(testing::Gt(2), testing::Lt(200)));
}

TEST(UnsupervisedTrainers, EachRefusesOtherNetworks) {
  const std::vector<float> data = uniform(12, 1);
  for (const std::string trainer : {"cd", "hebb", "kohonen"}) {
    Batch other(autoencoder({3, 2}), {.device = "cpu"});
    EXPECT_THAT([&] { train(other, data, {}, {.trainer = trainer}); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(trainer + " trains")));
  }
  Batch map(kohonen(3, {2, 2}), {.device = "cpu"});
  EXPECT_THAT([&] { train(map, data, {}, {.trainer = "adam"}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("no gradient")));
  EXPECT_THAT([&] { train(map, data, {}, {.batch = 2}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("batch of 1, or all")));
}

}  // namespace
}  // namespace fascicle::test
