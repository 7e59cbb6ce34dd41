// The .ann language, and files of faults.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Ann : public InScratchFolder {
 protected:
  static Model from(const std::string& text) { return read_model(write_file("n.ann", text)); }
  static Network drawn(const Network& network) {
    return network.with_parameters(uniform(network.parameter_count(), 1));
  }

  const std::string head = "type = feedforward\nstructure = 2x3x1\nactivation = sigmoid\n";
};

TEST_F(Ann, GivesEachType) {
  EXPECT_EQ(from(head).network, mlp({2, 3, 1}));
  EXPECT_EQ(from(replaced(head, "feedforward", "shortcut")).network, shortcut({2, 3, 1}));
  EXPECT_EQ(from("type=Hopfield\nstructure=9\nactivation=step;<-1,1>").network, hopfield(9));
  EXPECT_EQ(from("type=Kohonen\nstructure=3x5\nactivation=whatever").network, kohonen(3, {1, 5}));
  EXPECT_EQ(from("type=Kohonen\nstructure=3x4x5").network, kohonen(3, {4, 5}));
}

TEST_F(Ann, AShortcutNetOfTooManyLayersIsRefusedBeforeItIsLinked) {
  std::string text = "type = shortcut\nactivation = tanh\nstructure = 1";
  for (int layer = 1; layer < 500'000; ++layer) text += "x1";
  EXPECT_THAT([&] { from(text); }, fails_saying("line 3", "500000 layers", "bytes are needed"));
}

TEST_F(Ann, ACommentEndsAtAnyLineEnd) {
  EXPECT_EQ(from(head + "# damage\rremove n4\r").network, from(head + "remove n4").network);
  EXPECT_THAT([&] { from(head + "#\r#\r\nwrong"); }, fails_saying("line 6"));
}

TEST_F(Ann, IsReadAsPeopleTypeIt) {
  const Model clean = from(head + "w1,3 = 0.5\nstuck n4 = 1\nremove w2,3\ntrain_file = My Data.csv\n");
  const Model typed = from(
      "\xEF\xBB\xBF# mine\r\n\r\n  ACTIVATION=Sigmoid ; Default\r\nStructure = 9x9\r\nType\t=  FeedForward # why "
      "not\r\n"
      "structure = 2 X 3 x 1\r\nW1,3=7\r\nw 1 , 3 = 0,5\r\nSTUCK  N4=+1\r\nRemove W2, 3\r\nTrain_File = My Data.csv ");
  EXPECT_EQ(load(typed, {.device = "cpu"}).parameters(), load(clean, {.device = "cpu"}).parameters());
  EXPECT_EQ(typed.network.faults, clean.network.faults);
  EXPECT_EQ(typed.train_file, "My Data.csv");
}

TEST_F(Ann, ActivationsGoToTheirLayersAndNeurons) {
  const Activation steep("sigmoid", {{"slope", 1.5F}});
  const Activation ramp("ramp", {{"low", 0}, {"high", 2}, {"from", -1}, {"to", 3}});
  const Network expected = mlp({2, 3, 1}, {{steep, "tanh"}});
  EXPECT_EQ(from(head + "activation = sigmoid x tanh ; 1.5 x default").network, expected);
  EXPECT_EQ(from(head + "activation4 = step\nactivation = step x sigmoid x tanh; <0,1> x 1.5 x default").network,
            expected);
  EXPECT_THAT(from(head + "activation4 = ramp ; <0, 2> -1 3").network.neurons[1].activation,
              ElementsAre("sigmoid", ramp, "sigmoid"));
}

TEST_F(Ann, WeightsThatAreNotGivenAreDrawnAsUsual) {
  const BatchOptions options{.instances = 2, .seed = 5, .device = "cpu"};
  std::vector<float> expected = Batch(mlp({2, 3, 1}), options).parameters();
  for (const std::size_t first : {0, 13}) {
    expected[first + 3] = 0.5F;
    expected[first + 10] = -1;
  }
  Model model = from(head + "w2,4 = 0.5\nbias4 = -1");
  EXPECT_EQ(load(model, options).parameters(), expected);
  write_model("partly.json", model);
  EXPECT_EQ(load("partly.json", {.device = "cpu"}).parameters(), load(model, {.device = "cpu"}).parameters());
}

TEST_F(Ann, SaysHowToTrain) {
  std::filesystem::create_directory("in");
  const Model model =
      read_model(write_file("in/n.ann", head + "training = backpropagation ; 0.5 0.25\nepsilon = 0.125\n"
                                               "epoch_limit = 77\ntrain_file = a.data\ntest_file = /b"));
  EXPECT_EQ(model.options->trainer, "backprop");
  EXPECT_EQ(model.options->epochs, 77);
  for (const auto& [name, value] : {std::pair("rate", 0.5), {"momentum", 0.25}, {"epsilon", 0.125}}) {
    EXPECT_THAT(model.options->settings.at(name).values, ElementsAre(value));
  }
  EXPECT_EQ(model.train_file, "in/a.data");
  EXPECT_EQ(model.test_file, "/b");
  EXPECT_FALSE(from(head).options);
  EXPECT_THAT(from("type=kohonen\nstructure=2x9\ntraining=Kohonen;0.5 3").options->settings.at("radius").values,
              ElementsAre(3));
}

// It stores the pattern 1, 1, 0.
TEST_F(Ann, AHopfieldNetIsSymmetricAndHasItsStates) {
  const Model model = from(
      "type = hopfield\nstructure = 3\nactivation = step ; <0,1>\nw1,2 = 3\nw1,3 = -1\nw3,2 = -1\nepoch_limit = 7");
  EXPECT_THAT(model.network.links[0].weights, ElementsAre(0, 3, -1, 3, 0, -1, -1, -1, 0));
  EXPECT_EQ(model.network.neurons[0].settles, 7);
  EXPECT_THAT(run_on_cpu(model, std::vector{1.0F, 1.0F, 1.0F}), ElementsAre(1, 1, 0));
}

TEST_F(Ann, AnErrorNamesTheLine) {
  for (const auto& [line, words] :
       std::vector<std::pair<std::string, std::string>>{{"weight1,3 = 1", "a line begins with"},
                                                        {"= 3", "a line begins with"},
                                                        {"type = ring", "the types are"},
                                                        {"structure = 2x0", "not a size"},
                                                        {"structure = 4", "at least two layers"},
                                                        {"structure = 99999x99999x99999", "limit"},
                                                        {"activation = relu", "sigmoid, tanh, step or ramp"},
                                                        {"activation = tanh x tanh x tanh x tanh", "4 kinds"},
                                                        {"activation = tanh x tanh ; 2", "1 parameter set"},
                                                        {"activation = step ; 0 1", "<low,high>"},
                                                        {"activation4 = ramp ; <0,1> 1 1", "below"},
                                                        {"activation1 = tanh", "is an input"},
                                                        {"w1,3", "needs = and a value"},
                                                        {"w1,3 = big", "\"big\""},
                                                        {"w1 = 1", "comma"},
                                                        {"w1,6 = 1", "no link"},
                                                        {"w1,7 = 1", "no neuron 7"},
                                                        {"bias2 = 1", "is an input"},
                                                        {"training = kohonen", "backpropagation"},
                                                        {"training = backpropagation ; 0.1 2", "momentum"},
                                                        {"epsilon = -1", "negative"},
                                                        {"epoch_limit = 1.5", "whole number"},
                                                        {"train_file =", "a value"},
                                                        {"stuck n4", "a value"},
                                                        {"stuck n0 = 1", "no neuron 0"},
                                                        {"remove n7", "from 1 to 6"},
                                                        {"remove n4 = 1", "no value"},
                                                        {"remove 4", "such as n4"},
                                                        {"remove w3,1", "link"},
                                                        {"stuck w1,6 = 1", "link"},
                                                        {"add n4", "a link such as"},
                                                        {"flip w1,3 = 32", "bit"}}) {
    EXPECT_THAT([&] { from(head + "\n" + line + "\n"); }, fails_saying("n.ann, line 5", line, words));
  }
  EXPECT_THAT([&] { from("type = shortcut\nw1,3 = 1"); }, fails_saying("line 2", "structure", "activation"));
  EXPECT_THAT([&] { from("# nothing"); }, fails_saying("n.ann", "type"));
  EXPECT_THAT([&] { from("type=hopfield\nstructure=3\nactivation=tanh"); }, fails_saying("line 3", "<-1,1>"));
  EXPECT_THAT([&] { from("type=kohonen\nstructure=2x3\nremove n6"); }, fails_saying("line 3", "from 1 to 5"));
  EXPECT_THAT([&] { from("# fascicle .ann, version 2\n" + head); }, fails_saying("line 1", "version 1"));
}

TEST_F(Ann, AFileOfFaultsDamagesAnyModel) {
  using enum Fault::Kind;
  Model model = read_model("mlp:2,3,1");
  read_faults(write_file("f.txt", "stuck n4 = 1\nadd w1,6\nstuck w1,6 = -inf\n\nadd w6,3 = 0.5\nnoise w1,3 = 2"),
              model);
  EXPECT_THAT(model.network.faults,
              ElementsAre(Fault{stuck, 4, 0, 1.0F}, Fault{add, 6, 1}, Fault{stuck, 6, 1, -INFINITY},
                          Fault{add, 3, 6, 0.5F}, Fault{noise, 3, 1, 2.0F}));
  EXPECT_THAT(model.remarks, ElementsAre(testing::AllOf(HasSubstr("f.txt, line 5"), HasSubstr("time steps"))));
  EXPECT_THAT([&] { read_faults(write_file("f.txt", "remove n1\nbias3 = 1"), model); },
              fails_saying("f.txt, line 2", "only stuck"));
  EXPECT_THAT([&] { read_faults(write_file("f.txt", "remove w2,6"), model); }, fails_saying("f.txt, line 1", "link"));
  EXPECT_EQ(model.network.faults.size(), 5);
}

TEST_F(Ann, ANeuronStuckAtInfinityComesBack) {
  Network network = drawn(mlp({2, 3, 1}));
  network.faults = {{Fault::Kind::stuck, 4, 0, INFINITY}};
  write_model("out.ann", {network});
  EXPECT_EQ(read_model("out.ann").network.faults, network.faults);
}

TEST_F(Ann, WhatIsWrittenGivesTheSameOutputs) {
  Network sparse = mlp({3, 4, 2});
  sparse.links[0].pairs = {{0, 0}, {2, 1}, {1, 3}};
  sparse.links.push_back({.from = "input", .to = "output", .pairs = {{{1, 1}}}});
  sparse.neurons[1].activation = {"tanh", "step", {"ramp", {{"to", 3}}}, {"sigmoid", {{"slope", 0.1F}}}};
  sparse.neurons[2].bias = false;
  Network damaged = drawn(mlp({3, 4, 2}));
  damaged.faults = {{Fault::Kind::add, 4, 8, 0.3F}, {Fault::Kind::stuck, 5, 0, 1 / 3.0F}, {Fault::Kind::remove, 6, 1}};
  for (const Network& network : {drawn(sparse), drawn(shortcut({3, 4, 3, 2})), drawn(elman({3, 4, 2}, {{}, "tanh"})),
                                 drawn(kohonen(3, {2, 4})), drawn(kohonen(3, {1, 4})), drawn(hopfield(3)), damaged}) {
    write_model("out.ann", {network});
    const std::vector<float> inputs = uniform(3 * 6, 2);
    EXPECT_TRUE(near(run_on_cpu(read_model("out.ann"), inputs), widened(run_on_cpu({network}, inputs)), 1e-6))
        << read_file("out.ann");
  }
}

TEST_F(Ann, TheWriterSaysWhatTheLanguageLacks) {
  Network scaled = mlp({1, 1});
  scaled.input_scaling = {{.factor = 2}};
  Network slow = elman({1, 1, 1}, {{}, "tanh"});
  slow.links[1].delay = 2;
  Network twice = mlp({1, 1});
  twice.links.push_back(twice.links[0]);
  for (const auto& [network, words] : {std::pair(scaled, "scaling"),
                                       {slow, "delay"},
                                       {twice, "two links"},
                                       {mlp({1, 1}, {{"relu"}}), "no relu"},
                                       {mlp({1, 1}, {{{"tanh", {{"limit", 1}}}}}), "no limit"},
                                       {rbf({1, 2, 1}), "sums"},
                                       {rbm(2, 1), "without targets"},
                                       {cnn({2, 2, 1}, {{{}, 1}}, {1}, {{"tanh"}}), "windows"}}) {
    EXPECT_THAT([&] { write_model("out.ann", {network}); }, fails_saying("out.ann", words));
  }
  EXPECT_THAT(files_here(), ElementsAre());
}

TEST_F(Ann, ARetrainedModelKeepsItsFaultsInEveryFormat) {
  const std::vector<float> inputs = uniform(2 * 12, 1);
  const std::vector<float> targets = uniform(12, 2, 0);
  Batch batch = load(from(head + "stuck w1,3 = 0.2\nremove n5\nadd w1,6\nnoise w2,4 = 1"), {.instances = 3});
  train(batch, inputs, targets, {.epochs = 10});
  const std::vector<float> best = batch.parameters(batch.best());
  const std::vector<float> outputs = batch.run(inputs);
  for (const std::string name : {"m.ann", "m.json", "m.safetensors"}) {
    SCOPED_TRACE(name);
    batch.save(name);
    Batch again = load(name, {.seed = 9, .device = "cpu"});
    const std::size_t i = again.best();
    EXPECT_TRUE(near(row(again.run(inputs), i, again.instances()), widened(row(outputs, batch.best(), 3)), 1e-6));
    train(again, inputs, targets, {.epochs = 10});
    EXPECT_EQ(again.parameters(i)[0], 0.2F);
    EXPECT_EQ(again.parameters(i)[3], best[3]) << "the noisy weight";
    EXPECT_EQ(again.parameters(i)[4], best[4]) << "one into the removed neuron";
    EXPECT_NE(again.parameters(i)[9], best[9]) << "the added one";
  }
}

}  // namespace
}  // namespace fascicle::test
