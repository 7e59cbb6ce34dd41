// Whole trainings with default options reach what a plain implementation of the same rules does.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "fascicle/data.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

Data parity(std::size_t bits) {
  Data data{.widths = {bits, 1}};
  for (unsigned number = 0; number < 1U << bits; ++number) {
    for (std::size_t bit = 0; bit < bits; ++bit) data.inputs.push_back((number >> bit) & 1U);
    data.targets.push_back(std::popcount(number) % 2);
  }
  return data;
}

double share_with_every_row_right(Batch& batch, const Data& data) {
  const std::vector<float> outputs = batch.run(data.inputs);
  double right = 0;
  for (std::size_t i = 0; i < batch.instances(); ++i)
    right += std::ranges::equal(row(outputs, i, batch.instances()), data.targets,
                                [](float output, float target) { return std::abs(output - target) < 0.5F; });
  return right / batch.instances();
}

double median(std::vector<float> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2.0;
}

class Learning : public OnPath {
 protected:
  static double share_that_learns_parity(const std::vector<std::size_t>& sizes) {
    const Data data = parity(sizes[0]);
    Batch batch = path().batch(mlp(sizes), {.instances = 256});
    train(batch, data.inputs, data.targets);
    const double share = share_with_every_row_right(batch, data);
    RecordProperty("parity" + std::to_string(sizes[0]), std::to_string(share));
    return share;
  }
};
FASCICLE_TEST_ON(Learning, every_device());

TEST_P(Learning, XorAndSmallParities) {
  EXPECT_GE(share_that_learns_parity({2, 4, 1}), 0.85);
  EXPECT_GE(share_that_learns_parity({3, 8, 1}), 0.85);
  EXPECT_GE(share_that_learns_parity({4, 8, 1}), 0.5);
}

TEST_P(Learning, AnElmanNetRecallsWhatAnMlpCannot) {
  const std::vector<float> inputs = uniform(256, 1);
  std::vector<float> two_steps_ago(inputs.size());
  for (std::size_t t = 0; t < inputs.size(); ++t) two_steps_ago[t] = t % 16 < 2 ? 0 : inputs[t - 2];
  const auto error_of = [&](const Network& network) {
    Batch batch = path().batch(network, {.instances = 8});
    return median(train(batch, inputs, two_steps_ago, {.epochs = 150, .sequence_length = 16}).mse);
  };
  EXPECT_LT(error_of(elman({1, 8, 1})), 0.01);
  EXPECT_GT(error_of(mlp({1, 8, 1}, {.activation = {"tanh", "linear"}})), 0.2);
}

TEST_P(Learning, ASwarmTrainsStepNeurons) {
  const Data data = parity(2);
  Batch batch = path().batch(mlp({2, 4, 1}, {.activation = {"step"}}), {.instances = 16});
  const TrainResult result = train(batch, data.inputs, data.targets, {.trainer = "pso", .epochs = 100});
  EXPECT_EQ(result.mse[result.best], 0);
  EXPECT_GE(share_with_every_row_right(batch, data), 0.5);
}

class LongLearning : public Learning {
 protected:
  void SetUp() override {
    Learning::SetUp();
    if (IsSkipped() || path().cpu()) return;
    if (!device()->gpu) GTEST_SKIP() << "this takes minutes where " << path().device << " is not a GPU";
  }
};
FASCICLE_TEST_ON(LongLearning, every_device());

TEST_P(LongLearning, ParityOfEightBits) { EXPECT_GE(share_that_learns_parity({8, 8, 8, 1}), 0.15); }

TEST_P(LongLearning, FannsDataSets) {
  const char* folder = std::getenv("FASCICLE_TEST_DATA");
  if (folder == nullptr) GTEST_SKIP() << "FASCICLE_TEST_DATA is not set";
  const auto read = [&](const std::string& name) {
    const std::filesystem::path file = std::filesystem::path(folder) / "data" / "fann" / name;
    return DataReader(exists(file) ? file.string() : file.string() + ".gz").read();
  };
  struct Goal {
    std::string trainer, set;
    double test_mse;
  };
  for (const auto& [trainer, set, test_mse] : std::vector<Goal>{{"rprop", "diabetes", 0.180},
                                                                {"rprop", "thyroid", 0.0112},
                                                                {"rprop", "gene", 0.063},
                                                                {"rprop", "soybean", 0.0098},
                                                                {"rprop", "building", 0.0088},
                                                                {"quickprop", "diabetes", 0.172},
                                                                {"quickprop", "gene", 0.051},
                                                                {"quickprop", "soybean", 0.027},
                                                                {"quickprop", "building", 0.013}}) {
    const Data training = read(set + ".train");
    const Data test = read(set + ".test");
    Batch batch = path().batch(mlp({training.widths.inputs, 16, training.widths.outputs}), {.instances = 32});
    train(batch, training.inputs, training.targets, {.trainer = trainer, .epochs = 200});
    EXPECT_LE(median(batch.loss(test.inputs, test.targets)), test_mse) << trainer << " on " << set;
  }
}

}  // namespace
}  // namespace fascicle::test
