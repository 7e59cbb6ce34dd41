#pragma once

#include "cli/report.hpp"
#include "fascicle/fit.hpp"

namespace fascicle::cli {

/// `importance`, and `calibration` for classes or `residuals` for values, each as .svg and .csv.
void write_fit_report(const Report& report, const Data& data, const FitResult& result);

}  // namespace fascicle::cli
