// FANN's data, .npy, .samples and parameter files.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/formats/scratch.hpp"
#include "tests/support/errors.hpp"

namespace fascicle::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using DataFormats = InScratchFolder;

auto reading_file(const std::string& name, const std::string& bytes, const DataOptions& options = {}) {
  return [=] { std::ignore = DataReader(write_file(name, bytes), options).read(); };
}

template <typename Value>
std::string npy(const std::string& type, const std::string& shape, const std::vector<Value>& values,
                const char* by_columns = "False") {
  const std::string header =
      "{'descr': '" + type + "', 'fortran_order': " + by_columns + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\x01\x00"s + char(header.size()) + '\0' + header +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value));
}

TEST_F(DataFormats, FannDataTellsInputsFromTargets) {
  const Data data = DataReader(write_file("d.TRAIN", "2 1 2\r\n1\r\n2 3\r\n\r\n4,5\t5 6")).read();
  EXPECT_THAT(data.inputs, ElementsAre(1, 4.5));
  EXPECT_THAT(data.targets, ElementsAre(2, 3, 5, 6));
  EXPECT_EQ(DataReader(write_file("pairs", "1 1 1 5 6"), {.format = "fann"}).read().rows(), 1);
}

TEST_F(DataFormats, ATableMayHaveOneOfFannsExtensions) {
  for (const char* text : {"5,3.5,setosa\n6,3,virginica\n", "5 3.5 setosa\n6  3 virginica\n"}) {
    EXPECT_THAT(DataReader(write_file("d.data", text)).read().inputs, ElementsAre(5, 3.5, 6, 3)) << text;
  }
}

TEST_F(DataFormats, FannDataMustFitItsCountsAndTheModel) {
  EXPECT_THAT(reading_file("d.data", "999999999999 1 1\n1 2\n"), fails_saying("999999999999 pairs", "has 1"));
  EXPECT_THAT(reading_file("d.data", "1 1 1\n1 2\n3 4\n5"), fails_saying("1 pair", "has 2 and 1 more"));
  EXPECT_THAT(reading_file("d.data", "1 999999999999 1\n1 2\n"), fails_saying("999999999999 inputs"));
  EXPECT_THAT(reading_file("d.data", "5.1 3.5\n1\n"), fails_saying("--format csv"));
  EXPECT_THAT(reading_file("d.data", "1 2 1\n1 2 3\n", {.widths = {1, 2}}),
              fails_saying("2 inputs and 1 target", "1 input and 2 outputs"));
  EXPECT_THAT(reading_file("d.xlsx", ""), fails_saying("d.xlsx", "--format"));
}

TEST_F(DataFormats, NpyComesInEveryTypeAndOrder) {
  for (const std::string& bytes : {
           npy<float>("<f4", "(2, 2)", {1, -2, 3, 4}),
           npy<double>("<f8", "(2, 2)", {1, 3, -2, 4}, "True"),
           npy<std::int64_t>("<i8", "(2, 2)", {1, -2, 3, 4}),
           npy<std::int8_t>("|i1", "(4,)", {1, -2, 3, 4}),
           npy<std::uint16_t>(">i2", "(2, 2)", {0x0100, 0xFEFF, 0x0300, 0x0400}),
           npy<std::uint16_t>("<f2", "(2, 2)", {0x3C00, 0xC000, 0x4200, 0x4400}),
       }) {
    EXPECT_THAT(all_numbers(write_file("d.npy", bytes)).inputs, ElementsAre(1, -2, 3, 4)) << bytes.substr(10, 40);
  }
}

TEST_F(DataFormats, BadNpyIsRefused) {
  EXPECT_THAT(reading_file("d.npy", npy<float>("<f4", "(2, 2)", {1, 2, INFINITY, 4})),
              fails_saying("row 2, column 1", "inf"));
  EXPECT_THAT(reading_file("d.npy", npy<float>("<f4", "(99999999999, 2)", {1, 2})), fails_saying("cut short"));
  EXPECT_THAT(reading_file("d.npy", npy<float>("<f4", "(1, 99999999999)", {1, 2})), fails_saying("cut short"));
  EXPECT_THAT(reading_file("d.npy", npy<float>("<f4", "(1, 2)", {1, 2, 3, 4})), fails_saying("more than"));
  EXPECT_THAT(reading_file("d.npy", npy<float>("<f4", "(1, 0, 2)", {})), fails_saying("(rows, columns)"));
  EXPECT_THAT(reading_file("d.npy", npy<float>("|O", "(1, 2)", {1, 2})), fails_saying("type"));
  EXPECT_THAT(reading_file("d.npy", "1,2,3\n4,5,6\n"), fails_saying("not a .npy file"));
}

TEST_F(DataFormats, SamplesBringTheirSplitAndRanges) {
  DataReader reader(write_file("d.samples", "40 30 30\n2 1\n0 10\n-5 5\n100 200\n3.5 -1 150\n1 2 120\n"));
  EXPECT_THAT(*reader.info().shares, ElementsAre(40, 30, 30));
  EXPECT_THAT(reader.info().input_scaling, ElementsAre(Scale{0, 0.2F, -1}, Scale{-5, 0.2F, -1}));
  EXPECT_THAT(reader.info().output_scaling, ElementsAre(Scale{100, 0.01F, 0}));
  EXPECT_THAT(reader.read().targets, ElementsAre(150, 120));
  EXPECT_THAT(reading_file("d.samples", "1 1 1\n1 1\n5 2\n"), fails_saying("line 3", "low end first"));
  EXPECT_THAT(reading_file("d.samples", "1 1 1\n1 1\n0 1\n"), fails_saying("ends before", "range"));
  EXPECT_THAT(reading_file("d.samples", "1 1 1\n1 1\n0 1\n0 1\n1 1\n1\n"), fails_saying("line 6", "sample"));
  EXPECT_THAT(reading_file("d.samples", "1 1 1\n2 1\n0 1\n0 1\n0 1\n1 1\n1 1 1 1\n"), fails_saying("line 6", "sample"));
}

TEST_F(DataFormats, LinesAreCountedWhateverEndsThem) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const auto lines = [&](const std::vector<std::string>& all) {
      std::string text;
      for (const std::string& line : all) text += line + end;
      return text;
    };
    EXPECT_THAT(reading_file("d.data", lines({"1 1 1", "", "1 x"})), fails_saying("line 3"));
    EXPECT_THAT(reading_file("d.csv", lines({"\"a", "b\",y", "1,2", "x,3"})), fails_saying("line 4", R"("a\nb")"));
    EXPECT_THAT([&] { std::ignore = read_model(write_file("m.layers", lines({"4", "x"}))); }, fails_saying("line 2"));
    for (const auto& [first, second] : {std::pair("1 1", "1 1 1 1"), {"1 1 1 1", "1 1"}}) {
      EXPECT_THAT(reading_file("d.samples", lines({"1 1 1", "2 1", "0 1", "0 1", "0 1", first, second})),
                  fails_saying("line 6", "3 numbers"));
    }
    // The file is read in blocks of 64 KiB, and a CRLF may lie across two.
    EXPECT_THAT(reading_file("d.fld", lines({"1 2" + std::string(65532, ' '), "3 x"})), fails_saying("line 2"));
  }
}

TEST_F(DataFormats, AParameterFileHasItsOwnDefaults) {
  const TrainOptions swarm =
      read_train_options(write_file("p.txt", "POPULATION SIZE : 20\r\n\r\nphi p:1,5\r\nLowerLimit:-2"));
  EXPECT_EQ(swarm.trainer, "pso");
  EXPECT_EQ(swarm.particles, 20);
  EXPECT_EQ(swarm.settings.at("phi_p").values[0], 1.5);
  EXPECT_THAT(*swarm.init, ElementsAre(-2, 1));
  EXPECT_EQ(swarm.time, 60);
  EXPECT_GT(swarm.epochs, 1'000'000'000);

  const TrainOptions backprop =
      read_train_options(write_file("p.txt", "omega:0.5\nIterations:7\nTime:0\nStrip length:2"), "backprop");
  EXPECT_EQ(backprop.settings.size(), 1);
  EXPECT_EQ(backprop.settings.at("rate").values[0], 0.02);
  EXPECT_EQ(backprop.epochs, 7);
  EXPECT_EQ(backprop.check_every, 2);
  EXPECT_EQ(backprop.time, 0);
}

TEST_F(DataFormats, BadParametersAreRefused) {
  const auto parameters = [](const char* text) {
    return [=] { std::ignore = read_train_options(write_file("p.txt", text)); };
  };
  EXPECT_THAT(parameters("omega:1\nSpeed:3"), fails_saying("line 2", "\"Speed\"", "Learning rate"));
  EXPECT_THAT(parameters("Iterations:many"), fails_saying("\"many\""));
  EXPECT_THAT(parameters("Time:1\ntime:2"), fails_saying("twice"));
  EXPECT_THAT(parameters("Population size:0"), fails_saying("at least 1"));
  EXPECT_THAT(parameters("omega:1\nLearning rate:1"), fails_saying("--trainer"));
}

}  // namespace
}  // namespace fascicle::test
