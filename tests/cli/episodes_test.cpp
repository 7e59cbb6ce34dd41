// The commands rollout and evolve, and fault campaigns in an environment.
#include <fmt/format.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/samples.hpp"

namespace fascicle::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The network's two instances push by -place and by 1.
class Episodes : public InScratchFolder {
 protected:
  Episodes() {
    write_file(
        "walk.py",
        "steps = 3\nprice = 0\ndef reset():\n  return uniform(1, 2), 0\ndef observe(place, count):\n  return place\n"
        "def step(place, count, push):\n  return place + push, count + 1, push - price, place + push > 4\n");
    write_model("m.safetensors", {mlp({1, 1}, {.activation = {"linear"}}), {-1, 0, 0, 1}, 2, 1});
    write_file("starts.csv", "count,place\n0,0.5\n7,3.5\n");
  }
};

const std::string given_starts = "rollout m.safetensors walk.py --starts starts.csv ";

TEST_F(Episodes, RolloutGivesReturnsAndTrajectories) {
  const nlohmann::json best = json_of(given_starts + "-o t.csv");
  EXPECT_THAT(best["returns"], ElementsAre(3, 1));
  EXPECT_THAT(best["lengths"], ElementsAre(3, 1));
  EXPECT_EQ(best["mean_return"], 2);
  EXPECT_EQ(read_file("t.csv"),
            "episode,step,place,count,push,reward\n0,0,0.5,0,1,1\n0,1,1.5,1,1,1\n0,2,2.5,2,1,1\n1,0,3.5,7,1,1\n");
  EXPECT_THAT(json_of(given_starts + "--pick all")["mean_return"], ElementsAre(-2, 2));
  EXPECT_THAT(json_of(given_starts + "--pick mean --steps 1")["returns"], ElementsAre(0.25, -1.25));
  EXPECT_THAT(json_of(given_starts + "--set price=-1 --set steps=2")["returns"], ElementsAre(4, 2));
  write_file("starts.csv", "0.5;0\r\n\r\n3.5;7\r\n");
  EXPECT_EQ(json_of(given_starts)["returns"], best["returns"]);
  EXPECT_EQ(json_of("rollout m.safetensors walk.py")["returns"].size(), 100);
}

TEST_F(Episodes, BadInputIsNamed) {
  EXPECT_THAT(attempt("rollout m.safetensors cartpole"), ends_with_status(1, "4 inputs", "left, right"));
  EXPECT_THAT(attempt("rollout m.safetensors wlak.py"), ends_with_status(2, "wlak.py", "pendulum"));
  EXPECT_THAT(attempt(given_starts + "--set cost=1"), ends_with_status(2, "walk.py", "\"cost\"", "price, steps"));
  EXPECT_THAT(attempt(given_starts + "--set price"), ends_with_status(2, "--set"));
  EXPECT_THAT(attempt(given_starts + "--episodes 3"), ends_with_status(1, "2 starts for 3 episodes"));
  EXPECT_THAT(attempt(given_starts + "-o walk.py"), ends_with_status(2, "would overwrite"));
  write_file("starts.csv", "1,2,3\n4,5,6\n");
  EXPECT_THAT(attempt(given_starts), ends_with_status(1, "the starts must be [episodes, 2]"));
  EXPECT_THAT(attempt("evolve mlp:_,_ walk.py -o e.json --trainer cma --rate 1"), ends_with_status(2, "--deviation"));
  write_file("nan.py", replaced(read_file("walk.py"), "push - price", "log(-1)"));
  EXPECT_THAT(attempt("evolve mlp:_,_ nan.py -o e.json"), ends_with_status(1, "no network has a finite return"));
  EXPECT_FALSE(std::filesystem::exists("e.json"));
  write_file("rare.py", replaced(read_file("walk.py"), "push - price", "sqrt(uniform(-0.01, 1))"));
  EXPECT_THAT(attempt("evolve mlp:_,_ rare.py -o e.json --generations 2 --episodes 1 --steps 4"),
              ends_with_status(0, "not finite in some episodes"));
}

TEST_F(Episodes, FaultsAreRankedByTheReturn) {
  const nlohmann::json found = json_of("faults m.safetensors walk.py --measure return --episodes 5 --steps 2");
  EXPECT_EQ(found["baseline"]["return"], 2);
  EXPECT_EQ(found["episodes"], 5);
  EXPECT_EQ(found["faults"], R"([{"fault": "remove n2", "return": 0}, {"fault": "remove n1", "return": 2}])"_json);
  EXPECT_THAT(campaign(read_model("m.safetensors"), Environment("walk.py", {{"steps", 2}})).values, ElementsAre(0, 2));
}

TEST_F(Episodes, EvolveSavesAPolicyThatRollsOutAndExports) {
  const nlohmann::json result = json_of("evolve mlp:_,16,_ cartpole -o p.safetensors --goal 495 --report r");
  EXPECT_EQ(result["stopped"], "goal");
  EXPECT_GE(result["mean_return"], 475);
  EXPECT_GT(result["steps"], 10 * 256 * 8 * 8);
  const Network saved = read_model("p.safetensors").network;
  EXPECT_EQ(saved.input_scaling.size(), 4);
  EXPECT_EQ(saved.group("hidden").activation[0].kind, "tanh");
  EXPECT_EQ(saved.group("output").activation[0].kind, "linear");
  EXPECT_GE(json_of("rollout p.safetensors cartpole --seed 7")["mean_return"], 475);
  EXPECT_THAT(read_file("r/trajectory.csv"), testing::StartsWith("step,place,speed,angle,spin,left,right,reward\n"));
  EXPECT_THAT(read_file("r/returns.svg"), HasSubstr("generation"));
  EXPECT_GE(json_of("evolve p.safetensors cartpole -o p.c --generations 0")["mean_return"], 475);
}

const std::string evolution = "evolve gru:_,3,_ pendulum -o e.safetensors --instances 12 --steps 20 --device cpu ";

TEST_F(Episodes, AKilledEvolutionResumesToTheSameBits) {
  for (const char* trainer : {"es", "cma"}) {
    const std::string job = fmt::format("{}--trainer {} ", evolution, trainer);
    const std::string kept = fmt::format("--checkpoint {}.safetensors --resume ", trainer);
    const auto done = [file = fmt::format("{}.safetensors", trainer)] {
      return std::filesystem::exists(file) ? read_model(file).training->epochs : 0;
    };
    const Process process(job + kept + "--generations 2000000000 --threads 1");
    for (int waits = 0; done() == 0 && waits < 60'000; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    process.signal(SIGKILL);
    process.wait();
    const std::string limit = fmt::format("--generations {}", done() + 15);
    succeed(job + kept + limit + " --threads 3");
    const std::string resumed = read_file("e.safetensors");
    succeed(job + limit);
    EXPECT_EQ(read_file("e.safetensors"), resumed) << trainer;
    EXPECT_THAT(attempt(job + kept + "--episodes 4 --set max_torque=1"),
                ends_with_status(1, "episodes was 8 and is 4", "the environment has changed"));
  }
}

TEST_F(Episodes, AStoredCheckpointGoesOn) {
  write_file("c.safetensors", stored_sample("evolution-1.safetensors"));
  const std::string job =
      "evolve mlp:_,_ walk.py -o e.json --instances 8 --trainer cma --checkpoint c.safetensors --resume ";
  const nlohmann::json stored = json_of(job + "--generations 0");
  EXPECT_EQ(stored["generations"], 10);
  EXPECT_GT(json_of(job + "--generations 20")["mean_return"], stored["mean_return"]);
}

}  // namespace
}  // namespace fascicle::test
