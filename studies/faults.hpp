// Which neurons and links can a network lose? A campaign measures its error under each of many faults.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "fascicle/fascicle.hpp"
#include "studies/communicator.hpp"
#include "studies/fault_sites.hpp"

namespace fascicle::studies {

/// The places of the errors: first those that are not finite, then from the highest down.
[[nodiscard]] std::vector<std::size_t> most_critical_first(std::vector<float> errors, const std::string& device);

struct CampaignOptions {
  BatchOptions batch{};                        ///< but for the instances and their parameters
  bool whole_network = false;                  ///< runs all of it for each fault, even where a part would do
  std::size_t floats = std::size_t{1} << 24U;  ///< what a chunk of instances may take
  std::function<void(double)> on_progress{};   ///< gets the share of a call's trials that is done
  Communicator communicator{};                 ///< on the CPU it changes no error
};

/// About how many links a campaign of single faults computes for each row of the data.
[[nodiscard]] double links_in_campaign(const Network& specimen, std::span<const Fault> faults);

class Campaign {
 public:
  /// Puts the data, which must outlive the campaign, on the device. Several specimens are an ensemble: each has every
  /// fault, and the error is that of the mean of their outputs.
  Campaign(std::vector<Network> specimens, const Data& data, CampaignOptions options);

  /// The mse with no more faults than the specimens have.
  [[nodiscard]] float baseline() const { return baseline_; }
  /// The mse in each trial, which is a run of `each` of the faults.
  [[nodiscard]] std::vector<float> errors(std::span<const Fault> faults, std::size_t each = 1);

  /// What ran last.
  [[nodiscard]] const Path& path() const { return path_; }
  /// How many trials so far needed only a part of the network.
  [[nodiscard]] std::size_t partial_trials() const { return partial_trials_; }

 private:
  [[nodiscard]] View input_view() const;
  [[nodiscard]] View target_view() const;
  [[nodiscard]] std::size_t trials_in_chunk(std::size_t each) const;
  /// Runs `own` of a chunk of so many instances, each of which the `faults` name by its place in the chunk.
  [[nodiscard]] std::vector<float> run_chunk(const std::vector<Fault>& faults, TrialRange own, std::size_t chunk);
  [[nodiscard]] Batch damaged(Network specimen, const std::vector<Fault>& faults, TrialRange own,
                              std::size_t chunk) const;
  void run_tails(std::span<const Fault> faults, std::vector<std::optional<float>>& errors);
  void advance(double trials, std::size_t of);

  std::vector<Network> specimens_;
  const Data& data_;
  CampaignOptions options_;
  Array inputs_;
  std::optional<Array> targets_;
  Path path_;
  float baseline_ = 0;
  std::size_t partial_trials_ = 0;
  double done_ = 0;  ///< by the whole crew, if the others keep pace
};

}  // namespace fascicle::studies
