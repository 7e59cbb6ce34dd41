// faults, --faults, and the commands on a .ann file alone.
#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::StartsWith;

class Damaged : public InScratchFolder {
 protected:
  Damaged() {
    std::filesystem::create_directory("in");
    write_file("in/xor.data", "4 2 1\n0 0\n0\n0 1\n1\n1 0\n1\n1 1\n0\n");
    write_file("in/xor.ann",
               "type = feedforward\nstructure = 2x5x1\nactivation = tanh x sigmoid\n"
               "training = backpropagation ; 0.7 0.4\nepsilon = 0.01\nepoch_limit = 3000\n"
               "train_file = xor.data\ntest_file = xor.data\nremove n5\n");
  }

  static void expect_repeatable(const std::string& model, const json& trial) {
    write_file("trial.ann", trial["fault"].get<std::string>());
    EXPECT_NEAR(json_of("test " + model + " --faults trial.ann")["mse"], trial["mse"], 1e-6) << trial;
  }
};

TEST_F(Damaged, CommandsWorkFromTheFileAlone) {
  const json trained = json_of("train in/xor.ann -o xor.ann");
  EXPECT_EQ(trained["trainer"], "backprop");
  EXPECT_EQ(trained["stopped"], "converged");
  EXPECT_THAT(read_file("xor.ann"), HasSubstr("epoch_limit = 3000\ntrain_file = in/xor.data"));
  EXPECT_THAT(read_file("xor.ann"), HasSubstr("\nremove n5\n"));
  EXPECT_EQ(json_of("test xor.ann")["accuracy"], 1);
  EXPECT_EQ(json_of("run xor.ann")["rows"], 4);
  EXPECT_EQ(json_of("run xor.ann " + write_file("one.csv", "1,0\n"))["rows"], 1);

  const json other = json_of("train in/xor.ann -o other.safetensors --trainer rprop --epochs 7 --instances 3");
  EXPECT_EQ(other["trainer"], "rprop");
  EXPECT_EQ(other["epochs"], 7);
  EXPECT_THAT(attempt("test other.safetensors"), ends_with_status(2, "DATA"));
  EXPECT_THAT(attempt("run xor.ann -o in/xor.data"), ends_with_status(2, "overwrite"));
}

TEST_F(Damaged, AFileOfFaultsWarnsAndFails) {
  write_file("back.ann", "add w8,3 = 2\n");
  EXPECT_THAT(succeed("run in/xor.ann --faults back.ann --quiet").err, HasSubstr("time steps"));
  succeed("train mlp:2,5,1 in/xor.data --faults back.ann --epochs 2 --instances 2 -o back.safetensors");
  succeed("convert in/xor.ann back.json --faults back.ann");
  EXPECT_EQ(json_of("plan back.safetensors")["links"], 16);
  EXPECT_EQ(json_of("plan back.json")["links"], 16);
  write_file("wrong.ann", "remove n1\nremove w1,8\n");
  EXPECT_THAT(attempt("test in/xor.ann --faults wrong.ann"), ends_with_status(1, "wrong.ann, line 2"));
}

TEST_F(Damaged, ACampaignRanksFaultsThatCanBeRepeated) {
  succeed("train in/xor.ann -o xor.ann");
  for (const auto& [options, count] : {std::pair("", 8),
                                       {"--each link", 15},
                                       {"--each neuron --kind stuck:-1", 8},
                                       {"--kind flip", 15},
                                       {"--random 3 --trials 9 --kind noise:2", 9}}) {
    const json result = json_of(std::string("faults xor.ann ") + options);
    const json& faults = result["faults"];
    ASSERT_EQ(faults.size(), count) << options;
    EXPECT_NEAR(result["baseline"]["mse"], json_of("test xor.ann")["mse"], 1e-7);
    EXPECT_GT(faults[0]["mse"], result["baseline"]["mse"]);
    EXPECT_TRUE(std::is_sorted(faults.begin(), faults.end(), [](auto& a, auto& b) { return a["mse"] > b["mse"]; }));
    expect_repeatable("xor.ann", faults[0]);
    expect_repeatable("xor.ann", faults[4]);
  }
  for (const std::string wrong : {"--kind stuck", "--kind flip:32", "--random 0", "--trials 5", "--each weight"}) {
    EXPECT_THAT(attempt("faults xor.ann " + wrong), ends_with_status(2, wrong.substr(0, wrong.find(' '))));
  }
  EXPECT_THAT(attempt("faults xor.ann --kind flip --each neuron"), ends_with_status(2, "--each link"));
  EXPECT_THAT(attempt("faults xor.ann --random 16"), ends_with_status(1, "15 links"));
}

// y(t) = x(t) + 10 x(t - 1). The targets are its response to an impulse, negated.
TEST_F(Damaged, EachOfTwoWeightsBetweenTwoNeuronsFlipsOnItsOwn) {
  write_file("fir.json", R"({"fascicle": 1, "inputs": ["x"], "outputs": ["y"],
    "neurons": [{"name": "x", "size": 1}, {"name": "y", "size": 1, "bias": false}],
    "links": [{"from": "x", "to": "y", "weights": [[1]]}, {"from": "x", "to": "y", "delay": 1, "weights": [[10]]}]})");
  write_file("d.csv", "1,-1\n0,-10\n");
  write_file("flip.ann", "flip w1,2 = 31\n");
  write_file("one.ann", "flip w1,2[1] = 31\n");
  succeed("convert fir.json fir.safetensors");
  succeed("convert fir.json flipped.json --faults flip.ann");
  succeed("convert fir.json flipped.safetensors --faults flip.ann");
  succeed("convert fir.json many.safetensors --faults flip.ann --instances 200");
  for (const std::string model : {"fir.json --faults flip.ann", "fir.safetensors --faults flip.ann", "flipped.json",
                                  "flipped.safetensors", "many.safetensors --pick 199"}) {
    for (const std::string device : {"cpu", "reference"})
      EXPECT_EQ(json_of("test " + model + " d.csv --device " + device)["mse"], 0) << model << " on " << device;
  }
  EXPECT_EQ(json_of("test fir.json d.csv --faults one.ann")["mse"], 2);
  EXPECT_EQ(json_of("faults fir.json d.csv --kind flip:31")["faults"][0]["mse"], 0);
  EXPECT_EQ(json_of("faults flipped.json d.csv --kind flip:31")["faults"][0]["mse"], 202);
  EXPECT_THAT(attempt("convert flipped.json flipped.ann"), ends_with_status(1, "use .json"));
  for (const auto& [line, problem] : {std::pair("remove w1,2[2]", "from 0 to 1"), {"remove w1,2[", "in brackets"}})
    EXPECT_THAT(attempt("test fir.json d.csv --faults " + write_file("bad.ann", line)), ends_with_status(1, problem));
}

TEST_F(Damaged, ACampaignPicksFromAPopulation) {
  succeed("train in/xor.ann -o many.safetensors --instances 3 --epochs 20");
  for (const std::string model :
       {"many.safetensors in/xor.data --pick 1", "many.safetensors in/xor.data --pick mean"}) {
    expect_repeatable(model, json_of("faults --each link " + model)["faults"][0]);
  }
  const json all = json_of("faults many.safetensors in/xor.data --pick all");
  EXPECT_EQ(all["baseline"]["mse"].size(), 3);
  EXPECT_EQ(all["faults"].at(23)["instance"], 2);
}

TEST_F(Damaged, ACampaignRanksByTheMeasureThatTestReports) {
  succeed("train in/xor.ann -o xor.ann");
  for (const auto& [measure, key] : {std::pair("accuracy", "accuracy"), {"log-loss", "log_loss"}}) {
    const json result = json_of(std::string("faults xor.ann --each link --measure ") + measure);
    const json& worst = result["faults"][0];
    EXPECT_NEAR(result["baseline"][key], json_of("test xor.ann")[key], 1e-6);
    write_file("trial.ann", worst["fault"].get<std::string>());
    EXPECT_NEAR(json_of("test xor.ann --faults trial.ann")[key], worst[key], 1e-4);
    EXPECT_EQ(worst[key] < result["baseline"][key], std::string(key) == "accuracy");
  }
  EXPECT_THAT(attempt("faults mlp:1,1 --measure accuracy " + write_file("d.csv", "1,0.5\n")),
              ends_with_status(1, "classes"));
}

TEST_F(Damaged, TheMapNamesItsRowsAndColumns) {
  write_file("d.csv", "height,a<b,kind\n1,2,fig\n2,1,pear\n3,3,plum\n");
  succeed("train mlp:_,2,_ d.csv --epochs 2 -o m.json");
  succeed("faults m.json d.csv --each link --measure accuracy --report out");
  for (const char* words : {">height<", ">a&#60;b<", ">n3<", ">pear<", "takes from the accuracy"}) {
    EXPECT_THAT(read_file("out/sensitivity.svg"), HasSubstr(words));
  }
  EXPECT_THAT(read_file("out/faults.csv"), StartsWith("rank,fault,accuracy,change\n"));
}

TEST_F(Damaged, TheReportHasTheMapAndTheCurve) {
  const json result = json_of("faults in/xor.ann --random 4 --trials 11 --report out");
  EXPECT_EQ(result["curve"].size(), 5);
  EXPECT_EQ(result["curve"][4]["median"], result["faults"][5]["mse"]);
  EXPECT_EQ(all_numbers("out/curve.csv").rows(), 5);
  EXPECT_EQ(all_numbers("out/sensitivity.csv").rows(), 15);
  EXPECT_THAT(read_file("out/faults.csv"), StartsWith("rank,fault,mse,change\n1,\"remove w"));
  EXPECT_THAT(read_file("out/sensitivity.svg"), HasSubstr("links from hidden (n3 to n7)"));
  EXPECT_THAT(read_file("out/curve.svg"), HasSubstr("median"));
  EXPECT_THAT(succeed("faults in/xor.ann --top 2 --report out").out, HasSubstr("and 6 more"));
  EXPECT_THAT(read_file("out/sensitivity.csv"), StartsWith("neuron,mse,change\n1,"));
}

}  // namespace
}  // namespace fascicle::test
