#pragma once

#include <filesystem>

#include "studies/digits.hpp"

namespace fascicle::cli {

/// The kernels, the reconstructions, the error curves and the confusion matrix, as pictures and as CSV.
void write_digits_report(const std::filesystem::path& folder, const studies::DigitsResult& result);

}  // namespace fascicle::cli
