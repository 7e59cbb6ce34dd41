#include <gmock/gmock.h>

#include <cmath>

#include "formats/data/table_writer.hpp"
#include "tests/formats/tables.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Csv = InScratchFolder;

TEST_F(Csv, ReadsATableHoweverItWasSaved) {
  for (const char* text : {
           "a,b,y\n1.5,-2,3\n4,0.25,6\n",
           "\xEF\xBB\xBF\"a\",\"b\",\"y\"\r\n\"1.5\",\"-2\",\"3\"\r\n\"4\",\"0.25\",\"6\"",
           "a;b;y\n1,5;-2;3\n4;0,25;6\n",
           "a,b,y\n\"1,5\",-2,3\n4,\"0,25\",6\n",
           "a\tb\ty\r1,5\t-2\t3\r4\t0,25\t6\r",
           "a | b | y\n1.5 | -2 | 3\n4 | 0.25 | 6\n",
           "# a b y\n  1.5e0   -2  +3\n  4.  .25  6E0\n",
           "# a,b,y\n1.5, -2, 3\n4, 0.25, 6\n",
           "\na,b,y,\n,,,\n1.5,-2,3,\n  \n4,0.25,6,\n\n",
           "Results of May,,\nExported,2024\n\na,b,y\n1.5,-2,3\n4,0.25,6\n",
           "2024\na;b;y\n1,5;-2;3\n4;0,25;6\n",
           "a\u00A0;b;y\n\u00A0 1,5;-2\u00A0;3\n\"\"\n4;0,25;6\n",
           "# the \"big\" tank, run 2\n#\n# a,b,y\n1.5,-2,3\n4,0.25,6\n",
           "# tank, run, day\na,b,y\n1.5,-2,3\n4,0.25,6\n",
           "a  b\ty\n1.5  -2\t3\n4  0.25\t6\n",
           ",a,b,y\n0,1.5,-2,3\n1,4,0.25,6\n",
           "\"a\" \"b\" \"y\"\n\"1\" 1.5 -2 3\n\"2\" 4 0.25 6\n",
           "a\tb\ty\nfirst\t1.5\t-2\t3\nsecond\t4\t0.25\t6\n",
           "sep=;\na;b;y\n1,500;-2;3\n4;0,250;6\n",
       }) {
    SCOPED_TRACE(text);
    DataReader reader = open(text);
    const Data data = reader.read();
    EXPECT_THAT(data.inputs, ElementsAre(1.5, -2, 4, 0.25));
    EXPECT_THAT(data.targets, ElementsAre(3, 6));
    EXPECT_EQ(reader.info().columns, (Columns{{"a", "b"}, {"y"}}));
  }
}

TEST_F(Csv, ThousandsAreReadWhereTheTableLeavesNoDoubt) {
  for (const char* text : {"\"-1,234.5\",\"2,500\",0.125\n", "-1.234,5;2.500;0,125\n", "-1234.5,\"2,500\",0.125\n",
                           "\u22121\u00A0234,5;2 500;0,125\n", "-1'234.5\t2'500\t0.125\n"}) {
    EXPECT_THAT(open(text, {.inputs_only = true}).read().inputs, ElementsAre(-1234.5, 2500, 0.125)) << text;
  }
}

TEST_F(Csv, TheHeaderIsOptional) {
  EXPECT_EQ(open("1,2,yes\n3,4,no\n").read().rows(), 2);
  EXPECT_THAT(open(",0,1\n0,5,6\n1,7,8\n", {.ignore = {"1"}}).read().targets, ElementsAre(6, 8));
  EXPECT_EQ(open("# tank log, second run\n# by hand\n1,2\n3,4\n").read().rows(), 2);
  EXPECT_EQ(open("1,5;2,5\n").read().targets, std::vector{2.5F});
  EXPECT_EQ(open("A title\nx\n1\n2\n", {.inputs_only = true}).read().rows(), 2);
  EXPECT_EQ(open("A title\n# made by hand, today\n1,2,3\n4,5,6\n").read().rows(), 2);
  EXPECT_EQ(open("A title\n0,1,2\n5,6,7\n", {.columns = {{"0", "1"}, {"2"}}}).read().rows(), 1);
  EXPECT_EQ(open("2019,2020,y\n1,2,3\n", {.targets = {"y"}}).read().rows(), 1);
  EXPECT_EQ(open("0,1,2\n5,6,7\n", {.header = true}).read().rows(), 1);
  EXPECT_EQ(open("0,1,2\n5,6,7\n", {.columns = {{"0", "1"}, {"2"}}}).read().rows(), 1);
}

TEST_F(Csv, SaysWhatItSkipsOrDoubts) {
  EXPECT_THAT(open("My data\na,b,y\n1,2,3\n").info().remarks, ElementsAre(HasSubstr("\"My data\"")));
  EXPECT_THAT(open("0,1,2\n5,6,7\n").info().remarks, ElementsAre(HasSubstr("--header")));
}

TEST_F(Csv, ABadCellIsNamedByLineAndColumn) {
  EXPECT_THAT(reading("a,b,y\r\n1,2,3\r\n\r\n4,red,6\r\n"),
              fails_saying("t.csv, line 4, column \"b\"", "\"red\"", "--ignore"));
  EXPECT_THAT(reading("a,\"b\nc\",y\n1,,3\n", {.widths = {2, 1}}), fails_saying("line 3", "empty"));
  EXPECT_THAT(reading("x\n1\n\"\"\n\n3\n", {.columns = {.lags = 1}}), fails_saying("line 3", "empty"));
  EXPECT_THAT(reading("a,y\n1,2\n3,many\n"), fails_saying("line 3", "\"many\"", "--classes"));
  EXPECT_THAT(reading("1,N/A,3\n4,5,6\n", {.widths = {2, 1}}), fails_saying("line 1, column 2", "\"N/A\""));
  EXPECT_THAT(reading("1,2,3\n4,5\n"), fails_saying("line 2, column 3", "2 of 3 cells"));
  EXPECT_THAT(reading("1,2,3\n4,5,6,7\n"), fails_saying("line 2", "4 cells"));
  EXPECT_THAT(reading("1,2,3\n4,5,inf\n"), fails_saying("line 2", "\"inf\""));
  EXPECT_THAT(reading("1,2,3\n1e39,5,6\n"), fails_saying("line 2", "\"1e39\""));
  EXPECT_THAT(reading("a,b,y\n1,2,3\n4,\"5,6\n7,8,9\n"), fails_saying("line 3", "quote"));
  EXPECT_THAT(reading("a,y\nred,no\na,y\nred,yes\n"), fails_saying("line 3", "repeats the header"));
  EXPECT_THAT(reading("a,b,y\n"), fails_saying("no rows"));
  EXPECT_THAT(reading(""), fails_saying("empty"));
  EXPECT_THAT(reading(std::string("\xFF\xFE"
                                  "1\0,\0",
                                  6)),
              fails_saying("UTF-8"));
  EXPECT_EQ(open("1e-60,1\n").read().inputs, std::vector{0.0F});
}

TEST_F(Csv, WhatIsAmbiguousIsNotGuessed) {
  EXPECT_THAT(reading("a,y\n\"1,234\",2\n"), fails_saying("\"1,234\"", "thousands"));
  EXPECT_THAT(reading("a;y\n1.234;2,5\n"), fails_saying("\"1.234\"", "thousands"));
  EXPECT_THAT(reading("a;y\n1.234;2\n"), fails_saying("\"1.234\"", "1.234 or 1234", "add a 0"));
  EXPECT_THAT(open("a;y\n1.2340;2.345\n").read().targets, ElementsAre(2.345F));
  EXPECT_THAT(reading("a,b,y\n1,2,5,3\n"), fails_saying("line 1", "3 cells", "line 2 has 4", "name every column"));
  EXPECT_THAT(reading("x\n1 234\n2 345\n"), fails_saying("\"1 234\"", "thousands"));
  EXPECT_THAT(reading("x\n1,5\n2,5\n", {.columns = {{"x"}}}), fails_saying("\"1,5\"", "decimal comma"));
  EXPECT_THAT(reading("Title;Draft\na;y\n1;2\n"), fails_saying("line 2", "line 1 is taken for the header"));
  EXPECT_THAT(reading("a;y\n12.34,5;2\n"), fails_saying("\"12.34,5\""));
  EXPECT_THAT(reading("x\n1,5\n2,5\n"), fails_saying("\"1,5\"", "decimal comma"));
  EXPECT_THAT(reading("a,,y\n0,1,2\n"), fails_saying("column 2 has no name", "--ignore 2"));
  EXPECT_THAT(reading("a,a,y\n0,1,2\n"), fails_saying("2 columns named \"a\""));
}

TEST_F(Csv, WhatIsWrittenReadsBackToTheBit) {
  const std::vector<float> values = uniform(60000, 1, -1e6, 1e6);
  for (const char* name : {"t.csv", "t.tsv", "t.csv.gz", "t.npy", "t.npy.gz"}) {
    formats::TableWriter table(name, {{"a"}, {"b"}, {"c"}});
    table.write(std::span(values).first(3));
    table.write(std::span(values).subspan(3));
    table.commit();
    EXPECT_TRUE(same_bits(all_numbers(name).inputs, values)) << name;
  }
}

TEST_F(Csv, TextStaysTextInASpreadsheet) {
  formats::TableWriter table("t.csv", {{"a,\"b\"", {"=1+1", "-1"}}, {"@x"}});
  table.write(std::vector<float>{0, 0.1F, 1, -2, NAN, 16777216});
  table.commit();
  EXPECT_EQ(read_file("t.csv"), "\"a,\"\"b\"\"\",'@x\n'=1+1,0.100000001\n-1,-2\n,16777216\n");
}

}  // namespace
}  // namespace fascicle::test
