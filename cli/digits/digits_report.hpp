#pragma once

#include "cli/report.hpp"
#include "studies/digits.hpp"

namespace fascicle::cli {

/// The kernels, the reconstructions, the curves, the confusion matrix and the wrong answers, as pictures and as CSV.
void write_digits_report(const Report& report, const studies::DigitSet& set, const studies::DigitsResult& result);

}  // namespace fascicle::cli
