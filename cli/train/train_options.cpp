#include "cli/train/train_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "cli/network_kinds.hpp"
#include "cli/option_values.hpp"
#include "cli/output.hpp"

namespace fascicle::cli {
namespace {

// Those that are 0 or 1.
const std::set<std::string> switches{"falling", "liu_storey", "persistent", "gaussian", "selective"};

const std::map<std::string, std::string> meanings{
    {"adaptation", "how fast each parameter's deviation changes"},
    {"beta1", "the share of the gradient's running mean that is kept"},
    {"beta2", "the share of the squared gradient's running mean that is kept"},
    {"clamp", "a particle's highest speed; 0 for the width of --init"},
    {"decay", "the pull of the weights towards 0"},
    {"decrease", "a step's factor where the gradient has changed its sign"},
    {"deviation", "of the first particles around their centre; 0 goes by the number of parameters"},
    {"dropout", "the chance that a hidden neuron is left out for a sample, in training only"},
    {"epsilon",
     "backprop repeats a sample until its loss is under this, and kohonen stops once no weight moves by more; 0 for "
     "neither"},
    {"falling", "adam: the rate falls linearly over the epochs"},
    {"first_step", "each weight's step at the start"},
    {"gaussian", "kohonen: a neighbour's share falls smoothly with its distance from the winner"},
    {"increase", "a step's factor where the gradient has kept its sign"},
    {"liu_storey", "cg: the same as --beta liu-storey"},
    {"max_step", "the largest step"},
    {"min_step", "the smallest step"},
    {"momentum", "the share of the last step that is added to the next"},
    {"mu", "the largest factor by which a step grows"},
    {"omega", "the share of its velocity that a particle keeps"},
    {"parents", "the share of a generation that the next one descends from"},
    {"persistent", "cd: the Gibbs chains go on from one update to the next"},
    {"phi_g", "the pull towards the swarm's best position"},
    {"phi_p", "the pull towards the particle's own best position"},
    {"radius", "of the winner's neighbourhood at the start; 0 for half the map's longer side"},
    {"rate", "the learning rate; for es, 0 goes by the number of parameters"},
    {"restart", "the steps after which the direction starts anew; 0 for the number of parameters"},
    {"selective", "es: weigh the particles by the logarithm of their rank, which favours the very best"},
    {"steps", "the rounds of Gibbs sampling in an update"}};

// Each setting, and the trainers that have it with their defaults.
std::map<std::string, std::vector<std::string>> all_settings(const std::vector<TrainerInfo>& known) {
  std::map<std::string, std::vector<std::string>> settings;
  for (const TrainerInfo& trainer : known) {
    for (const auto& [name, value] : trainer.settings)
      settings[name].push_back(fmt::format("{} {:g}", trainer.name, value));
  }
  return settings;
}

Loss default_loss(const Network& network) {
  const auto is_softmax = [&](const std::string& name) {
    return std::ranges::count(network.group(name).activation, "softmax", &Activation::kind) > 0;
  };
  return has_windows(network) && std::ranges::all_of(network.outputs, is_softmax) ? Loss::cross_entropy : Loss::mse;
}

void warn_of_idle_options(const Arguments& arguments, const TrainOptions& options, const Model& model) {
  if (arguments.has("--particles") && !has_particles(options))
    warn(fmt::format("--particles is for pso and es, and does nothing for {}", options.trainer));
  for (const auto& [name, setting] : options.settings) {
    if (setting.spread && model.instances == 1)
      warn(fmt::format("{} is spread over one instance, which gets the first value; give --instances",
                       option_for(name)));
  }
}

}  // namespace

bool has_particles(const TrainOptions& options) { return options.trainer == "pso" || options.trainer == "es"; }

std::string trainer_choices() {
  const std::vector<TrainerInfo> known = trainers();
  return fmt::to_string(fmt::join(known | std::views::transform(&TrainerInfo::name), "|"));
}

Options setting_options(const std::vector<TrainerInfo>& known) {
  Options settings;
  for (const auto& [name, users] : all_settings(known)) {
    const std::string meaning = meanings.contains(name) ? meanings.at(name) : "";
    settings.push_back(switches.contains(name)
                           ? Option{option_for(name), "", meaning}
                           : Option{option_for(name), "X", fmt::format("{} [{}]", meaning, fmt::join(users, ", "))});
  }
  return settings;
}

std::map<std::string, Setting> read_settings(const Arguments& arguments, const std::vector<TrainerInfo>& known,
                                             const std::string& chosen) {
  std::map<std::string, Setting> settings;
  const auto trainer = std::ranges::find(known, chosen, &TrainerInfo::name);
  if (trainer == known.end())
    throw Error(fmt::format("the model names an unknown trainer, {:?}; give --trainer", chosen));
  const auto& own = trainer->settings;
  const auto set = [&](const std::string& option, const std::string& name, const Setting& value) {
    if (!own.contains(name)) {
      throw UsageError(fmt::format(
          "{} is not a setting of {}, which has {}; choose another with --trainer", option, chosen,
          own.empty() ? "none"
                      : fmt::to_string(fmt::join(own | std::views::keys | std::views::transform(option_for), ", "))));
    }
    settings[name] = value;
  };
  for (const auto& [name, users] : all_settings(known)) {
    const std::string option = option_for(name);
    if (arguments.has(option)) set(option, name, read_setting(arguments, option));
  }
  if (arguments.has("--beta")) set("--beta", "liu_storey", arguments.text("--beta") == "liu-storey" ? 1 : 0);
  return settings;
}

Options trainer_options() {
  const TrainOptions usual;
  const Options course{
      {"--trainer", trainer_choices(), "the rule [the network's own, or rprop]"},
      {"--params", "FILE", "a parameter file; options win over it"},
      {"--epochs", "N", "stop after so many epochs in all", fmt::to_string(usual.epochs)},
      {"--time", "SECONDS", "stop after so long [no limit]"},
      {"--goal", "MSE", "stop once the best error is this low [no goal]"},
      {"--patience", "N", "stop once no instance has validated better in so many checks [no limit]"},
      {"--check-every", "N", "epochs between looks at the errors, the limits and Ctrl-C",
       fmt::to_string(usual.check_every)},
      {"--batch", "N|all",
       "samples, or with delays sequences, per update [all; 1 for backprop and kohonen, 64 for adam, 10 for cd]"},
      {"--shuffle", "", "a new order of the samples each epoch, as adam and kohonen have by default"},
      {"--no-shuffle", "", "the samples in file order"},
      {"--own-order", "", "each instance shuffles the samples on its own, as it does with --folds"},
      {"--updates-per-epoch", "N", "end an epoch after so many updates [once through the samples]"},
      {"--rate-schedule", "constant|linear|cosine", "how the rate falls to 0 over the epochs", "constant"},
      {"--warm-up", "SHARE", "of the epochs, in which the rate first rises", "0"},
      {"--augment", "", "each instance turns, zooms and shifts each image anew"},
      {"--corruption", "CHANCE", "that an input is 0 in training, as for a denoising autoencoder", "0"},
      {"--loss", "mse|cross-entropy|huber|quantile:Q",
       "what is minimised, validated and ranked by [mse; cross-entropy for a CNN with a softmax]"},
      {"--init", "LOW..HIGH",
       "draw all starting weights and biases from this range [the model's own, or by each layer's size; -1..1 for "
       "pso]"},
      {"--sequence-length", "N", "with delays, the rows of a sequence", fmt::to_string(usual.sequence_length)},
      {"--particles", "N", "in each instance's swarm, for pso and es", fmt::to_string(usual.particles)},
  };
  const Options settings =
      joined({{{"--beta", "polak-ribiere|liu-storey", "cg: how the last direction is weighed", "polak-ribiere"}},
              setting_options(trainers())});
  return joined(
      {under("Training", course),
       under("The trainers' settings. X is a number, or FIRST..LAST to spread it over the instances", settings)});
}

TrainOptions read_trainer_options(const Arguments& arguments, const Model& model) {
  const std::string trainer = arguments.text("--trainer");
  TrainOptions options = arguments.has("--params") ? read_train_options(arguments.text("--params"), trainer)
                                                   : TrainOptions{.trainer = trainer};
  if (options.trainer.empty()) options.trainer = model.network.trainer.empty() ? "rprop" : model.network.trainer;
  for (const auto& [name, setting] : read_settings(arguments, trainers(), options.trainer))
    options.settings[name] = setting;
  if (arguments.has("--epochs")) options.epochs = arguments.count("--epochs", 0);
  if (arguments.has("--time")) options.time = arguments.number("--time");
  if (arguments.has("--goal")) options.goal = arguments.number("--goal");
  if (arguments.has("--check-every")) options.check_every = arguments.count("--check-every");
  if (arguments.has("--particles")) options.particles = arguments.count("--particles");
  if (arguments.has("--batch")) options.batch = read_batch(arguments);
  if (arguments.has("--shuffle") && arguments.has("--no-shuffle"))
    throw UsageError("give --shuffle or --no-shuffle, not both");
  if (arguments.has("--shuffle") || arguments.has("--no-shuffle")) options.shuffle = arguments.flag("--shuffle");
  options.own_order = arguments.flag("--own-order");
  if (arguments.has("--updates-per-epoch")) options.updates_per_epoch = arguments.count("--updates-per-epoch");
  if (arguments.has("--patience")) options.patience = arguments.count("--patience");
  const std::string schedule = arguments.text("--rate-schedule");
  if (schedule != "constant")
    options.rate_schedule = schedule == "linear" ? RateSchedule::linear : RateSchedule::cosine;
  options.warm_up = arguments.number("--warm-up");
  options.augment = arguments.flag("--augment");
  options.corruption = arguments.number("--corruption");
  if (arguments.has("--init")) options.init = read_init(arguments);
  options.loss = default_loss(model.network);
  if (arguments.has("--loss")) std::tie(options.loss, options.quantile) = read_loss(arguments);
  options.sequence_length = arguments.count("--sequence-length");
  warn_of_idle_options(arguments, options, model);
  return options;
}

}  // namespace fascicle::cli
