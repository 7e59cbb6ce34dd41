// Small workload logs, and their features worked out from the definitions, job by job.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "formats/data/swf.hpp"

namespace fascicle::test {

using formats::JobRecord;

/// In order of submission. Times often tie, and fields are often unknown. Some users fail far more often than others.
[[nodiscard]] std::vector<JobRecord> random_jobs(std::size_t count, unsigned seed);
[[nodiscard]] std::string swf_text(const std::vector<JobRecord>& jobs);

/// A row for each job: its number, the 15 features, and whether it failed.
[[nodiscard]] std::vector<double> features_by_definition(const std::vector<JobRecord>& jobs, bool causal);

}  // namespace fascicle::test
