#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/destinations.hpp"
#include "cli/digits/digits_report.hpp"
#include "cli/option_values.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/setup.hpp"
#include "formats/models/models.hpp"
#include "studies/digits.hpp"

namespace fascicle::cli {
namespace {

using studies::DigitSet;
using studies::DigitsOptions;
using studies::DigitsResult;

constexpr std::size_t images_timed_unbatched = 600;

/// The seconds of all the training, three ways. NaN for one that could not be timed.
struct DigitsTimes {
  double unbatched = NAN;
  double cpu = NAN;
  double gpu = NAN;
};

DigitsOptions read_digits_options(const Arguments& arguments) {
  if (arguments.has("--labels") && arguments.flag("--compare"))
    throw UsageError("--compare times the training on all the labels; leave out --labels");
  DigitsOptions options{.placement = batch_options(arguments, 0),
                        .autoencoder = read_autoencoder(arguments),
                        .labels = arguments.has("--labels") ? arguments.count("--labels") : 0,
                        .augment = arguments.flag("--augment"),
                        .quick = arguments.flag("--quick"),
                        .curves = arguments.has("--report")};
  if (arguments.has("--pretrain")) options.pretrain_epochs = arguments.count("--pretrain", 0);
  if (arguments.has("--epochs")) options.epochs = arguments.count("--epochs", 0);
  return options;
}

BatchOptions placement_for(const Arguments& arguments, const DigitSet& set, const studies::DigitsRecipe& recipe) {
  // On MNIST a gradient takes 3.3 million links for an image of 784 pixels.
  constexpr double links_for_a_value = 4300;
  const std::size_t instances = arguments.has("--instances") ? arguments.count("--instances") : 1;
  const double epochs = double(instances) * (double(recipe.pretrain_epochs) + double(recipe.epochs));
  BatchOptions placement = batch_options(arguments, links_for_a_value * double(set.training.inputs.size()) * epochs);
  placement.instances = instances;
  return placement;
}

DigitsResult train_with_progress(const Arguments& arguments, const DigitSet& set, DigitsOptions options,
                                 const std::string& prefix = {}) {
  ProgressBar bar(arguments);
  options.on_progress = [&](const std::string& stage, double done) {
    bar.show(done, prefix + stage);
    return !stop_requested();
  };
  return studies::train_digits(set, options);
}

/// The run that is done already stands for its own kind of device.
DigitsTimes compare_ways(const Arguments& arguments, const DigitSet& set, DigitsOptions options,
                         const DigitsResult& done) {
  options.curves = false;
  const auto time_on = [&](const std::string& device, const DigitSet& images, const std::string& way) {
    options.placement.device = device;
    options.placement.schedule = options.placement.variant = "auto";
    const DigitsResult result = train_with_progress(arguments, images, options, way + ": ");
    return result.interrupted ? NAN : result.seconds();
  };
  DigitsTimes times;
  const std::vector<Device> all = devices();
  const auto used = std::ranges::find(all, done.path.device, &Device::name);
  if (used != all.end() && used->gpu) {
    times.gpu = done.seconds();
  } else if (all.front().gpu) {
    times.gpu = time_on(all.front().name, set, "GPU");
  }
  times.cpu = done.path.device.starts_with("cpu") ? done.seconds() : time_on("cpu", set, "CPU");

  const DigitSet few{set.image, set.classes, studies::first_rows(set.training, images_timed_unbatched),
                     studies::first_rows(set.test, 1)};
  options.batch = options.placement.threads = 1;
  times.unbatched = time_on("cpu", few, "unbatched") * double(set.training.rows()) / double(few.training.rows());
  return times;
}

Json digits_json(const DigitSet& set, const DigitsResult& result, double total_seconds) {
  Json stages = Json::array();
  for (const auto& [name, epochs, seconds] : result.stages) {
    stages.push_back({{"name", name}, {"epochs", epochs}, {"seconds", seconds}});
  }
  return {{"accuracy", result.accuracy},
          {"frozen_accuracy", result.frozen_accuracy},
          {"seconds", result.seconds()},
          {"total_seconds", total_seconds},
          {"stages", stages},
          {"stopped", result.interrupted ? "interrupted" : "epochs"},
          {"training_images", set.training.rows()},
          {"test_images", set.test.rows()},
          {"classes", set.classes.size()},
          {"labels", result.labels},
          {"instances", result.model.instances}};
}

void print_stages(const DigitsResult& result, double total_seconds) {
  const auto time = [](double seconds) { return fmt::format("{:.3f}", seconds); };
  std::vector<std::vector<std::string>> table{{"stage", "epochs", "seconds"}};
  for (const auto& [name, epochs, seconds] : result.stages)
    table.push_back({name, fmt::to_string(epochs), time(seconds)});
  table.push_back({"all training", "", time(result.seconds())});
  table.push_back({"with reading and testing", "", time(total_seconds)});
  print_table(table);
  fmt::print("\ntest accuracy {:.2f}%", 100 * result.accuracy);
  if (result.model.ensemble) fmt::print(" as the mean of {} instances", result.model.instances);
  if (!std::isnan(result.frozen_accuracy))
    fmt::print(", and {:.2f}% before the kernels were trained with the rest", 100 * result.frozen_accuracy);
  fmt::print("{}\n", result.interrupted ? " (interrupted)" : "");
}

void print_ways(const DigitsTimes& times) {
  std::vector<std::vector<std::string>> table{{"training", "seconds", "speed-up"}};
  for (const auto& [way, seconds] : {std::pair("unbatched, one thread (extrapolated)", times.unbatched),
                                     std::pair("batched on the CPU", times.cpu), std::pair("on the GPU", times.gpu)}) {
    const double ratio = times.unbatched / seconds;
    table.push_back({way, std::isnan(seconds) ? "not timed" : fmt::format("{:.3f}", seconds),
                     std::isnan(ratio) ? "" : fmt::format("{:.1f}x", ratio)});
  }
  fmt::print("\n");
  print_table(table);
}

void digits(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  DigitsOptions options = read_digits_options(arguments);
  const DigitSet set = studies::read_digit_set(arguments.text("FOLDER"));
  note(arguments,
       fmt::format("{} of {}x{} to train on and {} to test on, in {} classes", counted(set.training.rows(), "image"),
                   set.image[0], set.image[1], set.test.rows(), set.classes.size()));
  const Report report = prepare_destinations(arguments);
  if (arguments.has("-o")) formats::check_writable(arguments.text("-o"), {studies::digits_network(set)});

  options.placement = placement_for(arguments, set, recipe_for(options));
  catch_stop_requests();
  const DigitsResult result = train_with_progress(arguments, set, options);
  const double total_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (result.labels < options.labels)
    note(arguments, fmt::format("{} labels were used, since no class gives more than its share", result.labels));
  if (arguments.has("-o")) save_or_rescue(arguments.text("-o"), [&](const auto& file) { save(file, result.model); });
  if (report) write_digits_report(report, set, result);
  const bool compares = arguments.flag("--compare") && !result.interrupted;
  const DigitsTimes times = compares ? compare_ways(arguments, set, options, result) : DigitsTimes();

  if (arguments.flag("--json")) {
    Json object = digits_json(set, result, total_seconds);
    if (compares) {
      object["compare"] = {
          {"unbatched_seconds_extrapolated", times.unbatched}, {"cpu_seconds", times.cpu}, {"gpu_seconds", times.gpu}};
    }
    return print(object, result.path);
  }
  print_stages(result, total_seconds);
  if (compares) print_ways(times);
  note(arguments, describe(result.path));
}

}  // namespace

Command digits_command() {
  return {"digits",
          "Train a CNN from autoencoders on handwritten digits, and test it",
          "digits mnist -o digits.safetensors --report report",
          {{"FOLDER", "", "with the four IDX files of MNIST, or of another set in its layout", "", true},
           {"-o", "FILE", "the trained model: .safetensors or .json"},
           {"--autoencoder", autoencoder_choices, "the kind that learns each convolution's kernels", "winners"},
           {"--pretrain", "N",
            "epochs of each autoencoder; 0 starts from random kernels [2; 1 for patches; 0 for --instances with "
            "--augment and all labels]"},
           {"--epochs", "N", "epochs of training all layers together [5; 16 with --augment]"},
           {"--labels", "N", "use only so many labels, the first of each class; the autoencoders see all images [all]"},
           {"--augment", "", "each instance turns, zooms and shifts each image anew"},
           {"--quick", "", "the shortest way to 99% on MNIST: no autoencoders, and 2 epochs"},
           {"--compare", "", "also time it unbatched, batched on the CPU and on the GPU"},
           {"--report", "FOLDER", "draw the kernels, reconstructions, curves, confusion matrix and wrong images"}},
          digits};
}

}  // namespace fascicle::cli
