// What `fascicle jobs` prints and writes.
#pragma once

#include <filesystem>
#include <span>

#include "cli/output.hpp"
#include "cli/report.hpp"
#include "formats/data/swf.hpp"
#include "studies/job_forecast.hpp"

namespace fascicle::cli {

using analysis::ClassMetrics;
using analysis::Confusion;
using analysis::Cut;
using formats::JobRecord;

/// The network and its two baselines, on the same jobs.
struct JobForecasts {
  studies::JobForecast network;
  studies::JobForecast rule;
  studies::JobForecast never_fails;

  void print() const;
  [[nodiscard]] Json json() const;
  /// The lift and ROC curves.
  void write_report(const Report& report) const;
  void write_predictions(const std::filesystem::path& file, std::span<const JobRecord> jobs) const;
};

void write_job_features(const std::filesystem::path& file, std::span<const JobRecord> jobs, const Data& features,
                        std::span<const std::string> names);

}  // namespace fascicle::cli
