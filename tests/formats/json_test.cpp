#include <gmock/gmock.h>

#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/random_maps.hpp"

namespace fascicle::test {
namespace {

using NetworkJson = InScratchFolder;

const std::string example = R"({
  "fascicle": 1,
  "neurons": [
    {"name": "x", "size": 2},
    {"name": "h", "size": 3, "activation": "tanh", "bias": [0.1, 0, -0.2]},
    {"name": "y", "size": 1, "activation": {"kind": "sigmoid", "slope": 2}, "bias": false}
  ],
  "links": [
    {"from": "x", "to": "h", "weights": [[1, 2], [3, 4], [5, 6]]},
    {"from": "h", "to": "h", "delay": 1},
    {"from": "h", "to": "y", "pairs": [[0, 0], [2, 0]], "weights": [0.5, -1]}
  ],
  "inputs": ["x"],
  "outputs": ["y"]
})";

Network read(const std::string& text) { return read_model(write_file("net.json", text)).network; }

auto reading_with(const char* old_part, const std::string& new_part) {
  return [=] { read(replaced(example, old_part, new_part)); };
}

TEST_F(NetworkJson, HasTheWordsOfNetwork) {
  const Network expected{
      .neurons = {{"x", 2},
                  {.name = "h", .size = 3, .activation = {"tanh"}, .biases = {0.1F, 0, -0.2F}},
                  {.name = "y", .size = 1, .activation = {{"sigmoid", {{"slope", 2}}}}, .bias = false}},
      .links = {{.from = "x", .to = "h", .weights = {1, 2, 3, 4, 5, 6}},
                {"h", "h", 1},
                {"h", "y", 0, {{{0, 0}, {2, 0}}}, {0.5, -1}}},
      .inputs = {"x"},
      .outputs = {"y"}};
  EXPECT_EQ(read(example), expected);
  EXPECT_EQ(read("\xEF\xBB\xBF" + example + "\r\n"), expected);
}

TEST_F(NetworkJson, RandomGraphsComeBackExactly) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Network network = random_graph({.seed = seed, .delays = true});
    network = network.with_parameters(random_parameters(network, 1, seed));
    write_model("net.json", {network});
    EXPECT_EQ(read_model("net.json").network, network) << "seed " << seed;
  }
}

TEST_F(NetworkJson, MapsAndUnsupervisedNetworksComeBackExactly) {
  std::vector<Network> networks{rbm(4, 3), hopfield(3), kohonen(2, {2, 3}), autoencoder({300, 2}, {}, true)};
  networks[1].neurons[0].bias = true;
  networks[3].input_scaling.assign(300, {.factor = 2});
  networks[3].input_scaling[7].clamps = true;
  networks[3].columns.patch = {5, 15};
  for (std::uint64_t seed = 1; seed <= 10; ++seed) networks.push_back(random_maps(seed, seed > 8));
  for (const Network& network : networks) {
    const std::vector<float> parameters = random_parameters(network, 1, 1);
    write_model("net.json", {network, parameters});
    write_model("net.safetensors", {network, parameters});
    EXPECT_EQ(read_model("net.json").network, network.with_parameters(parameters)) << read_file("net.json");
    EXPECT_EQ(read_model("net.safetensors").network, network) << read_file("net.json");
  }
}

TEST_F(NetworkJson, KernelsAreFlatOrNested) {
  const std::string text = R"({"fascicle": 1, "inputs": ["x"], "outputs": ["y"],
    "neurons": [{"name": "x", "size": 4, "grid": 2}, {"name": "y", "size": 4, "grid": [2, 1], "bias": [5, 6]}],
    "links": [{"from": "x", "to": "y", "window": {"size": [1, 2]}, "weights": [[1, 2], [[[3], [4]]]]}]})";
  EXPECT_THAT(read(text).links[0].weights, testing::ElementsAre(1, 2, 3, 4));
  const auto with = [&](const char* old_part, const char* new_part) {
    return [=] { read(replaced(text, old_part, new_part)); };
  };
  EXPECT_THAT(with("[[1, 2], ", "["), fails_saying("line 3", "a kernel per channel of \"y\""));
  EXPECT_THAT(with("[5, 6]", "[5, 6, 7, 8]"), fails_saying("line 2", "a bias per channel"));
  EXPECT_THAT(with("\"grid\": 2", "\"grid\": 3"), fails_saying("line 2", "\"x\"", "3x3"));
  EXPECT_THAT(with("\"weights\"", R"("pool": "max", "weights")"), fails_saying("line 3", "no weights"));
  EXPECT_THAT(with("\"weights\"", R"("pool": "average", "weights")"), fails_saying("\"average\"", "mean"));
}

TEST_F(NetworkJson, FaultsAreWordsOrMembers) {
  const auto with = [](const std::string& faults) {
    return replaced(example, "[\"y\"]", "[\"y\"],\n\"faults\": [" + faults + "]");
  };
  const Network network = read(with(R"("Remove n5", {"fault": "stuck w1,3 = -inf", "instance": 2}, "add w1,6",
                                       {"kind": "flip", "source": 1, "neuron": 6, "value": 30})"));
  using enum Fault::Kind;
  EXPECT_THAT(network.faults, testing::ElementsAre(Fault{remove, 5}, Fault{stuck, 3, 1, -INFINITY, 2}, Fault{add, 6, 1},
                                                   Fault{flip, 6, 1, 30}));
  write_model("again.json", {network});
  EXPECT_EQ(read_model("again.json").network, network);
  EXPECT_THAT([&] { read(with("\"remove n7\"")); }, fails_saying("line 15", "remove n7"));
  std::string many;
  for (int i = 0; i < 300; ++i) many += "\"remove n5\",\n";
  EXPECT_THAT([&] { read(with(many + "\"remove w1,6\",\n\"add w1,6\", \"remove w2,1\"")); },
              fails_saying("line 315", "remove w1,6"));
  EXPECT_THAT([&] { read(with("\"break n1\"")); }, fails_saying("line 15", "break n1", "stuck"));
}

TEST_F(NetworkJson, EachInstanceKeepsItsOwnFaults) {
  for (const std::size_t instances : {3, 300}) {
    Network network = mlp({2, 3, 1});
    network.faults = {{Fault::Kind::remove, 4}};
    for (std::size_t i = 0; i < instances; ++i)
      network.faults.push_back({.neuron = 3, .source = 1, .value = i, .instance = i});
    Batch batch(network, {.instances = instances, .device = "cpu"});
    batch.set_best(2);
    batch.save("all.safetensors");
    batch.save("best.json");
    EXPECT_EQ(read_model("all.safetensors").network, network);
    const std::vector<Fault> of_the_best{network.faults[0], {.neuron = 3, .source = 1, .value = 2}};
    EXPECT_EQ(read_model("best.json").network.faults, of_the_best);
    EXPECT_EQ(load("all.safetensors", {.instances = 2, .device = "cpu"}).network().faults, of_the_best);
  }
}

TEST_F(NetworkJson, KeepsEveryBitAndEveryName) {
  const std::vector<float> awkward{-0.0F, 7.038531e-26F, 1e-45F, 3.4028235e38F, 16777216, 0.1F};
  Network network = mlp({2, 2}).with_parameters(awkward);
  network.columns = {.inputs = {"a \"b\"\n", "größe\\"}, .targets = {"kind"}, .classes = {"=1", "二"}};
  write_model("net.json", {network});
  EXPECT_EQ(read_model("net.json").network, network);
  EXPECT_TRUE(same_bits(load("net.json", {.device = "cpu"}).parameters(), awkward));
}

TEST_F(NetworkJson, AnInfiniteLimitIsNoLimit) {
  write_model("net.json", {mlp({1, 1}, {.output_activation = Activation("tanh", {{"limit", INFINITY}})})});
  EXPECT_EQ(read_model("net.json").network.neurons[1].activation[0], Activation("tanh"));
}

TEST_F(NetworkJson, ErrorsNameTheLineTheTextAndWhatWouldWork) {
  EXPECT_THAT(reading_with("\"delay\"", "\"dealy\""), fails_saying("net.json, line 10", "\"dealy\"", "\"delay\""));
  EXPECT_THAT(reading_with("\"slope\"", "\"slop\""), fails_saying("line 6", "\"slop\"", "\"slope\""));
  EXPECT_THAT(reading_with("\"tanh\"", "\"than\""), fails_saying("line 5", "\"than\"", "\"tanh\""));
  EXPECT_THAT(reading_with("[3, 4]", "[3]"), fails_saying("line 9", "expected 2", "\"x\"", "found 1"));
  EXPECT_THAT(reading_with(", [5, 6]", ""), fails_saying("line 9", "expected 3", "\"h\"", "found 2"));
  EXPECT_THAT(reading_with("[0.5, -1]", "[]"), fails_saying("line 11", "a weight per pair"));
  EXPECT_THAT(reading_with("[2, 0]", "[4294967296, 0]"), fails_saying("line 11", "[4294967296, 0]", "3 sources"));
  EXPECT_THAT(reading_with("\"to\": \"y\"", "\"to\": \"z\""), fails_saying("line 11", "\"z\"", "\"x\", \"h\", \"y\""));
  EXPECT_THAT(reading_with("\"size\": 2", "\"size\": 2.5"), fails_saying("line 4", "whole number", "2.5"));
  EXPECT_THAT(reading_with("\"size\": 2", "\"size\": 2, \"size\": 2"), fails_saying("line 4", "\"size\" comes twice"));
  EXPECT_THAT(reading_with("0.5", "1e39"), fails_saying("line 11", "finite", "1e+39"));
  EXPECT_THAT(reading_with("0.5", "NaN"), fails_saying("line 11", "not valid JSON", "[NaN, -1]"));
  EXPECT_THAT(reading_with("\"fascicle\": 1", "\"fascicle\": 3"), fails_saying("line 2", "version 3"));
  EXPECT_THAT(reading_with("\"inputs\": [\"x\"],", ""), fails_saying("\"inputs\" is missing"));
  EXPECT_THAT(reading_with("[\"y\"]", R"(["y"], "columns": {"classes": ["a", "b", "c"]})"),
              fails_saying("line 14", "\"classes\""));
}

TEST_F(NetworkJson, TheEnginesErrorsNameTheFile) {
  EXPECT_THAT(reading_with("\"delay\": 1", "\"delay\": 0"), fails_saying("net.json", "cycle"));
  EXPECT_THAT(
      [] {
        read(
            R"({"fascicle": 1, "neurons": [{"name": "x", "size": 1e12}], "links": [], "inputs": ["x"], "outputs": ["x"]})");
      },
      fails_saying("net.json", "limit"));
}

TEST_F(NetworkJson, TooMuchToRememberIsRefusedWithoutCompiling) {
  Network network = elman({1, 40'000, 1});
  network.links[1].delay = 65'535;
  EXPECT_THAT([&] { std::ignore = network.parameter_count(); }, fails_saying("40000 neurons for 65535 steps"));
}

TEST_F(NetworkJson, NestsAtMost64Deep) {
  EXPECT_THAT([] { read(std::string(64, '[') + std::string(64, ']')); }, fails_saying("expected an object"));
  EXPECT_THAT([] { read(std::string(65, '[') + std::string(65, ']')); }, fails_saying("64 deep"));
}

}  // namespace
}  // namespace fascicle::test
