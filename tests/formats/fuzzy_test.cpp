// Fuzzy systems on every path: public ones against fuzzylite's results, and random ones against plain float64.
#include "fascicle/fuzzy.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "tests/formats/scratch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/fuzzy_systems.hpp"
#include "tests/support/paths.hpp"

namespace fascicle::test {
namespace {

constexpr double float32_bound = 1e-5;  // of an output's scale

bool agrees(double actual, double expected, double tolerance) {
  return std::isnan(expected) ? std::isnan(actual) : std::abs(actual - expected) <= tolerance;
}

double scale_of(const FuzzySystem& system, std::size_t output, const std::vector<double>& results) {
  const FuzzyVariable& variable = system.outputs[output];
  if (!system.sugeno())
    return std::max({std::abs(variable.low), std::abs(variable.high), variable.high - variable.low});
  double largest = 0;
  for (std::size_t i = output; i < results.size(); i += system.outputs.size())
    largest = std::fmax(largest, std::abs(results[i]));
  return largest;
}

// Not through the reader under test.
std::pair<std::vector<float>, std::vector<double>> stored_rows(std::filesystem::path file, const FuzzySystem& system) {
  std::istringstream text(read_file(file.replace_extension(".fld")));
  std::string word;
  std::getline(text, word);
  std::vector<float> inputs;
  std::vector<double> outputs;
  for (std::size_t i = 0; text >> word; ++i) {
    const bool input = i % (system.inputs.size() + system.outputs.size()) < system.inputs.size();
    input ? inputs.push_back(std::stof(word)) : outputs.push_back(std::stod(word));
  }
  return {inputs, outputs};
}

void expect_stored_results(const std::filesystem::path& clean, Batch batch, View given = {}) {
  const FuzzySystem system = read_fis(clean);
  const auto [inputs, expected] = stored_rows(clean, system);
  const std::vector<float> actual = batch.run(given.data != nullptr ? given : View(inputs));
  ASSERT_EQ(actual.size(), expected.size());
  ASSERT_GE(actual.size(), 10);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double scale = scale_of(system, i % system.outputs.size(), expected);
    ASSERT_PRED3(agrees, actual[i], expected[i], float32_bound * scale) << "row " << i / system.outputs.size() + 1;
  }
}

class Fuzzy : public OnPath {
 protected:
  void SetUp() override {
    OnPath::SetUp();
    if (IsSkipped() || !path().fused() || device()->gpu) return;
    GTEST_SKIP() << "a fused kernel for each system takes too long to compile without a GPU";
  }
};

std::vector<TestPath> fuzzy_paths() {
  std::vector<TestPath> paths = every_path();
  paths.push_back({"reference", "auto"});
  return paths;
}
FASCICLE_TEST_ON(Fuzzy, fuzzy_paths());

TEST_P(Fuzzy, PublicSystemsGiveTheResultsOfFuzzylite) {
  FASCICLE_NEEDS_TEST_DATA();
  std::size_t systems = 0;
  for (const auto& entry : std::filesystem::directory_iterator(test_data() / "data" / "fis")) {
    if (entry.path().extension() != ".fis") continue;
    SCOPED_TRACE(entry.path());
    expect_stored_results(entry.path(), path().batch(read_model(entry.path()).network, {}));
    ++systems;
  }
  EXPECT_GE(systems, 22);
}

FuzzySystem tipper() {
  return {
      .inputs = {{"service",
                  0,
                  10,
                  {{"poor", "gaussmf", {1.5, 0}}, {"good", "gaussmf", {1.5, 5}}, {"excellent", "gaussmf", {1.5, 10}}}},
                 {"food", 0, 10, {{"rancid", "trapmf", {0, 0, 1, 3}}, {"delicious", "trapmf", {7, 9, 10, 10}}}}},
      .outputs =
          {{"tip",
            0,
            30,
            {{"cheap", "trimf", {0, 5, 10}}, {"average", "trimf", {10, 15, 20}}, {"generous", "trimf", {20, 25, 30}}}}},
      .rules = {{{1, 1}, {1}, 1, true}, {{2, 0}, {2}}, {{3, 2}, {3}, 1, true}}};
}

TEST_P(Fuzzy, TheTipperGivesThePublishedValues) {
  const auto tips = [](const char* defuzzifier, FuzzyOptions options = {}) {
    FuzzySystem system = tipper();
    system.defuzzifier = defuzzifier;
    return path().batch(fuzzy(system, options), {}).run(std::vector<float>{2, 1, 4, 5, 7, 8});
  };
  const auto are = [](const std::vector<float>& values) {
    return testing::Pointwise(testing::FloatNear(1e-4F), values);
  };
  EXPECT_THAT(tips("centroid", {.matlab = true}), are({7.0169, 14.4585, 20.3414}));
  EXPECT_THAT(tips("centroid"), are({7.015211, 14.447906, 20.346600}));
  EXPECT_THAT(tips("bisector"), are({5.701010, 14.694075, 21.600532}));
  EXPECT_THAT(tips("som"), are({4.95, 14.25, 22.65}));
  EXPECT_THAT(tips("mom"), are({4.95, 15, 25.05}));
  EXPECT_THAT(tips("lom"), are({4.95, 15.75, 27.45}));
}

/// A value may miss the bound only where rounding moves the plain result as far. Returns how many did.
std::size_t expect_plain_results(const TestPath& path, std::uint32_t seed, std::size_t rows) {
  const FuzzySystem system = random_fuzzy_system(seed);
  const FuzzyOptions options{.resolution = seed % 5 == 0 ? 0 : 17 + seed % 23, .matlab = seed % 11 < 3};
  const std::vector<float> inputs = random_fuzzy_inputs(system, rows, seed);
  const auto row_at = [&](std::size_t row) {
    return std::span(inputs).subspan(row * system.inputs.size(), system.inputs.size());
  };
  std::vector<double> expected;
  for (std::size_t row = 0; row < rows; ++row)
    std::ranges::copy(infer(system, options, row_at(row)), std::back_inserter(expected));
  const std::vector<float> actual = path.batch(fuzzy(system, options), {}).run(inputs);
  std::size_t matched = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::size_t output = i % system.outputs.size();
    const double tolerance = float32_bound * scale_of(system, output, expected);
    bool explained = agrees(actual.at(i), expected[i], tolerance);
    matched += explained ? 1 : 0;
    for (std::uint32_t noise = 1; noise < 100 && !explained; ++noise) {
      const double shaken = infer(system, options, row_at(i / system.outputs.size()), noise)[output];
      explained =
          agrees(actual[i], shaken, tolerance) || std::abs(shaken - expected[i]) >= std::abs(actual[i] - expected[i]);
    }
    EXPECT_TRUE(explained) << "seed " << seed << ", value " << i << ": " << actual[i] << " for " << expected[i];
  }
  return expected.size() - matched;
}

TEST_P(Fuzzy, RandomSystemsMatchPlainInference) {
  const std::size_t rows = 37;
  const std::uint32_t systems = path().cpu()     ? 210
                                : path().fused() ? 14
                                                 : 42;  // each fused kernel takes a second to compile
  std::size_t moved = 0;
  for (std::uint32_t seed = 1; seed <= systems; ++seed) moved += expect_plain_results(path(), seed, rows);
  EXPECT_LE(moved, systems * rows / 200);
}

TEST(FuzzySystems, TheCentroidKeepsItsDigitsAtManyPoints) {
  const Network network = fuzzy(tipper(), {.resolution = 50000});
  const std::vector<float> rows{2, 1, 4, 5, 7, 8, 9.5, 3};
  EXPECT_THAT(Batch(network, {.device = "cpu"}).run(rows),
              testing::Pointwise(testing::FloatNear(30 * 1e-5F), Batch(network, {.device = "reference"}).run(rows)));
}

TEST(FuzzySystems, OneRowGivesWhatManyDo) {
  for (std::uint32_t seed = 1; seed <= 42; ++seed) EXPECT_EQ(expect_plain_results({"cpu"}, seed, 1), 0) << seed;
}

TEST(FuzzySystems, TheSamplePointsAreOneDenseBlock) {
  for (std::uint32_t seed = 1; seed <= 100; ++seed) {
    const Network network = fuzzy(random_fuzzy_system(seed));
    std::size_t wanted = 0;
    for (const Links& entry : network.links) wanted += entry.to.starts_with("samples") ? entry.weights.size() : 0;
    std::size_t dense = 0;
    for (const LinkGroup& group : plan(network).groups) dense += group.dense_links;
    EXPECT_GE(dense, wanted) << seed;
  }
}

TEST(FuzzySystems, AnOutputThatNoRuleNamesIsNanOrTheMiddle) {
  FuzzySystem system = tipper();
  system.rules.clear();
  const std::vector<float> row{1, 2};
  EXPECT_THAT(run_on_cpu({fuzzy(system)}, row), testing::ElementsAre(testing::IsNan()));
  EXPECT_THAT(run_on_cpu({fuzzy(system, {.matlab = true})}, row), testing::ElementsAre(15));
}

TEST(FuzzySystems, AVerticalSideReachesAsFarAsTheTolerance) {
  const FuzzySystem system{.inputs = {{"x", 0, 1, {{"point", "trimf", {0.1, 0.1, 0.1}}}}},
                           .outputs = {{"y", 0, 0, {{"seven", "constant", {7}}}}},
                           .rules = {{{1}, {1}}},
                           .defuzzifier = "wtsum"};
  EXPECT_THAT(run_on_cpu({fuzzy(system)}, std::vector{0.099998F, 0.0999995F, 0.1F, 0.1000005F, 0.100002F}),
              testing::ElementsAre(testing::IsNan(), 7, 7, 7, testing::IsNan()));
}

TEST(FuzzySystems, AWrongPartIsNamed) {
  const auto changed = [](void (*change)(FuzzySystem&), FuzzyOptions options = {}) {
    return [=] {
      FuzzySystem system = tipper();
      change(system);
      std::ignore = fuzzy(system, options);
    };
  };
  EXPECT_THAT(changed([](FuzzySystem& s) { s.rules[1].inputs = {1, -3}; }), fails_saying("rule 2", "-3", "food"));
  EXPECT_THAT(changed([](FuzzySystem& s) { s.rules[2].outputs = {}; }), fails_saying("rule 3", "each output"));
  EXPECT_THAT(changed([](FuzzySystem& s) { s.inputs[1].sets[0].parameters = {1}; }), fails_saying("input 2", "trapmf"));
  EXPECT_THAT(changed([](FuzzySystem& s) { s.defuzzifier = "wtsum"; }), fails_saying("output 1", "Sugeno", "trimf"));
  EXPECT_THAT(changed([](FuzzySystem& s) { s.outputs.clear(); }), fails_saying("an output"));
  EXPECT_THAT(changed([](FuzzySystem&) {}, {.resolution = 1, .matlab = true}), fails_saying("resolution", "from 2"));
  EXPECT_THAT(changed([](FuzzySystem&) {}, {.resolution = SIZE_MAX}), fails_saying("resolution"));
}

TEST(FuzzySystems, OddFilesDoWhatIsExpected) {
  FASCICLE_NEEDS_TEST_DATA();
  const std::filesystem::path folder = test_data() / "cases" / "fis-odd";
  std::istringstream lines(read_file(folder / "EXPECT.tsv"));
  std::size_t cases = 0;
  for (std::string name, prediction, word; lines >> name >> prediction >> word; ++cases) {
    SCOPED_TRACE(name);
    const std::filesystem::path clean = folder / (prediction == "refuse" ? "clean.fis" : word);
    const auto run = [&] {
      const bool odd_data = name.ends_with(".fld");
      Batch batch = load((odd_data ? clean : folder / name).string(), {.device = "cpu"});
      const Data data = DataReader(odd_data ? folder / name : std::filesystem::path(clean).replace_extension(".fld"),
                                   {.inputs_only = true, .widths = {batch.network().input_count()}})
                            .read();
      expect_stored_results(clean, std::move(batch), data.input_view());
    };
    if (prediction == "refuse") {
      EXPECT_THAT(run, fails_saying(word, name, ", line "));
    } else {
      run();
    }
  }
  EXPECT_GE(cases, 22);
}

}  // namespace
}  // namespace fascicle::test
