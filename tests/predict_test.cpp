// Batch::predict against the mean of what the reference gives for each instance.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

std::vector<double> mean_on_reference(const Batch& batch, const std::vector<std::size_t>& instances, View inputs) {
  std::vector<double> mean;
  for (const std::size_t instance : instances) {
    const std::vector<float> outputs =
        Batch(batch.network().with_parameters(batch.parameters(instance)), {.device = "reference"}).run(inputs);
    mean.resize(outputs.size());
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += outputs[i] / double(instances.size());
  }
  return mean;
}

using Predictions = OnPath;
FASCICLE_TEST_ON(Predictions, every_device());

TEST_P(Predictions, LeaveOutTheInstancesThatHaveDiverged) {
  Batch batch(mlp({3, 5, 2}), {.instances = 4, .device = path().device, .schedule = "groups"});
  const std::vector<float> inputs = uniform(3 * 21, 1);
  EXPECT_TRUE(near(batch.predict(inputs), mean_on_reference(batch, {0, 1, 2, 3}, inputs)));

  std::vector<float> lost = batch.parameters(1);
  lost[0] = INFINITY;
  batch.set_parameters(1, lost);
  Array outputs({21, 2}, path().device);
  batch.predict(Array(inputs, path().device), outputs);
  EXPECT_TRUE(near(outputs.to_vector(), mean_on_reference(batch, {0, 2, 3}, inputs)));

  batch.set_parameters(lost);
  EXPECT_THAT([&] { std::ignore = batch.predict(inputs); }, fails_saying("every instance has diverged"));
}

TEST(Prediction, KeepsTheStateFromOneChunkOfRowsToTheNext) {
  // The outputs of all instances take two chunks.
  Batch batch(elman({1, 2, 512}), {.instances = 128, .device = "cpu", .shared_weights = true});
  const std::vector<float> inputs = uniform(260, 1);
  EXPECT_TRUE(near(batch.predict(inputs), mean_on_reference(batch, {0}, inputs)));
}

TEST(Prediction, RefusesAMapsWinnersAndAWrongShape) {
  const std::vector<float> inputs = uniform(4, 1);
  std::vector<float> outputs(3);
  Batch maps(kohonen(2, {2, 2}), {.instances = 2, .device = "cpu"});
  EXPECT_THAT([&] { std::ignore = maps.predict(inputs); }, fails_saying("no mean"));
  EXPECT_THAT([&] { Batch(mlp({2, 1}), {.device = "cpu"}).predict(inputs, outputs); }, fails_saying("the outputs"));
}

}  // namespace
}  // namespace fascicle::test
