#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "api/record.hpp"
#include "cli/destinations.hpp"
#include "cli/episodes/episode_setup.hpp"
#include "cli/mpi/rank_device.hpp"
#include "cli/mpi/ranks.hpp"
#include "cli/mpi/sharded_model.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/setup.hpp"
#include "cli/train/checkpoint.hpp"
#include "cli/train/train_options.hpp"
#include "formats/models/models.hpp"

namespace fascicle::cli {
namespace {

constexpr std::size_t usual_candidates = 256;

EvolveOptions read_evolve_options(const Arguments& arguments) {
  EvolveOptions options{.trainer = arguments.text("--trainer"),
                        .generations = arguments.count("--generations", 0),
                        .time = arguments.has("--time") ? arguments.number("--time") : 0,
                        .check_every = arguments.count("--check-every"),
                        .episodes = arguments.count("--episodes"),
                        .test_episodes = arguments.count("--test-episodes"),
                        .normalise = !arguments.flag("--raw-observations")};
  if (arguments.has("--goal")) {
    options.goal = to_number(arguments.text("--goal"));
    if (std::isnan(*options.goal)) arguments.reject("--goal", "a number");
  }
  for (const auto& [name, setting] : read_settings(arguments, searches(), options.trainer)) {
    if (setting.spread) arguments.reject(option_for(name), "one number, since all candidates belong to one search");
    options.settings[name] = setting.values[0];
  }
  return options;
}

/// The candidates all start from the best instance, whose parameters are the only ones that the model has.
Model as_candidates(const Model& model, std::size_t count) {
  if (model.parameters.empty()) return {.network = model.network, .instances = count};
  return {.network = model.network.of_instance(model.best).with_parameters(model.parameters), .instances = count};
}

void write_report(const Report& report, const EvolveResult& result, const Model& best, const EpisodeSetup& setup,
                  const BatchOptions& placement) {
  report.write("returns", {.title = "Mean return",
                           .x_name = "generation",
                           .y_name = "return",
                           .x = {result.checks.begin(), result.checks.end()},
                           .curves = {{"the centre, on the test episodes", 0, result.test_returns},
                                      {"the candidates", 1, result.population_returns}}});

  const Rollout episode =
      load(best, placement)
          .rollout(setup.environment, {.seed = placement.seed, .steps = setup.steps, .trajectories = true});
  const std::vector<std::string> names = trajectory_columns(setup.environment);
  Chart chart{.title = fmt::format("An episode of the best network, with a return of {:.4g}", episode.returns[0]),
              .x_name = "step",
              .y_name = "value"};
  for (const std::string& name : names) chart.curves.push_back({name, chart.curves.size(), {}});
  for (std::size_t step = 0; step < episode.lengths[0]; ++step) {
    chart.x.push_back(float(step));
    for (std::size_t i = 0; i < names.size(); ++i)
      chart.curves[i].y.push_back(episode.trajectories[step * names.size() + i]);
  }
  report.write("trajectory", chart);
}

void print_summary(const Arguments& arguments, const EvolveOptions& options, const EvolveResult& result,
                   std::size_t instances, const Path& path) {
  if (arguments.flag("--json")) {
    return print({{"instances", instances},
                  {"trainer", options.trainer},
                  {"generations", result.generations},
                  {"mean_return", result.mean_return},
                  {"steps", result.steps},
                  {"seconds", result.seconds},
                  {"stopped", result.stopped},
                  {"ranks", ranks().count()}},
                 path);
  }
  fmt::print("evolved {} by {} for {} and {} steps in {:.3g} s (stopped: {})\n", counted(instances, "candidate"),
             options.trainer, counted(result.generations, "generation"), result.steps, result.seconds, result.stopped);
  fmt::print("the saved network's mean return is {:.6g}, on {}\n", result.mean_return,
             counted(options.test_episodes, "fresh episode"));
  note(arguments, describe(path));
}

void evolve(const Arguments& arguments) {
  check_checkpoint_options(arguments);
  EvolveOptions options = read_evolve_options(arguments);
  const EpisodeSetup setup = open_episodes(arguments, formats::best_instance);
  options.steps = setup.steps;
  const std::size_t instances = arguments.has("--instances") ? arguments.count("--instances") : usual_candidates;
  if (ranks().shard_of(instances).count == 0) return catch_stop_requests();
  const Report report = prepare_destinations(arguments, "-o");
  Model candidates = as_candidates(setup.model, instances);
  if (ranks().leads()) formats::check_writable(arguments.text("-o"), {candidates.network});
  ranks().require_same({{"the model", api::whole_digest({&candidates.network, 1})},
                        {"the environment", api::Digest().add(setup.environment.text()).text()}},
                       "every machine must see the same files");

  const double steps = double(options.generations) * double(options.episodes) * double(options.steps);
  const BatchOptions placement = with_rank_device(arguments, batch_options(arguments, links_for(candidates, steps)));
  note_rank_device(arguments, placement);
  Batch batch = load_own_shard(std::move(candidates), placement);

  catch_stop_requests();
  const CheckpointOptions checkpoint{arguments.text("--checkpoint"), arguments.flag("--resume")};
  if (std::error_code unreadable; !checkpoint.resume && std::filesystem::exists(checkpoint.file, unreadable))
    warn("replacing the earlier checkpoint, since --resume was not given");
  std::optional<ProgressBar> bar(arguments);
  const auto on_check = [&](const EvolveResult& check) {
    bar->show(std::max(double(check.generations) / double(std::max<std::size_t>(options.generations, 1)),
                       options.time > 0 ? check.seconds / options.time : 0),
              fmt::format("generation {}, {:.0f} s, best mean return {:.4g}", check.generations, check.seconds,
                          check.mean_return));
    return !stop_requested();
  };
  const EvolveResult result = checkpoint.file.empty()
                                  ? Evolution(batch, setup.environment, options).run(on_check)
                                  : fascicle::evolve(batch, setup.environment, options, checkpoint, on_check);
  bar.reset();
  if (result.stopped == "diverged") {
    throw Error(fmt::format("no network has a finite return, so {} was not written; look for a NaN in `rollout -o`",
                            arguments.text("-o")));
  }
  if (!ranks().leads()) return;

  const Model best{batch.network().of_instance(0), batch.parameters(0)};
  save_or_rescue(arguments.text("-o"), [&](const auto& file) { save(file, best); });
  if (report) write_report(report, result, best, setup, batch_options(arguments, 0));
  print_summary(arguments, options, result, instances, batch.path());
}

}  // namespace

Command evolve_command() {
  const EvolveOptions usual;
  const std::vector<TrainerInfo> kinds = searches();
  const Options course{
      {"--trainer", fmt::to_string(fmt::join(kinds | std::views::transform(&TrainerInfo::name), "|")),
       fmt::format("the search, whose candidates are the --instances, by default {}", usual_candidates), usual.trainer},
      {"--generations", "N", "stop after so many generations in all", fmt::to_string(usual.generations)},
      {"--time", "SECONDS", "stop after so long [no limit]"},
      {"--goal", "RETURN", "stop once the mean return on the test episodes is this high [no goal]"},
      {"--episodes", "N", "for each candidate in a generation", fmt::to_string(usual.episodes)},
      {"--test-episodes", "N", "on which the best network is chosen", fmt::to_string(usual.test_episodes)},
      {"--check-every", "N", "generations between tests, and looks at the limits and Ctrl-C",
       fmt::to_string(usual.check_every)},
      {"--raw-observations", "", "do not scale a new network's inputs by the observations' mean and deviation"}};
  return {"evolve",
          "Evolve a network that acts in an environment, and save it; Ctrl-C stops early, and saves too",
          "evolve mlp:_,16,_ cartpole -o balancer.safetensors --goal 495",
          joined({episode_options(),
                  {{"-o", "FILE", "the best network: .safetensors, .json, .onnx, .net, .ann or .c", "", true},
                   {"--checkpoint", "FILE", "keep all that is needed to go on in this .safetensors file"},
                   {"--resume", "", "go on from the checkpoint, to --generations in all"},
                   {"--report", "FOLDER", "draw the returns' curves, and an episode of the best network"}},
                  under("Evolution", course),
                  under("The searches' settings. Under evolve, es is by default selective, with a rate of 1 to 3",
                        setting_options(kinds))}),
          evolve,
          true};
}

}  // namespace fascicle::cli
