#include "studies/job_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "fascicle/error.hpp"

namespace fascicle::studies {
namespace {

using Field = double (*)(const JobRecord&);

constexpr std::array<std::pair<std::string_view, Field>, 5> submitted_fields{{
    {"processor count", processors_of},
    {"requested time", [](const JobRecord& job) { return job.requested_time; }},
    {"requested memory", [](const JobRecord& job) { return job.requested_memory; }},
    {"user", [](const JobRecord& job) { return job.user; }},
    {"application", [](const JobRecord& job) { return job.application; }},
}};

// An outcome counts as absent if the log's own rate would give at least 20 such jobs, and under a tenth are there.
bool all_but_absent(std::size_t found, double expected) { return expected >= 20 && double(found) < expected / 10; }

std::string why_no_jobs(const JobLog& log) {
  if (log.skipped() == 0) return "has no jobs; a log has a line of 18 numbers for each";
  if (log.skipped() == log.no_outcome) {
    return fmt::format(
        "has no job status, so there is no label to learn: field 11 is 0 (failed), 1 (completed) or 5 (cancelled) in "
        "none of its {} records",
        log.no_outcome);
  }
  return fmt::format("has no job to use: {} have no status, {} no submit time, and {} no user or processor count",
                     log.no_outcome, log.no_submit_time, log.incomplete);
}

}  // namespace

double processors_of(const JobRecord& job) {
  return job.requested_processors < 0 ? job.processors : job.requested_processors;
}

JobLog read_job_log(const std::filesystem::path& file, bool complete_only) {
  JobLog log{formats::read_workload(file)};
  log.no_outcome = std::erase_if(
      log.jobs, [](const JobRecord& job) { return job.status != 0 && job.status != 1 && job.status != 5; });
  log.no_submit_time = std::erase_if(log.jobs, [](const JobRecord& job) { return job.submitted < 0; });
  if (complete_only)
    log.incomplete =
        std::erase_if(log.jobs, [](const JobRecord& job) { return job.user < 0 || processors_of(job) < 0; });
  if (log.jobs.empty())
    throw Error(fmt::format("{}: {}", file == "-" ? "standard input" : file.string(), why_no_jobs(log)));
  if (!std::ranges::is_sorted(log.jobs, {}, &JobRecord::submitted))
    std::ranges::stable_sort(log.jobs, {}, &JobRecord::submitted);
  return log;
}

std::vector<Giveaway> find_giveaways(std::span<const JobRecord> jobs) {
  const double failure_rate = double(std::ranges::count_if(jobs, has_failed)) / double(jobs.size());
  std::vector<Giveaway> found;
  for (const auto& [name, field] : submitted_fields) {
    Giveaway lacking{name};
    for (const JobRecord& job : jobs) {
      if (field(job) >= 0) continue;
      ++lacking.unknown;
      lacking.failed += has_failed(job) ? 1 : 0;
    }
    if (all_but_absent(lacking.unknown - lacking.failed, double(lacking.unknown) * (1 - failure_rate)) ||
        all_but_absent(lacking.failed, double(lacking.unknown) * failure_rate)) {
      found.push_back(lacking);
    }
  }
  return found;
}

}  // namespace fascicle::studies
