#include "bench/convolutions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include "bench/timing.hpp"
#include "studies/digits.hpp"

namespace fascicle::bench {
namespace {

std::string driver_of(const std::string& device) { return device.substr(0, device.find(':')); }

/// cnn:12x12x1,c4k3,p2,c8k3,10 by Adam, on 1,024 random images in batches of 32.
class SmallCnns : public Subject {
 public:
  static constexpr std::size_t networks = 64;

  SmallCnns(const std::string& device, std::size_t in_a_batch, std::size_t threads)
      : data_(random_images()), inputs_(data_.input_view(), device), targets_(data_.target_view(), device) {
    while (batches_.size() * in_a_batch < networks) {
      const BatchOptions options{
          .instances = in_a_batch, .seed = batches_.size() + 1, .device = device, .threads = threads};
      trainers_.emplace_back(batches_.emplace_back(network(), options), inputs_, targets_,
                             TrainOptions{.batch = 32, .loss = Loss::cross_entropy});
    }
    check_learning();
  }

  void call() override {
    for (Trainer& trainer : trainers_) trainer.epoch();
  }
  void wait() override { batches_.back().wait(); }
  [[nodiscard]] double links() const override { return double(plan(network()).links * networks * data_.rows()); }
  [[nodiscard]] std::string label() const override {
    return fmt::format("{} x {} instances, lanes across {}", batches_.size(), batches_[0].instances(),
                       batches_[0].path().lanes);
  }

 private:
  static Network network() {
    const Window kernel{.size = {3, 3}};
    return cnn({12, 12, 1}, {{kernel, 4}, {.window = {{2, 2}, {2, 2}}, .pool = Pool::max}, {kernel, 8}}, {10});
  }

  /// Noise, with a bright row that tells the class.
  static Data random_images() {
    Data data{{144, 10}};
    std::mt19937 random(1);
    for (std::size_t image = 0; image < 1024; ++image) {
      const std::size_t row = random() % 10;
      for (std::size_t i = 0; i < 144; ++i)
        data.inputs.push_back(float(random() % 256) / 512 + (i / 12 == row ? 0.5F : 0));
      for (std::size_t k = 0; k < 10; ++k) data.targets.push_back(k == row ? 1 : 0);
    }
    return data;
  }

  /// By the reference, an epoch must lower the last instance's error.
  void check_learning() {
    const Data few = studies::first_rows(data_, 128);
    const auto error = [&] {
      const std::vector<float> parameters = batches_.back().parameters(batches_.back().instances() - 1);
      return Batch(network(), {.device = "reference", .parameters = parameters}).loss(few.inputs, few.targets)[0];
    };
    const float before = error();
    trainers_.back().epoch();
    if (const float after = error(); !(after < before)) {
      throw Error(fmt::format("an epoch took the error from {} to {}", before, after));
    }
  }

  Data data_;
  Array inputs_;
  Array targets_;
  std::deque<Batch> batches_;
  std::deque<Trainer> trainers_;
};

void time_digits(benchmark::State& state, const std::filesystem::path& folder, const std::string& device) {
  const studies::DigitSet set = studies::read_digit_set(folder);
  studies::DigitsOptions options{.placement = {.device = device}, .autoencoder = Autoencoder::patches};
  // Loads the GPU's libraries and kernels.
  std::ignore = train_digits({set.image, set.classes, studies::first_rows(set.training, 240), set.test}, options);
  studies::DigitsResult result;
  while (state.KeepRunning()) result = train_digits(set, options);
  if (result.accuracy < 0.98) throw Error(fmt::format("the test accuracy is only {}", result.accuracy));
  state.counters["seconds"] = result.seconds();
  state.counters["accuracy"] = result.accuracy;
  std::string stages;
  for (const auto& stage : result.stages) stages += fmt::format("{} {:.3f}; ", stage.name, stage.seconds);
  state.SetLabel(stages + result.path.schedule);
}

}  // namespace

void add_small_cnns(const std::vector<std::string>& devices) {
  const auto add = [](const std::string& name, const std::string& device, std::size_t threads) {
    add_benchmark("cnn/batch/" + name,
                  [=] { return std::make_unique<SmallCnns>(device, SmallCnns::networks, threads); });
    add_benchmark("cnn/singles/" + name, [=] { return std::make_unique<SmallCnns>(device, 1, threads); });
  };
  for (const std::string& device : devices) add(driver_of(device), device, 1);
  add("threads", "cpu", 0);
}

void add_digits(const std::filesystem::path& folder, const std::vector<std::string>& devices) {
  for (const std::string& device : devices) {
    add_guarded("digits/" + (device == "cpu" ? "threads" : driver_of(device)),
                [=](benchmark::State& state) { time_digits(state, folder, device); });
  }
}

}  // namespace fascicle::bench
