#include "bench/data_sets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>

#include "bench/fann.hpp"
#include "bench/timing.hpp"

namespace fascicle::bench {
namespace {

struct Course {
  std::string set;
  std::string trainer;
  bool shortcuts = false;
};

/// Trains some networks, and gives their test errors.
using Learner = std::function<std::vector<float>(const Network&, const TrainOptions&, const Data&, const Data&)>;

Data read(const std::filesystem::path& file) {
  return DataReader(exists(file) ? file.string() : file.string() + ".gz").read();
}

void add(const std::filesystem::path& folder, const Course& course, const std::string& where, const Learner& learn) {
  const std::string name =
      fmt::format("data/{}{}/{}/{}", course.set, course.shortcuts ? "-shortcut" : "", course.trainer, where);
  add_guarded(name, [=](benchmark::State& state) {
    const Data training = read(folder / (course.set + ".train"));
    const Data test = read(folder / (course.set + ".test"));
    const auto [inputs, outputs] = training.widths;
    const Network network = course.shortcuts ? shortcut({inputs, 16, 8, outputs}) : mlp({inputs, 16, outputs});
    std::vector<float> errors;
    const auto start = std::chrono::steady_clock::now();
    while (state.KeepRunning()) errors = learn(network, {.trainer = course.trainer, .epochs = 200}, training, test);
    const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;
    std::ranges::sort(errors);
    state.counters["ms_per_network"] = spent.count() / static_cast<double>(state.iterations() * errors.size());
    state.counters["median_test_mse"] = (errors[(errors.size() - 1) / 2] + errors[errors.size() / 2]) / 2;
    state.SetLabel(fmt::format("{} networks", errors.size()));
  });
}

Learner learner_on(const std::string& device) {
  return [=](const Network& network, const TrainOptions& options, const Data& training, const Data& test) {
    Batch batch(network, {.instances = 32, .device = device, .threads = 1});
    train(batch, training.inputs, training.targets, options);
    return batch.loss(test.inputs, test.targets);
  };
}

}  // namespace

void add_data_sets(const std::filesystem::path& folder, const std::vector<std::string>& devices) {
  for (const char* trainer : {"rprop", "quickprop"}) {
    for (const Course& course : {Course{"diabetes", trainer},
                                 {"diabetes", trainer, true},
                                 {"thyroid", trainer},
                                 {"gene", trainer},
                                 {"soybean", trainer},
                                 {"building", trainer}}) {
      for (const std::string& device : devices)
        add(folder, course, device.substr(0, device.find(':')), learner_on(device));
#ifdef FASCICLE_BENCH_FANN
      add(folder, course, "fann", [](const auto&... lesson) {
        std::vector<float> errors(9);
        std::ranges::generate(errors, [&] { return test_error_of_fann(lesson...); });
        return errors;
      });
#endif
    }
  }
}

}  // namespace fascicle::bench
