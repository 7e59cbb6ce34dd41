// A campaign's errors against those of the networks edited by hand, whether it runs all of the network or its tail.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "analysis/fault_runner.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/hand_edits.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

using analysis::FaultRunner;
using FaultKind = Fault::Kind;

Data rows_for(const Network& network) {
  constexpr std::size_t rows = 21;
  const Widths widths{network.input_count(), network.unsupervised ? 0 : network.output_count()};
  return {widths, uniform(rows * widths.inputs, 1), uniform(rows * widths.outputs, 2, 0)};
}

Network specimen_of(const Network& network) { return analysis::specimens({network}, {0}, 1)[0]; }

std::vector<Fault> link_faults(const Network& specimen, const Fault& like) {
  return analysis::as_stuck(analysis::of_kind(analysis::every_link(specimen), like, 1), specimen, 1);
}

void expect_same_error(float actual, float expected, const std::string& trial) {
  if (std::isfinite(expected)) {
    EXPECT_NEAR(actual, expected, 2e-5 * std::max(1.0F, expected)) << trial;
  } else {
    EXPECT_FALSE(std::isfinite(actual)) << trial;
  }
}

class Campaigns : public OnPath {
 protected:
  /// A processor's OpenCL would take long to compile a kernel for each batch.
  [[nodiscard]] static BatchOptions options() {
    return {.device = path().device, .schedule = path().cpu() || device()->gpu ? "auto" : "groups"};
  }

  /// Returns the share of the trials that a tail took.
  static double expect_both_ways_agree(const Network& network, const Fault& like) {
    const Network specimen = specimen_of(network);
    const Data data = rows_for(network);
    const std::vector<Fault> faults = link_faults(specimen, like);
    FaultRunner whole({specimen}, data, {.batch = options(), .whole_network = true});
    FaultRunner partial({specimen}, data, {.batch = options()});
    const std::vector<float> expected = whole.errors(faults);
    const std::vector<float> errors = partial.errors(faults);
    for (std::size_t i = 0; i < faults.size(); ++i) expect_same_error(errors[i], expected[i], to_string(faults[i]));
    EXPECT_EQ(whole.partial_trials(), 0);
    EXPECT_THAT(errors, testing::Contains(testing::Ne(partial.baseline())));
    return double(partial.partial_trials()) / double(faults.size());
  }
};
FASCICLE_TEST_ON(Campaigns, every_device());

TEST_P(Campaigns, GiveTheErrorsOfTheEditedNetworks) {
  const Network network = with_random_weights(shortcut({5, 4, 3}, {{"tanh", "softmax"}}));
  const Data data = rows_for(network);
  FaultRunner campaign({network}, data, {.batch = options(), .floats = 3000});  // in several chunks
  const auto check = [&](const std::vector<Fault>& faults, std::size_t each) {
    const std::vector<float> errors = campaign.errors(faults, each);
    ASSERT_EQ(errors.size() * each, faults.size());
    for (auto trial = faults.begin(); const float error : errors) {
      Batch edited(edited_by_hand(network, {trial, trial + std::ptrdiff_t(each)}), {.device = "reference"});
      expect_same_error(error, edited.loss(data.inputs, data.targets)[0], to_string(*trial));
      trial += std::ptrdiff_t(each);
    }
  };
  expect_same_error(campaign.baseline(), Batch(network, {.device = "reference"}).loss(data.inputs, data.targets)[0],
                    "");
  check(analysis::every_link(network), 1);
  EXPECT_EQ(campaign.partial_trials(), 5 * 4 + 9 * 3);
  check(analysis::of_kind(analysis::every_neuron(network), {.value = 0.5F}, 1), 1);
  check(analysis::draw_trials(analysis::every_link(network), 4, 50, 1), 4);
  EXPECT_THAT(campaign.path().device, testing::StartsWith(path().device));
}

TEST_P(Campaigns, TailsAgreeOnManySourcesAndEarlierFaults) {
  Network network = mlp({70, 5, 4, 2}, {{"relu", "sigmoid", "linear"}});
  network.input_scaling.assign(70, {.centre = 0.2F, .factor = 2});
  network.output_scaling.assign(2, {.centre = 1, .factor = 0.5F});
  network.faults = {{FaultKind::stuck, 3, 0, 2.0F},  {FaultKind::stuck, 72, 0, 0.4F}, {FaultKind::remove, 77},
                    {FaultKind::noise, 73, 5, 1.0F}, {FaultKind::add, 80, 2, 0.5F},   {FaultKind::remove, 4}};
  EXPECT_EQ(expect_both_ways_agree(network, {.kind = FaultKind::noise, .value = 1.0F}), 1);
}

// Bit 30 makes a weight below 1 huge, and one from 1 to 2 not finite.
TEST_P(Campaigns, TailsLeaveWhatTheyCannotAddToTheWholeNetwork) {
  Network network = with_random_weights(mlp({4, 3, 2}));
  weight_in(network, 1, 5) = 1;
  weight_in(network, 2, 6) = -1.5F;
  weight_in(network, 3, 7) = 1e20F;
  EXPECT_DOUBLE_EQ(expect_both_ways_agree(network, {.kind = FaultKind::flip, .value = 30.0F}), 15 / 18.0);
}

TEST_P(Campaigns, TakeAnyTopology) {
  if (!path().cpu() && !device()->gpu) GTEST_SKIP() << "a processor's OpenCL takes too long to compile these";
  const Fault removal{.kind = FaultKind::remove};
  const Window two{.size = {2, 2}};
  EXPECT_DOUBLE_EQ(expect_both_ways_agree(cnn({4, 4, 1}, {{two, 2}, {two, 0, Pool::max}}, {3}), removal), 1);
  const Window odd{.size = {3, 2}, .stride = {2, 1}, .padding = {1, 1}};
  const Network maps = cnn({5, 4, 2}, {{odd, 3}, {{.size = {3, 3}, .padding = {1, 1}}, 2}}, {3});
  EXPECT_EQ(expect_both_ways_agree(maps, {.kind = FaultKind::noise, .value = 1.0F}), 1);
  EXPECT_EQ(expect_both_ways_agree(autoencoder({4, 2}), removal), 1);
  EXPECT_EQ(expect_both_ways_agree(rbf({2, 3, 2}), removal), 0.5);
  for (const Network& network : {elman({2, 3, 1}), rbm(4, 3), kohonen(2, {2, 2}), with_random_weights(hopfield(5))}) {
    EXPECT_EQ(expect_both_ways_agree(network, removal), 0);
  }
  for (std::uint64_t seed = 1; seed <= (path().cpu() ? 12 : 2); ++seed) {
    const Network graph = random_graph({.seed = seed, .steps = false});
    expect_both_ways_agree(graph.with_parameters(random_parameters(graph, 1, seed)), {.value = 0.7F});
  }
}

TEST_P(Campaigns, JudgeAnEnsembleByItsMeanOutput) {
  const Model model{.network = mlp({2, 3, 1}), .instances = 3};
  const std::vector<Network> members = analysis::specimens(model, {0, 2}, 1);
  const Data data = rows_for(model.network);
  const std::vector<Fault> faults = analysis::every_neuron(model.network);
  const std::vector<float> errors = FaultRunner(members, data, {.batch = options()}).errors(faults);
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const std::vector<float> a = Batch(edited_by_hand(members[0], {faults[i]}), {.device = "cpu"}).run(data.inputs);
    const std::vector<float> b = Batch(edited_by_hand(members[1], {faults[i]}), {.device = "cpu"}).run(data.inputs);
    double squares = 0;
    for (std::size_t k = 0; k < a.size(); ++k) squares += std::pow((a[k] + b[k]) / 2 - data.targets[k], 2);
    expect_same_error(errors[i], float(squares / double(a.size())), to_string(faults[i]));
  }
}

TEST_P(Campaigns, RankTheMostCriticalFirst) {
  EXPECT_THAT(analysis::most_critical_first({0.1F, INFINITY, 0.3F, NAN, 0.1F, 0}, path().device),
              testing::ElementsAre(1, 3, 2, 0, 4, 5));
}

TEST(RandomTrials, HaveDifferentFaultsAndReachEverySite) {
  const std::vector<Fault> sites = analysis::every_neuron(mlp({4, 3, 2}));
  const std::vector<Fault> faults = analysis::draw_trials(sites, 3, 600, 1);
  std::vector<int> hits(sites.size());
  for (std::size_t i = 0; i < faults.size(); i += 3) {
    EXPECT_EQ((std::set{faults[i].neuron, faults[i + 1].neuron, faults[i + 2].neuron}.size()), 3);
  }
  for (const Fault& fault : faults) ++hits.at(fault.neuron - 1);
  EXPECT_THAT(hits, testing::Each(testing::AllOf(testing::Gt(150), testing::Lt(250))));
  EXPECT_EQ(faults, analysis::draw_trials(sites, 3, 600, 1));
  EXPECT_NE(faults, analysis::draw_trials(sites, 3, 600, 2));
  EXPECT_THAT([&] { std::ignore = analysis::draw_trials(sites, 10, 1, 1); }, fails_saying("10 faults", "from 9"));
}

}  // namespace
}  // namespace fascicle::test
