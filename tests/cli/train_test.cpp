#include <fmt/format.h>

#include <cmath>

#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

class Train : public InScratchFolder {
 protected:
  Train() {
    write_file("xor.data", "4 2 1\n0 0 0\n0 1 1\n1 0 1\n1 1 0\n");
    // Values in the thousands, sorted by class, with a constant column.
    std::string fruit = "id,weight,kind,price,year\n";
    for (int i = 0; i < 90; ++i) {
      fruit += fmt::format("f{},{},{},{},2024\n", i, 3000 + i / 30 * 1000 + i * 37 % 400,
                           std::array{"pear", "fig", "lime"}.at(i / 30), 5000 + i * 91 % 700);
    }
    write_file("fruit.csv", fruit);
  }
};

TEST_F(Train, GatedAndNormalisedShortForms) {
  for (const auto& [words, network] :
       std::vector<std::pair<std::string, Network>>{{"gru:2,3,1", gru({2, 3, 1})},
                                                    {"lstm:2,3,1", lstm({2, 3, 1})},
                                                    {"ctrnn:2,3,1", ctrnn({2, 3, 1})},
                                                    {"mlp:2,3,1 --normalise", mlp({2, 3, 1}, {.normalise = true})}}) {
    succeed(fmt::format("train {} xor.data --epochs 2 -o out.safetensors --report report", words));
    const Network saved = read_model("out.safetensors").network;
    EXPECT_TRUE(std::ranges::equal(saved.neurons, network.neurons, {}, &Neurons::formula, &Neurons::formula)) << words;
    EXPECT_EQ(saved.parameter_count(), network.parameter_count()) << words;
    succeed("faults out.safetensors xor.data");
  }
  EXPECT_THAT(attempt("train gru:2,3,1 xor.data --normalise -o out.json"), ends_with_status(2, "normalisation"));
  for (const std::string loss : {"quantile", "quantile:1", "huber:2", "l1"})
    EXPECT_THAT(attempt("train mlp:2,1 xor.data -o out.json --loss " + loss), ends_with_status(2, "quantile:Q"))
        << loss;
}

TEST_F(Train, EveryOptionReachesTheTrainer) {
  const Data data = DataReader("xor.data").read();
  const std::vector<std::pair<std::string, TrainOptions>> runs{
      {"--first-step 0.01 --init -2..2", {.settings = {{"first_step", 0.01}}, .init = {{-2, 2}}}},
      {"--trainer adam --dropout 0.1..0.3 --loss huber",
       {.trainer = "adam", .settings = {{"dropout", {0.1, 0.3}}}, .loss = Loss::huber}},
      {"--loss quantile:0.25", {.loss = Loss::quantile, .quantile = 0.25}},
      {"--trainer backprop --rate 0.01..1 --momentum 0.5 --batch 2 --shuffle --loss cross-entropy",
       {.trainer = "backprop",
        .settings = {{"rate", {0.01, 1}}, {"momentum", 0.5}},
        .batch = 2,
        .shuffle = true,
        .loss = Loss::cross_entropy}},
      {"--trainer backprop --batch all", {.trainer = "backprop", .batch = all_samples}},
      {"--trainer quickprop --mu 1.5", {.trainer = "quickprop", .settings = {{"mu", 1.5}}}},
      {"--trainer cg --beta liu-storey", {.trainer = "cg", .settings = {{"liu_storey", 1}}}},
      {"--trainer adam --falling --no-shuffle --batch 1",
       {.trainer = "adam", .settings = {{"falling", 1}}, .batch = 1, .shuffle = false}},
      {"--trainer pso --particles 5 --phi-g 1", {.trainer = "pso", .settings = {{"phi_g", 1}}, .particles = 5}},
  };
  for (auto [words, options] : runs) {
    const json printed =
        json_of("train mlp:_,3,_ xor.data -o m.safetensors --instances 3 --seed 7 --epochs 12 " + words);
    Batch batch(mlp({2, 3, 1}), {.instances = 3, .seed = 7, .device = "cpu"});
    options.epochs = 12;
    const TrainResult result = train(batch, data.input_view(), data.target_view(), options);
    const Model saved = read_model("m.safetensors");
    EXPECT_TRUE(same_bits(saved.parameters, batch.parameters())) << words;
    EXPECT_EQ(saved.best, result.best);
    EXPECT_EQ(printed["best"], result.best);
    EXPECT_EQ(printed["mse"].get<std::vector<float>>(), result.mse);
    EXPECT_EQ(printed["stopped"], "epochs");
    EXPECT_EQ(printed["device"], "cpu");
  }
}

TEST_F(Train, LearnsAUsersTableWithNoTuning) {
  const Outcome outcome = succeed(
      "train mlp:_,4,_ fruit.csv -o m.safetensors --target kind --ignore id --split 60/20/20 --instances 4 --json");
  EXPECT_THAT(outcome.err, HasSubstr("scaled the inputs"));
  const json result = json::parse(outcome.out);
  EXPECT_EQ(result["test_accuracy"], 1);
  EXPECT_EQ(result["test_mse"].size(), 4);
  const auto validation = result["validation_mse"].get<std::vector<float>>();
  EXPECT_EQ(result["best"], std::ranges::min_element(validation) - validation.begin());

  EXPECT_EQ(json_of("test m.safetensors fruit.csv")["accuracy"], 1);
  write_file("new.csv", "year,price,weight\n1999,5300,4200\n");
  EXPECT_THAT(succeed("run m.safetensors new.csv").out, StartsWith("class,fig,lime,pear\nfig,"));
}

TEST_F(Train, TargetsComeBackInTheUsersUnits) {
  const json result = json_of("train mlp:1,4,1 fruit.csv -o m.json --target weight --ignore kind,id,price --epochs 50");
  const json tested = json_of("test m.json fruit.csv");
  EXPECT_NEAR(result["mse"][0].get<double>() / tested["mse"].get<double>(), 1, 1e-4);
  EXPECT_NEAR(tested["mse"].get<double>() / tested["trivial_mse"].get<double>(), 1, 1e-3);  // the year tells nothing
}

TEST_F(Train, ScalingComesFromTheTrainingPartOfANewModelsTable) {
  write_file("d.csv", "1,0\n3,1\n1000,0\n2000,1\n");
  const auto scaling_after = [](const std::string& words) {
    succeed("train " + words + " -o m.json --epochs 1");
    return read_model("m.json").network.input_scaling;
  };
  EXPECT_THAT(scaling_after("mlp:1,1 d.csv --split 50/50 --split-order file"), ElementsAre(Scale{2, 1, 0}));
  EXPECT_THAT(scaling_after("m.json d.csv"), ElementsAre(Scale{2, 1, 0}));
  EXPECT_THAT(scaling_after("mlp:1,1 d.csv --scale range"), ElementsAre(Scale{1000.5, 2.0F / 1999, 0}));
  EXPECT_TRUE(scaling_after("mlp:1,1 d.csv --scale log").at(0).log);
  EXPECT_THAT(scaling_after("mlp:1,1 d.csv --scale none"), IsEmpty());
  EXPECT_THAT(scaling_after("m.json d.csv"), IsEmpty());
  EXPECT_THAT(scaling_after("mlp:2,1 xor.data"), IsEmpty());
}

TEST_F(Train, ForecastsASeries) {
  std::string series = "level\n";
  for (int t = 0; t < 200; ++t) series += fmt::format("{}\n", 500 + 100 * std::sin(t * 0.3));
  write_file("s.csv", series);
  const Outcome outcome =
      succeed("train mlp:_,6,1 s.csv -o m.safetensors --lags 3 --horizon 2 --split 80/20 --instances 4");
  EXPECT_THAT(outcome.err, HasSubstr("in file order"));
  const json tested = json_of("test m.safetensors s.csv");
  EXPECT_EQ(tested["rows"], 196);
  EXPECT_NEAR(tested["trivial_mse"], 100 * 100 * (1 - std::cos(0.6)), 50);
  EXPECT_LT(tested["mse"], 25);
  const json forecasts = json_of("run m.safetensors s.csv")["outputs"];
  ASSERT_EQ(forecasts.size(), 198);
  EXPECT_NEAR(forecasts.back()[0], 500 + 100 * std::sin(201 * 0.3), 10);
}

TEST_F(Train, TakesLayersSamplesAndParameters) {
  std::string samples = "2 1 1\n1 1\n0 10\n100 200\n";
  for (int i = 0; i < 40; ++i) samples += fmt::format("{} {}\n", i * 7 % 11, 125 + i * 7 % 11 * 5);
  write_file("d.samples", samples);
  write_file("n.layers", "1 2 1");
  write_file("p.txt", "Population size:30\nIterations:5000\nMSE:2\nStrip length:7\n");
  const json result = json_of("train n.layers d.samples --params p.txt -o m.json");
  EXPECT_EQ(result["trainer"], "pso");
  EXPECT_EQ(result["stopped"], "goal");
  EXPECT_EQ(result["epochs"].get<int>() % 7, 0);
  EXPECT_LE(result["validation_mse"][0], 2);
  EXPECT_THAT(read_model("m.json").network.input_scaling, ElementsAre(Scale{0, 0.2F, -1}));
  EXPECT_EQ(json_of("train n.layers d.samples --params p.txt -o m.json --epochs 2 --goal 0")["epochs"], 2);
}

TEST_F(Train, ADivergedInstanceIsReportedAndNeverPicked) {
  const std::string command = "train mlp:2,1 xor.data --output-activation linear --trainer backprop -o m.safetensors ";
  const Outcome some = succeed(command + "--instances 2 --rate 100..0.01 --json");
  EXPECT_THAT(some.err, HasSubstr("1 of 2 instances diverged"));
  EXPECT_TRUE(json::parse(some.out)["mse"][0].is_null());
  EXPECT_EQ(read_model("m.safetensors").best, 1);
  const std::string earlier = read_file("m.safetensors");
  EXPECT_THAT(attempt(command + "--rate 100"), ends_with_status(1, "diverged", "--rate"));
  EXPECT_EQ(read_file("m.safetensors"), earlier);
}

TEST_F(Train, TheRelativeErrorIsSmallInAnyUnit) {
  for (const double unit : {1e4, 1.0, 1e-2, 1e-4, 1e-12}) {
    std::string rows = "a,b,y\n";
    for (int i = 0; i < 100; ++i) {
      const int a = i % 10;
      const int b = i / 10;
      rows += fmt::format("{},{},{}\n", a, b, unit * (a + b) / 10);
    }
    write_file("d.csv", rows);
    for (const std::string output : {"linear", "sigmoid", "tanh"}) {
      succeed("train mlp:_,8,1 d.csv -o m.json --output-activation " + output);
      const json result = json_of("test m.json d.csv");
      EXPECT_LT(result["mse"].get<double>() / result["trivial_mse"].get<double>(), 1e-2) << unit << " " << output;
    }
  }
}

TEST_F(Train, DataBeyondTheRangeOfFloatsIsNamedAsTheCause) {
  const auto train_on = [](const std::string& rows) {
    return attempt("train mlp:_,2,_ -o m.json " + write_file("d.csv", "a,y\n" + rows));
  };
  const Outcome huge = train_on("1e20,1e21\n2e20,3e21\n5e20,4e21\n");
  EXPECT_THAT(huge, ends_with_status(1, "the targets are so large", "overflow"));
  EXPECT_THAT(huge.err, Not(HasSubstr("--rate")));
  EXPECT_THAT(train_on("1e-39,0\n2e-39,1\n"), ends_with_status(1, "input \"a\"", "too narrow"));
  EXPECT_THAT(train_on("-3e38,0\n3e38,1\n"), ends_with_status(1, "input \"a\"", "too wide"));
  EXPECT_THAT(train_on("0,1e-39\n1,2e-39\n"), ends_with_status(1, "target \"y\"", "too narrow"));
  EXPECT_THAT(train_on("0,1e-25\n1,2e-25\n"), ends_with_status(0, "round to 0"));
}

TEST_F(Train, MistakesAreReportedBeforeTraining) {
  const std::string endless = " xor.data --epochs 2000000000 ";
  EXPECT_THAT(attempt("train mlp:3,1" + endless + "-o m.json"), ends_with_status(1, "2 inputs", "3 inputs"));
  EXPECT_THAT(attempt("train mlp:2,1" + endless + "-o m.json --activation step"), ends_with_status(1, "step", "pso"));
  EXPECT_THAT(attempt("train mlp:2,1" + endless + "-o absent/m.json"), ends_with_status(1, "absent/m.json"));
  EXPECT_THAT(attempt("train elman:2,2,1" + endless + "-o m.net"), ends_with_status(1, "delay"));
  for (const std::string wrong : {"--trainer sgd", "--rate 0.1", "--first-step 0..1", "--split 50", "--init 1..-1",
                                  "--batch some", "--resume", "--checkpoint c.json", "--time soon"}) {
    EXPECT_THAT(attempt(fmt::format("train mlp:2,1{}-o m.json {}", endless, wrong)),
                ends_with_status(2, wrong.substr(0, wrong.find(' '))));
  }
  for (const auto& [wrong, named] : {std::pair("backprop --rate -1", "rate"), std::pair("adam --beta1 2", "beta1"),
                                     std::pair("cg --batch 2", "batch"), std::pair("es --particles 1", "particles")}) {
    EXPECT_THAT(attempt(fmt::format("train mlp:2,1{}-o m.json --trainer {}", endless, wrong)),
                ends_with_status(2, named));
  }
  EXPECT_THAT(files_here(), ElementsAre("fruit.csv", "xor.data"));
}

TEST_F(Train, TheReportHasTheCurvesAndTheirNumbers) {
  const json result =
      json_of("train mlp:2,3,1 xor.data -o m.json --instances 5 --epochs 25 --first-step 0.01..1 --report r");
  auto errors = result["mse"].get<std::vector<float>>();
  EXPECT_THAT(read_file("r/instances.csv"), StartsWith("instance,first_step,mse\n"));
  EXPECT_THAT(std::span<const float>(all_numbers("r/instances.csv").inputs).subspan(6, 3),
              ElementsAre(2, 0.1F, errors[2]));
  const std::vector<float> curves = all_numbers("r/curves.csv").inputs;
  ASSERT_EQ(curves.size(), 3 * 6);
  std::ranges::sort(errors);
  errors.insert(errors.begin(), 25);
  EXPECT_EQ(std::vector(curves.begin() + 12, curves.end()), errors);
  EXPECT_THAT(read_file("r/curves.svg"), testing::AllOf(HasSubstr(">training, median<"), Not(HasSubstr("nan"))));
}

TEST_F(Train, TheCurvesShowOverfitting) {
  write_file("d.csv", "0,0\n1,1\n0,1\n1,0\n");  // the validation rows contradict the training rows
  const json result = json_of("train mlp:1,1 d.csv -o m.json --split 50/50 --split-order file --epochs 30 --report r");
  EXPECT_THAT(read_file("r/curves.csv"), HasSubstr(",validation_highest,current_training_lowest,"));
  const std::vector<float> curves = all_numbers("r/curves.csv").inputs;
  ASSERT_EQ(curves.size(), 3 * 21);
  const std::span<const float> last = std::span(curves).last(21);
  EXPECT_EQ(last[8], result["validation_mse"][0].get<float>());
  EXPECT_EQ(last[13], result["current_mse"][0].get<float>());
  EXPECT_EQ(last[18], result["current_validation_mse"][0].get<float>());
  EXPECT_LT(last[13], last[3]);
  EXPECT_GT(last[18], last[8]);
  EXPECT_THAT(read_file("r/curves.svg"), HasSubstr(">current validation<"));
}

TEST_F(Train, WarnsOnceOfTargetsOutOfReachUnlessItScalesThem) {
  write_file("d.csv", "0,100\n1,300\n");
  const std::string command = "train mlp:1,1 d.csv -o m.json --epochs 1";
  const std::string warned = succeed(command + " --scale none").err;
  EXPECT_THAT(warned, HasSubstr("warning: the targets of output 0 go from 100 to 300"));
  EXPECT_EQ(warned.find("warning"), warned.rfind("warning"));
  EXPECT_THAT(succeed(command).err, Not(HasSubstr("warning")));
}

}  // namespace
}  // namespace fascicle::test
