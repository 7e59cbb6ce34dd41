// Short forms, safetensors, and the way that files are written.
#include <gmock/gmock.h>

#include "formats/io/output_file.hpp"
#include "formats/io/text.hpp"
#include "formats/models/shards.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using Models = InScratchFolder;

auto reading_model(const std::string& model) {
  return [=] { std::ignore = read_model(model); };
}

Batch population() {
  Batch batch(elman({2, 3, 1}), {.instances = 5, .seed = 3, .device = "cpu"});
  batch.set_best(2);
  return batch;
}

TEST_F(Models, ShortFormsAreTheTopologies) {
  EXPECT_EQ(read_model("mlp:9,15,6,1").network, mlp({9, 15, 6, 1}));
  EXPECT_EQ(read_model("Shortcut:8, 16, 2").network, shortcut({8, 16, 2}));
  EXPECT_EQ(read_model("rbf:2,20,1").network, rbf({2, 20, 1}));
  EXPECT_EQ(read_model("elman:8,32,4", {{.activation = {"relu"}}}).network,
            elman({8, 32, 4}, {.activation = {"relu"}}));
  EXPECT_EQ(read_model(write_file("net.layers", "4 3\r\n2\r\n")).network, mlp({4, 3, 2}));
}

TEST_F(Models, ShortFormsOfMapsAndOfUnsupervisedNetworks) {
  EXPECT_EQ(read_model("rbm:784,256").network, rbm(784, 256));
  EXPECT_EQ(read_model("hopfield:100").network, hopfield(100));
  EXPECT_EQ(read_model("kohonen:3,20X10").network, kohonen(3, {20, 10}));
  EXPECT_EQ(read_model("kohonen:3,20").network, kohonen(3, {1, 20}));
  EXPECT_EQ(read_model("autoencoder:9,4,2", {.tied = true}).network, autoencoder({9, 4, 2}, {}, true));
  EXPECT_EQ(read_model("cnn:28x20x3,c16k5,p2,c8k3x1s2p1x0,p3s2p1,a2,32,10").network,
            cnn({28, 20, 3},
                {{{{5, 5}}, 16},
                 {{{2, 2}, {2, 2}}, 0, Pool::max},
                 {{{3, 1}, {2, 2}, {1, 0}}, 8},
                 {{{3, 3}, {2, 2}, {1, 1}}, 0, Pool::max},
                 {{{2, 2}, {2, 2}}, 0, Pool::mean}},
                {32, 10}));

  const ModelOptions data{.complete = [](Widths) { return Widths{48, 5}; }};
  for (const auto& [open, whole] : {std::pair{"cnn:_,c2k3,_", "cnn:4x4x3,c2k3,5"},
                                    {"cnn:6x8,c2k3,_", "cnn:6x8x1,c2k3,5"},
                                    {"rbm:_,4", "rbm:48,4"},
                                    {"hopfield:_", "hopfield:48"},
                                    {"kohonen:_,4", "kohonen:48,4"},
                                    {"autoencoder:_,4", "autoencoder:48,4"}})
    EXPECT_EQ(read_model(open, data).network, read_model(whole).network) << open;

  for (const std::string layer : {"c16", "c0k3", "c2x2k3", "p", "p2k3", "c2k3p1s2", "c2k3s0"})
    EXPECT_THAT(reading_model("cnn:8x8," + layer + ",2"), fails_saying('"' + layer + '"', "c16k5"));
  EXPECT_THAT(reading_model("cnn:8x8,c2k5,c2k5,2"), fails_saying("convolution2", "5x5", "larger", "4x4"));
  EXPECT_THAT(reading_model("cnn:8x8,16,p2,2"), fails_saying("\"p2\""));
  EXPECT_THAT(reading_model("cnn:64,c2k3,2"), fails_saying("rows, columns and channels"));
  EXPECT_THAT(reading_model("kohonen:3,2x2x2"), fails_saying("kohonen:3,20x20"));
  EXPECT_THAT(reading_model("rbm:3,_"), fails_saying("\"_\""));
  EXPECT_THAT([] { std::ignore = read_model("mlp:2,1", {.tied = true}); }, fails_saying("autoencoder"));
  EXPECT_THAT([] { std::ignore = read_model("rbm:2,1", {{.activation = {"tanh"}}}); }, fails_saying("activations"));
}

TEST_F(Models, AnOpenSizeIsAskedFor) {
  const auto complete = [](Widths known) {
    EXPECT_EQ(known.inputs, 0);
    EXPECT_EQ(known.outputs, 2);
    return Widths{7, 2};
  };
  EXPECT_EQ(read_model("mlp:_,4,2", {.complete = complete}).network, mlp({7, 4, 2}));
  EXPECT_THAT(reading_model("mlp:_,4,2"), fails_saying("no data", "_"));
}

TEST_F(Models, BadNamesAreRefused) {
  EXPECT_THAT(reading_model("mlp:2,_,1"), fails_saying("\"_\"", "first or last"));
  EXPECT_THAT(reading_model("mlp:2,0,1"), fails_saying("\"0\""));
  EXPECT_THAT(reading_model("mlp:2"), fails_saying("two layers"));
  EXPECT_THAT(reading_model("mpl:2,1"), fails_saying("mpl:2,1", "mlp, shortcut"));
  EXPECT_THAT(reading_model("absent.json"), fails_saying("absent.json", "No such file"));
  EXPECT_THAT(reading_model(write_file("net.layers", "4\nthree")), fails_saying("line 2", "\"three\""));
}

TEST_F(Models, SafetensorsHoldAPopulation) {
  const Batch batch = population();
  for (const char* name : {"all.safetensors", "ALL.SafeTensors.GZ"}) {
    batch.save(name);
    const Batch loaded = load(name, {.device = "cpu"});
    EXPECT_EQ(loaded.network(), batch.network());
    EXPECT_EQ(loaded.best(), 2);
    EXPECT_TRUE(same_bits(loaded.parameters(), batch.parameters()));
  }
  EXPECT_TRUE(read_file("ALL.SafeTensors.GZ").starts_with("\x1f\x8b"));
}

TEST_F(Models, WhereOnlyOneFitsItIsTheBest) {
  const Batch batch = population();
  batch.save("best.json");
  batch.save("all.safetensors");
  EXPECT_TRUE(same_bits(load("best.json", {.device = "cpu"}).parameters(), batch.parameters(2)));
  EXPECT_TRUE(same_bits(load("all.safetensors", {.instances = 7, .device = "cpu"}).parameters(6), batch.parameters(2)));
  EXPECT_THAT(write_model("best.json", read_model("all.safetensors")), ElementsAre(HasSubstr("best of 5")));
}

TEST_F(Models, LongListsAndWeightsStayOutOfTheHeader) {
  constexpr std::uint32_t size = 3000;
  Network network{.neurons = {{"x", size}, {"y", size}}, .links = {{"x", "y"}}, .inputs = {"x"}, .outputs = {"y"}};
  network.links[0].pairs.emplace();
  for (std::uint32_t i = 0; i < size; ++i) {
    network.links[0].pairs->push_back({i, i * 7 % size});
    network.neurons[1].activation.push_back(i % 3 == 0 ? Activation("tanh")
                                                       : Activation("gaussian", {{"width", float(i)}, {"low", -1}}));
    network.input_scaling.push_back({float(i), 2, 3, i % 2 == 0});
  }
  const std::vector<float> parameters = uniform(network.parameter_count(), 1);
  write_model("long.safetensors", {network.with_parameters(parameters)});
  const Model model = read_model("long.safetensors");
  EXPECT_EQ(model.network, network);
  EXPECT_EQ(model.parameters, parameters);
  EXPECT_LT(*reinterpret_cast<const std::uint64_t*>(read_file("long.safetensors").data()), 1500);
}

TEST_F(Models, ADamagedSafetensorsFileIsRefused) {
  population().save("good.safetensors");
  // Without its checksum, so that the other checks are reached.
  const std::string good = replaced(read_file("good.safetensors"), "checksum", "anything");
  const auto damaged = [](const std::string& bytes) { return reading_model(write_file("bad.safetensors", bytes)); };
  for (std::size_t size = 0; size < good.size(); size += 13)
    EXPECT_THAT(damaged(good.substr(0, size)), fails_saying("bad.safetensors"));
  EXPECT_THAT(damaged(good + "x"), fails_saying("after its last tensor"));
  EXPECT_THAT(damaged(std::string(16, '\xff')), fails_saying("100 MB"));
  EXPECT_THAT(damaged(replaced(good, "[5,22]", "[9,22]")), fails_saying("\"parameters\"", "792 bytes"));
  EXPECT_THAT(damaged(replaced(good, "[5,22]", "[22,5]")), fails_saying("[instances, 22]"));
  EXPECT_THAT(damaged(replaced(good, "F32", "F16")), fails_saying("F16"));
  EXPECT_THAT(damaged(replaced(good, R"("best":"2")", R"("best":"5")")), fails_saying("5 instances"));
  EXPECT_THAT(damaged(replaced(good, R"("fascicle":"1")", R"("fascicle":"3")")), fails_saying("version"));
  const auto bare = [&](const std::string& header) {
    return damaged(char(header.size()) + std::string(7, '\0') + header);
  };
  EXPECT_THAT(bare(R"({"__metadata__":{"fascicle":"3"}})"), fails_saying("version \"3\"", "versions 1 to 2"));
  EXPECT_THAT(
      bare(
          R"({"__metadata__":{"network":""},"parameters":{"dtype":"F32","shape":[1000000000,0],"data_offsets":[0,0]}})"),
      fails_saying("1000000000 instances", "16777216"));
}

TEST_F(Models, AFlippedBitAnywhereIsNoticed) {
  const Batch batch = population();
  const TrainerState state{"rprop", 3, {{"step", batch.parameters()}}};
  write_model("good.safetensors", {batch.network(), batch.parameters(), 5, 2, state, {{"--seed", "1"}}});
  const std::string good = read_file("good.safetensors");
  // A flip in the checksum's name leaves a file that has no checksum, and whose model is unharmed.
  const std::size_t name = good.find("checksum");
  for (std::size_t i = 0; i < good.size(); ++i) {
    if (i >= name && i < name + 8) continue;
    std::string bad = good;
    bad[i] = char(bad[i] ^ 1 << i % 8);
    write_file("bad.safetensors", bad);
    EXPECT_THAT(reading_model("bad.safetensors"), fails_saying("bad.safetensors")) << "byte " << i;
    EXPECT_THAT([] { std::ignore = formats::read_shard("bad.safetensors", {}, formats::best_instance); },
                fails_saying("bad.safetensors"))
        << "byte " << i;
  }
  EXPECT_THAT(reading_model(write_file("bad.safetensors", replaced(good, R"("best":"2")", R"("best":"3")"))),
              fails_saying("is damaged", "checksum"));
}

// A surrogate, an overlong NUL and a code beyond U+10FFFF are not UTF-8, and would make an SVG invalid.
TEST_F(Models, NamesThatOnlyLookLikeUtf8AreTakenForLatin1) {
  EXPECT_EQ(formats::as_utf8("\xED\xA0\x80"), "\u00ED\u00A0\u0080");
  EXPECT_EQ(formats::as_utf8("\xC0\x80"), "\u00C0\u0080");
  EXPECT_EQ(formats::as_utf8("\xF4\x90\x80\x80"), "\u00F4\u0090\u0080\u0080");
}

TEST_F(Models, AFailedWriteLeavesTheEarlierFile) {
  write_file("old.net", "earlier");
  EXPECT_THAT([] { population().save("old.net"); }, fails_saying("old.net", "delay"));
  formats::OutputFile("old.net").write("never committed");
  EXPECT_EQ(read_file("old.net"), "earlier");
  EXPECT_THAT([] { population().save("net.h5"); }, fails_saying("net.h5", ".safetensors"));
  EXPECT_THAT([] { population().save("absent/net.json"); }, fails_saying("absent/net.json", "No such file"));
  EXPECT_THAT(files_here(), ElementsAre("old.net"));
}

TEST_F(Models, WritingKeepsLinksAndPermissions) {
  fs::permissions(write_file("real.json", ""), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real.json", "link.json");
  population().save("link.json");
  EXPECT_TRUE(fs::is_symlink("link.json"));
  EXPECT_EQ(read_model("real.json").network.output_count(), 1);
  EXPECT_EQ(fs::status("real.json").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Models, AFullDiskIsReported) {
  formats::OutputFile file("/dev/full");
  file.write("a few bytes");
  EXPECT_THAT([&] { file.commit(); }, fails_saying("/dev/full", "No space"));
}

TEST_F(Models, GzipDataIsNotTrusted) {
  formats::OutputFile bomb("bomb.json.gz");
  for (int i = 0; i < 4; ++i) bomb.write(std::string(1 << 20, ' '));
  bomb.commit();
  EXPECT_THAT(reading_model("bomb.json.gz"), fails_saying("250 times"));
  population().save("whole.json.gz");
  EXPECT_THAT(reading_model(write_file("cut.json.gz", read_file("whole.json.gz").substr(0, 100))),
              fails_saying("cut short"));
}

}  // namespace
}  // namespace fascicle::test
