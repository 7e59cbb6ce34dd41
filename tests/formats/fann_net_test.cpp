#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

using testing::HasSubstr;
using FannNet = InScratchFolder;

// The real library, opened at run time because it is optional.
class Fann {
 public:
  [[nodiscard]] bool found() const { return library_ != nullptr; }

  [[nodiscard]] std::vector<float> run(const std::string& file, std::vector<float> inputs) const {
    void* const net = call<void*>("fann_create_from_file", file.c_str());
    if (net == nullptr) return {};
    const bool scaled = read_file(file).find("scale_included=1") != std::string::npos;
    std::vector<float> outputs;
    for (std::size_t i = 0; i < inputs.size(); i += call<unsigned>("fann_get_num_input", net)) {
      if (scaled) call<void>("fann_scale_input", net, &inputs[i]);
      auto* const row = call<float*>("fann_run", net, &inputs[i]);
      if (scaled) call<void>("fann_descale_output", net, row);
      outputs.insert(outputs.end(), row, row + call<unsigned>("fann_get_num_output", net));
    }
    call<void>("fann_destroy", net);
    return outputs;
  }

 private:
  template <typename Result, typename... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library_, name))(arguments...);
  }

  void* library_ = dlopen("libfloatfann.so.2", RTLD_NOW);
};

Network weighted(const Network& network, float size = 1) {
  return network.with_parameters(uniform(network.parameter_count(), 5, -size, size));
}

// A random graph, less what FANN cannot hold.
Network graph_for_fann(std::uint64_t seed) {
  const std::set<std::string> lacking{"softmax",   "leaky_relu", "swish",  "trapezoid", "pi",
                                      "gaussian2", "bell",       "cutoff", "inverse"};
  Network network = random_graph({.seed = seed, .steps = false});
  for (Scale& scale : network.input_scaling) scale.log = false;
  for (Neurons& group : network.neurons) {
    group.gather = Gather::sum;
    for (Activation& activation : group.activation) {
      if (lacking.contains(activation.kind)) activation = "tanh";
      if (activation.kind == "ramp") activation.parameters.erase("limit");
    }
  }
  return network.with_parameters(random_parameters(network, 1, seed));
}

std::vector<Network> networks_for_fann() {
  std::vector<Network> networks{weighted(mlp({4, 5, 3, 2})), weighted(shortcut({4, 5, 3, 2}))};
  for (const Activation& activation : std::vector<Activation>{"relu",
                                                              {"relu", {{"limit", 0.5}}},
                                                              {"sigmoid", {{"slope", -100}}},
                                                              {"tanh", {{"limit", 0.3F}}},
                                                              {"tanh", {{"slope", 0}}},
                                                              {"step", {{"low", -2}, {"high", 3}}},
                                                              {"step", {{"low", 4}, {"high", 4}}},
                                                              {"ramp", {{"from", 0.1F}, {"to", 0.4F}}}}) {
    networks.push_back(weighted(mlp({3, 6, 2}, {{activation}, activation})));
  }
  networks.push_back(weighted(mlp({3, 1}, {.output_activation = "linear"}), 5000));  // far past FANN's usual clamp
  networks.push_back(weighted(mlp({2, 2})));
  networks.back().input_scaling = {{0.5, 0, 0}, {0.25, 3, 1}};
  networks.back().output_scaling = {{1000, 0.01F, 0.5}, {}};
  for (std::uint64_t seed = 1; seed <= 12; ++seed) networks.push_back(graph_for_fann(seed));
  return networks;
}

template <typename Run>
void expect_agreement(const std::vector<Network>& networks, Run run) {
  for (std::size_t i = 0; i < networks.size(); ++i) {
    const std::vector<float> inputs = uniform(20 * networks[i].input_count(), i);
    write_model("written.net", {networks[i]});
    EXPECT_TRUE(near(run(inputs), widened(load({networks[i]}, {.device = "reference"}).run(inputs))))
        << "network " << i;
  }
}

TEST_F(FannNet, WhatIsWrittenReadsBack) {
  expect_agreement(networks_for_fann(),
                   [](const auto& inputs) { return run_on_cpu(read_model("written.net"), inputs); });
}

TEST_F(FannNet, RealFannAgreesWithUs) {
  const Fann fann;
  if (!fann.found()) GTEST_SKIP() << "FANN is not installed";
  expect_agreement(networks_for_fann(), [&](const auto& inputs) { return fann.run("written.net", inputs); });
}

TEST_F(FannNet, RealFannReadsItsOwnNetworksFromUs) {
  FASCICLE_NEEDS_TEST_DATA();
  const Fann fann;
  if (!fann.found()) GTEST_SKIP() << "FANN is not installed";
  for (const auto& entry : std::filesystem::directory_iterator(test_data() / "cases/fann")) {
    std::filesystem::path file = entry.path();
    if (file.extension() != ".net") continue;
    write_model("written.net", read_model(file));
    const std::vector<float> inputs = all_numbers(file.replace_extension(".in.csv")).inputs;
    EXPECT_TRUE(near(fann.run("written.net", inputs), widened(fann.run(entry.path(), inputs)), 1e-5)) << entry.path();
  }
}

TEST_F(FannNet, LayeredNetworksStayWhatTheyWere) {
  for (const Network& network :
       {weighted(mlp({4, 5, 2}, {{"tanh"}, "linear"})), weighted(shortcut({4, 5, 2}, {{"tanh"}, "tanh"}))}) {
    write_model("written.net", {network});
    EXPECT_THAT(read_file("written.net"), HasSubstr("connection_rate=1.0"));
    const Network back = read_model("written.net").network;
    EXPECT_THAT(back.links, testing::UnorderedElementsAreArray(network.links));
    EXPECT_EQ(back.neurons[1], network.neurons[1]);
    EXPECT_EQ(back.neurons[2], network.neurons[2]);
  }
}

TEST_F(FannNet, WhatItCannotHoldIsRefused) {
  const auto writing = [](const Network& network) { return [=] { write_model("written.net", {network}); }; };
  Network logged = mlp({1, 1});
  logged.input_scaling = {{.log = true}};
  EXPECT_THAT(writing(elman({2, 3, 1})), fails_saying("written.net", "delay", "\"hidden\""));
  EXPECT_THAT(writing(rbf({2, 3, 1})), fails_saying("only sums"));
  EXPECT_THAT(writing(cnn({3, 3, 1}, {{{{2, 2}}, 2}}, {1})), fails_saying("convolutions", "\"convolution1\""));
  EXPECT_THAT(writing(kohonen(2, {1, 3})), fails_saying("pooling"));
  EXPECT_THAT(writing(rbm(3, 2)), fails_saying("shared weights"));
  EXPECT_THAT(writing(hopfield(3)), fails_saying("settle"));
  Network damaged = mlp({1, 1});
  damaged.input_scaling = {{.clamps = true}};
  EXPECT_THAT(writing(damaged), fails_saying("clamp"));
  damaged.faults = {{Fault::Kind::remove, 1}};
  EXPECT_THAT(writing(damaged), fails_saying("faults"));
  EXPECT_THAT(writing(mlp({2, 3}, {.output_activation = "softmax"})), fails_saying("softmax"));
  EXPECT_THAT(writing(logged), fails_saying("logarithmic"));
  EXPECT_THAT([] { write_model("written.net", {mlp({1, 1}), {NAN, 0}}); }, fails_saying("diverged"));
  EXPECT_TRUE(files_here().empty());
}

const std::string tiny = R"(FANN_FLO_2.1
num_layers=2
connection_rate=1
network_type=0
layer_sizes=3 2
neurons (num_inputs, activation_function, activation_steepness)=(0, 0, 0) (0, 0, 0) (0, 0, 0) (3, 0, 0.5) (0, 0, 0)
connections (connected_to_neuron, weight)=(1, 2) (0, 20) (2, 200)
)";

float output_of(const std::string& text, const std::vector<float>& inputs) {
  return run_on_cpu(read_model(write_file("tiny.net", text)), inputs).at(0);
}

TEST_F(FannNet, ReadsAsFannRuns) {
  EXPECT_EQ(output_of(tiny, {1, 0}), 101);  // by position
  EXPECT_EQ(output_of(replaced(tiny, "rate=1", "rate=0,9"), {1, 0}), 110);
  std::string old_mac = tiny;
  std::ranges::replace(old_mac, '\n', '\r');
  EXPECT_EQ(output_of(old_mac, {1, 0}), 101);
  EXPECT_EQ(output_of(tiny, {1000, 0}), 300);  // the clamp
  EXPECT_EQ(output_of(replaced(tiny, "(1, 2) (0, 20)", "(1,2,5)\t( 0 , 20 )"), {1, 0}), 101.25);
  EXPECT_EQ(output_of(replaced(tiny, "(3, 0, 0.5)", "(3, 19, 0.5)"), {-200, 0}), -1);
}

TEST_F(FannNet, CountsAndSourcesAreChecked) {
  const auto reading_with = [](const char* old_part, const char* new_part) {
    return [=] { output_of(replaced(tiny, old_part, new_part), {0, 0}); };
  };
  EXPECT_THAT(reading_with("sizes=3 2", "sizes=3000000000 2"),
              fails_saying("line 6", "neurons", "3000000002", "has 5"));
  EXPECT_THAT(reading_with("(3, 0,", "(4000000000, 0,"), fails_saying("line 7", "connections", "4000000000"));
  EXPECT_THAT(reading_with("layers=2", "layers=3"), fails_saying("line 5", "layer_sizes"));
  EXPECT_THAT(reading_with("(2, 200)", "(3, 200)"), fails_saying("line 7", "from neuron 3"));
  EXPECT_THAT(reading_with("(2, 200)", "(2, 200"), fails_saying("line 7", "\"(2, 200\""));
  EXPECT_THAT(reading_with("0.5", "-1"), fails_saying("steepness"));
  EXPECT_THAT(reading_with("network_type=0\n", ""), fails_saying("network_type", "missing"));
}

}  // namespace
}  // namespace fascicle::test
