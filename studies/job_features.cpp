#include "studies/job_features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <utility>

#include "fascicle/error.hpp"
#include "studies/job_log.hpp"

namespace fascicle::studies {
namespace {

double known(double amount) { return std::max(amount, 0.0); }
double end_of(const JobRecord& job) { return job.submitted + known(job.wait) + known(job.run_time); }

// What the jobs of one user, application or other kind have shown so far.
struct Track {
  const JobRecord* last = nullptr;  // the latest to show its outcome
  std::optional<double> recent_rate;
  double jobs = 0;
  double failures = 0;
  std::optional<double> submitted;

  [[nodiscard]] double last_failed() const { return last != nullptr && has_failed(*last) ? 1 : 0; }
  [[nodiscard]] double since_submitted(double now) const { return now - submitted.value_or(now); }

  void show(const JobRecord& job, double memory, double first_rate) {
    last = &job;
    recent_rate = memory * recent_rate.value_or(first_rate) + (1 - memory) * last_failed();
    jobs += 1;
    failures += last_failed();
  }
};

// A job and the tracks that it belongs to.
struct TrackedJob {
  const JobRecord* job;
  Track* user;
  Track* application;
  Track* similar;
  Track* size;

  [[nodiscard]] std::array<double, all_job_features.size()> features() const {
    const double now = job->submitted;
    const double user_rate = user->recent_rate.value_or(0);
    return {known(processors_of(*job)),
            known(job->requested_memory),
            known(job->requested_time),
            user->last_failed(),
            application->last_failed(),
            similar->last_failed(),
            similar->last != nullptr ? known(similar->last->run_time) : 0,
            similar->last != nullptr ? known(similar->last->cpu_time) : 0,
            similar->since_submitted(now),
            user->since_submitted(now),
            user_rate,
            similar->recent_rate.value_or(user_rate),
            size->recent_rate.value_or(user_rate),
            user->failures / (user->jobs + 1),
            user->last != nullptr ? known(now - end_of(*user->last)) : 0};
  }

  void show_outcome() const {
    constexpr double long_memory = 0.9;
    constexpr double short_memory = 0.75;
    user->show(*job, long_memory, 0);
    for (Track* track : {application, similar, size}) track->show(*job, short_memory, *user->recent_rate);
  }

  friend bool operator>(const TrackedJob& a, const TrackedJob& b) {
    return std::pair(end_of(*a.job), a.job) > std::pair(end_of(*b.job), b.job);
  }
};

class Tracks {
 public:
  TrackedJob of(const JobRecord& job) {
    return {&job, &users_[job.user], &applications_[job.application], &similar_[{job.user, job.application}],
            &sizes_[{job.user, known(processors_of(job)), known(job.requested_time)}]};
  }

 private:
  std::map<double, Track> users_;
  std::map<double, Track> applications_;
  std::map<std::array<double, 2>, Track> similar_;
  std::map<std::array<double, 3>, Track> sizes_;
};

}  // namespace

std::vector<std::string> feature_names(FeatureSet set) {
  constexpr std::size_t published = 10;
  if (set == FeatureSet::last) return {std::string(all_job_features[rule_feature].name)};
  std::vector<std::string> names;
  for (const JobFeature& feature : all_job_features) names.emplace_back(feature.name);
  if (set == FeatureSet::paper) names.resize(published);
  return names;
}

std::size_t feature_index(std::string_view name) {
  const auto* const found = std::ranges::find(all_job_features, name, &JobFeature::name);
  if (found == all_job_features.end()) {
    throw Error(fmt::format("{:?} is no feature of a job; they are {}", name,
                            fmt::join(feature_names(FeatureSet::extended), ", ")));
  }
  return std::size_t(found - all_job_features.begin());
}

Data job_features(std::span<const JobRecord> jobs, History history) {
  Data data{{all_job_features.size(), 1}};
  data.inputs.reserve(jobs.size() * all_job_features.size());
  Tracks tracks;
  std::priority_queue<TrackedJob, std::vector<TrackedJob>, std::greater<>> in_flight;
  for (const JobRecord& job : jobs) {
    for (; !in_flight.empty(); in_flight.pop()) {
      if (history == History::causal && end_of(*in_flight.top().job) > job.submitted) break;
      in_flight.top().show_outcome();
    }
    const TrackedJob tracked = tracks.of(job);
    for (const double feature : tracked.features()) data.inputs.push_back(float(feature));
    data.targets.push_back(has_failed(job) ? 1 : 0);
    tracked.user->submitted = tracked.similar->submitted = job.submitted;
    in_flight.push(tracked);  // only now, so that a job of no length does not see itself
  }
  return data;
}

Data select_features(const Data& all, std::span<const std::string> names, std::size_t first, std::size_t end) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) columns.push_back(feature_index(name));
  Data chosen{{columns.size(), 1}};
  chosen.inputs.reserve((end - first) * columns.size());
  for (std::size_t row = first; row < end; ++row) {
    for (const std::size_t column : columns) chosen.inputs.push_back(all.inputs[row * all.widths.inputs + column]);
    chosen.targets.push_back(all.targets[row]);
  }
  return chosen;
}

}  // namespace fascicle::studies
