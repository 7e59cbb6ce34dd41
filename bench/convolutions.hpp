#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fascicle::bench {

/// Registers an epoch of 64 small CNNs, as one batch and one after another, on these devices; on the CPU, on one
/// thread.
void add_small_cnns(const std::vector<std::string>& devices);

/// Registers all the training of `fascicle digits` on the MNIST in this folder, on these devices.
void add_digits(const std::filesystem::path& folder, const std::vector<std::string>& devices);

}  // namespace fascicle::bench
