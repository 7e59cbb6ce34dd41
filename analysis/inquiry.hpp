// One campaign, from its options to its ranking. `campaign` and the command `faults` both run it.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "analysis/fault_runner.hpp"
#include "fascicle/campaign.hpp"

namespace fascicle::analysis {

/// Trials of `each` faults, and the measure in each.
struct Trials {
  std::vector<Fault> faults;
  std::size_t each = 1;
  std::vector<float> values{};
};

/// What a campaign's options ask to fail, and how.
struct Damage {
  /// Throws a UsageError if the options do not go together.
  explicit Damage(const CampaignOptions& options);

  Fault kind;
  bool links = false;
};

/// All trials for one answer: an instance's, or the mean of several.
class Inquiry {
 public:
  /// A `report` needs both the single faults and random trials, whichever of them the options ask for.
  Inquiry(const CampaignOptions& options, std::vector<Network> specimens, bool report = false);

  /// A map that would take far longer than the random trials that were asked for shows a sample of the sites.
  void limit_map(std::size_t rows);
  /// About how many links all trials compute for each row.
  [[nodiscard]] double links_in_a_row() const;

  [[nodiscard]] CampaignResult run(std::unique_ptr<Measure> measure, const RunnerOptions& options);

  [[nodiscard]] const std::vector<Network>& specimens() const { return specimens_; }
  /// In the order of their sites, or of the sample.
  [[nodiscard]] const Trials& singles() const { return singles_; }

 private:
  [[nodiscard]] std::vector<Fault> made(std::vector<Fault> sites) const;
  [[nodiscard]] std::vector<CurvePoint> curve(FaultRunner& runner);

  CampaignOptions options_;
  Damage damage_;
  std::vector<Network> specimens_;
  Trials singles_;
  Trials random_;
};

}  // namespace fascicle::analysis
