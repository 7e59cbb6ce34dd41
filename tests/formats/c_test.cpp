// Networks that are written as C, compiled, and held against the reference.
#include <dlfcn.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/fuzzy_systems.hpp"
#include "tests/support/random_formulas.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/random_maps.hpp"
#include "tests/support/samples.hpp"

namespace fascicle::test {
namespace {

class CSource : public InScratchFolder {
 protected:
  void SetUp() override {
    if (std::system("command -v cc c++ >/dev/null") != 0) GTEST_SKIP() << "there is no C compiler";
  }
  void TearDown() override {
    if (library_ != nullptr) dlclose(library_);
  }

  /// Writes the last of three instances, and notes what the reference makes of some rows.
  void add_case(const Network& network, std::vector<float> inputs = {}, bool keeps_weights = false) {
    const std::size_t seed = cases_.size() + 1;
    const std::vector<float> parameters = random_parameters(network, 3, seed);
    Batch batch(network, {.instances = 3, .device = "reference", .parameters = keeps_weights ? View() : parameters});
    batch.set_best(2);
    const std::string name = fmt::format("net{}", seed);
    batch.save(name + ".c");
    if (inputs.empty()) inputs = uniform(9 * network.input_count(), seed);
    cases_.push_back({name, inputs, widened(row(batch.run(inputs), 2, 3))});
    // The state starts dirty, and the first round leaves it so.
    caller_ += fmt::format(R"(
#define NET{0}_DECLARATIONS_ONLY
#include "net{0}.c"
void net{0}(const float* inputs, int count, float* outputs) {{
  net{0}_state state;
  memset(&state, 0x7F, sizeof state);
  for (int round = 0; round < 2; ++round) {{
    net{0}_reset(&state);
    for (int i = 0; i < count / NET{0}_INPUTS; ++i)
      net{0}_run(&state, inputs + i * NET{0}_INPUTS, outputs + i * NET{0}_OUTPUTS);
  }}
}})",
                           seed);
  }

  /// Compiles all files here as C99 into one library, and also as C++.
  void build(const std::string& caller) {
    std::string as_cpp = "#include <math.h>\n";
    for (int i = 0; const std::string& file : files_here()) {
      if (file.ends_with(".c")) as_cpp += fmt::format("namespace n{} {{\n#include \"{}\"\n}}\n", i++, file);
    }
    write_file("all.cpp", as_cpp);
    write_file("caller.c", "#include <string.h>\n" + caller + "\n");
    const std::string command =
        fmt::format("cc -std=c99 {0} -shared -fPIC *.c -o all.so -lm && c++ -std=c++11 {0} -fsyntax-only all.cpp",
                    "-Wall -Wextra -pedantic -Wconversion -Wdouble-promotion -Wshadow -Werror");
    ASSERT_EQ(std::system(command.c_str()), 0);
    library_ = dlopen("./all.so", RTLD_NOW);
    ASSERT_NE(library_, nullptr) << dlerror();
  }

  template <typename Type>
  Type* symbol(const std::string& name) const {
    return reinterpret_cast<Type*>(dlsym(library_, name.c_str()));
  }

  void expect_the_references_results() {
    ASSERT_NO_FATAL_FAILURE(build(caller_));
    for (auto& [name, inputs, expected] : cases_) {
      std::vector<float> outputs(expected.size());
      symbol<void(const float*, int, float*)>(name)(inputs.data(), int(inputs.size()), outputs.data());
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (std::isnan(expected[i]) && std::isnan(outputs[i])) expected[i] = outputs[i] = 0;  // no fuzzy rule fired
      }
      EXPECT_TRUE(near(outputs, expected)) << name;
    }
  }

 private:
  struct Case {
    std::string name;
    std::vector<float> inputs;
    std::vector<double> expected;
  };
  std::vector<Case> cases_;
  std::string caller_;
  void* library_ = nullptr;
};

TEST_F(CSource, RandomGraphs) {
  for (std::uint64_t seed = 1; seed <= 12; ++seed) add_case(random_graph({.seed = seed, .delays = seed % 4 < 2}));
  expect_the_references_results();
}

TEST_F(CSource, Formulas) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed)
    add_case(random_formula_network(seed, {.delays = seed % 2 == 0, .draws = false}));
  for (const Network& network : {gru({3, 5, 2}), lstm({3, 5, 2}), mlp({3, 20, 2}, {.normalise = true})})
    add_case(network);
  Network odd = mlp({2, 2});
  odd.neurons[1] = {
      .name = "output", .size = 2, .formula = "'*/ #error'\nmax(-1 / 0, potential) if input < 9 else sqrt(-1)  # */ ?"};
  add_case(odd);
  expect_the_references_results();
  EXPECT_THAT(read_file("net12.c"), testing::Not(testing::HasSubstr("#error")));
  odd.neurons[1].formula = "gauss(0, 1)";
  EXPECT_THAT([&] { Batch(odd, {.device = "cpu"}).save("noisy.c"); }, fails_saying("random"));
}

TEST_F(CSource, WindowsAndPools) {
  for (std::uint64_t seed = 1; seed <= 12; ++seed) add_case(random_maps(seed, seed % 3 == 0));
  add_case(cnn({8, 8, 2}, {{{{3, 3}}, 4}, {{{2, 2}, {2, 2}}, 0, Pool::max}}, {5, 3}));
  expect_the_references_results();
}

TEST_F(CSource, FuzzySystems) {
  for (std::uint32_t seed = 1; seed <= 14; ++seed) {
    const FuzzySystem system = random_fuzzy_system(seed);
    add_case(fuzzy(system, {.resolution = 23}), random_fuzzy_inputs(system, 9, seed), true);
  }
  expect_the_references_results();
}

TEST_F(CSource, TopologiesAndSharedWeights) {
  for (const Network& network : {shortcut({20, 30, 9, 2}), rbf({2, 20, 1}), elman({8, 32, 4}), rbm(7, 3), rbm(1, 4),
                                 autoencoder({6, 6, 9}, {}, true), kohonen(3, {4, 5}), hopfield(12)}) {
    add_case(network);
  }
  Network shared = mlp({4, 4, 4, 4, 4});
  shared.links[1].pairs = {{{3, 0}, {0, 1}, {2, 1}, {0, 3}, {3, 0}}};
  shared.links[2].shares = 0;
  shared.links[3].shares = 1;
  shared.links[3].pairs = {{{0, 3}, {1, 0}, {1, 2}, {3, 0}, {0, 3}}};
  add_case(shared);
  add_case({.neurons = {{"x", 2}, {.name = "y", .size = 1, .bias = false}}, .inputs = {"x"}, .outputs = {"y", "x"}});
  expect_the_references_results();
}

TEST_F(CSource, FaultsOfItsOwnInstance) {
  using enum Fault::Kind;
  Network network = mlp({3, 4, 2}, {.output_activation = "softmax"});
  network.faults = {{stuck, 1, 0, 0.3F}, {remove, 5, 0, {}, 2}, {stuck, 6, 0, 9.0F, 1}, {stuck, 8, 0, 0.25F},
                    {stuck, 4, 2, 2.0F}, {flip, 7, 3, 31.0F},   {noise, 9, 7, 0.5F},    {add, 4, 9}};
  add_case(network);
  network = hopfield(9);
  network.neurons[0].bias = true;
  network.faults = {{stuck, 2, 0, -1.0F}};
  add_case(network);
  expect_the_references_results();
}

TEST_F(CSource, WeightsAreExact) {
  std::vector<float> weights = uniform(200, 1);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = std::ldexp(weights[i], int(i) - 100);
  weights.insert(weights.end(), {1, 16777216, 1e10F, 1e20F, 3.4028235e38F, 1.1754944e-38F});
  write_model("exact.c", {{.neurons = {{"x", 1}, {.name = "y", .size = weights.size(), .bias = false}},
                           .links = {{.from = "x", .to = "y", .weights = weights}},
                           .inputs = {"x"},
                           .outputs = {"y"}}});
  ASSERT_NO_FATAL_FAILURE(build("int unused;"));
  std::vector<float> state(weights.size() + 4);
  std::vector<float> outputs(weights.size());
  const float one = 1;
  symbol<void(void*, const float*, float*)>("exact_run")(state.data(), &one, outputs.data());
  EXPECT_TRUE(same_bits(outputs, weights));
}

TEST_F(CSource, NamesStayText) {
  const std::vector<std::string> names{"*/ \"a\" /* \\", "b?\?/\n#error\r", "größe 1%{}"};
  Network network{.neurons = {{names[0], 3}, {names[1], 3}},
                  .links = {{names[0], names[1]}},
                  .inputs = {names[0]},
                  .outputs = {names[1]},
                  .columns = {names, {names[1]}, names}};
  write_model("2nd best--é.c", {network});
  ASSERT_NO_FATAL_FAILURE(build("int unused;"));
  for (const std::string list : {"input", "class"}) {
    const auto* const texts = symbol<const char*>("model_2nd_best_" + list + "_names");
    EXPECT_EQ(std::vector<std::string>(texts, texts + 3), names);
  }
  EXPECT_EQ(symbol<int(const float*)>("model_2nd_best_class")(std::array{0.1F, 0.7F, 0.7F}.data()), 1);
}

// A caller of the first version's file builds with today's too.
TEST_F(CSource, TheInterfaceStays) {
  write_file("model-1.c", stored_sample("model-1.c"));
  write_model("today.c", read_model(write_file("model.json", stored_sample("model-1.json"))));
  ASSERT_NO_FATAL_FAILURE(build(R"(
#define MODEL_1_DECLARATIONS_ONLY
#include "model-1.c"
#define TODAY_DECLARATIONS_ONLY
#include "today.c"
#define ASK(name, NAME)                                                                            \
  float ask_##name(void) {                                                                         \
    name##_state state;                                                                            \
    float inputs[NAME##_INPUTS] = {11, 0.25F}, outputs[NAME##_OUTPUTS];                            \
    name##_reset(&state);                                                                          \
    name##_run(&state, inputs, outputs);                                                           \
    return NAME##_FORMAT == 1 && NAME##_CLASSES == 2 && !strcmp(name##_input_names[1], "height") && \
           !strcmp(name##_target_names[0], "kind") &&                                              \
           !strcmp(name##_class_names[name##_class(outputs)], "pear") ? outputs[0] : -1;           \
  }
ASK(model_1, MODEL_1)
ASK(today, TODAY))"));
  const float expected = load("model.json", {.device = "reference"}).run(std::vector{11.0F, 0.25F}).at(0);
  EXPECT_NEAR(symbol<float()>("ask_model_1")(), expected, 1e-6);
  EXPECT_NEAR(symbol<float()>("ask_today")(), expected, 1e-6);
}

TEST_F(CSource, RawRowsAreEncodedAsTheReaderEncodesThem) {
  const Model model = read_model(write_file("model.json", stored_sample("encodings-2.json")));
  write_file("encodings-2.c", stored_sample("encodings-2.c"));
  write_model("today.c", model);
  ASSERT_NO_FATAL_FAILURE(build(R"(
#define TODAY_DECLARATIONS_ONLY
#include "today.c"
typedef char version_and_columns[TODAY_FORMAT == 2 && TODAY_COLUMNS == 3 && TODAY_INPUTS == 7 ? 1 : -1];)"));
  const std::vector<std::array<const char*, 3>> rows{
      {"3", "clay", "false"}, {" -1.25e2 ", " Sandy LOAM ", "TRUE"}, {"n/a", "7.0", "?"},
      {".1", "null", "0.5"},  {"+123456.789", "sandy", ""},          {"1e-3", "70", "1"}};
  std::string text;
  for (const auto& cells : rows) text += fmt::format("{}\n", fmt::join(cells, ","));
  const Data data =
      DataReader(write_file("d.csv", text), {.inputs_only = true, .columns = model.network.columns}).read();
  const std::vector<float> expected = run_on_cpu(model, data.input_view());
  for (const std::string name : {"encodings_2", "today"}) {
    const auto encode = symbol<int(const char* const*, float*)>(name + "_encode");
    std::vector<float> inputs(data.inputs.size());
    std::vector<float> outputs(rows.size());
    std::array<float, 64> state{};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      EXPECT_EQ(encode(rows[i].data(), &inputs[7 * i]), i >= 4 ? 1 : 0);
      symbol<int(void*, const char* const*, float*)>(name + "_run_row")(state.data(), rows[i].data(), &outputs[i]);
    }
    EXPECT_EQ(inputs, data.inputs);
    EXPECT_TRUE(near(outputs, widened(expected)));
    EXPECT_EQ(encode(std::array<const char*, 3>{}.data(), inputs.data()), 0);
    inputs.resize(7);
    EXPECT_THAT(inputs, testing::ElementsAre(2.5, 1, 0, 0, 0, 1, 1));
    for (const char* bad : {"many", "1,5", "1e", "1e39", ".", "1 2"}) {
      EXPECT_EQ(encode(std::array{bad, "clay", "1"}.data(), inputs.data()), -1) << bad;
    }
  }
}

TEST_F(CSource, HasOnlyWhatItUses) {
  write_model("small.c", {mlp({2, 3, 1}, {.activation = {"relu"}})});
  EXPECT_THAT(read_file("small.c"),
              testing::AllOf(testing::HasSubstr("relu_at"), testing::Not(testing::HasSubstr("expf")),
                             testing::Not(testing::HasSubstr("Column"))));
  Network convolution = cnn({500, 500, 1}, {{{{3, 3}}, 2}}, {});
  write_model("wide.c", {convolution});
  EXPECT_LT(read_file("wide.c").size(), 20000);

  const Network network = mlp({1, 1});
  EXPECT_THAT([&] { write_model("lost.c", {network, {NAN, 0}}); }, fails_saying("lost.c", "diverged"));
}

}  // namespace
}  // namespace fascicle::test
