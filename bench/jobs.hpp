#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fascicle::bench {

/// Reading the largest workload log of `folder`, and on each device the published swarm on the CTC log.
void add_job_logs(const std::filesystem::path& folder, const std::vector<std::string>& devices);

}  // namespace fascicle::bench
