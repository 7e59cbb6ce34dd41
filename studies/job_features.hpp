// What is known of a job when it is submitted: its request, and how the jobs before it went.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fascicle/data.hpp"
#include "formats/data/swf.hpp"

namespace fascicle::studies {

using formats::JobRecord;

/// Which earlier jobs show their outcome: those that have ended, or all, as published, which looks into the future.
enum class History : std::uint8_t { causal, paper };

/// All 15, the published 10, or only whether the last similar job failed.
enum class FeatureSet : std::uint8_t { extended, paper, last };

struct JobFeature {
  std::string_view name;
  bool amount = false;  ///< a size or a time, which may span many powers of ten
};

/// Jobs are similar if they have the same user and application, and sized alike if they have the same user,
/// processors and requested time.
inline constexpr std::array<JobFeature, 15> all_job_features{{
    {"processors", true},
    {"requested_memory", true},
    {"requested_time", true},
    {"user_last_failed"},
    {"application_last_failed"},
    {"similar_last_failed"},
    {"similar_run_time", true},
    {"similar_cpu_time", true},
    {"since_similar_submitted", true},
    {"since_user_submitted", true},
    {"user_recent_rate"},
    {"similar_recent_rate"},
    {"size_recent_rate"},
    {"user_failure_rate"},
    {"since_user_ended", true},
}};

/// The feature that is the rule: a job fails if the last similar one did.
inline constexpr std::size_t rule_feature = 5;

[[nodiscard]] std::vector<std::string> feature_names(FeatureSet set);
/// Its place in `all_job_features`. Throws if it has none.
[[nodiscard]] std::size_t feature_index(std::string_view name);

/// A row of all features for each job, and the target 1 if it failed. The jobs must be in order of submission.
[[nodiscard]] Data job_features(std::span<const JobRecord> jobs, History history);

/// The named columns of `job_features`, for the jobs from `first` up to `end`.
[[nodiscard]] Data select_features(const Data& all, std::span<const std::string> names, std::size_t first,
                                   std::size_t end);

}  // namespace fascicle::studies
