#pragma once

#include <filesystem>
#include <vector>

namespace fascicle::formats {

/// A line of a cluster's log in the Standard Workload Format: its 18 fields in order, each -1 if it is unknown.
/// Times are seconds, and memory is KB per processor.
struct JobRecord {
  double number = -1;
  double submitted = -1;  ///< from the start of the log
  double wait = -1;
  double run_time = -1;
  double processors = -1;
  double cpu_time = -1;  ///< the mean per processor
  double memory = -1;
  double requested_processors = -1;
  double requested_time = -1;
  double requested_memory = -1;
  double status = -1;  ///< 0 failed, 1 completed, 5 cancelled; 2 to 4 mark the pieces of a checkpointed job
  double user = -1;
  double group = -1;
  double application = -1;
  double queue = -1;
  double partition = -1;
  double preceding_job = -1;
  double think_time = -1;

  bool operator==(const JobRecord&) const = default;
};

/// The records of an SWF log, plain or gzipped, in the file's order. "-" is standard input.
[[nodiscard]] std::vector<JobRecord> read_workload(const std::filesystem::path& file);

}  // namespace fascicle::formats
