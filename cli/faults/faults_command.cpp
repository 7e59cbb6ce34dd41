#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>

#include "analysis/inquiry.hpp"
#include "analysis/return_measure.hpp"
#include "cli/destinations.hpp"
#include "cli/episodes/episode_setup.hpp"
#include "cli/faults/faults_report.hpp"
#include "cli/model_file.hpp"
#include "cli/mpi/rank_device.hpp"
#include "cli/mpi/ranks.hpp"
#include "cli/network_kinds.hpp"
#include "cli/option_values.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/progress.hpp"
#include "cli/setup.hpp"
#include "cli/train/record.hpp"

namespace fascicle::cli {
namespace {

/// What a model goes through under each fault: rows of data, or episodes.
struct Trial {
  Model model;
  DataInfo info{};
  Data data{};
  std::optional<Environment> environment{};
  std::string unit;
  std::size_t count = 0;
  std::size_t steps = 1;  ///< the most in each
};

Trial open_trial(const Arguments& given) {
  if (given.text("--measure") == "return") {
    if (!given.has("DATA")) throw UsageError("--measure return needs an environment in place of DATA");
    Arguments arguments = given;
    arguments.given["ENVIRONMENT"] = given.text("DATA");
    auto [environment, model, steps] = open_episodes(arguments, std::bind_front(rows_to_pick, given));
    return {.model = std::move(model),
            .environment = environment,
            .unit = "episode",
            .count = given.count("--episodes"),
            .steps = steps};
  }
  for (const char* option : {"--episodes", "--set", "--steps"}) {
    if (given.has(option)) throw UsageError(fmt::format("{} needs --measure return", option));
  }
  Setup setup = open_setup(given, std::bind_front(rows_to_pick, given));
  Data data = setup.data.read();
  const std::size_t rows = data.rows();
  return {.model = std::move(setup.model),
          .info = setup.data.info(),
          .data = std::move(data),
          .unit = "row",
          .count = rows};
}

CampaignOptions campaign_options(const Arguments& arguments) {
  std::ignore = read_fault_kind(arguments);  // for an error that names the option
  CampaignOptions options{
      .each = arguments.text("--each"),
      .kind = arguments.text("--kind"),
      .measure = arguments.text("--measure") == "log-loss" ? "log_loss" : arguments.text("--measure"),
      .random = arguments.has("--random") ? arguments.count("--random") : 0,
      .trials = arguments.count("--trials"),
      .batch = {.seed = arguments.count("--seed", 0)}};
  if (arguments.has("--trials") && options.random == 0 && !arguments.has("--report")) {
    throw UsageError("--trials needs --random K");
  }
  return options;
}

Json findings_as_json(const std::vector<Findings>& findings, bool numbered, const Trial& trial, double seconds) {
  Json baselines = Json::array();
  Json faults = Json::array();
  Json curve = Json::array();
  for (const Findings& found : findings) {
    const auto add = [&](Json& list, Json entry) {
      if (numbered) entry["instance"] = found.instance;
      list.push_back(std::move(entry));
    };
    baselines.push_back(found.baseline);
    for (std::size_t rank = 0; rank < found.values.size(); ++rank) {
      add(faults, {{"fault", found.words(rank, "\n")}, {found.measure, found.values[rank]}});
    }
    for (const auto& [count, errors, lost] : found.curve) {
      add(curve, {{"faults", count},
                  {"lowest", errors[0]},
                  {"median", errors[2]},
                  {"highest", errors[4]},
                  {"not_finite", lost}});
    }
  }
  Json object{{trial.unit + "s", trial.count}, {"seconds", seconds}, {"ranks", ranks().count()}};
  object["baseline"][findings[0].measure] = numbered ? baselines : baselines[0];
  object["faults"] = std::move(faults);
  if (!curve.empty()) object["curve"] = std::move(curve);
  return object;
}

void print_findings(const Findings& found, std::size_t top, bool with_curve) {
  constexpr std::size_t most_named = 3;
  const auto figure = [](float value) { return fmt::format("{:.6g}", value); };
  std::vector<std::vector<std::string>> table{{"rank", found.measure, "change", "fault"},
                                              {"", figure(found.baseline), "", "none"}};
  for (std::size_t rank = 0; rank < std::min(top, found.values.size()); ++rank) {
    table.push_back({fmt::to_string(rank + 1), figure(found.values[rank]),
                     fmt::format("{:+.3g}", found.values[rank] - found.baseline), found.words(rank, "; ", most_named)});
  }
  print_table(table);
  if (top < found.values.size()) fmt::print("and {} more; --top, -o and --json give all\n", found.values.size() - top);
  if (!with_curve) return;
  table = {{}, {"faults", "lowest " + found.measure, "median", "highest", "not finite"}};
  for (const auto& [count, errors, lost] : found.curve) {
    table.push_back(
        {fmt::to_string(count), figure(errors[0]), figure(errors[2]), figure(errors[4]), fmt::to_string(lost)});
  }
  print_table(table);
}

void write_fault_report(const Report& report, const analysis::Inquiry& inquiry, const Findings& found,
                        const DataInfo& info) {
  Network drawn = inquiry.specimens()[0];
  if (Neurons& first = drawn.neurons[0];
      info.image && first.name == drawn.inputs[0] && first.size == (*info.image)[0] * (*info.image)[1]) {
    first.grid = {(*info.image)[0], (*info.image)[1]};
  }
  if (drawn.columns == Columns{}) drawn.columns = info.columns;
  write_ranking(report / "faults.csv", {&found, 1}, false);
  write_fault_curve(report, found);
  write_sensitivity(report, drawn, inquiry.singles(), found);
}

analysis::Communicator crew_of_ranks() {
  return {[](std::size_t trials) {
            const Shard own = ranks().shard_of(trials);
            return analysis::TrialRange{own.first, own.first + own.count};
          },
          [](std::span<const float> own) { return ranks().join(own); }};
}

void faults(const Arguments& given) {
  const CampaignOptions wanted = campaign_options(given);
  const analysis::Damage damage(wanted);
  const std::uint64_t seed = wanted.batch.seed;
  const std::size_t top = given.count("--top", 0);
  const Arguments arguments = with_model_defaults(given);
  const Trial trial = open_trial(arguments);
  const Pick pick(arguments, trial.model);
  const bool numbered = pick.kind == Pick::Kind::all;
  const std::vector<std::size_t> instances = pick.instances(trial.model.instances);
  const std::vector<Network> specimens = pick.kind == Pick::Kind::one
                                             ? std::vector{analysis::specimen(trial.model, pick.index, seed)}
                                             : analysis::specimens(trial.model, instances, seed);
  const Report report = prepare_destinations(arguments);
  warn_of_extension(arguments, "-o");
  require_same_campaign(specimens, trial.data);
  if (finds_winner(trial.model.network) && !damage.links && damage.kind.kind == Fault::Kind::remove) {
    warn("a removed neuron of a map has the distance 0, and always wins; --kind stuck:1e9 makes one that never does");
  }

  const auto start = std::chrono::steady_clock::now();
  std::vector<Findings> findings;
  const std::size_t answers = numbered ? instances.size() : 1;
  for (std::size_t answer = 0; answer < answers; ++answer) {
    analysis::Inquiry inquiry(wanted, numbered ? std::vector{specimens[answer]} : specimens, arguments.has("--report"));
    inquiry.limit_map(trial.count * trial.steps);
    ProgressBar bar(arguments);
    const double links = inquiry.links_in_a_row() * double(trial.count * trial.steps * answers);
    const auto show = [&](double done) { bar.show((double(answer) + done) / double(answers), "trying faults"); };
    const BatchOptions placement = with_rank_device(arguments, batch_options(arguments, links));
    if (answer == 0) note_rank_device(arguments, placement);
    std::unique_ptr<analysis::Measure> measure;
    if (const auto& world = trial.environment) {
      measure = std::make_unique<analysis::ReturnMeasure>(*world, RolloutOptions{trial.count, seed, trial.steps});
    } else {
      measure = std::make_unique<analysis::DataMeasure>(wanted.measure, inquiry.specimens(), trial.data, placement);
    }
    const bool higher_is_better = measure->higher_is_better();
    const analysis::RunnerOptions how{.batch = placement, .on_progress = show, .communicator = crew_of_ranks()};
    findings.push_back({inquiry.run(std::move(measure), how), instances[answer], wanted.measure, higher_is_better});
    if (!report) continue;
    write_fault_report(numbered ? Report(arguments, fmt::format("instance-{}", instances[answer])) : report, inquiry,
                       findings.back(), trial.info);
  }
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (!ranks().leads()) return;
  const Path& path = findings.back().path;

  if (arguments.has("-o")) write_ranking(arguments.text("-o"), findings, numbered);
  if (arguments.flag("--json")) return print(findings_as_json(findings, numbered, trial, seconds), path);
  for (const Findings& found : findings) {
    fmt::print("{}{} over {}, the most critical first\n", numbered ? fmt::format("instance {}: ", found.instance) : "",
               counted(found.values.size(), wanted.random > 0 ? "trial" : "fault"), counted(trial.count, trial.unit));
    print_findings(found, top, wanted.random > 0);
  }
  note(arguments, fmt::format("{}, in {:.3g} s", describe(path), seconds));
}

}  // namespace

Command faults_command() {
  return {"faults",
          "Find which neurons and links a network can lose",
          "faults flowers.safetensors held-out.csv --each link --report damage",
          joined({model_options(),
                  data_options(),
                  {{"--each", "neuron|link", "what fails [neuron; link for --random, flips and noise]"},
                   {"--random", "K", "trials of K random faults at once [each one alone]"},
                   {"--trials", "N", "of --random, and of the report's curve", "100"},
                   {"--kind", "KIND", "remove, stuck:X, flip (a random bit), flip:BIT or noise:SIGMA", "remove"},
                   {"--measure", "mse|accuracy|log-loss|return",
                    "what the faults are ranked by; for return, DATA is an environment", "mse"},
                   {"--episodes", "N", "under each fault, for --measure return",
                    fmt::to_string(CampaignOptions().episodes)},
                   {"--top", "N", "how many faults to print", "20"},
                   {"-o", "FILE", "write the whole ranking, as CSV or .tsv"},
                   {"--report", "FOLDER", "draw the sensitivity map, and the error against the number of faults"},
                   pick_option()},
                  environment_options()}),
          faults,
          true};
}

}  // namespace fascicle::cli
