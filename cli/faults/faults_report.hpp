// The tables and pictures of a fault campaign.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/inquiry.hpp"
#include "cli/report.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// What a campaign found of one instance, or of the mean of all.
struct Findings : CampaignResult {
  std::size_t instance = 0;
  std::string measure;  ///< as a key or a column is named
  bool higher_is_better = false;

  /// A trial's first faults in the words of `.ann`.
  [[nodiscard]] std::string words(std::size_t rank, std::string_view separator, std::size_t most = all_samples) const;
};

/// Every trial, the most critical first. If `numbered`, the first column is the instance.
void write_ranking(const std::filesystem::path& file, std::span<const Findings> findings, bool numbered);

/// curve.svg and curve.csv.
void write_fault_curve(const Report& report, const Findings& found);

/// sensitivity.svg and sensitivity.csv, from trials of one fault.
void write_sensitivity(const Report& report, const Network& network, const analysis::Trials& singles,
                       const Findings& found);

}  // namespace fascicle::cli
