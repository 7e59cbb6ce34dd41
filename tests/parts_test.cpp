// A job cut into parts, and calls within a Scope.
#include <gmock/gmock.h>

#include <barrier>
#include <thread>

#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

struct Outcome {
  std::vector<float> parameters;
  TrainResult result;
  Network network;
};

/// Each part on a thread of its own.
std::vector<Outcome> trained_in_parts(const Network& network, const TrainOptions& options, std::size_t rows,
                                      const std::vector<std::size_t>& bounds) {
  const std::vector<float> inputs = uniform(rows * network.input_count(), 1, 0);
  const std::vector<float> targets = uniform(network.unsupervised ? 0 : rows * network.output_count(), 2, 0);
  const std::size_t parts = bounds.size() - 1;
  std::vector<Outcome> outcomes(parts);
  std::vector<std::vector<float>> offered(parts);
  std::barrier all(static_cast<std::ptrdiff_t>(parts));
  std::vector<std::jthread> threads;
  threads.reserve(parts);
  for (std::size_t p = 0; p < parts; ++p) {
    threads.emplace_back([&, p] {
      const auto join = [&](std::span<const float> own) {
        offered[p].assign(own.begin(), own.end());
        all.arrive_and_wait();
        std::vector<float> joined;
        for (const std::vector<float>& some : offered) joined.insert(joined.end(), some.begin(), some.end());
        all.arrive_and_wait();
        return joined;
      };
      Batch batch(network, {.instances = bounds[p + 1] - bounds[p],
                            .device = "cpu",
                            .threads = 1,
                            .part = {bounds[p], bounds.back(), join}});
      outcomes[p].result = train(batch, inputs, targets, options);
      outcomes[p].parameters = batch.parameters();
      outcomes[p].network = batch.network();
    });
  }
  threads.clear();
  return outcomes;
}

TEST(Parts, GiveTheBitsOfOneBatch) {
  Network faulty = mlp({3, 4, 2});
  faulty.faults = {
      {Fault::Kind::noise, 4, 1, 0.5F, 20}, {Fault::Kind::add, 8, 1, {}, 1}, {Fault::Kind::remove, 5, 0, {}, 30}};
  std::vector<double> momenta(35);
  momenta.back() = 0.5;
  const std::vector<std::tuple<Network, TrainOptions, std::size_t>> jobs{
      {mlp({3, 40, 2}), {.trainer = "rprop"}, 3000},
      {mlp({3, 4, 2}), {.trainer = "backprop", .settings = {{"rate", {0.1, 1}}, {"momentum", momenta}}}, 9},
      {mlp({100, 60, 2}), {.trainer = "adam", .batch = 16, .init = {{-0.1F, 0.1F}}}, 40},
      {faulty, {.trainer = "backprop"}, 9},
      {rbf({2, 4, 1}), {.trainer = "cg"}, 20},
      {elman({2, 3, 1}), {.trainer = "pso", .particles = 5}, 9},
      {mlp({2, 3, 1}), {.trainer = "es", .particles = 5}, 9},
      {rbm(6, 4), {}, 20}};
  for (auto [network, options, rows] : jobs) {
    SCOPED_TRACE(options.trainer);
    options.epochs = 4;
    options.check_every = 2;
    const Outcome whole = trained_in_parts(network, options, rows, {0, 35}).front();
    std::vector<float> parameters;
    for (const Outcome& part : trained_in_parts(network, options, rows, {0, 1, 18, 35})) {
      parameters.insert(parameters.end(), part.parameters.begin(), part.parameters.end());
      EXPECT_TRUE(same_bits(part.result.mse, whole.result.mse));
      EXPECT_EQ(part.result.ranking, whole.result.ranking);
      EXPECT_EQ(part.network, whole.network);
    }
    EXPECT_TRUE(same_bits(parameters, whole.parameters));
  }
}

using Scopes = OnPath;
FASCICLE_TEST_ON(Scopes, every_device());

TEST_P(Scopes, APollEndsTrainingThatHasNoEnd) {
  struct Enough {};
  Batch batch = TestPath{path().device}.batch(mlp({2, 3, 1}), {.instances = 64});
  const std::vector<float> inputs = uniform(8, 1);
  {
    const Scope scope({.poll = [] { throw Enough(); }});
    EXPECT_THROW(train(batch, inputs, uniform(4, 2), {.epochs = SIZE_MAX, .check_every = SIZE_MAX}), Enough);
  }
  EXPECT_THAT(batch.run(inputs), testing::Each(testing::AllOf(testing::Ge(0), testing::Le(1))));
}

TEST(CpuScope, APollEndsOneLongSweepOnAnyThreads) {
  struct Enough {};
  const std::vector<float> rows(std::size_t{1} << 22U);
  for (const std::size_t instances : {1, 2}) {
    Batch batch(elman({1, 1500, 1}), {.instances = instances, .device = "cpu", .threads = instances});
    const Scope scope({.poll = [] { throw Enough(); }});
    EXPECT_THROW(std::ignore = batch.loss(rows, rows), Enough);
  }
}

}  // namespace
}  // namespace fascicle::test
