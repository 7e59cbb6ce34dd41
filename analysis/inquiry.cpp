#include "analysis/inquiry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/quartiles.hpp"
#include "formats/io/text.hpp"
#include "formats/models/fault_kind.hpp"

namespace fascicle::analysis {
namespace {

constexpr std::size_t curve_points = 10;

}  // namespace

Damage::Damage(const CampaignOptions& options) {
  const std::optional<Fault> named = formats::fault_kind(options.kind);
  if (!named) {
    throw UsageError(fmt::format("kind must be {}, not {}", formats::fault_kinds, formats::quote(options.kind)));
  }
  if (!options.each.empty() && options.each != "neuron" && options.each != "link") {
    throw UsageError(fmt::format("each must be neuron or link, not {}", formats::quote(options.each)));
  }
  if (options.trials == 0) throw UsageError("trials must be at least 1");
  kind = *named;
  const bool of_weights = kind.kind == Fault::Kind::flip || kind.kind == Fault::Kind::noise;
  links = options.each.empty() ? of_weights || options.random > 0 : options.each == "link";
  if (of_weights && !links) {
    throw UsageError(
        "a flip or noise is a fault of a weight, so it needs --each link, or each=\"link\" in the library");
  }
}

Inquiry::Inquiry(const CampaignOptions& options, std::vector<Network> specimens, bool report)
    : options_(options), damage_(options), specimens_(std::move(specimens)) {
  const std::vector<Fault> sites = damage_.links ? every_link(specimens_[0]) : every_neuron(specimens_[0]);
  if (sites.empty()) throw Error("the network has no links with weights; let each neuron fail instead");
  if (options.random > sites.size()) {
    throw Error(fmt::format("{} random faults are more than the network's {}", options.random,
                            formats::counted(sites.size(), damage_.links ? "link" : "neuron")));
  }
  if (options.random > 0 || report) {
    constexpr std::size_t most_on_a_curve = 1000;
    random_.each = options.random > 0 ? options.random : std::min((sites.size() + 1) / 2, most_on_a_curve);
    random_.faults = made(draw_trials(sites, random_.each, options.trials, options.batch.seed));
  }
  if (options.random == 0 || report) singles_.faults = made(sites);
}

// In an ensemble each member has its own weight to flip, or to add noise to.
std::vector<Fault> Inquiry::made(std::vector<Fault> sites) const {
  sites = of_kind(std::move(sites), damage_.kind, options_.batch.seed);
  return specimens_.size() > 1 ? sites : as_stuck(std::move(sites), specimens_[0], options_.batch.seed);
}

double Inquiry::links_in_a_row() const {
  const double trials = random_.faults.empty() ? 0 : double(std::min(random_.each, curve_points) * options_.trials);
  return double(specimens_.size()) *
         (links_in_campaign(specimens_[0], singles_.faults) + trials * double(plan(specimens_[0]).links));
}

void Inquiry::limit_map(std::size_t rows) {
  constexpr double always_affordable = 1e11;
  if (options_.random == 0 || singles_.faults.empty()) return;
  const double cost = links_in_campaign(specimens_[0], singles_.faults) * double(rows);
  const auto affordable = std::size_t(double(singles_.faults.size()) * std::min(1.0, always_affordable / cost));
  const std::size_t kept = std::max(affordable, curve_points * options_.trials);
  if (kept < singles_.faults.size()) singles_.faults = draw_trials(singles_.faults, kept, 1, options_.batch.seed);
}

CampaignResult Inquiry::run(std::unique_ptr<Measure> measure, const RunnerOptions& options) {
  FaultRunner runner(specimens_, std::move(measure), options);
  CampaignResult result{.baseline = runner.baseline()};
  if (!random_.faults.empty()) result.curve = curve(runner);
  if (!singles_.faults.empty()) singles_.values = runner.errors(singles_.faults);
  const Trials& asked = options_.random > 0 ? random_ : singles_;
  std::vector<float> harm = asked.values;
  if (runner.measure().higher_is_better()) {
    for (float& value : harm) value = std::isfinite(value) ? -value : NAN;
  }
  for (const std::size_t trial : most_critical_first(std::move(harm), options.batch.device)) {
    const std::span<const Fault> faults = std::span(asked.faults).subspan(trial * asked.each, asked.each);
    result.faults.emplace_back(faults.begin(), faults.end());
    result.values.push_back(asked.values[trial]);
  }
  result.path = runner.path();
  return result;
}

// Each trial gains its faults in order, so the last point is that of the whole trials.
std::vector<CurvePoint> Inquiry::curve(FaultRunner& runner) {
  std::vector<CurvePoint> points{{0, quartiles({runner.baseline()})}};
  const std::size_t steps = std::min(random_.each, curve_points);
  for (std::size_t step = 1; step <= steps; ++step) {
    const std::size_t count = random_.each * step / steps;
    std::vector<Fault> some;
    for (auto trial = std::span(random_.faults); !trial.empty(); trial = trial.subspan(random_.each)) {
      std::ranges::copy(trial.first(count), std::back_inserter(some));
    }
    random_.values = runner.errors(some, count);
    const auto lost = std::ranges::count_if(random_.values, [](float value) { return !std::isfinite(value); });
    points.push_back({count, quartiles(random_.values), std::size_t(lost)});
  }
  return points;
}

}  // namespace fascicle::analysis
