// The jobs of a cluster's log whose outcome is known.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "formats/data/swf.hpp"

namespace fascicle::studies {

using formats::JobRecord;

struct JobLog {
  std::vector<JobRecord> jobs;  ///< in order of submission, and then of the file
  // The records that were skipped, by their reason.
  std::size_t no_outcome = 0;
  std::size_t no_submit_time = 0;
  std::size_t incomplete = 0;

  [[nodiscard]] std::size_t skipped() const { return no_outcome + no_submit_time + incomplete; }
};

/// Refuses a log with no job to use. `complete_only` skips the jobs that lack a user or a count of processors.
[[nodiscard]] JobLog read_job_log(const std::filesystem::path& file, bool complete_only = false);

/// A cancelled job counts as failed.
[[nodiscard]] inline bool has_failed(const JobRecord& job) { return job.status != 1; }
/// Those requested, or else those allocated; negative if neither is known.
[[nodiscard]] double processors_of(const JobRecord& job);

/// A field that the features read at submission, and whose absence all but tells how the job ended.
struct Giveaway {
  std::string_view field;
  std::size_t unknown = 0;  ///< the jobs that lack it
  std::size_t failed = 0;   ///< of those
};

[[nodiscard]] std::vector<Giveaway> find_giveaways(std::span<const JobRecord> jobs);

}  // namespace fascicle::studies
