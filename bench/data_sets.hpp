#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fascicle::bench {

/// Registers whole trainings on FANN's data sets, on these devices and on FANN, with their test errors.
void add_data_sets(const std::filesystem::path& folder, const std::vector<std::string>& devices);

}  // namespace fascicle::bench
