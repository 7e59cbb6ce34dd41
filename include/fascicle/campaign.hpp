#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "fascicle/batch.hpp"
#include "fascicle/data.hpp"
#include "fascicle/files.hpp"
#include "fascicle/network.hpp"

namespace fascicle {

/// The options of `fascicle faults`, under the same names.
struct CampaignOptions {
  std::string each{};  ///< what fails: neuron or link. By default neurons, but links with `random`, flip or noise
  std::string kind = "remove";  ///< remove, stuck:X, flip (a random bit), flip:BIT or noise:SIGMA
  std::string measure = "mse";  ///< mse, or for classes accuracy or log_loss, as in Metrics
  std::size_t random = 0;       ///< the random faults in each trial; 0 for a trial of each fault alone
  std::size_t trials = 100;     ///< with `random`
  std::string pick = "best";    ///< best, an instance's index, or mean: the fault is in all that did not diverge
  /// Where it runs. Its seed draws the random faults too, and its instances and parameters are not read.
  BatchOptions batch{};
  std::size_t episodes = 100;  ///< in each trial, in an environment
};

/// The measure over the random trials, once each has so many of its faults.
struct CurvePoint {
  std::size_t faults = 0;
  std::array<float, 5> quartiles{};  ///< of the finite values, from the lowest to the highest
  std::size_t not_finite = 0;
};

struct CampaignResult {
  float baseline = 0;  ///< the measure with no more faults than the model has
  /// Each trial's faults, the most critical trial first: those whose value is not finite, and then from the worst.
  std::vector<std::vector<Fault>> faults;
  std::vector<float> values;      ///< the measure in each of those trials
  std::vector<CurvePoint> curve;  ///< with `random`
  Path path;
};

/// Measures a model on the data under each of many faults, and ranks them.
[[nodiscard]] CampaignResult campaign(const Model& model, const Data& data, const CampaignOptions& options = {});
/// Likewise for a policy, by its mean return. All trials meet the same episodes, and `measure` is not read.
[[nodiscard]] CampaignResult campaign(const Model& model, const Environment& environment,
                                      const CampaignOptions& options = {});

}  // namespace fascicle
