// The tables and pictures of a fault campaign.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/report.hpp"
#include "cli/train/curves.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// Trials of `each` faults, and their errors.
struct Trials {
  std::vector<Fault> faults;
  std::size_t each = 1;
  std::vector<float> errors{};
  std::vector<std::size_t> ranking{};  ///< the most critical first

  /// A trial's first faults in the words of `.ann`.
  [[nodiscard]] std::string words(std::size_t trial, std::string_view separator, std::size_t most = all_samples) const;
};

/// The errors of the trials that have so many faults.
struct FaultCount {
  std::size_t faults = 0;
  Quartiles errors{};
  std::size_t not_finite = 0;
};

/// What a campaign found of one instance, or of the mean of all.
struct Findings {
  std::size_t instance = 0;
  float baseline = 0;
  Trials trials;
  std::vector<FaultCount> curve{};
};

/// Every trial, the most critical first. If `numbered`, the first column is the instance.
void write_ranking(const std::filesystem::path& file, std::span<const Findings> findings, bool numbered);

/// curve.svg and curve.csv.
void write_fault_curve(const Report& report, const std::vector<FaultCount>& curve);

/// sensitivity.svg and sensitivity.csv, from trials of one fault.
void write_sensitivity(const Report& report, const Network& network, const Trials& singles, float baseline);

}  // namespace fascicle::cli
