// An error says what was wrong, where, and what would work.
#include "tests/support/errors.hpp"

#include "fascicle/fascicle.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/trial.hpp"

namespace fascicle::test {
namespace {

/// Starts as a sound 2-3-1 network, which each test breaks.
class BadNetwork : public testing::Test {
 protected:
  [[nodiscard]] auto compiling() const {
    return [this] { (void)plan(network); };
  }

  Network network = mlp({2, 3, 1});
};

TEST_F(BadNetwork, CycleOfGroupsIsNamed) {
  network.links.push_back({.from = "output", .to = "hidden"});
  EXPECT_THAT(compiling(), fails_saying("cycle", "hidden", "output", "delay"));
}

TEST_F(BadNetwork, CycleWithinAGroupIsNamedByItsNeurons) {
  network.links.push_back({.from = "hidden", .to = "hidden", .pairs = {{{0, 1}, {1, 2}, {2, 1}}}});
  EXPECT_THAT(compiling(), fails_saying("cycle", "hidden[1]", "hidden[2]"));
  EXPECT_THAT(compiling(), testing::Not(fails_saying("hidden[0]")));
}

TEST_F(BadNetwork, SoftmaxThatFeedsItselfIsACycle) {
  network.neurons[1].activation = {"softmax"};
  network.links.push_back({.from = "hidden", .to = "hidden", .pairs = {{{0, 1}}}});
  EXPECT_THAT(compiling(), fails_saying("hidden"));
}

TEST_F(BadNetwork, UnknownActivation) {
  network.neurons[1].activation = {"sigmoidal"};
  EXPECT_THAT(compiling(), fails_saying("sigmoidal", "tanh"));
}

TEST_F(BadNetwork, UnknownActivationParameter) {
  network.neurons[1].activation = {{"tanh", {{"steepness", 2}}}};
  EXPECT_THAT(compiling(), fails_saying("steepness", "slope"));
}

TEST_F(BadNetwork, WrongCountOfActivations) {
  network.neurons[1].activation = {"tanh", "relu"};
  EXPECT_THAT(compiling(), fails_saying("hidden", "2", "3"));
}

TEST_F(BadNetwork, SoftmaxOnPartOfAGroup) {
  network.neurons[1].activation = {"tanh", "softmax", "softmax"};
  EXPECT_THAT(compiling(), fails_saying("hidden", "softmax"));
}

TEST_F(BadNetwork, WrongCountOfWeights) {
  network.links[0].weights = {1, 2, 3, 4, 5};
  EXPECT_THAT(compiling(), fails_saying("input", "hidden", "5", "6"));
}

TEST_F(BadNetwork, WrongCountOfBiases) {
  network.neurons[1].biases = {1, 2};
  EXPECT_THAT(compiling(), fails_saying("hidden", "2", "3"));
}

TEST_F(BadNetwork, WrongCountOfScales) {
  network.input_scaling.resize(5);
  EXPECT_THAT(compiling(), fails_saying("5", "2"));
}

TEST_F(BadNetwork, UnknownGroup) {
  network.links[1].from = "hiden";
  EXPECT_THAT(compiling(), fails_saying("hiden"));
}

TEST_F(BadNetwork, TwoGroupsOfOneName) {
  network.neurons.push_back({.name = "hidden", .size = 1});
  EXPECT_THAT(compiling(), fails_saying("hidden"));
}

TEST_F(BadNetwork, PairOutsideItsGroup) {
  network.links[0].pairs = {{{0, 0}, {1, 17}}};
  EXPECT_THAT(compiling(), fails_saying("hidden", "17"));
}

TEST_F(BadNetwork, LinksIntoAnInput) {
  network.links.push_back({.from = "output", .to = "input", .delay = 1});
  EXPECT_THAT(compiling(), fails_saying("input"));
}

TEST_F(BadNetwork, NoOutputs) {
  network.outputs.clear();
  EXPECT_THAT(compiling(), fails_saying("output"));
}

TEST_F(BadNetwork, DelayPastTheLimit) {
  network.links[0].delay = 65'535;
  EXPECT_NO_THROW(compiling()());
  network.links[0].delay = 65'536;
  EXPECT_THAT(compiling(), fails_saying("65536", "65535"));
}

TEST_F(BadNetwork, NeuronsPastTheLimit) {
  network.neurons[1].size = std::size_t{1} << 27;
  EXPECT_THAT(compiling(), fails_saying("neurons", "134217728"));
  network.neurons[1].size = ~std::size_t{0};
  EXPECT_THAT(compiling(), fails_saying("neurons", "134217728"));
}

TEST_F(BadNetwork, LinksPastTheLimit) {
  network = mlp({65'536, 32'768});
  EXPECT_THAT(compiling(), fails_saying("links", "2147483647"));
}

auto making(const BatchOptions& options) {
  return [options] { const Batch batch(mlp({2, 3, 1}), options); };
}

TEST(BadOptions, AreRefusedAtOnce) {
  EXPECT_THAT(making({.device = "tpu"}), fails_saying("tpu", "cpu"));
  EXPECT_THAT(making({.device = "cpu:mmx"}), fails_saying("mmx"));
  EXPECT_THAT(making({.device = "cuda:99"}), fails_saying("cuda:99"));
  EXPECT_THAT(making({.device = "opencl:99"}), fails_saying("opencl:99"));
  EXPECT_THAT(making({.device = "cpu", .schedule = "fused"}), fails_saying("fused", "groups"));
  EXPECT_THAT(making({.device = "cpu", .schedule = "eager"}), fails_saying("eager", "groups"));
  EXPECT_THAT(making({.device = "cpu", .variant = "global"}), fails_saying("global", "local"));
  EXPECT_THAT(making({.instances = 0, .device = "cpu"}), fails_saying("instance"));
}

using BadCall = OnPath;
FASCICLE_TEST_ON(BadCall, every_path());

TEST_P(BadCall, BatchTooLargeForMemory) {
  const auto needs_bytes = testing::ThrowsMessage<Error>(testing::ContainsRegex("[0-9]{13,} bytes.* [0-9]{8,}"));
  EXPECT_THAT([] { (void)path().batch(mlp({1000, 1000}), {.instances = 100'000'000}); }, needs_bytes);
  EXPECT_THROW((void)path().batch(mlp({1000, 1000}), {.instances = std::size_t{1} << 62}), Error);
}

TEST_P(BadCall, WrongShapesLeaveTheBatchUsable) {
  Trial trial(path(), elman({7, 5, 2}), {.instances = 3});
  Batch& batch = trial.batch();
  std::vector<float> floats(1000);
  const auto array = [&](Shape shape) { return MutableView(floats.data(), shape); };

  EXPECT_THAT([&] { (void)batch.run(array({4, 6})); }, fails_saying("6", "7"));
  EXPECT_THAT([&] { (void)batch.run(array({15})); }, fails_saying("15", "7"));
  EXPECT_THAT([&] { (void)batch.run(array({9, 4, 7})); }, fails_saying("9", "3"));
  EXPECT_THAT([&] { batch.run(array({4, 7}), array({23})); }, fails_saying("outputs", "23"));
  EXPECT_THAT([&] { batch.step(array({9, 7}), array({3, 2})); }, fails_saying("9", "3"));
  EXPECT_THAT([&] { (void)batch.loss(array({4, 7}), array({5, 2})); }, fails_saying("targets", "4", "5"));
  EXPECT_THAT([&] { (void)batch.gradient(array({4, 7}), array({4, 9})); }, fails_saying("targets", "9", "2"));
  EXPECT_THAT([&] { batch.set_parameters(array({76})); }, fails_saying("76", "77"));
  EXPECT_THAT([&] { batch.set_state(0, array({4})); }, fails_saying("4", "5"));
  EXPECT_THAT([&] { batch.reset(std::vector<bool>(8)); }, fails_saying("8", "3"));
  EXPECT_THAT([&] { (void)batch.parameters(3); }, fails_saying("instance", "3"));
  EXPECT_THAT([&] { (void)batch.gradient(array({4, 7}), array({4, 2}), Loss::cross_entropy); },
              fails_saying("softmax", "sigmoid"));
  trial.expect_run();
}

}  // namespace
}  // namespace fascicle::test
