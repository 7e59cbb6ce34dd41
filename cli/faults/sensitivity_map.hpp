#pragma once

#include <string>

#include "cli/faults/faults_report.hpp"

namespace fascicle::cli {

/// An SVG picture of how much each single fault harms the measure.
[[nodiscard]] std::string sensitivity_map(const Network& network, const analysis::Trials& singles,
                                          const Findings& found);

}  // namespace fascicle::cli
