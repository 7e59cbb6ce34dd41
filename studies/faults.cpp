#include "studies/faults.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "analysis/network_kinds.hpp"
#include "fascicle/ranking.hpp"
#include "studies/fault_tail.hpp"

namespace fascicle::studies {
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
    links += count * (tail ? double(tail->parameter_count()) : whole);
  }
  return links;
}

Campaign::Campaign(std::vector<Network> specimens, const Data& data, CampaignOptions options)
    : specimens_(std::move(specimens)),
      data_(data),
      options_(std::move(options)),
      inputs_(data.inputs, options_.batch.device) {
  if (data.rows() == 0) throw Error("there are no samples");
  if (specimens_.size() > 1 && data.targets.empty() && (data.patches || analysis::finds_winner(specimens_[0]))) {
    throw Error("the mean of these networks' outputs has nothing to be held against; pick one of them");
  }
  if (!data.targets.empty()) targets_.emplace(data.target_view(), options_.batch.device);
  baseline_ = run_chunk({}, {0, 1}, 1)[0];
}

View Campaign::input_view() const { return data_.patches ? patches_of(inputs_, *data_.patches) : View(inputs_); }

View Campaign::target_view() const { return targets_ ? View(*targets_) : View(); }

std::vector<float> Campaign::errors(std::span<const Fault> faults, std::size_t each) {
  if (each == 0 || faults.size() % each != 0) throw Error("the trials must each have as many faults, and at least one");
  std::vector<std::optional<float>> known(faults.size() / each);
  done_ = 0;
  if (each == 1 && specimens_.size() == 1 && !options_.whole_network) run_tails(faults, known);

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

void Campaign::run_tails(std::span<const Fault> faults, std::vector<std::optional<float>>& errors) {
  const Network& specimen = specimens_[0];
  if (!targets_ && analysis::finds_winner(specimen)) return;
  const std::size_t most_stored = std::max(4 * options_.floats, 2 * data_.inputs.size());
  for (auto& [group, changes] : weight_changes(specimen, faults)) {
    std::optional<Tail> tail = Tail::from(specimen, group);
    if (!tail || tail->stored_width() * data_.rows() > most_stored || !tail->store(input_view(), options_.batch))
      continue;
    std::vector<WeightChange> felt;
    for (const WeightChange& change : changes) {
      if (tail->has_no_effect(change)) {
        errors[change.trial] = baseline_;
        ++done_;
      } else if (tail->can_add(change)) {
        felt.push_back(change);
      }
    }
    if (felt.empty()) continue;
    std::ranges::stable_sort(felt, {}, &WeightChange::source);
    const TrialRange share = options_.communicator.share(felt.size());
    std::vector<float> measured;
    const auto take = [&](std::span<const float> some) {
      measured.insert(measured.end(), some.begin(), some.end());
      advance(double(some.size() * felt.size()) / double(share.size()), errors.size());
    };
    if (share.size() > 0)
      path_ = tail->run(felt, share, targets_ ? target_view() : input_view(), options_.batch, options_.floats, take);
    measured = options_.communicator.join(measured);
    for (std::size_t i = 0; i < felt.size(); ++i) errors[felt[i].trial] = measured.at(i);
  }
}

std::size_t Campaign::trials_in_chunk(std::size_t each) const {
  constexpr std::size_t most_instances = 4096;
  const Network& specimen = specimens_[0];
  const std::size_t steps = 1 + specimen.longest_delay();
  const std::size_t outputs = specimens_.size() > 1 ? data_.rows() * specimen.output_count() : 0;
  const std::size_t floats = specimen.parameter_count() + (steps + 2) * FaultNumbering(specimen).neurons() + outputs +
                             (each + specimen.faults.size()) * sizeof(Fault) / sizeof(float);
  return std::clamp<std::size_t>(options_.floats / floats, 1, most_instances);
}

Batch Campaign::damaged(Network specimen, const std::vector<Fault>& faults, TrialRange own, std::size_t chunk) const {
  specimen.faults.insert(specimen.faults.end(), faults.begin(), faults.end());
  BatchOptions options = options_.batch;
  options.instances = own.size();
  options.part = {own.first, chunk};
  return Batch(std::move(specimen), options);
}

std::vector<float> Campaign::run_chunk(const std::vector<Fault>& faults, TrialRange own, std::size_t chunk) {
  const std::size_t instances = own.size();
  if (specimens_.size() == 1) {
    Batch batch = damaged(specimens_[0], faults, own, chunk);
    std::vector<float> errors = batch.loss(input_view(), target_view());
    path_ = batch.path();
    return errors;
  }
  const std::vector<float>& targets = targets_ ? data_.targets : data_.inputs;
  std::vector<double> sums(instances * targets.size());
  std::vector<float> outputs(sums.size());
  for (const Network& specimen : specimens_) {
    Batch batch = damaged(specimen, faults, own, chunk);
    batch.run(input_view(), outputs);
    path_ = batch.path();
    std::ranges::transform(sums, outputs, sums.begin(), std::plus());
  }
  std::vector<float> errors(instances);
  for (std::size_t i = 0; i < instances; ++i) {
    double squares = 0;
    for (std::size_t k = 0; k < targets.size(); ++k) {
      squares += std::pow(sums[i * targets.size() + k] / double(specimens_.size()) - targets[k], 2);
    }
    errors[i] = float(squares / double(targets.size()));
  }
  return errors;
}

void Campaign::advance(double trials, std::size_t of) {
  done_ += trials;
  if (options_.on_progress) options_.on_progress(std::min(done_ / double(of), 1.0));
}

}  // namespace fascicle::studies
