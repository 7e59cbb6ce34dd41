#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/destinations.hpp"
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
#include "studies/faults.hpp"

namespace fascicle::cli {
namespace {

// What the command line asks of a campaign.
struct Wanted {
  explicit Wanted(const Arguments& arguments)
      : kind(read_fault_kind(arguments)),
        random(arguments.has("--random") ? arguments.count("--random") : 0),
        trials(arguments.count("--trials")),
        seed(arguments.count("--seed", 0)),
        report(arguments.has("--report")) {
    const bool of_weights = kind.kind == Fault::Kind::flip || kind.kind == Fault::Kind::noise;
    links = arguments.has("--each") ? arguments.text("--each") == "link" : of_weights || random > 0;
    if (of_weights && !links) throw UsageError("a flip or noise is a fault of a weight, so it needs --each link");
    if (arguments.has("--trials") && random == 0 && !report) throw UsageError("--trials needs --random K");
  }

  Fault kind;
  std::size_t random;
  std::size_t trials;
  std::uint64_t seed;
  bool report;
  bool links = false;
};

// All trials for one answer: an instance's, or the mean of several.
class Inquiry {
 public:
  Inquiry(const Wanted& wanted, std::vector<Network> specimens) : wanted_(wanted), specimens_(std::move(specimens)) {
    const std::vector<Fault> sites = wanted.links ? studies::every_link(network()) : studies::every_neuron(network());
    if (sites.empty()) throw Error("the network has no links with weights; try --each neuron");
    if (wanted.random > sites.size()) {
      throw Error(fmt::format("--random {} is more than the network's {}", wanted.random,
                              counted(sites.size(), wanted.links ? "link" : "neuron")));
    }
    if (wanted.random > 0 || wanted.report) {
      constexpr std::size_t most_on_a_curve = 1000;
      random_.each = wanted.random > 0 ? wanted.random : std::min((sites.size() + 1) / 2, most_on_a_curve);
      random_.faults = made(studies::draw_trials(sites, random_.each, wanted.trials, wanted.seed));
    }
    if (wanted.random == 0 || wanted.report) singles_.faults = made(sites);
  }

  [[nodiscard]] const Network& network() const { return specimens_[0]; }

  [[nodiscard]] double links_in_a_row() const {
    const double trials = random_.faults.empty() ? 0 : double(std::min(random_.each, curve_points) * wanted_.trials);
    return double(specimens_.size()) *
           (studies::links_in_campaign(network(), singles_.faults) + trials * double(plan(network()).links));
  }

  /// A map that would take far longer than the trials that were asked for shows a sample of the sites.
  void limit_map(std::size_t rows) {
    constexpr double always_affordable = 1e11;
    if (wanted_.random == 0 || singles_.faults.empty()) return;
    const double cost = studies::links_in_campaign(network(), singles_.faults) * double(rows);
    const auto affordable = std::size_t(double(singles_.faults.size()) * std::min(1.0, always_affordable / cost));
    const std::size_t kept = std::max(affordable, curve_points * wanted_.trials);
    if (kept < singles_.faults.size()) singles_.faults = studies::draw_trials(singles_.faults, kept, 1, wanted_.seed);
  }

  Findings run(const Data& data, const studies::CampaignOptions& options, Path& path) {
    studies::Campaign campaign(specimens_, data, options);
    Findings found{.baseline = campaign.baseline()};
    if (!random_.faults.empty()) found.curve = curve(campaign);
    if (!singles_.faults.empty()) singles_.errors = campaign.errors(singles_.faults);
    found.trials = wanted_.random > 0 ? random_ : singles_;
    found.trials.ranking = studies::most_critical_first(found.trials.errors, options.batch.device);
    path = campaign.path();
    return found;
  }

  void write_report(const Report& report, const Findings& found, const DataInfo& info) {
    Network& drawn = specimens_[0];
    if (Neurons& first = drawn.neurons[0];
        info.image && first.name == drawn.inputs[0] && first.size == (*info.image)[0] * (*info.image)[1]) {
      first.grid = {(*info.image)[0], (*info.image)[1]};
    }
    write_ranking(report / "faults.csv", {&found, 1}, false);
    write_fault_curve(report, found.curve);
    write_sensitivity(report, drawn, singles_, found.baseline);
  }

 private:
  static constexpr std::size_t curve_points = 10;

  // In an ensemble each member has its own weight to flip, or to add noise to.
  [[nodiscard]] std::vector<Fault> made(std::vector<Fault> sites) const {
    sites = studies::of_kind(std::move(sites), wanted_.kind, wanted_.seed);
    return specimens_.size() > 1 ? sites : studies::as_stuck(std::move(sites), network(), wanted_.seed);
  }

  // Each trial gains its faults in order, so the last point is that of the whole trials.
  std::vector<FaultCount> curve(studies::Campaign& campaign) {
    std::vector<FaultCount> points{{0, quartiles({campaign.baseline()})}};
    const std::size_t steps = std::min(random_.each, curve_points);
    for (std::size_t step = 1; step <= steps; ++step) {
      const std::size_t count = random_.each * step / steps;
      std::vector<Fault> some;
      for (auto trial = std::span(random_.faults); !trial.empty(); trial = trial.subspan(random_.each)) {
        std::ranges::copy(trial.first(count), std::back_inserter(some));
      }
      random_.errors = campaign.errors(some, count);
      const auto lost = std::ranges::count_if(random_.errors, [](float error) { return !std::isfinite(error); });
      points.push_back({count, quartiles(random_.errors), std::size_t(lost)});
    }
    return points;
  }

  const Wanted& wanted_;
  std::vector<Network> specimens_;
  Trials singles_;
  Trials random_;
};

Json findings_as_json(const std::vector<Findings>& findings, bool numbered, std::size_t rows, double seconds) {
  Json baselines = Json::array();
  Json faults = Json::array();
  Json curve = Json::array();
  for (const Findings& found : findings) {
    const auto add = [&](Json& list, Json entry) {
      if (numbered) entry["instance"] = found.instance;
      list.push_back(std::move(entry));
    };
    baselines.push_back(found.baseline);
    for (const std::size_t trial : found.trials.ranking) {
      add(faults, {{"fault", found.trials.words(trial, "\n")}, {"mse", found.trials.errors[trial]}});
    }
    for (const auto& [count, errors, lost] : found.curve) {
      add(curve, {{"faults", count},
                  {"lowest", errors[0]},
                  {"median", errors[2]},
                  {"highest", errors[4]},
                  {"not_finite", lost}});
    }
  }
  Json object{{"rows", rows},
              {"seconds", seconds},
              {"ranks", ranks().count()},
              {"baseline", {{"mse", numbered ? baselines : baselines[0]}}}};
  object["faults"] = std::move(faults);
  if (!curve.empty()) object["curve"] = std::move(curve);
  return object;
}

void print_findings(const Findings& found, std::size_t top, bool with_curve) {
  constexpr std::size_t most_named = 3;
  const auto figure = [](float value) { return fmt::format("{:.6g}", value); };
  const Trials& trials = found.trials;
  std::vector<std::vector<std::string>> table{{"rank", "mse", "change", "fault"},
                                              {"", figure(found.baseline), "", "none"}};
  for (std::size_t rank = 0; rank < std::min(top, trials.ranking.size()); ++rank) {
    const std::size_t trial = trials.ranking[rank];
    table.push_back({fmt::to_string(rank + 1), figure(trials.errors[trial]),
                     fmt::format("{:+.3g}", trials.errors[trial] - found.baseline),
                     trials.words(trial, "; ", most_named)});
  }
  print_table(table);
  if (top < trials.ranking.size())
    fmt::print("and {} more; --top, -o and --json give all\n", trials.ranking.size() - top);
  if (!with_curve) return;
  table = {{}, {"faults", "lowest mse", "median", "highest", "not finite"}};
  for (const auto& [count, errors, lost] : found.curve) {
    table.push_back(
        {fmt::to_string(count), figure(errors[0]), figure(errors[2]), figure(errors[4]), fmt::to_string(lost)});
  }
  print_table(table);
}

studies::Communicator crew_of_ranks() {
  return {[](std::size_t trials) {
            const Shard own = ranks().shard_of(trials);
            return studies::TrialRange{own.first, own.first + own.count};
          },
          [](std::span<const float> own) { return ranks().join(own); }};
}

void faults(const Arguments& given) {
  const Wanted wanted(given);
  const std::size_t top = given.count("--top", 0);
  const Arguments arguments = with_model_defaults(given);
  Setup setup = open_setup(arguments, std::bind_front(rows_to_pick, arguments));
  const Pick pick(arguments, setup.model);
  const bool numbered = pick.kind == Pick::Kind::all;
  const std::vector<std::size_t> instances = pick.instances(setup.model.instances);
  const std::vector<Network> specimens = pick.kind == Pick::Kind::one
                                             ? std::vector{studies::specimen(setup.model, pick.index, wanted.seed)}
                                             : studies::specimens(setup.model, instances, wanted.seed);
  const Report report = prepare_destinations(arguments);
  warn_of_extension(arguments, "-o");
  const Data data = setup.data.read();
  require_same_campaign(specimens, data);
  if (finds_winner(setup.model.network) && !wanted.links && wanted.kind.kind == Fault::Kind::remove) {
    warn("a removed neuron of a map has the distance 0, and always wins; --kind stuck:1e9 makes one that never does");
  }

  const auto start = std::chrono::steady_clock::now();
  std::vector<Findings> findings;
  Path path;
  const std::size_t answers = numbered ? instances.size() : 1;
  for (std::size_t answer = 0; answer < answers; ++answer) {
    Inquiry inquiry(wanted, numbered ? std::vector{specimens[answer]} : specimens);
    inquiry.limit_map(data.rows());
    ProgressBar bar(arguments);
    const double links = inquiry.links_in_a_row() * double(data.rows() * answers);
    const auto show = [&](double done) { bar.show((double(answer) + done) / double(answers), "trying faults"); };
    const BatchOptions placement = with_rank_device(arguments, batch_options(arguments, links));
    if (answer == 0) note_rank_device(arguments, placement);
    findings.push_back(
        inquiry.run(data, {.batch = placement, .on_progress = show, .communicator = crew_of_ranks()}, path));
    findings.back().instance = instances[answer];
    if (!report) continue;
    inquiry.write_report(numbered ? Report(arguments, fmt::format("instance-{}", instances[answer])) : report,
                         findings.back(), setup.data.info());
  }
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (!ranks().leads()) return;

  if (arguments.has("-o")) write_ranking(arguments.text("-o"), findings, numbered);
  if (arguments.flag("--json")) return print(findings_as_json(findings, numbered, data.rows(), seconds), path);
  for (const Findings& found : findings) {
    fmt::print("{}{} over {}, the most critical first\n", numbered ? fmt::format("instance {}: ", found.instance) : "",
               counted(found.trials.errors.size(), wanted.random > 0 ? "trial" : "fault"), counted(data.rows(), "row"));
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
                   {"--top", "N", "how many faults to print", "20"},
                   {"-o", "FILE", "write the whole ranking, as CSV or .tsv"},
                   {"--report", "FOLDER", "draw the sensitivity map, and the error against the number of faults"},
                   pick_option()}}),
          faults,
          true};
}

}  // namespace fascicle::cli
