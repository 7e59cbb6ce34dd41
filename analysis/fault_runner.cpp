#include "analysis/fault_runner.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "analysis/fault_tail.hpp"
#include "analysis/network_kinds.hpp"
#include "fascicle/ranking.hpp"

namespace fascicle::analysis {
namespace {

/// Those of the trials that only set one weight, by the group that its link leads into.
std::map<std::size_t, std::vector<WeightChange>> weight_changes(const Network& specimen,
                                                                std::span<const Fault> faults) {
  const FaultNumbering numbering(specimen);
  std::optional<WeightIndex> index;
  std::map<std::size_t, std::vector<WeightChange>> changes;
  for (std::size_t trial = 0; trial < faults.size(); ++trial) {
    const Fault& fault = faults[trial];
    const bool removed = fault.kind == Fault::Kind::remove;
    if (fault.source == 0 || !(removed || (fault.kind == Fault::Kind::stuck && fault.value))) continue;
    if (!index) index.emplace(specimen);
    if (const auto weights = index->of(fault); weights.size() == 1) {
      changes[numbering.group_of(fault.neuron)].push_back(
          {fault.source, fault.neuron, weights[0].value, removed ? 0 : *fault.value, trial});
    }
  }
  return changes;
}

}  // namespace

std::vector<std::size_t> most_critical_first(std::vector<float> errors, const std::string& device) {
  for (float& error : errors) error = std::isnan(error) ? -std::numeric_limits<float>::infinity() : -error;
  return ranking(errors, device);
}

double links_in_campaign(const Network& specimen, std::span<const Fault> faults) {
  const auto whole = double(plan(specimen).links);
  const FaultNumbering numbering(specimen);
  std::map<std::size_t, double> counts;
  double links = 0;
  for (const Fault& fault : faults) fault.source == 0 ? links += whole : ++counts[numbering.group_of(fault.neuron)];
  for (const auto& [group, count] : counts) {
    const std::optional<Tail> tail = Tail::from(specimen, group);
    links += count * (tail ? double(tail->link_count()) : whole);
  }
  return links;
}

FaultRunner::FaultRunner(std::vector<Network> specimens, std::unique_ptr<Measure> measure, RunnerOptions options)
    : specimens_(std::move(specimens)), measure_(std::move(measure)), options_(std::move(options)) {
  baseline_ = run_chunk({}, {0, 1}, 1)[0];
}

FaultRunner::FaultRunner(const std::vector<Network>& specimens, const Data& data, const RunnerOptions& options)
    : FaultRunner(specimens, std::make_unique<DataMeasure>("mse", specimens, data, options.batch), options) {}

std::vector<float> FaultRunner::errors(std::span<const Fault> faults, std::size_t each) {
  if (each == 0 || faults.size() % each != 0) throw Error("the trials must each have as many faults, and at least one");
  std::vector<std::optional<float>> known(faults.size() / each);
  done_ = 0;
  // A tail reuses the earlier layers' activations, so it needs inputs that do not depend on the outputs.
  auto* const on_data = dynamic_cast<DataMeasure*>(measure_.get());
  if (on_data != nullptr && each == 1 && specimens_.size() == 1 && !options_.whole_network) {
    run_tails(*on_data, faults, known);
  }

  std::vector<float> errors(known.size());
  std::vector<std::size_t> left;
  for (std::size_t trial = 0; trial < known.size(); ++trial) {
    known[trial] ? void(errors[trial] = *known[trial]) : left.push_back(trial);
  }
  partial_trials_ += known.size() - left.size();

  // The chunks are those of one process alone, since a trial's place in its chunk decides its random numbers.
  const std::size_t most = trials_in_chunk(each);
  const TrialRange share = options_.communicator.share(left.size());
  std::vector<float> measured;
  for (std::size_t first = 0; first < left.size(); first += most) {
    const TrialRange chunk{first, std::min(first + most, left.size())};
    const TrialRange own = share.within(chunk);
    if (own.size() == 0) continue;
    std::vector<Fault> placed;
    for (std::size_t i = own.first; i < own.end; ++i) {
      for (const Fault& fault : faults.subspan(left[i] * each, each)) placed.emplace_back(fault).instance = i - first;
    }
    std::ranges::copy(run_chunk(placed, {own.first - first, own.end - first}, chunk.size()),
                      std::back_inserter(measured));
    advance(double(own.size() * left.size()) / double(share.size()), errors.size());
  }
  measured = options_.communicator.join(measured);
  for (std::size_t i = 0; i < left.size(); ++i) errors[left[i]] = measured.at(i);
  return errors;
}

void FaultRunner::run_tails(DataMeasure& measure, std::span<const Fault> faults,
                            std::vector<std::optional<float>>& errors) {
  const Network& specimen = specimens_[0];
  const Data& data = measure.data();
  if (data.targets.empty() && finds_winner(specimen)) return;
  const std::size_t most_stored = std::max(4 * options_.floats, 2 * data.inputs.size());
  for (auto& [group, changes] : weight_changes(specimen, faults)) {
    std::optional<Tail> tail = Tail::from(specimen, group);
    if (!tail || tail->stored_width() * data.rows() > most_stored || !tail->store(measure.input_view(), options_.batch))
      continue;
    std::vector<WeightChange> felt;
    for (WeightChange& change : changes) {
      change.signal = tail->signal_of(change);
      if (tail->has_no_effect(change)) {
        errors[change.trial] = baseline_;
        ++done_;
      } else if (tail->can_add(change)) {
        felt.push_back(change);
      }
    }
    if (felt.empty()) continue;
    std::ranges::stable_sort(felt, {}, &WeightChange::signal);
    const TrialRange share = options_.communicator.share(felt.size());
    std::vector<float> measured;
    const auto take = [&](std::span<const float> some) {
      measured.insert(measured.end(), some.begin(), some.end());
      advance(double(some.size() * felt.size()) / double(share.size()), errors.size());
    };
    if (share.size() > 0) path_ = tail->run(felt, share, measure, options_.batch, options_.floats, take);
    measured = options_.communicator.join(measured);
    for (std::size_t i = 0; i < felt.size(); ++i) errors[felt[i].trial] = measured.at(i);
  }
}

std::size_t FaultRunner::trials_in_chunk(std::size_t each) const {
  constexpr std::size_t most_instances = 4096;
  const Network& specimen = specimens_[0];
  const std::size_t steps = 1 + specimen.longest_delay();
  const std::size_t floats = specimen.parameter_count() + (steps + 2) * FaultNumbering(specimen).neurons() +
                             measure_->floats_per_trial() +
                             (each + specimen.faults.size()) * sizeof(Fault) / sizeof(float);
  return std::clamp<std::size_t>(options_.floats / floats, 1, most_instances);
}

Batch FaultRunner::damaged(Network specimen, const std::vector<Fault>& faults, TrialRange own,
                           std::size_t chunk) const {
  specimen.faults.insert(specimen.faults.end(), faults.begin(), faults.end());
  BatchOptions options = options_.batch;
  options.instances = own.size();
  options.part = {own.first, chunk};
  return Batch(std::move(specimen), options);
}

std::vector<float> FaultRunner::run_chunk(const std::vector<Fault>& faults, TrialRange own, std::size_t chunk) {
  const auto batch_of = [&](std::size_t member) { return damaged(specimens_[member], faults, own, chunk); };
  return measure_->of_trials(specimens_.size(), batch_of, path_);
}

void FaultRunner::advance(double trials, std::size_t of) {
  done_ += trials;
  if (options_.on_progress) options_.on_progress(std::min(done_ / double(of), 1.0));
}

}  // namespace fascicle::analysis
