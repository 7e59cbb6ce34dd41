// However training is stopped, going on from the checkpoint gives the bits of a run that was left alone.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <thread>

#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/trainers.hpp"

namespace fascicle::test {
namespace {

using testing::HasSubstr;

// `auto` would take a GPU for an endless run and the CPU for a short one, and their bits differ.
const std::string any_device = "train mlp:2,5,1 d.csv --instances 3 --split 70/30 -o m.safetensors ";
const std::string job = any_device + "--device cpu ";
const std::string kept = " --checkpoint c.safetensors --resume";
const std::string endless = " --epochs 2000000000";

class Resume : public InScratchFolder {
 protected:
  Resume() {
    std::string rows;
    for (int i = 0; i < 100; ++i)
      rows += fmt::format("{},{},{}\n", i % 10, i / 10, std::sin(i % 10) * std::cos(i / 10));
    write_file("d.csv", rows);
  }

  static std::string model_after(const std::string& words) {
    succeed(words);
    return read_file("m.safetensors");
  }

  static std::size_t epochs_kept() {
    return std::filesystem::exists("c.safetensors") ? read_model("c.safetensors").training->epochs : 0;
  }

  // Starts training, and sends the signal once the checkpoint has moved on.
  static Outcome stop_with(int signal, const std::string& words) {
    const std::size_t before = epochs_kept();
    const Process process(words + kept + endless);
    for (int waits = 0; epochs_kept() == before && waits < 60'000; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    process.signal(signal);
    return process.wait();
  }
};

TEST_F(Resume, AKilledRunEndsWithTheSameBits) {
  for (const TrainerInfo& trainer : supervised_trainers()) {
    const std::string command =
        fmt::format("{}--device {} --trainer {}", any_device, listed_devices().front().name, trainer.name);
    std::filesystem::remove("c.safetensors");
    for (int kills = 0; kills < 3; ++kills) ASSERT_EQ(stop_with(SIGKILL, command).status, 128 + SIGKILL);
    const std::string limit = fmt::format(" --epochs {}", epochs_kept() + 35);
    EXPECT_EQ(model_after(fmt::format("{}{}{} --threads 1 --report resumed", command, kept, limit)),
              model_after(command + limit + " --report whole"))
        << trainer.name;
    EXPECT_EQ(read_file("resumed/curves.csv"), read_file("whole/curves.csv"));
  }
}

// The samples are never written again. Each is of epoch 10, but hebb's of its start.
TEST_F(Resume, EveryStoredCheckpointGoesOn) {
  const std::string xor_rows = "0,0,0\n0,1,1\n1,0,1\n1,1,0\n";
  write_file("xor.csv", xor_rows);
  write_file("twice.csv", xor_rows + xor_rows);
  write_file("corners.csv", "0,0\n0,1\n1,0\n1,1\n");
  write_file("patterns.csv", "1,1,-1,-1\n1,-1,1,-1\n");
  const std::string two = " --instances 2 --scale none --epochs 12 ";
  const std::string on_xor = "mlp:2,2,1 xor.csv" + two + "--trainer ";
  const std::vector<std::tuple<std::string, std::string, std::vector<double>>> stored{
      {"backprop", on_xor + "backprop --momentum 0.5", {0.249338, 0.245796}},
      {"quickprop", on_xor + "quickprop", {0.247660, 0.222106}},
      {"cg", on_xor + "cg", {0.119953, 0.005860}},
      {"adam", on_xor + "adam", {0.294909, 0.251248}},
      {"pso", on_xor + "pso --particles 4", {0.239047, 0.240197}},
      {"es", on_xor + "es --particles 4", {0.249435, 0.225511}},
      {"cd", "rbm:2,2 corners.csv --persistent --batch 2" + two, {0.252129, 0.250183}},
      {"kohonen", "kohonen:2,3 corners.csv" + two, {0.125593, 0.126034}},
      {"hebb", "hopfield:4 patterns.csv", {0}},
      {"validation",
       "mlp:2,3,1 twice.csv --instances 2 --scale none --epochs 20 --split 50/50 --split-order file",
       {0.181030, 0.094227}}};
  for (const auto& [name, words, errors] : stored) {
    write_file("c.safetensors", stored_sample(fmt::format("checkpoint-1-{}.safetensors", name)));
    const Outcome outcome = succeed(fmt::format("train {} -o m.safetensors --json{}", words, kept));
    EXPECT_THAT(outcome.err, HasSubstr(name == "hebb" ? "from epoch 0" : "from epoch 10")) << name;
    EXPECT_TRUE(near(nlohmann::json::parse(outcome.out)["mse"].get<std::vector<float>>(), errors, 5e-5)) << name;
  }
}

TEST_F(Resume, NeedsThePrecisionOfItsCheckpoint) {
  succeed(job + kept + " --epochs 10 --precision bf16");
  EXPECT_THAT(attempt(job + kept), ends_with_status(1, "--precision was bf16"));
  EXPECT_THAT(succeed(job + kept + " --epochs 20 --precision bf16").err, HasSubstr("going on from epoch 10"));
}

TEST_F(Resume, OtherFaultsAreRefused) {
  write_file("a.faults", "remove n3");
  write_file("b.faults", "remove n4");
  succeed(job + kept + " --epochs 10 --faults a.faults");
  for (const char* other : {"", " --faults b.faults"})
    EXPECT_THAT(attempt(job + kept + other), ends_with_status(1, "the list of faults has changed"));
  EXPECT_THAT(succeed(job + kept + " --epochs 20 --faults a.faults").err, HasSubstr("going on from epoch 10"));
}

TEST_F(Resume, AnEditedModelIsRefused) {
  const Network network{.neurons = {{"x", 2}, {"h", 3}, {.name = "w", .size = 1, .bias = false}, {"y", 1}},
                        .links = {{"x", "h"}, {.from = "h", .to = "w", .pool = Pool::som}, {"w", "y"}},
                        .inputs = {"x"},
                        .outputs = {"y"}};
  const std::string command = replaced(job, "mlp:2,5,1", "n.json") + "--trainer pso --epochs 10" + kept;
  write_model("n.json", {network});
  succeed(command);
  std::vector edited(3, network);
  edited[0].neurons[1].frozen = true;
  edited[1].neurons[1].combine = Combine::min;
  edited[2].links[1].pool = Pool::lom;
  for (const Network& other : edited) {
    write_model("n.json", {other});
    EXPECT_THAT(attempt(command), ends_with_status(1, "how the neurons work has changed"));
  }
}

// Release 0.1.0 wrote this checkpoint after 10 epochs, and did not scale such small targets.
TEST_F(Resume, ACheckpointKeepsTheScalingOfItsTargets) {
  write_file("small.csv", "a,y\n1,0.001\n2,0.003\n3,0.002\n");
  write_file("c.safetensors", stored_sample("checkpoint-1-small-targets.safetensors"));
  succeed("train mlp:1,1 small.csv --device cpu --epochs 20 -o m.safetensors" + kept);
  EXPECT_EQ(epochs_kept(), 20);
  EXPECT_TRUE(read_model("m.safetensors").network.output_scaling.empty());
}

TEST_F(Resume, CtrlCSavesWhatWasLearnt) {
  const Outcome outcome = stop_with(SIGINT, job + "--json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto result = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(result["stopped"], "interrupted");
  EXPECT_EQ(result["epochs"], epochs_kept());
  const std::string saved = read_file("m.safetensors");
  EXPECT_EQ(saved, model_after(job + fmt::format("--epochs {}", epochs_kept())));
}

TEST_F(Resume, TheEpochsCanBeRaised) {
  for (const char* first : {"--epochs 3", "--epochs 20", "--epochs 27"})
    succeed(fmt::format("{}{}{}", job, first, kept));
  EXPECT_EQ(model_after(job + "--epochs 30" + kept), model_after(job + "--epochs 30"));
  EXPECT_EQ(epochs_kept(), 30);
}

TEST_F(Resume, AFinishedRunStaysAsItEnded) {
  for (const auto& [limit, reason] : {std::pair("--goal 0.4", "goal"), std::pair("--epochs 40", "epochs")}) {
    std::filesystem::remove("c.safetensors");
    const std::string command = fmt::format("{}{}{}", job, limit, kept);
    const std::string first = model_after(command);
    EXPECT_EQ(json_of(command)["stopped"], reason);
    EXPECT_EQ(read_file("m.safetensors"), first);
  }
}

TEST_F(Resume, RadialNeuronsKeepTheirStart) {
  const std::string command = replaced(job, "mlp", "rbf");
  succeed(command + "--epochs 10" + kept);
  EXPECT_EQ(model_after(command + "--epochs 30" + kept), model_after(command + "--epochs 30"));
}

TEST_F(Resume, AnotherCommandsCheckpointIsRefused) {
  succeed(job + "--epochs 10" + kept);
  const std::string checkpoint = read_file("c.safetensors");
  EXPECT_THAT(attempt(job + "--trainer adam" + kept), ends_with_status(1, "--trainer was rprop and is adam"));
  EXPECT_THAT(attempt(job + "--increase 1.5" + kept), ends_with_status(1, "--increase was not given and is 1.5"));
  EXPECT_THAT(attempt(job + "--seed 2" + kept), ends_with_status(1, "--seed"));
  EXPECT_THAT(attempt(job + "--precision bf16" + kept), ends_with_status(1, "--precision was not given and is bf16"));
  EXPECT_THAT(attempt(job + "--scale range" + kept), ends_with_status(1, "scaling"));
  EXPECT_THAT(attempt(job + "--activation tanh" + kept), ends_with_status(1, "the model has changed"));
  write_file("d.csv", read_file("d.csv") + "1,1,0\n");
  EXPECT_THAT(attempt(job + kept), ends_with_status(1, "the data"));
  EXPECT_EQ(read_file("c.safetensors"), checkpoint);
  EXPECT_THAT(succeed("test c.safetensors d.csv").out, HasSubstr("mse"));
}

}  // namespace
}  // namespace fascicle::test
