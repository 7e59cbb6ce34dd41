#include "tests/support/swarm_checks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "devices/devices.hpp"
#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

bool lower_or_only_number(float a, float b) { return std::isnan(b) ? !std::isnan(a) : a < b; }

std::vector<float> ranks_by_stable_sort(std::span<const float> losses) {
  std::vector<float> sorted(losses.begin(), losses.end());
  std::stable_sort(sorted.begin(), sorted.end(), lower_or_only_number);
  std::vector<float> ranks;
  for (const float loss : losses) {
    const auto [first, end] = std::equal_range(sorted.begin(), sorted.end(), loss, lower_or_only_number);
    ranks.push_back(static_cast<float>((first - sorted.begin()) + (end - sorted.begin()) - 1) / 2);
  }
  return ranks;
}

std::vector<float> with_ties_and_special_values(std::vector<float> values) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::array special{NAN, -NAN, infinity, -infinity, 0.0F, -0.0F, std::numeric_limits<float>::max()};
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = i % 5 == 3 ? special[i / 5 % special.size()] : std::round(values[i] * 20);
  return values;
}

engine::Buffer uploaded(engine::Backend& backend, std::span<const float> values) {
  engine::Buffer buffer = backend.allocate(values.size());
  backend.upload(values, buffer.get(), 0);
  return buffer;
}

void expect_selection(engine::Backend& backend, int swarms, int particles, const std::vector<float>& losses) {
  using namespace engine;
  constexpr float first_record = 0.5F;
  const int stride = scalar_stride(swarms * particles);
  std::vector<float> scalars(std::size_t{ES_FITNESS_RANK + 1} * stride, first_record);
  std::ranges::copy(losses, scalars.begin() + std::ptrdiff_t{LOSS} * stride);
  const Buffer on_device = uploaded(backend, scalars);
  const SelectOp select_op{{swarms, particles, stride, ES_FITNESS_RANK}, {.scalars = on_device.get()}};
  Launcher launcher(backend);
  launcher.launch(backend.prepare(select_op), {});
  backend.download(on_device.get(), 0, scalars);
  for (int swarm = 0; swarm < swarms; ++swarm) {
    const auto result = [&](std::ptrdiff_t number) {
      const auto first = scalars.begin() + number * stride + std::ptrdiff_t{swarm} * particles;
      return std::vector(first, first + particles);
    };
    const std::span<const float> own = row(losses, swarm, swarms);
    std::vector<float> records;
    for (const float loss : own) records.push_back(std::fmin(loss, first_record));
    ASSERT_EQ(result(ES_FITNESS_RANK), ranks_by_stable_sort(own)) << "swarm " << swarm;
    ASSERT_EQ(result(RECORD), records);
    ASSERT_EQ(result(CLOCK), std::vector(particles, first_record + 1));
    ASSERT_EQ(scalars[LEADER * stride + swarm], std::ranges::min_element(records) - records.begin());
  }
}

}  // namespace

void expect_ranks(const TestPath& path, int swarms, int particles) {
  SCOPED_TRACE(testing::Message() << swarms << " swarms of " << particles);
  const std::vector<float> random = uniform(std::size_t{1} * swarms * particles, particles);
  std::vector<float> falling(random.size());
  std::iota(falling.rbegin(), falling.rend(), 0.0F);
  for (const auto& losses : {random, with_ties_and_special_values(random), falling, std::vector(random.size(), NAN)})
    expect_selection(open_backend(path.device), swarms, particles, losses);
}

void expect_moments(const TestPath& path, int swarms, int particles, int interleave) {
  using namespace engine;
  SCOPED_TRACE(testing::Message() << swarms << " swarms of " << particles << ", interleaved by " << interleave);
  constexpr int length = 261;
  const MomentsArgs args{.particles = {swarms * particles, length, interleave, 0},
                         .swarms = {swarms, length, swarms > 3 ? interleave : 1, 0},
                         .swarm_size = particles,
                         .stride = scalar_stride(swarms * particles),
                         .weights = 1};
  const std::vector<float> z = uniform(element_count(args.particles), 1, -2, 2);
  const float scale = 1 / std::sqrt(static_cast<float>(particles));
  const std::vector<float> scalars = uniform(std::size_t{3} * args.stride, 2, -scale, scale);
  std::vector<double> first(element_count(args.swarms));
  std::vector<double> second(first.size());
  for (int i = 0; i < swarms * particles; ++i) {
    for (int p = 0; p < length; ++p) {
      const double value = z[element_at(args.particles, i, p)];
      first[element_at(args.swarms, i / particles, p)] += scalars[args.stride + i] * value;
      second[element_at(args.swarms, i / particles, p)] += scalars[2 * args.stride + i] * (value * value - 1);
    }
  }

  Backend& backend = open_backend(path.device);
  const std::array buffers{uploaded(backend, z), uploaded(backend, scalars), backend.allocate(first.size()),
                           backend.allocate(first.size())};
  const Task task =
      backend.prepare(MomentsOp{args, buffers[0].get(), buffers[1].get(), buffers[2].get(), buffers[3].get()});
  Launcher launcher(backend);
  const auto sums_in = [&](const Buffer& buffer) {
    launcher.launch(task, {});
    std::vector<float> sums(first.size());
    backend.download(buffer.get(), 0, sums);
    return sums;
  };
  EXPECT_TRUE(near(sums_in(buffers[2]), first));
  EXPECT_TRUE(near(sums_in(buffers[3]), second));
  EXPECT_TRUE(same_bits(sums_in(buffers[2]), sums_in(buffers[2])));
}

void expect_best_candidates(const TestPath& path, std::size_t candidates) {
  SCOPED_TRACE(testing::Message() << candidates << " candidates");
  Batch batch(mlp({2, 3, 2}), {.instances = candidates, .device = path.device});
  Search search(batch, Direction::maximize);
  std::vector<float> best = batch.parameters(0);
  float best_fitness = NAN;
  // No candidate counts at first. Then the best one is beaten, tied and missed.
  for (const float top : {NAN, -std::numeric_limits<float>::infinity(), 3.0F, 5.0F, 5.0F, 4.0F}) {
    const std::vector<float> rows = search.ask().parameters();
    const std::size_t leader = std::isnan(top) ? 0 : candidates - 2 - search.generations();
    std::vector<float> fitness = std::isfinite(top) ? uniform(candidates, 1) : std::vector(candidates, NAN);
    fitness[0] = NAN;
    fitness[leader] = fitness.back() = top;
    batch.set_parameters(std::vector<float>(best.size()));  // the search must not depend on the batch's weights
    search.tell(Array(fitness, path.device));
    if (lower_or_only_number(-top, -best_fitness)) {
      best_fitness = top;
      std::ranges::copy(row(rows, leader, candidates), best.begin());
    }
    EXPECT_EQ(batch.best(), leader);
    EXPECT_TRUE(same_bits(search.best(), best));
    EXPECT_TRUE(same_bits(std::vector{search.best_fitness()}, std::vector{best_fitness}));
  }
}

}  // namespace fascicle::test
