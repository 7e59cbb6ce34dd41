#include "tests/support/job_logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <optional>
#include <random>

namespace fascicle::test {
namespace {

using JobList = std::vector<JobRecord>;
using Likeness = std::function<bool(const JobRecord&)>;

double or_zero(double amount) { return amount == -1 ? 0 : amount; }
double job_label(const JobRecord& job) { return job.status == 0 || job.status == 5 ? 1 : 0; }
double job_end(const JobRecord& job) { return job.submitted + or_zero(job.wait) + or_zero(job.run_time); }
double job_size(const JobRecord& job) {
  return or_zero(job.requested_processors == -1 ? job.processors : job.requested_processors);
}

// If there is none, one that succeeded at once, just now.
JobRecord last_like(const JobList& jobs, const Likeness& like, double now) {
  const auto found = std::find_if(jobs.rbegin(), jobs.rend(), like);
  return found == jobs.rend() ? JobRecord{.submitted = now, .status = 1} : *found;
}

// The user's recent rate, their overall rate, and the recent rate of those of their jobs that are alike.
std::array<double, 3> rates_of(const JobList& visible, double user, const Likeness& like) {
  double recent = 0;
  double failures = 0;
  double count = 0;
  std::optional<double> alike;
  for (const JobRecord& job : visible) {
    if (job.user != user) continue;
    recent = 0.9 * recent + 0.1 * job_label(job);
    failures += job_label(job);
    ++count;
    if (like(job)) alike = 0.75 * alike.value_or(recent) + 0.25 * job_label(job);
  }
  return {recent, failures / (count + 1), alike.value_or(recent)};
}

}  // namespace

JobList random_jobs(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  const auto one_of = [&](std::vector<double> values) { return values[random() % values.size()]; };
  JobList jobs(count);
  double now = 40'000'000;  // where a float32 no longer counts seconds
  double number = 0;
  for (JobRecord& job : jobs) {
    job = {.number = number += one_of({1, 1, 3}),
           .submitted = now += one_of({0, 0, 1, 2, 5}),
           .wait = one_of({-1, 0, 1, 9}),
           .run_time = one_of({-1, 0, 0, 2, 3, 40}),
           .processors = one_of({-1, 1, 4}),
           .cpu_time = one_of({-1, 0.25, 7}),
           .requested_processors = one_of({-1, 1, 4}),
           .requested_time = one_of({-1, 0, 600}),
           .requested_memory = one_of({-1, 2048, 65536}),
           .user = one_of({-1, 1, 2, 3, 4}),
           .application = one_of({-1, 1, 2})};
    job.status = random() % 100 < (job.user == 3 ? 85 : 10) ? one_of({0, 5}) : 1;
  }
  return jobs;
}

std::string swf_text(const JobList& jobs) {
  std::string text = "; Version: 2.2\n;   MaxJobs: 999999999\n";
  for (const JobRecord& job : jobs)
    text += fmt::format("{}\n", fmt::join(std::bit_cast<std::array<double, 18>>(job), " "));
  return text;
}

std::vector<double> features_by_definition(const JobList& jobs, bool causal) {
  std::vector<double> rows;
  JobList earlier;
  for (const JobRecord& job : jobs) {
    const double now = job.submitted;
    JobList visible = earlier;
    if (causal) {
      std::erase_if(visible, [&](const JobRecord& other) { return job_end(other) > now; });
      std::ranges::stable_sort(visible, {}, job_end);
    }
    const Likeness user = [&](const JobRecord& other) { return other.user == job.user; };
    const Likeness application = [&](const JobRecord& other) { return other.application == job.application; };
    const Likeness similar = [&](const JobRecord& other) { return user(other) && application(other); };
    const Likeness size = [&](const JobRecord& other) {
      return job_size(other) == job_size(job) && or_zero(other.requested_time) == or_zero(job.requested_time);
    };
    const JobRecord last = last_like(visible, similar, now);
    const auto [recent, overall, recent_similar] = rates_of(visible, job.user, similar);
    rows.insert(
        rows.end(),
        {job.number, job_size(job), or_zero(job.requested_memory), or_zero(job.requested_time),
         job_label(last_like(visible, user, now)), job_label(last_like(visible, application, now)), job_label(last),
         or_zero(last.run_time), or_zero(last.cpu_time), now - last_like(earlier, similar, now).submitted,
         now - last_like(earlier, user, now).submitted, recent, recent_similar, rates_of(visible, job.user, size)[2],
         overall, std::max(0.0, now - job_end(last_like(visible, user, now))), job_label(job)});
    earlier.push_back(job);
  }
  return rows;
}

}  // namespace fascicle::test
