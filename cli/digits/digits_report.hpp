#pragma once

#include "cli/report.hpp"
#include "studies/digits.hpp"

namespace fascicle::cli {

/// The kernels, the reconstructions, the error curves and the confusion matrix, as pictures and as CSV.
void write_digits_report(const Report& report, const studies::DigitsResult& result);

}  // namespace fascicle::cli
