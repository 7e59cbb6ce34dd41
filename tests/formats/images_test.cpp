// IDX files, images, and their patches.
#include <gmock/gmock.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>

#include "formats/io/output_file.hpp"
#include "formats/prepare/class_rows.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/errors.hpp"

namespace fascicle::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Idx = InScratchFolder;
using Images = InScratchFolder;

std::string idx_bytes(char type, const std::vector<std::uint32_t>& sizes, const std::string& values) {
  std::string bytes{0, 0, type, char(sizes.size())};
  for (const std::uint32_t size : sizes) bytes += {char(size >> 24), char(size >> 16), char(size >> 8), char(size)};
  return bytes + values;
}

std::vector<float> inputs_in(const std::string& file, std::size_t inputs = 0) {
  return DataReader(file, {.inputs_only = true, .widths = {inputs}}).read().inputs;
}

auto reading_all(const std::string& file, const DataOptions& options = {.inputs_only = true}) {
  return [=] { std::ignore = DataReader(file, options).read(); };
}

auto are_about(const std::vector<float>& values, float within = 1e-6F) {
  return testing::Pointwise(testing::FloatNear(within), values);
}

std::vector<float> random_picture(const std::string& file, Shape shape, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> pixels(shape.count());
  for (float& pixel : pixels) pixel = float(random() % 256) / 255;
  write_image(file, {pixels.data(), shape});
  return pixels;
}

/// The samples as a network gets them: through links that copy.
std::vector<float> samples_in(const Data& data) {
  const std::size_t width = data.widths.inputs;
  std::vector<float> copying(width * width + width);
  for (std::size_t i = 0; i < width; ++i) copying[i * width + i] = 1;
  return Batch(mlp({width, width}, {.activation = {"linear"}}), {.device = "reference", .parameters = copying})
      .run(data.input_view());
}

TEST_F(Idx, ImagesAreDividedBy255AndLabelsAreClasses) {
  const std::string labels = write_file("labels", idx_bytes(8, {3}, "\x07\x02\x07"));
  for (const std::string name : {"t10k-images-idx3-ubyte", "Train-Images.IDX3-UBYTE", "a.idx", "a-idx3-ubyte.gz"}) {
    formats::OutputFile file(name);
    file.write(idx_bytes(8, {3, 1, 2}, "\x00\xff\x33\x66\x99\xcc"s));
    file.commit();
    DataReader reader(name, {.target_file = labels});
    EXPECT_THAT(reader.info().image.value(), ElementsAre(1, 2, 1));
    EXPECT_THAT(reader.info().columns.classes, ElementsAre("2", "7"));
    EXPECT_THAT(reader.read(1).targets, ElementsAre(0, 1));
    const Data rest = reader.read(5);
    EXPECT_THAT(rest.inputs, ElementsAre(0.2F, 0.4F, 0.6F, 0.8F));
    EXPECT_THAT(rest.targets, ElementsAre(1, 0, 0, 1));
    EXPECT_EQ(reader.read().rows(), 0);
  }
  EXPECT_THAT(DataReader("a.idx", {.widths = {2, 1}, .target_file = labels}).read().targets, ElementsAre(1, 0, 1));
  EXPECT_THAT(DataReader("a.idx", {.columns = {.classes = {"7", "1", "2"}}, .target_file = labels}).read(2).targets,
              ElementsAre(1, 0, 0, 0, 0, 1));
  EXPECT_EQ(DataReader("a.idx", {.target_file = "a.idx"}).read().targets, inputs_in("a.idx"));
}

TEST_F(Idx, EveryTypeIsBigEndian) {
  for (const auto& [type, bytes] : {std::pair{'\x09', "\xfe"s},
                                    {'\x0b', "\xff\xfe"s},
                                    {'\x0c', "\xff\xff\xff\xfe"s},
                                    {'\x0d', "\xc0\0\0\0"s},
                                    {'\x0e', "\xc0\0\0\0\0\0\0\0"s}}) {
    DataReader reader(write_file("numbers", idx_bytes(type, {1, 2}, bytes + bytes)),
                      {.format = "IDX", .inputs_only = true});
    EXPECT_THAT(reader.read().inputs, ElementsAre(-2, -2)) << int(type);
  }
}

TEST_F(Idx, ErrorsSayWhatDoesNotFit) {
  const std::string whole = idx_bytes(8, {3, 2, 2}, "aaaabbbbcccc");
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(reading_all(write_file("a.idx", whole.substr(0, length))), fails_saying("a.idx", "cut short"));
  }
  EXPECT_THAT(reading_all("a.idx"), fails_saying("3 images of 2x2", "only 2"));
  EXPECT_THAT(reading_all(write_file("a.idx", whole + "d")), fails_saying("more than the 3 images"));
  EXPECT_THAT(reading_all(write_file("a.idx", idx_bytes(8, {~0U, 9999, 9999}, "a"))), fails_saying("cut short"));
  EXPECT_THAT(reading_all(write_file("a.idx", idx_bytes(8, {1, ~0U, ~0U, ~0U}, ""))), fails_saying("a sample has"));
  EXPECT_THAT(reading_all(write_file("a.idx", idx_bytes(13, {1}, "\x7f\xc0\0\0"s))), fails_saying("row 1", "nan"));
  EXPECT_THAT(reading_all(write_file("a.idx", "<html>")), fails_saying("not an IDX file"));

  write_file("a.idx", whole);
  const std::string labels = write_file("b.idx", idx_bytes(8, {3}, "\1\2\3"));
  EXPECT_THAT(reading_all("a.idx", {}), fails_saying("--target-file"));
  EXPECT_THAT(reading_all("a.idx", {.target_file = write_file("two", idx_bytes(8, {2}, "\1\2"))}),
              fails_saying("two", "2 labels", "3 images", "a.idx"));
  EXPECT_THAT(reading_all("a.idx", {.widths = {4, 10}, .target_file = labels}),
              fails_saying("3 classes", "10 outputs"));
  EXPECT_THAT(reading_all("a.idx", {.columns = {.classes = {"1", "2"}}, .target_file = labels}),
              fails_saying("b.idx, row 3", "no class \"3\""));
  EXPECT_THAT(reading_all(labels, {.widths = {4, 3}, .target_file = "a.idx"}), fails_saying("give the images"));
}

TEST_F(Idx, ReadsMnist) {
  FASCICLE_NEEDS_TEST_DATA();
  const std::filesystem::path folder = test_data() / "data/mnist";
  const Data data =
      DataReader(folder / "t10k-images-idx3-ubyte.gz", {.target_file = folder / "t10k-labels-idx1-ubyte.gz"}).read();
  ASSERT_EQ(data.rows(), 10000);
  EXPECT_EQ(formats::class_of(std::span(data.targets).first(10)), 7);
  EXPECT_EQ(formats::class_of(std::span(data.targets).last(10)), 6);
  double ink = 0;
  for (const float pixel : data.inputs) ink += pixel;
  EXPECT_NEAR(ink / double(data.inputs.size()), 0.1325, 1e-4);
}

TEST_F(Images, EveryKindGivesItsPixels) {
  const std::vector<float> pixels = random_picture("a.PNG", {3, 5, 3}, 1);
  std::string bytes;
  std::string words;
  std::string wide;
  for (const float pixel : pixels) {
    const auto level = int(std::lround(pixel * 255));
    bytes += char(level);
    words += std::to_string(level) + "\r\n";
    wide += {char(level >> 6), char(level << 2)};
  }
  stbi_write_bmp("a.bmp", 5, 3, 3, bytes.data());
  stbi_write_jpg("a.jpg", 5, 3, 3, bytes.data(), 100);
  write_file("a.ppm", "P6\n# a comment\n5 3\n255\n" + bytes);
  write_file("words.ppm", "P3\r\n5 3\r\n255\r\n" + words);
  write_file("wide.ppm", "P6 5 3 1020 " + wide);
  for (const std::string name : {"a.PNG", "a.bmp", "a.jpg", "a.ppm", "words.ppm", "wide.ppm"}) {
    EXPECT_THAT(inputs_in(name), are_about(pixels, name == "a.jpg" ? 0.03F : 0)) << name;
    const std::string whole = read_file(name);
    for (std::size_t length = 2; length + 4 < whole.size(); length += 3) {
      EXPECT_THAT(reading_all(write_file("cut.png", whole.substr(0, length))), fails_saying("cut.png"))
          << name << length;
    }
  }
}

TEST_F(Images, TheChannelsFitTheModel) {
  stbi_write_png("a.png", 2, 1, 4, "\xff\0\0\xff\0\0\0\x33", 0);
  EXPECT_THAT(inputs_in("a.png"), are_about({1, 0, 0, 0.8, 0.8, 0.8}));
  EXPECT_THAT(inputs_in("a.png", 2), are_about({0.299, 0.8}));
  EXPECT_THAT(inputs_in("a.png", 8), are_about({1, 0, 0, 1, 0, 0, 0, 0.2}));
  EXPECT_THAT(DataReader("a.png", {.inputs_only = true, .widths = {2}}).info().remarks,
              ElementsAre(HasSubstr("grey"), HasSubstr("white")));
  EXPECT_THAT(inputs_in(write_file("a.pgm", "P2 1 1 10 4"), 3), are_about({0.4, 0.4, 0.4}));
  EXPECT_THAT(reading_all("a.png", {.inputs_only = true, .widths = {9}}), fails_saying("1x2", "has 9", "--patch"));
}

TEST_F(Images, WrongOnesAreRefusedBeforeTheyAreDecoded) {
  EXPECT_THAT(reading_all(write_file("a.pgm", "P5 99999 99999 255 ")), fails_saying("99999 rows", "134217728"));
  EXPECT_THAT(reading_all(write_file("a.pgm", "P5 9999 9999 255 ")), fails_saying("cut short"));
  EXPECT_THAT(reading_all(write_file("a.png", "GIF89a")), fails_saying("not a PNG", "GIF89a"));
  random_picture("a.png", {2, 3, 1}, 1);
  random_picture("b.png", {3, 2, 1}, 1);
  std::string vast = read_file("a.png");
  vast[18] = vast[22] = 0x20;  // in the width and in the height
  EXPECT_THAT(reading_all(write_file("vast.png", vast)), fails_saying("cut short", "8194 rows"));
  EXPECT_THAT(reading_all("a.png", {.target_file = "b.png"}), fails_saying("b.png", "3x2", "a.png has 2x3"));
  EXPECT_THAT(reading_all("a.png", {.inputs_only = true, .columns = {.patch = {3, 2}}}), fails_saying("odd", "3x2"));
  EXPECT_THAT([] { random_picture("c.png", {2, 2, 2}, 1); }, fails_saying("c.png", "[2, 2, 2]"));
}

TEST_F(Images, APngIsNotUnpackedFarBeyondItsPixels) {
  write_image("a.png", {std::vector<float>(512 * 512).data(), {512, 512, 1}});
  std::string bomb = read_file("a.png");
  bomb.replace(16, 8, "\0\0\0\1\0\0\0\1"s);  // the width and the height
  EXPECT_THAT(reading_all(write_file("bomb.png", bomb)), fails_saying("bomb.png", "damaged"));
  std::string vast = read_file("a.png");
  vast.insert(vast.size() - 12, "\x7F\0\0\0IDAT"s);  // ahead of the last chunk, one of 2 GB
  EXPECT_THAT(reading_all(write_file("vast.png", vast)), fails_saying("vast.png: is a PNG image that is cut short"));
}

TEST_F(Images, StripsGiveEachPixelsNeighbourhood) {
  constexpr int rows = 7;
  constexpr int columns = 4;
  const std::vector<float> noisy = random_picture("noisy.png", {rows, columns, 3}, 1);
  const std::vector<float> clean = random_picture("clean.png", {rows, columns, 1}, 2);
  std::vector<float> expected;
  for (int pixel = 0; pixel < rows * columns; ++pixel) {
    for (int place = 0; place < 5 * 3; ++place) {
      const int row = std::clamp(pixel / columns + place / 3 - 2, 0, rows - 1);
      const int column = std::clamp(pixel % columns + place % 3 - 1, 0, columns - 1);
      for (int channel = 0; channel < 3; ++channel) expected.push_back(noisy[(row * columns + column) * 3 + channel]);
    }
  }
  const DataOptions options{.columns = {.patch = {5, 3}}, .target_file = "clean.png"};
  EXPECT_EQ(DataReader("noisy.png", options).read().inputs, noisy);
  for (const std::size_t most : {1, 4, 9, 100}) {
    DataReader reader("noisy.png", options);
    Data all;
    for (Data strip = reader.read(most); strip.rows() > 0; strip = reader.read(most)) {
      EXPECT_LT(strip.rows(), most + columns);
      std::ranges::copy(samples_in(strip), std::back_inserter(all.inputs));
      std::ranges::copy(strip.targets, std::back_inserter(all.targets));
    }
    EXPECT_EQ(all.inputs, expected) << most;
    EXPECT_EQ(all.targets, clean) << most;
  }
}

TEST_F(Images, PatchesAreSplitWithTheirTargetsAndScaled) {
  random_picture("a.png", {10, 3, 1}, 1);
  std::string thirty;
  for (char i = 0; i < 30; ++i) thirty += i;
  write_file("a.idx", idx_bytes(8, {5, 2, 3}, thirty));
  for (const std::string name : {"a.png", "a.idx"}) {
    const Data data = DataReader(name, {.columns = {.patch = {3, 3}}, .target_file = name}).read();
    std::vector<float> in_order;
    for (const Data& part : split(data, {3, 1, 1}, {}))
      std::ranges::copy(samples_in(part), std::back_inserter(in_order));
    EXPECT_EQ(in_order, samples_in(data));
    for (const Data& part : split(data, {3, 1, 1}, 7)) {
      const std::vector<float> samples = samples_in(part);
      ASSERT_EQ(samples.size(), 9 * part.targets.size());
      for (std::size_t i = 0; i < part.rows(); ++i) EXPECT_EQ(samples[9 * i + 4], part.targets[i]);
    }
    Network network = mlp({9, 1});
    fit_scaling(network, data, Scaling::range);
    const auto [low, high] = std::ranges::minmax(data.inputs);
    ASSERT_EQ(network.input_scaling.size(), 9);
    EXPECT_FLOAT_EQ(network.input_scaling[8].centre, (low + high) / 2);
  }
}

TEST_F(Images, ATableWithNoTargetsIsAllInputs) {
  const Data data = DataReader(write_file("a.csv", "r,g\n10,20\n30,60\n"), {.inputs_only = true}).read();
  EXPECT_THAT(data.inputs, ElementsAre(10, 20, 30, 60));
  EXPECT_EQ(split(data, {1, 1, 0}, 1)[1].rows(), 1);
  Network map = kohonen(2, {1, 3});
  fit_scaling(map, data, Scaling::range);
  EXPECT_EQ(map.input_scaling.size(), 2);
  EXPECT_TRUE(map.output_scaling.empty());
  Network coder = autoencoder({2, 1});
  fit_scaling(coder, data, Scaling::range);
  EXPECT_EQ(coder.output_scaling.at(1).centre, 40);
}

}  // namespace
}  // namespace fascicle::test
