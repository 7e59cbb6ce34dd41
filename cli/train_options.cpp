#include "cli/train_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "cli/kinds.hpp"

namespace fascicle::cli {
namespace {

// The settings that are 0 or 1.
const std::map<std::string, std::string> switches{
    {"falling", "adam: the rate falls linearly over the epochs"},
    {"liu_storey", "cg: the same as --beta liu-storey"},
    {"persistent", "cd: the Gibbs chains go on from one update to the next"},
    {"gaussian", "kohonen: a neighbour's share falls smoothly with its distance from the winner"}};

// Each setting, and the trainers that have it with their defaults.
std::map<std::string, std::vector<std::string>> all_settings() {
  std::map<std::string, std::vector<std::string>> settings;
  for (const TrainerInfo& trainer : trainers()) {
    for (const auto& [name, value] : trainer.settings)
      settings[name].push_back(fmt::format("{} [{:g}]", trainer.name, value));
  }
  return settings;
}

Setting read_setting(const Arguments& arguments, const std::string& option) {
  const std::vector<double> ends = arguments.numbers(option, "..");
  if (ends.size() == 1) return ends[0];
  if (ends.size() > 2 || ends[0] * ends[1] <= 0)
    arguments.reject(option, "X, or FIRST..LAST on one side of 0 to spread geometrically");
  return {ends[0], ends[1]};
}

void read_settings(const Arguments& arguments, TrainOptions& options) {
  const std::vector<TrainerInfo> known = trainers();
  const auto trainer = std::ranges::find(known, options.trainer, &TrainerInfo::name);
  if (trainer == known.end())
    throw Error(fmt::format("the model names an unknown trainer, {:?}; give --trainer", options.trainer));
  const auto& own = trainer->settings;
  const auto set = [&](const std::string& option, const std::string& name, const Setting& value) {
    if (!own.contains(name)) {
      throw UsageError(fmt::format(
          "{} is not a setting of {}, which has {}; choose another with --trainer", option, options.trainer,
          own.empty() ? "none"
                      : fmt::to_string(fmt::join(own | std::views::keys | std::views::transform(option_for), ", "))));
    }
    options.settings[name] = value;
  };
  for (const auto& [name, users] : all_settings()) {
    const std::string option = option_for(name);
    if (arguments.has(option)) set(option, name, read_setting(arguments, option));
  }
  if (arguments.has("--beta")) set("--beta", "liu_storey", arguments.text("--beta") == "liu-storey" ? 1 : 0);
}

Loss read_loss(const Arguments& arguments, const Network& network) {
  if (arguments.has("--loss")) return arguments.text("--loss") == "mse" ? Loss::mse : Loss::cross_entropy;
  const auto is_softmax = [&](const std::string& name) {
    return std::ranges::count(network.group(name).activation, "softmax", &Activation::kind) > 0;
  };
  return has_windows(network) && std::ranges::all_of(network.outputs, is_softmax) ? Loss::cross_entropy : Loss::mse;
}

}  // namespace

std::string option_for(std::string setting) {
  std::ranges::replace(setting, '_', '-');
  return "--" + setting;
}

Options trainer_options() {
  const TrainOptions usual;
  const std::vector<TrainerInfo> known = trainers();
  Options options{
      {"--trainer", fmt::to_string(fmt::join(known | std::views::transform(&TrainerInfo::name), "|")),
       "the rule [the network's own, or rprop]"},
      {"--params", "FILE", "a parameter file; options win over it"},
      {"--epochs", "N", "stop after so many epochs in all", fmt::to_string(usual.epochs)},
      {"--time", "SECONDS", "stop after so long"},
      {"--goal", "MSE", "stop once the best error is this low"},
      {"--check-every", "N", "epochs between looks at the errors and the limits", fmt::to_string(usual.check_every)},
      {"--batch", "N|all", "samples, or with delays sequences, per update [the trainer's]"},
      {"--shuffle", "", "a new order of the samples each epoch, as adam has by default"},
      {"--no-shuffle", "", "the samples in file order"},
      {"--loss", "mse|cross-entropy", "what the gradient is taken of [mse; cross-entropy for a CNN with a softmax]"},
      {"--init", "LOW..HIGH", "draw all starting weights and biases from this range"},
      {"--sequence-length", "N", "with delays, the rows of a sequence", fmt::to_string(usual.sequence_length)},
      {"--particles", "N", "in each instance's swarm", fmt::to_string(usual.particles)},
      {"--beta", "polak-ribiere|liu-storey", "cg: how the last direction is weighed", "polak-ribiere"},
  };
  for (const auto& [name, users] : all_settings()) {
    options.push_back(switches.contains(name)
                          ? Option{option_for(name), "", switches.at(name)}
                          : Option{option_for(name), "X|FIRST..LAST", fmt::to_string(fmt::join(users, ", "))});
  }
  return options;
}

TrainOptions read_trainer_options(const Arguments& arguments, const Model& model) {
  const std::string trainer = arguments.text("--trainer");
  TrainOptions options = arguments.has("--params") ? read_train_options(arguments.text("--params"), trainer)
                                                   : TrainOptions{.trainer = trainer};
  if (options.trainer.empty()) options.trainer = model.network.trainer.empty() ? "rprop" : model.network.trainer;
  read_settings(arguments, options);
  if (arguments.has("--epochs")) options.epochs = arguments.count("--epochs", 0);
  if (arguments.has("--time")) options.time = arguments.number("--time");
  if (arguments.has("--goal")) options.goal = arguments.number("--goal");
  if (arguments.has("--check-every")) options.check_every = arguments.count("--check-every");
  if (arguments.has("--particles")) options.particles = arguments.count("--particles");
  if (arguments.has("--batch"))
    options.batch = arguments.text("--batch") == "all" ? all_samples : arguments.count("--batch");
  if (arguments.has("--shuffle") && arguments.has("--no-shuffle"))
    throw UsageError("give --shuffle or --no-shuffle, not both");
  if (arguments.has("--shuffle") || arguments.has("--no-shuffle")) options.shuffle = arguments.flag("--shuffle");
  if (arguments.has("--init")) {
    const std::vector<double> ends = arguments.numbers("--init", "..");
    if (ends.size() != 2 || ends[0] > ends[1]) arguments.reject("--init", "LOW..HIGH, as in -0.5..0.5");
    options.init = {float(ends[0]), float(ends[1])};
  }
  options.loss = read_loss(arguments, model.network);
  options.sequence_length = arguments.count("--sequence-length");
  return options;
}

}  // namespace fascicle::cli
