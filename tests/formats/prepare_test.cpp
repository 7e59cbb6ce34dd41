// From a table to samples: columns, classes, series, splits and scaling.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/formats/tables.hpp"
#include "tests/support/errors.hpp"

namespace fascicle::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;
using Prepare = InScratchFolder;

TEST_F(Prepare, ColumnsAreChosenByNameOrNumber) {
  DataReader reader = open("id,Y,a,note,b\nx1,9,1,,2\n", {.targets = {"y"}, .ignore = {"1", "note"}});
  EXPECT_THAT(reader.read().inputs, ElementsAre(1, 2));
  EXPECT_EQ(reader.info().columns, (Columns{{"a", "b"}, {"Y"}}));
  EXPECT_THAT(reading("a,b\n1,2\n", {.targets = {"c"}}), fails_saying("no column \"c\"", "\"a\", \"b\""));
}

TEST_F(Prepare, AModelFindsItsColumnsInAnyOrder) {
  const DataOptions model{.widths = {2, 1}, .columns = {{"a", "b"}, {"y"}}};
  const Data data = open("y,B,extra,a\n3,2,text,1\n", model).read();
  EXPECT_THAT(data.inputs, ElementsAre(1, 2));
  EXPECT_THAT(data.targets, ElementsAre(3));
  EXPECT_THAT(open("1,2,3\n", model).read().inputs, ElementsAre(1, 2));
  EXPECT_THAT(reading("a,c,y\n1,2,3\n", model), fails_saying("no column \"b\""));
}

TEST_F(Prepare, AModelRemembersColumnsPickedByNumber) {
  const Columns columns = open("9,1,2\n", {.targets = {"1"}}).info().columns;
  EXPECT_THAT(open("8,3,4\n", {.widths = {2, 1}, .columns = columns}).read().targets, ElementsAre(8));
  for (const char* text : {"8,3,4\n", "3,4\n"}) {
    EXPECT_THAT(open(text, {.inputs_only = true, .widths = {2, 1}, .columns = columns}).read().inputs,
                ElementsAre(3, 4));
  }
}

TEST_F(Prepare, TheModelsWidthsTellWhereTheTargetsBegin) {
  EXPECT_THAT(open("1,2,3,4\n", {.widths = {2, 2}}).read().targets, ElementsAre(3, 4));
  EXPECT_THAT(open("1,2,3,4\n", {.widths = {1, 0}}).read().targets, ElementsAre(2, 3, 4));
  EXPECT_THAT(open("1,2,3,4\n", {.widths = {0, 2}}).read().targets, ElementsAre(3, 4));
  EXPECT_THAT(open("1,2,a\n3,4,b\n5,6,c\n", {.widths = {0, 3}}).read().inputs, ElementsAre(1, 2, 3, 4, 5, 6));
  for (const char* text : {"1,2\n", "1,2,3,4\n", "1,2,cat\n"}) {
    EXPECT_THAT(open(text, {.inputs_only = true, .widths = {2, 2}}).read().inputs, ElementsAre(1, 2));
  }
  EXPECT_THAT(reading("1,2,3,4,5\n", {.inputs_only = true, .widths = {2, 2}}), fails_saying("5 columns", "2 inputs"));
  EXPECT_THAT(reading("1,2\n", {.widths = {2, 1}}), fails_saying("2 columns", "2 inputs and 1 output"));
  EXPECT_THAT(reading("1,2,0\n", {.widths = {2, 3}}), fails_saying("--classes"));
}

TEST_F(Prepare, ClassesAreSortedByName) {
  DataReader three = open("1,pear\n2,apple\n3,fig\n");
  EXPECT_THAT(three.info().columns.classes, ElementsAre("apple", "fig", "pear"));
  EXPECT_THAT(three.read().targets, ElementsAre(0, 0, 1, 1, 0, 0, 0, 1, 0));
  EXPECT_THAT(open("1,yes\n2,no\n", {.widths = {1, 1}}).read().targets, ElementsAre(1, 0));
  EXPECT_THAT(open("1,7\n2,3\n3,7.0\n", {.classes = true}).info().columns.classes, ElementsAre("3", "7"));
  EXPECT_THAT(open("1,YES\n", {.widths = {1, 2}, .columns = {.classes = {"no", "yes"}}}).read().targets,
              ElementsAre(0, 1));
}

TEST_F(Prepare, AWordIsOneClassInAnyLetterCase) {
  DataReader reader = open("1,YES\n2,no\n3,yes\n4,yes\n", {.widths = {1, 1}});
  EXPECT_THAT(reader.info().columns.classes, ElementsAre("no", "yes"));
  EXPECT_THAT(reader.read().targets, ElementsAre(1, 0, 1, 1));
  EXPECT_THAT(reader.info().remarks,
              ElementsAre(HasSubstr("\"YES\" counts as \"yes\""), HasSubstr("\"no\", with 1 row")));
}

TEST_F(Prepare, LetterCaseMattersInNoAlphabet) {
  const Columns columns = open("Größe;ΕΊΔΗ\n1;Äpfel\n2;äpfel\n3;Äpfel\u00A0\n4;да\n5;ДА\n").info().columns;
  EXPECT_THAT(columns.classes, ElementsAre("Äpfel", "да"));
  const Data data = open("είδη;GRÖßE\nДа;7\nÄPFEL;8\n", {.widths = {1, 1}, .columns = columns}).read();
  EXPECT_THAT(data.inputs, ElementsAre(7, 8));
  EXPECT_THAT(data.targets, ElementsAre(1, 0));
  EXPECT_EQ(open("1,gr\xFCn\n2,gr\xE4n\n").info().columns.classes.size(), 2);
}

TEST_F(Prepare, DoubtfulClassesAreRefused) {
  for (const std::string amount : {"5%", "$1,200.50", "-3,5\u00A0\u20AC"}) {
    EXPECT_THAT(reading("a;y\n1;" + amount + "\n"), fails_saying("line 2", "an amount", "--classes"));
  }
  EXPECT_THAT(reading("1,a\n2,b\n3,c\n", {.widths = {1, 2}}), fails_saying("3 classes", "2 outputs"));
  EXPECT_THAT(reading("1,no\n2,maybe\n", {.widths = {1, 1}, .columns = {.classes = {"no", "yes"}}}),
              fails_saying("line 2, column 2", "\"maybe\"", "\"no\", \"yes\""));
  EXPECT_THAT(reading("1,-\n2,0.5\n"), fails_saying("line 1", "\"-\"", "--classes"));
  EXPECT_THAT(reading("1,A\n2,b\n3,a\n"), fails_saying("line 3", "letter case"));
  std::string identifiers;
  for (int row = 0; row < 1001; ++row) identifiers.append("1,id").append(std::to_string(row)).append("\n");
  EXPECT_THAT(reading(identifiers), fails_saying("1001 classes", "--target"));
  EXPECT_THAT(reading("1,a\n2,a\n"), fails_saying("only the class"));
  EXPECT_THAT(open("1,A\n2,a\n3,4\n", {.classes = true}).info().columns.classes, ElementsAre("4", "A", "a"));
}

TEST_F(Prepare, ASeriesBecomesWindows) {
  const std::string series = "x,y\n1,10\n2,20\n3,30\n4,40\n5,50\n";
  DataReader forecast = open(series, {.columns = {.lags = 2, .horizon = 2}});
  EXPECT_THAT(forecast.info().latest, ElementsAre(3));
  EXPECT_THAT(forecast.read(1).inputs, ElementsAre(1, 10, 2, 20));
  EXPECT_THAT(forecast.read(5).targets, ElementsAre(50));
  EXPECT_EQ(forecast.read().rows(), 0);

  const Data filter = open(series, {.columns = {.lags = 4}}).read();
  EXPECT_THAT(filter.inputs, ElementsAre(1, 2, 3, 4, 2, 3, 4, 5));
  EXPECT_THAT(filter.targets, ElementsAre(40, 50));

  EXPECT_EQ(open(series, {.inputs_only = true, .widths = {4, 1}, .columns = forecast.info().columns}).read().rows(), 4);
  EXPECT_THAT(open("1\n2\n3\n", {.columns = {.lags = 2}}).read().targets, ElementsAre(3));
  EXPECT_THAT(reading(series, {.columns = {.lags = 2, .horizon = SIZE_MAX}}), fails_saying("at most"));
  EXPECT_THAT(reading(series, {.columns = {.lags = 5, .horizon = 1}}), fails_saying("5 rows", "too few"));
}

// 100 rows numbered in their input, the last 20 of class 1.
Data sorted_by_class() {
  Data data{{1, 1}};
  for (int row = 0; row < 100; ++row) {
    data.inputs.push_back(float(row));
    data.targets.push_back(row < 80 ? 0 : 1);
  }
  return data;
}

TEST_F(Prepare, ARandomSplitKeepsTheClassesInProportion) {
  const auto parts = split(sorted_by_class(), {50, 30, 20}, 1);
  std::vector<float> all;
  for (std::size_t part = 0; const std::size_t rows : {50, 30, 20}) {
    const Data& data = parts.at(part++);
    EXPECT_EQ(data.rows(), rows);
    EXPECT_EQ(std::ranges::count(data.targets, 1), rows / 5);
    EXPECT_TRUE(std::ranges::is_sorted(data.inputs));
    all.insert(all.end(), data.inputs.begin(), data.inputs.end());
  }
  EXPECT_THAT(all, testing::UnorderedElementsAreArray(sorted_by_class().inputs));
  EXPECT_EQ(split(sorted_by_class(), {50, 30, 20}, 1)[1].inputs, parts[1].inputs);
  EXPECT_NE(split(sorted_by_class(), {50, 30, 20}, 2)[1].inputs, parts[1].inputs);
}

TEST_F(Prepare, ASplitInOrderCutsTheRows) {
  const auto parts = split(sorted_by_class(), {0.98, 0, 0.02}, std::nullopt);
  EXPECT_EQ(parts[1].rows(), 0);
  EXPECT_THAT(parts[2].inputs, ElementsAre(98, 99));
  EXPECT_THAT([] { std::ignore = split(sorted_by_class(), {1000, 1, 0}, 1); }, fails_saying("too few"));
}

std::vector<float> scaled(const std::vector<Scale>& scales, const std::vector<float>& values) {
  std::vector<float> results;
  for (const float value : values) {
    const Scale& scale = scales.at(results.size() % scales.size());
    results.push_back(((scale.log ? std::log1p(value) : value) - scale.centre) * scale.factor + scale.shift);
  }
  return results;
}

TEST_F(Prepare, ScalingFitsTheData) {
  const Data data{{2, 2}, {1000, 7, 3000, 7}, {0, 500, 1, 700}};
  Network network = mlp({2, 2});
  for (const Scaling scaling : {Scaling::range, Scaling::standard, Scaling::log}) {
    fit_scaling(network, data, scaling);
    EXPECT_THAT(scaled(network.input_scaling, data.inputs), Pointwise(FloatNear(1e-5), {-1, 0, 1, 0}));
    EXPECT_THAT(scaled(network.output_scaling, data.targets), Pointwise(FloatNear(1e-5), {0.0, 0.1, 1.0, 0.9}));
  }
  Network linear = mlp({1, 1}, {.output_activation = "linear"});
  fit_scaling(linear, {{1, 1}, {0, 0, 0, 4}, {-3, 0, 1, 2}}, Scaling::standard);
  EXPECT_THAT(scaled(linear.input_scaling, {4}), Pointwise(FloatNear(1e-5), {std::sqrt(3)}));
  EXPECT_THAT(linear.output_scaling, IsEmpty());
  fit_scaling(linear, {{1, 1}, {0, 1}, {500, 700}}, Scaling::standard);
  EXPECT_THAT(scaled(linear.output_scaling, {500, 700}), Pointwise(FloatNear(1e-5), {-1, 1}));
}

TEST_F(Prepare, NarrowTargetsAreStretched) {
  const Data data{{1, 2}, {0, 1}, {1e-4F, 0, 3e-4F, 1}};
  const auto fitted = [&](const char* output) {
    Network network = mlp({1, 2}, {.output_activation = output});
    fit_scaling(network, data, Scaling::standard);
    return network.output_scaling;
  };
  EXPECT_THAT(scaled(fitted("linear"), data.targets), Pointwise(FloatNear(1e-5), {-1, 0, 1, 1}));
  EXPECT_THAT(scaled(fitted("sigmoid"), data.targets), Pointwise(FloatNear(1e-5), {0.1, 0.0, 0.9, 1.0}));
  EXPECT_THAT(fitted("softmax"), IsEmpty());
  Network coder = autoencoder({2, 1});
  fit_scaling(coder, {{2, 0}, data.targets, {}}, Scaling::range);
  EXPECT_THAT(coder.output_scaling, IsEmpty());
}

}  // namespace
}  // namespace fascicle::test
